"""Runs a case on Spark."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.peers.spark import QUIET_ON_LOOPBACK, variables
from bench.process import BenchError, Usage
from bench.throughput import resident
from bench.throughput.answers import Row
from bench.throughput.cases import Case
from bench.throughput.engine import Written, lookup_file
from bench.throughput.inputs import Input
from harness.modes import Json

_STORE = "spark.sql.streaming.stateStore"
TUNING = {
    f"{_STORE}.providerClass": (
        "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider"
    ),
    # A commit writes its changes, and no snapshot.
    f"{_STORE}.rocksdb.changelogCheckpointing.enabled": "true",
    # Counting rows costs a read before each write.
    f"{_STORE}.rocksdb.trackTotalNumberOfRows": "false",
    # A session's rows are merged before the shuffle.
    "spark.sql.streaming.sessionWindow.merge.sessions.in.local.partition": "true",
    # Else an aggregate of sets falls back to sorting at 128 keys.
    "spark.sql.objectHashAggregate.sortBased.fallbackThreshold": 1_000_000,
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    "spark.locality.wait": 0,
}


@dataclass(frozen=True)
class Spark:
    venv: Path
    jars: Path

    @contextmanager
    def start(self, heap: str, folder: Path) -> Iterator["SparkRunner"]:
        cores = len(os.sched_getaffinity(0))
        jvm = [*resident.THROUGHPUT_JVM, f"-Djava.io.tmpdir={folder}"]
        settings = {
            "spark.master": f"local[{cores}]",
            # The default of 200 would open 200 stores.
            "spark.sql.shuffle.partitions": cores,
            "spark.sql.session.timeZone": "UTC",
            "spark.driver.memory": heap,
            "spark.driver.extraJavaOptions": " ".join(jvm),
            "spark.driver.extraClassPath": f"{self.jars}/*",
            **QUIET_ON_LOOPBACK,
            **TUNING,
        }
        command = [
            str(self.venv / "bin/spark-submit"),
            *(f"--conf={name}={value}" for name, value in settings.items()),
            str(Path(__file__).with_name("jobs.py")),
        ]
        with resident.running(command, folder, **variables(self.venv)) as process:
            yield SparkRunner(process)


@dataclass(frozen=True)
class SparkRunner:
    process: resident.Resident

    def answer(self, case: Case, given: Input) -> Written:
        _, home = self.process.run(lambda home: self._job(case, given, home, keep=True))
        return partial(_rows, home)

    def time(self, case: Case, given: Input) -> Usage:
        usage, home = self.process.run(lambda home: self._job(case, given, home, keep=False))
        batches = json.loads((home / "progress.json").read_text())
        # Spark counts rows after the filters that it has pushed into the scan.
        if (ran := sum(batch["numInputRows"] > 0 for batch in batches)) != len(given.batches):
            raise BenchError(f"it ran {ran} batches, not {len(given.batches)}")
        return usage

    def _job(self, case: Case, given: Input, home: Path, keep: bool) -> Json:
        query = case.query
        job = query.spec(given.sources) | {"keep": keep}
        if lookup := query.lookup:
            path = str(lookup_file(case, home))
            job["lookup"] = {"name": lookup.name, "schema": lookup.schema, "path": path}
        return job


def _rows(home: Path) -> Iterator[Row]:
    for file in sorted(home.glob("rows/*/*.json")):
        yield from (tuple(json.loads(line).values()) for line in file.read_text().splitlines())
