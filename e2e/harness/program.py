"""Running a program, and waiting on one that runs."""

import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from harness import wait

T = TypeVar("T")


def run_to_end(
    command: Sequence[str | Path], folder: Path, env: Mapping[str, str], status: int
) -> subprocess.CompletedProcess[str]:
    """Fails with what it logged, unless it ends with `status`."""
    done = subprocess.run(
        command, cwd=folder, env=env, capture_output=True, text=True, timeout=wait.PATIENCE_SECONDS
    )
    assert done.returncode == status, f"exit {done.returncode}, not {status}:\n{done.stderr}"
    return done


def wait_while_alive(
    process: subprocess.Popen[bytes], what: str, probe: Callable[[], T | None]
) -> T:
    """Like `wait.until`, but fails as soon as the process ends."""

    def alive_and() -> T | None:
        assert process.poll() is None, f"exit {process.returncode} during the wait for {what}"
        return probe()

    return wait.until(what, alive_and, 0.02)
