"""Runs a query under `realTime` while its input arrives, through kills and changes of trigger."""

import json
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from random import Random
from typing import Protocol
from urllib.parse import unquote, urlparse

from confluent_kafka import Producer

from harness import wait
from harness.modes import BACK_TO_BACK
from properties.engine import (
    PYTHON,
    Engine,
    Json,
    Output,
    define,
    file_source,
    json_line,
    write_file,
)
from properties.streams import DELAY, END, Batches, Event

_REAL_TIME = {"realTime": {"checkpointInterval": "30 milliseconds"}}
_POLL_SECONDS = 0.02


class Input(Protocol):
    def source(self, name: str) -> Json: ...

    def add(self, name: str, events: list[Event]) -> None: ...


class Files:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._count = 0

    def source(self, name: str) -> Json:
        (self._folder / name).mkdir()
        source = file_source(name, 1, watermark=False)
        source["options"]["path"] = str(self._folder / name)
        return source

    def add(self, name: str, events: list[Event]) -> None:
        self._count += 1
        write_file(self._folder / name, self._count, events)


class Topics:
    """On librdkafka's own broker. Of each topic's four partitions, one stays empty."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self._producer = Producer({"test.mock.num.brokers": 1, "linger.ms": 0, "log_level": 0})

    def source(self, name: str) -> Json:
        (broker,) = self._producer.list_topics(name, wait.PATIENCE_SECONDS).brokers.values()
        options = {
            "kafka.bootstrap.servers": f"{broker.host}:{broker.port}",
            "subscribe": name,
            "valueFormat": "json",
            "startingOffsets": "earliest",
            "maxPartitions": self._random.randint(1, 3),
            # This broker answers a fetch that finds nothing only when the wait is over.
            "kafka.fetch.wait.max.ms": 20,
        }
        return file_source(name, 1, watermark=False) | {"format": "kafka", "options": options}

    def add(self, name: str, events: list[Event]) -> None:
        for event in events:
            self._producer.produce(name, json_line(event), partition=self._random.randrange(3))
            # A row that reached its partition after later ones could be late.
            assert self._producer.flush(wait.PATIENCE_SECONDS) == 0


class LiveRun:
    """The processes that run one query, one after another."""

    def __init__(self, engine: Engine, spec: Json) -> None:
        self._engine = engine
        self._spec = spec
        self._folder = Path(tempfile.mkdtemp(dir=engine.scratch))
        self._runs = 0
        self._process: subprocess.Popen[bytes] | None = None

    def feed(
        self, sources: dict[str, Batches], into: Input, restarts: int, has_all: Callable[[], bool]
    ) -> None:
        """Stop the query when its output `has_all`. The batches must end with `END`."""
        random, count = self._engine.random, max(map(len, sources.values()))
        self._spec = self._spec | {"sources": [into.source(name) for name in sources]}
        kills = sorted(random.sample(range(1, count), restarts))
        try:
            self._start(_REAL_TIME)
            for number in range(count):
                if number in kills:
                    # The run that follows the second kill is not a real-time one.
                    self._start(BACK_TO_BACK if kills.index(number) == 1 else _REAL_TIME)
                for name, batches in sources.items():
                    into.add(name, batches[number])
                # With no rows, a run that has just started commits nothing.
                has_rows = any(batches[number] for batches in sources.values())
                if random.random() < 0.8 and number + 1 < count and has_rows:
                    self._wait_for("a commit", lambda: bool(self._progress()))
                time.sleep(random.uniform(0, 0.1))
            self._wait_for("the last watermark", self._has_ended)
            # That was the first sink's. Others may have watermarks of their own.
            self._wait_for("the last rows", has_all)
            assert self._end(signal.SIGTERM) == 0, self._log()
        finally:
            self._end(signal.SIGKILL)

    def console(self) -> Output:
        return Output(
            [line for run in range(self._runs) for line in self._lines(run + 1, "out")], []
        )

    def published(self, path: str) -> list[Json]:
        """The rows of the files that a JSON sink's log names."""
        entries = (self._folder / path / "_spark_metadata").glob("[0-9]*")
        lines = {line for entry in entries for line in entry.read_text().splitlines()[1:]}
        files = {unquote(urlparse(json.loads(line)["path"]).path) for line in lines}
        return [json.loads(row) for file in files for row in Path(file).read_text().splitlines()]

    def _start(self, trigger: Json) -> None:
        assert self._end(signal.SIGKILL) in (None, -signal.SIGKILL), self._log()
        self._runs += 1
        define(self._folder, self._spec | self._engine.settings() | {"trigger": trigger})
        command = [str(self._engine.program), "run", "query.yaml", "--output", "json"]
        command += ["--progress", f"{self._runs}.progress"]
        out, log = (self._folder / f"{self._runs}.{kind}" for kind in ["out", "log"])
        with out.open("wb") as stdout, log.open("wb") as stderr:
            self._process = subprocess.Popen(
                command,
                cwd=self._folder,
                env=PYTHON | {"TMPDIR": str(self._folder)},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )

    def _end(self, how: signal.Signals) -> int | None:
        if self._process is None:
            return None
        self._process.send_signal(how)
        return self._process.wait(wait.PATIENCE_SECONDS)

    def _has_ended(self) -> bool:
        times = [event["eventTime"]["watermark"] for event in self._progress()[-1:]]
        return any(datetime.fromisoformat(t).timestamp() * 1000 >= END.time - DELAY for t in times)

    def _wait_for(self, what: str, holds: Callable[[], bool]) -> None:
        def probe() -> bool:
            assert "ERROR" not in self._log() and "error:" not in self._log(), self._log()
            return holds()

        wait.until(f"{what} in {self._folder}", probe, _POLL_SECONDS)

    def _progress(self) -> list[Json]:
        return self._lines(self._runs, "progress")

    def _log(self) -> str:
        return (self._folder / f"{self._runs}.log").read_text()

    def _lines(self, run: int, kind: str) -> list[Json]:
        path = self._folder / f"{run}.{kind}"
        # What follows the last line end is still being written, or was cut off by a kill.
        return [
            json.loads(line)
            for line in (path.read_bytes() if path.exists() else b"").split(b"\n")[:-1]
        ]
