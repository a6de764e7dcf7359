"""A server's process, which a test may kill and start again."""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from signal import SIGKILL
from typing import Any, Self

from harness import store, wait


class Server:
    def __init__(
        self, command: Sequence[str | Path], address: str, log: Path, **popen: Any
    ) -> None:
        self.address, self._command, self._log = address, command, log
        self._popen: dict[str, Any] = {"env": store.environment()} | popen

    def start(self) -> None:
        with self._log.open("ab") as output:
            self._process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **self._popen
            )
        wait.until(f"{self._command[0]} to listen", self._is_listening, 0.05)

    def _is_listening(self) -> bool:
        assert self._process.poll() is None, self._log.read_text(errors="replace")[-3000:]
        return store.is_listening(self.address)

    def stop(self, signal: int = SIGKILL) -> None:
        self._process.send_signal(signal)
        self._process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
