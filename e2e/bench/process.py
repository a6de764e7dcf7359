"""What a process costs, as Linux counts it."""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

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
        after_name = self._proc("stat").rpartition(")")[2].split()
        user_ticks, system_ticks = after_name[11:13]
        return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")

    def anonymous_bytes(self) -> int:
        return int(self._proc("status").partition("RssAnon:")[2].split()[0]) * 1024

    def failure(self, what: str) -> BenchError:
        return BenchError(f"{what}:\n{self._log.read_text(errors='replace')[-2000:]}")

    def _proc(self, name: str) -> str:
        return Path(f"/proc/{self._child.pid}/{name}").read_text()

    def _ended(self) -> BenchError:
        return self.failure(f"the engine ended with status {self._child.returncode}")
