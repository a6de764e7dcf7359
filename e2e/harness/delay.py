"""A proxy on loopback that makes a near HTTP server as slow to answer as a far one."""

import fcntl
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

_PIPE_BYTES = 1 << 20


class DelayingProxy:
    """Holds each request back once, however long it is. Bandwidth is not limited."""

    def __init__(self, target: str, seconds: float) -> None:
        host, _, port = target.rpartition(":")
        self._target = (host, int(port))
        self._seconds = seconds
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self._counting = threading.Lock()
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        # All that clients have sent, headers included.
        self.sent_bytes = 0

    def __enter__(self) -> "DelayingProxy":
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        # Closing alone would not wake the thread that accepts.
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        # HTTP/1.1 clients take turns with the server, so bytes that follow an answer start a
        # request. Nothing needs parsing.
        answered = threading.Event()
        answered.set()

        def before_sending(size: int) -> None:
            if answered.is_set():
                answered.clear()
                time.sleep(self._seconds)
            with self._counting:
                self.sent_bytes += size

        with suppress(OSError), client, socket.create_connection(self._target) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answers = threading.Thread(
                target=_relay, args=(server, client, lambda _: answered.set()), daemon=True
            )
            answers.start()
            _relay(client, server, before_sending)
            answers.join()


def _relay(source: socket.socket, sink: socket.socket, before: Callable[[int], None]) -> None:
    """Move bytes inside the kernel, so that gigabytes take little CPU from what is measured."""
    out_of, into = os.pipe()
    with suppress(OSError):
        fcntl.fcntl(into, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    with suppress(OSError):
        while size := os.splice(source.fileno(), into, _PIPE_BYTES):
            before(size)
            while size:
                size -= os.splice(out_of, sink.fileno(), size)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
    os.close(out_of)
    os.close(into)
