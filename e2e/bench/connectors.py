"""Measure the Kafka source, the PostgreSQL sink and a large folder, each beside its limit."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

from bench import data
from bench.process import BenchError, Process
from bench.queries import EVENTS
from bench.rillway import Rillway
from bench.topics import Topic
from bench.verdict import Verdict, report
from harness import broker, certificates, postgres, wait
from harness.modes import BACK_TO_BACK, manifest

BATCHES = 4
ROWS = BATCHES * data.FULL.rows_per_batch
SEEN_FILES = 100_000
NEW_FILES = 10


def _seconds(rillway: Rillway, source: dict[str, Any], sql: str, sink: dict[str, Any]) -> float:
    outcome = rillway.run_spec({"sources": [{"name": "events"} | source], "sql": sql, "sink": sink})
    if outcome.output_rows != ROWS:
        raise BenchError(f"it wrote {outcome.output_rows} rows of {ROWS}")
    return outcome.usage.wall_seconds


def _compare(what: str, own: list[float], limit: list[float], least: float) -> Verdict:
    rate, share = ROWS / median(own), median(limit) / median(own)
    return Verdict(
        f"{what}: {rate:,.0f} rows a second, {share:.0%} of {rate / share:,.0f}", share >= least
    )


def kafka(args: argparse.Namespace, scratch: Path) -> Iterator[Verdict]:
    rillway, views = Rillway(args.rillway, scratch), data.PageViews(args.probe, args.cache)
    with broker.running(scratch, args.kafka_jars, ["-Xmx1g"]) as server:
        topic = Topic(server, "events", views)
        topic.grow(BATCHES)

        def bare() -> float:
            return topic.drain(scratch).wall_seconds

        def read(sql: str, schema: str | None = None) -> float:
            options = {"kafka.bootstrap.servers": server.address, "subscribe": "events"}
            options |= {"startingOffsets": "earliest"} | ({"valueFormat": "json"} if schema else {})
            source = {"format": "kafka", "schema": schema, "options": options}
            return _seconds(rillway, source, sql, {"format": "noop"})

        # It warms the broker.
        bare()
        runs = [
            (bare(), read("SELECT * FROM events"), read("SELECT * FROM events", EVENTS.schema))
            for _ in range(args.runs)
        ]
    limit, raw, decoded = map(list, zip(*runs, strict=True))
    yield _compare("as bytes", raw, limit, 0.8)
    yield _compare("as JSON", decoded, limit, 0.8)


def table(args: argparse.Namespace, scratch: Path) -> Iterator[Verdict]:
    rillway, files = Rillway(args.rillway, scratch), scratch / "input"
    data.PageViews(args.probe, args.cache).link("events", range(BATCHES), files)
    options = {"path": str(files), "maxFilesPerTrigger": data.FULL.files_per_batch}
    source, dump = {"format": "json", "schema": EVENTS.schema, "options": options}, scratch / "rows"
    own, limit = [], []
    with postgres.running(certificates.make(scratch)) as database:
        url = f"{database.url}?sslmode=disable"

        def psql(command: str) -> float:
            started, env = time.perf_counter(), {"PGPASSWORD": postgres.PASSWORD}
            subprocess.run(
                [postgres.programs() / "psql", "-qc", command, url],
                cwd=scratch,
                env=env,
                check=True,
            )
            return time.perf_counter() - started

        sink = {"format": "postgres", "options": database.options("t", url=url)}
        for _ in range(args.runs):
            own.append(_seconds(rillway, source, "SELECT * FROM events", sink))
            psql(rf"\copy t TO {dump.name}")
            if database.run("SELECT count(*) FROM t") != [(ROWS,)]:
                raise BenchError("the table has not every row once")
            psql("TRUNCATE t; CHECKPOINT")
            limit.append(psql(rf"\copy t FROM {dump.name}"))
            psql("TRUNCATE t; CHECKPOINT")
    yield _compare("appends beside COPY", own, limit, 0.5)


def seen_files(args: argparse.Namespace, scratch: Path) -> Iterator[Verdict]:
    few, many = (_trigger_ms(args.rillway, scratch / str(seen), seen) for seen in (1, SEEN_FILES))
    yield Verdict(
        f"a trigger takes {many:.0f} ms beside {SEEN_FILES:,} files, and {few:.0f} beside one",
        many - few < 1000,
    )


def _trigger_ms(program: Path, folder: Path, seen: int) -> float:
    (folder / "in").mkdir(parents=True)
    for number in range(seen):
        (folder / f"in/{number}.txt").write_text("a\n")
    source = {"name": "events", "format": "text", "options": {"path": "in"}}
    spec = {"sources": [source], "sql": "SELECT * FROM events", "sink": {"format": "noop"}}
    spec |= {"trigger": BACK_TO_BACK, "checkpoint": {"location": "checkpoint"}}
    (folder / "query.yaml").write_text(json.dumps(manifest("bench", spec)))
    progress = folder / "progress"
    progress.touch()

    def await_batches(count: int) -> None:
        wait.until("a batch", lambda: progress.read_text().count("\n") >= count)

    with Process([str(program), "run", "query.yaml", "--progress", progress.name], folder):
        for number in range(NEW_FILES):
            await_batches(number + 1)
            (folder / "in/.new").write_text("a\n")
            (folder / "in/.new").rename(folder / f"in/new-{number}.txt")
        await_batches(NEW_FILES + 1)
    events = map(json.loads, progress.read_text().splitlines()[1:])
    return float(median(event["durationMs"]["triggerExecution"] for event in events))


WORKLOADS: dict[str, Callable[[argparse.Namespace, Path], Iterator[Verdict]]] = {
    "kafka": kafka,
    "postgres": table,
    "seen-files": seen_files,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench.connectors", description=__doc__)
    parser.add_argument("--workload", choices=WORKLOADS, help="only this one")
    parser.add_argument("--runs", type=int, default=3, help="for each median (default: 3)")
    for flag in ("--rillway", "--probe", "--kafka-jars", "--cache"):
        parser.add_argument(flag, type=lambda path: Path(path).resolve(), required=True)
    args, kept = parser.parse_args(), []
    args.cache.mkdir(parents=True, exist_ok=True)
    for name in [args.workload] if args.workload else WORKLOADS:
        with tempfile.TemporaryDirectory(prefix="run-", dir=args.cache) as scratch:
            kept.append(report(name, WORKLOADS[name](args, Path(scratch))))
    return 0 if all(kept) else 1


if __name__ == "__main__":
    sys.exit(main())
