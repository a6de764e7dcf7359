"""Runs a case on Flink."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.peers.flink import LOGGING, ON_LOOPBACK, class_path, create_table
from bench.process import Usage, output_of
from bench.queries import Table
from bench.throughput import resident
from bench.throughput.answers import Row
from bench.throughput.cases import Case
from bench.throughput.engine import Written, lookup_file
from bench.throughput.inputs import Input, concatenate
from harness.modes import Json

TUNING = {
    "state.backend.type": "rocksdb",
    "execution.checkpointing.incremental": True,
    # About as often as Spark commits.
    "execution.checkpointing.interval": "3 s",
    # Else it idles at the end of its input until the next one.
    "execution.checkpointing.checkpoints-after-tasks-finish": False,
    # What a task manager of the default size has. One that shares a JVM would get 128 MB.
    "taskmanager.memory.managed.size": "512 mb",
    # Chained operators copy no rows.
    "pipeline.object-reuse": True,
    # An aggregate folds rows before the shuffle, and reads its state once for many.
    "table.exec.mini-batch.enabled": True,
    "table.exec.mini-batch.allow-latency": "2 s",
    "table.exec.mini-batch.size": 50_000,
    "table.optimizer.agg-phase-strategy": "AUTO",
    # A sink that drops rows needs none put in order for it.
    "table.exec.sink.upsert-materialize": "NONE",
}
_CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Flink:
    venv: Path
    jars: Path
    # Where its program is compiled to.
    classes: Path

    @contextmanager
    def start(self, heap: str, folder: Path) -> Iterator["FlinkRunner"]:
        libraries = class_path(self.venv, self.jars)
        if not self.classes.exists():
            # A Java without `javac` still has the compiler.
            compiler = ["java", "--module=jdk.compiler/com.sun.tools.javac.Main", "-proc:none"]
            source = Path(__file__).with_name("Jobs.java")
            output_of(*compiler, "-cp", libraries, "-d", self.classes, source)
        jvm = [*resident.THROUGHPUT_JVM, f"-Xmx{heap}", f"-Djava.io.tmpdir={folder}", LOGGING]
        command = ["java", *jvm, f"--class-path={self.classes}:{libraries}", "Jobs"]
        with resident.running(command, folder) as process:
            yield FlinkRunner(process)


@dataclass(frozen=True)
class FlinkRunner:
    process: resident.Resident

    def answer(self, case: Case, given: Input) -> Written:
        _, home = self.process.run(lambda home: self._job(case, given, home, keep=True))
        return partial(_rows, home)

    def time(self, case: Case, given: Input) -> Usage:
        return self.process.run(lambda home: self._job(case, given, home, keep=False))[0]

    def _job(self, case: Case, given: Input, home: Path, keep: bool) -> Json:
        query = case.query
        settings = {
            "parallelism.default": _CORES,
            "execution.checkpointing.dir": (home / "checkpoint").as_uri(),
            # A failure ends the process, rather than pass for a slow run.
            "restart-strategy.type": "none",
            "table.local-time-zone": "UTC",
            **ON_LOOPBACK,
            **TUNING,
        }
        if keep:
            # Collected rows would wait for checkpoints, a few megabytes at a time.
            del settings["execution.checkpointing.interval"]
        return {
            "settings": settings,
            "tables": [self._table(case, table, given, home) for table in query.tables],
            "lookup": str(lookup_file(case, home)),
            "sql": query.flink_sql or query.sql,
            "keep": keep,
        }

    def _table(self, case: Case, table: Table, given: Input, home: Path) -> str:
        columns = table.schema.replace("TIMESTAMP", "TIMESTAMP(3)")
        if case.query.has_watermark:
            delay = f"INTERVAL '{table.delay_seconds}' SECOND"
            columns += f", WATERMARK FOR {table.time} AS {table.time} - {delay}"
        source = given.sources[table.name]
        if source["format"] == "kafka":
            options = _kafka(source["options"])
        else:
            folder = Path(source["options"]["path"])
            if case.query.has_watermark:
                folder = _in_order(folder, home / table.name, given.stream.fiftieths[table.name])
            options = {"connector": "filesystem", "path": str(folder)}
        options |= {"format": "json", "json.timestamp-format.standard": "ISO-8601"}
        return create_table(table.name, columns, options)


def _kafka(options: dict[str, str]) -> dict[str, str]:
    offsets = json.loads(options["startingOffsets"])[options["subscribe"]]
    return {
        "connector": "kafka",
        "topic": options["subscribe"],
        "properties.bootstrap.servers": options["kafka.bootstrap.servers"],
        "scan.startup.mode": "specific-offsets",
        "scan.startup.specific-offsets": ";".join(
            f"partition:{partition},offset:{offset}" for partition, offset in offsets.items()
        ),
        "scan.bounded.mode": "latest-offset",
    }


def _in_order(folder: Path, joined: Path, fiftieths: int) -> Path:
    """Join the files into one for each task.

    Flink hands out files in no order, and its watermark would drop most rows as late. A small
    table gets one file, since a task that ended early could take a second.
    """
    files, tasks = sorted(folder.iterdir()), _CORES if fiftieths > 25 else 1
    joined.mkdir()
    for task in range(tasks):
        concatenate(files[task::tasks], joined / f"{task}.json")
    return joined


def _rows(home: Path) -> Iterator[Row]:
    # A change adds a row or takes one back.
    table: Counter[str] = Counter()
    for line in (home / "changes").read_text().splitlines():
        table[line[1:]] += 1 if line[0] == "+" else -1
    return (tuple(json.loads(row)) for row in table.elements())
