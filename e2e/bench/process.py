"""What a process costs, as Linux counts it."""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from harness.proc import cpu_seconds, memory_bytes

MIB = 1 << 20


class BenchError(Exception):
    """A run failed or gave a wrong answer, so its time means nothing."""


@dataclass(frozen=True)
class Usage:
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int


class Process:
    def __init__(
        self,
        command: list[str],
        folder: Path,
        env: dict[str, str] | None = None,
        stdout: int | None = None,
        pass_fds: tuple[int, ...] = (),
    ) -> None:
        self._log = folder / "output.log"
        with self._log.open("wb") as log:
            self._started = time.perf_counter()
            self._child = subprocess.Popen(
                command,
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log if stdout is None else stdout,
                stderr=log,
                pass_fds=pass_fds,
            )

    @property
    def pid(self) -> int:
        return self._child.pid

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self._child.kill()
        self._child.wait()

    def finish(self) -> Usage:
        """Wait for exit status 0, and return the cost from the start to the end."""
        _, status, usage = os.wait4(self._child.pid, 0)
        wall_seconds = time.perf_counter() - self._started
        self._child.returncode = os.waitstatus_to_exitcode(status)
        if self._child.returncode:
            raise self._ended()
        return Usage(wall_seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)

    def keep_running(self, seconds: float) -> None:
        time.sleep(seconds)
        if self._child.poll() is not None:
            raise self._ended()

    def send_signal(self, number: int) -> None:
        self._child.send_signal(number)

    def cpu_seconds(self) -> float:
        return cpu_seconds(Path(f"/proc/{self.pid}"))

    def anonymous_bytes(self) -> int:
        return memory_bytes(Path(f"/proc/{self.pid}"), "RssAnon")

    def failure(self, what: str) -> BenchError:
        return BenchError(f"{what}:\n{self._log.read_text(errors='replace')[-2000:]}")

    def _ended(self) -> BenchError:
        return self.failure(f"the engine ended with status {self._child.returncode}")


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise BenchError(
            f"{command[0]} ended with status {done.returncode}:\n{done.stderr[-2000:]}"
        )
    return done.stdout
