"""A peer's process, which stays up between jobs so that its code stays compiled.

It waits for the file `N/job.json`, from 0 on. It writes `N/started` when the job's query has been
planned, and `N/done` when that has ended. It exits if a job fails.
"""

import json
import os
import shutil
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bench.peers import without_installations
from bench.process import Process, Usage
from harness.modes import Json
from harness.proc import family, family_cpu_seconds, memory_bytes

# The collector that costs least in all, at the price of pauses.
THROUGHPUT_JVM = ["-XX:+UseParallelGC"]
_POLL_SECONDS = 0.01
_PATIENCE_SECONDS = 900


class Resident:
    def __init__(self, process: Process, folder: Path) -> None:
        self._process, self._folder, self._jobs = process, folder, 0

    def run(self, describe: Callable[[Path], Json]) -> tuple[Usage, Path]:
        """Run the job that is described for a new folder, and return its cost and that folder."""
        # The last job's input and state may take gigabytes.
        shutil.rmtree(self._folder / str(self._jobs - 1), ignore_errors=True)
        home = self._folder / str(self._jobs)
        self._jobs += 1
        home.mkdir()
        (home / "draft.json").write_text(json.dumps(describe(home), indent=2))
        (home / "draft.json").rename(home / "job.json")
        self._wait_for(home / "started")
        started, before = time.perf_counter(), family_cpu_seconds(self._process.pid)
        self._wait_for(home / "done")
        wall, cpu = time.perf_counter() - started, family_cpu_seconds(self._process.pid) - before
        return Usage(wall, cpu, max(self._peak_bytes())), home

    def _wait_for(self, file: Path) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not file.exists():
            if time.monotonic() > deadline:
                raise self._process.failure(f"a job took over {_PATIENCE_SECONDS} seconds")
            self._process.keep_running(_POLL_SECONDS)

    def _peak_bytes(self) -> Iterator[int]:
        for entry in family(self._process.pid):
            # A short-lived child may have ended.
            with suppress(OSError, IndexError):
                yield memory_bytes(entry, "VmHWM")


@contextmanager
def running(command: list[str], folder: Path, **variables: str) -> Iterator[Resident]:
    env = without_installations(os.environ) | {"TZ": "UTC", "TMPDIR": str(folder), **variables}
    with Process(command, folder, env) as process:
        try:
            yield Resident(process, folder)
        finally:
            for entry in family(process.pid)[1:]:
                with suppress(ProcessLookupError):
                    os.kill(int(entry.name), signal.SIGKILL)
