"""An HTTP server in this process."""

import json
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Request(BaseHTTPRequestHandler):
    server: "_Server"

    def do_POST(self) -> None:
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        # Its client may have been killed.
        if len(self.body) == int(self.headers.get("content-length", 0)):
            with suppress(ConnectionError):
                self.server.serve(self)

    do_GET = do_HEAD = do_PUT = do_DELETE = do_POST

    def reply(self, status: int, body: object = None, **headers: object) -> None:
        content = b"" if body is None else json.dumps(body).encode()
        self.begin(status, content_length=len(content), **headers)
        self.wfile.write(content)

    def begin(self, status: int, **headers: object) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


class _Server(ThreadingHTTPServer):
    serve: Callable[[Request], object]


@contextmanager
def serving(
    serve: Callable[[Request], object], certificates: Path | None = None, host: str = "127.0.0.1"
) -> Iterator[str]:
    """Gives the URL at which `serve` is called with each request."""
    server = _Server((host, 0), Request)
    server.serve = serve
    if certificates:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificates / "server.pem")
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield f"http{'s' * bool(certificates)}://{host}:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()
