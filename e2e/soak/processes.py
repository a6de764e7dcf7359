"""One start of the query: `rillway run`, or a driver and its executors."""

import json
import secrets
import subprocess
from pathlib import Path

from harness import store, wait
from harness.modes import Json, manifest

EXECUTORS = 2


class SoakError(Exception):
    """The query failed by itself, or its output is wrong."""


class Processes:
    """Each logs to a file in the folder."""

    def __init__(self, program: Path, spec: Json, folder: Path, store_address: str) -> None:
        folder.mkdir()
        (folder / "query.yaml").write_text(json.dumps(manifest("kills", spec), indent=2))
        self._program = program
        self._folder = folder
        self._progress = folder / "progress.jsonl"
        self._progress.touch()
        self._env = store.environment(store_address)
        self._env |= {"TMPDIR": str(folder), "RILLWAY_TOKEN": secrets.token_hex(16)}
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._executor_arguments: list[str] = []

    def start_alone(self) -> None:
        self._start("run", "run", "query.yaml", "--progress", self._progress.name)

    def start_distributed(self, executors: int = EXECUTORS) -> None:
        self._start("plan", "plan", "query.yaml", "--output", "json")
        required = json.loads(self.finish("plan"))["requiredSlots"]
        # With no slots to spare, the executor that is killed has tasks.
        slots = -(-required // executors)
        address = store.free_address()
        self._executor_arguments = ["executor", "--driver", address, "--slots", str(slots)]
        self._start(
            "driver", "driver", "query.yaml", "--flight", address, "--progress", self._progress.name
        )
        for number in range(executors):
            self._start(f"executor-{number}", *self._executor_arguments)

    def kill(self, name: str) -> None:
        self._check_alive()
        victim = self._running.pop(name)
        victim.kill()
        victim.wait()

    def replace_executor(self, number: int) -> None:
        self.kill(f"executor-{number}")
        self._start(f"executor-{number}", *self._executor_arguments)

    def pid(self, name: str) -> int:
        return self._running[name].pid

    def batches(self) -> list[Json]:
        """The progress events of those that had input."""
        # What follows the last line end may still be being written.
        events = map(json.loads, self._progress.read_text().split("\n")[:-1])
        return [event for event in events if event["numInputRows"]]

    def wait_for_progress(self, batches_before: int | None = None) -> None:
        before = len(self.batches()) if batches_before is None else batches_before

        def progressed() -> bool:
            self._check_alive()
            return len(self.batches()) > before

        wait.until(f"a batch with input in {self._folder}", progressed)

    def finish(self, name: str) -> bytes:
        """Wait for exit status 0, and return the standard output."""
        process = self._running[name]
        output, _ = process.communicate(timeout=wait.PATIENCE_SECONDS)
        if process.returncode:
            raise self._ended(name)
        del self._running[name]
        return output

    def close(self) -> None:
        for process in self._running.values():
            process.kill()
            process.communicate()
        self._running.clear()

    def _start(self, name: str, *arguments: str) -> None:
        with (self._folder / f"{name}.log").open("ab") as log:
            self._running[name] = subprocess.Popen(
                [self._program, *arguments],
                cwd=self._folder,
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE if name == "plan" else log,
                stderr=log,
            )

    def _check_alive(self) -> None:
        for name, process in self._running.items():
            if process.poll() is not None:
                raise self._ended(name)

    def _ended(self, name: str) -> SoakError:
        log = (self._folder / f"{name}.log").read_text(errors="replace")[-2000:]
        return SoakError(f"{name} ended with status {self._running[name].returncode}:\n{log}")
