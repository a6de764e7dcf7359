"""A `rillway run` whose progress and console output are timed as they arrive."""

import json
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.process import Process, Usage
from harness.modes import Json, manifest

PATIENCE_SECONDS = 600


@dataclass(frozen=True)
class Line:
    json: Json
    # As of its arrival: the time, and all that has been sent to the store.
    seconds: float
    sent_bytes: int


class _Pipe:
    """A thread reads it, so that a line's time does not depend on when it is asked for."""

    def __init__(self, sent_bytes: Callable[[], int]) -> None:
        self._read_end, self.write_end = os.pipe()
        self.lines: queue.Queue[tuple[bytes, float, int] | None] = queue.Queue()
        threading.Thread(target=self._read, args=(sent_bytes,), daemon=True).start()

    def _read(self, sent_bytes: Callable[[], int]) -> None:
        with open(self._read_end, "rb") as pipe:
            for line in pipe:
                self.lines.put((line, time.perf_counter(), sent_bytes()))
        self.lines.put(None)


class Run:
    def __init__(
        self,
        program: Path,
        spec: Json,
        folder: Path,
        env: dict[str, str],
        sent_bytes: Callable[[], int],
    ) -> None:
        (folder / "query.yaml").write_text(json.dumps(manifest("bench", spec), indent=2))
        self._progress, self._console = _Pipe(sent_bytes), _Pipe(sent_bytes)
        progress, console = self._progress.write_end, self._console.write_end
        command = [str(program), "run", "query.yaml", "--output", "json"]
        command += ["--progress", f"/dev/fd/{progress}"]
        self.started = time.perf_counter()
        try:
            # With a temporary folder of its own, it finds no state but the store's.
            env = env | {"TMPDIR": str(folder)}
            self.process = Process(command, folder, env, stdout=console, pass_fds=(progress,))
        finally:
            os.close(progress)
            os.close(console)

    def batches(self) -> Iterator[Line]:
        """The progress of each batch that had input, until the process ends."""
        return (line for line in self._lines(self._progress) if line.json["numInputRows"])

    def console(self) -> Iterator[Line]:
        return self._lines(self._console)

    def finish(self) -> tuple[list[Line], Usage]:
        """Wait for the input to end."""
        return list(self.batches()), self.process.finish()

    def stop_after(self, batch_id: int) -> list[Line]:
        """Run an endless input at least as far as this batch."""
        batches = []
        for batch in self.batches():
            batches.append(batch)
            if batch.json["batchId"] >= batch_id:
                self.stop()
                return batches
        raise self.ended_early()

    def stop(self) -> None:
        self.process.send_signal(signal.SIGTERM)
        self.finish()

    def ended_early(self) -> Exception:
        return self.process.failure("the engine ended early")

    def _lines(self, pipe: _Pipe) -> Iterator[Line]:
        try:
            while item := pipe.lines.get(timeout=PATIENCE_SECONDS):
                text, seconds, sent_bytes = item
                yield Line(json.loads(text), seconds, sent_bytes)
        except queue.Empty:
            raise self.process.failure(f"nothing happened for {PATIENCE_SECONDS} s") from None
