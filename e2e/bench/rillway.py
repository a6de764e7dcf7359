"""Runs the queries on Rillway."""

import json
import os
import secrets
import signal
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.process import Process, Usage
from harness import store, wait
from harness.modes import AVAILABLE_NOW, BACK_TO_BACK, Json, manifest


@dataclass(frozen=True)
class Outcome:
    usage: Usage
    # Spark's `StreamingQueryProgress` of each batch.
    events: list[Json]

    @property
    def input_rows_by_batch(self) -> list[int]:
        return [event["numInputRows"] for event in self.events if event["numInputRows"]]

    @property
    def output_rows(self) -> int:
        return sum(event["sink"]["numOutputRows"] for event in self.events)


@dataclass(frozen=True)
class Rillway:
    program: Path
    # Checkpoints go below here, on a real disk: /tmp may be memory.
    scratch: Path
    # The cores that it may use, if not all.
    cores: Sequence[int] = ()

    def run_spec(self, spec: Json, printed: Path | None = None) -> Outcome:
        """Run a spec that lacks only its trigger and checkpoint, until its input ends.

        A console sink's batches go to the file `printed`, as JSON.
        """
        with self._folder() as folder, open(printed or os.devnull, "wb") as output:
            command = self._command("run", *_query(folder, spec, AVAILABLE_NOW), "--output=json")
            with Process(command, folder, stdout=output.fileno()) as process:
                return _outcome(folder, process.finish())

    def run_on_executors(self, spec: Json, count: int) -> Outcome:
        """As `run_spec`, with a driver and so many executors of one slot."""
        address, env = store.free_address(), os.environ | {"RILLWAY_TOKEN": secrets.token_hex(16)}
        with self._folder() as folder, ExitStack() as running:

            def start(name: str, *arguments: str) -> Process:
                (folder / name).mkdir()
                process = Process(self._command(*arguments), folder / name, env)
                return running.enter_context(process)

            driver = start(
                "driver", "driver", *_query(folder, spec, AVAILABLE_NOW), "--flight", address
            )
            # An executor that came too early would pause before it tried again.
            wait.until("the driver to listen", lambda: _listens(driver, address), 0.005)
            executors = [
                start(f"executor-{number}", "executor", "--driver", address, "--slots=1")
                for number in range(count)
            ]
            usages = [process.finish() for process in (driver, *executors)]
            cpu_seconds = sum(usage.cpu_seconds for usage in usages)
            peak_bytes = sum(usage.peak_bytes for usage in usages)
            return _outcome(folder, Usage(usages[0].wall_seconds, cpu_seconds, peak_bytes))

    @contextmanager
    def idling(self, spec: Json) -> Iterator[Process]:
        """Watch the empty folder `input`, with the default trigger."""
        with self._folder() as folder:
            (folder / "input").mkdir()
            command = self._command("run", *_query(folder, spec, BACK_TO_BACK))
            with Process(command, folder) as process:
                yield process
                process.send_signal(signal.SIGTERM)
                process.finish()

    @contextmanager
    def _folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="run-", dir=self.scratch) as folder:
            yield Path(folder)
        # Else the disk would discard the checkpoint's blocks during the next run.
        os.sync()

    def _command(self, *arguments: str) -> list[str]:
        pinned = ["taskset", "--cpu-list", ",".join(map(str, self.cores))] if self.cores else []
        return [*pinned, str(self.program), *arguments]


def _query(folder: Path, spec: Json, trigger: Json) -> list[str]:
    """Write the manifest, and return the arguments that run it."""
    spec = {**spec, "trigger": trigger, "checkpoint": {"location": str(folder / "checkpoint")}}
    (folder / "query.yaml").write_text(json.dumps(manifest("bench", spec), indent=2))
    return [str(folder / "query.yaml"), "--progress", str(folder / "progress.jsonl")]


def _outcome(folder: Path, usage: Usage) -> Outcome:
    events = [json.loads(line) for line in (folder / "progress.jsonl").read_text().splitlines()]
    return Outcome(usage, events)


def _listens(process: Process, address: str) -> bool:
    process.keep_running(0)
    return store.is_listening(address)
