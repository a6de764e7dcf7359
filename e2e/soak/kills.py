"""Carries out a plan of kills, lets the query finish, and checks its sinks."""

import time
from contextlib import ExitStack, closing
from pathlib import Path

from harness import store
from harness.delay import DelayingProxy
from harness.modes import AVAILABLE_NOW, SYNCHRONOUS, Json
from soak import plan, sink_log
from soak.processes import Processes, SoakError
from soak.spark import Spark
from soak.stream import SCHEMA, SINKS, Row, Stream

# Widens the gaps between the steps of a commit, so that kills fall into them.
DELAY_SECONDS = 0.02


def _spec(stream: Stream, trigger: Json, checkpoint: Json, partitions: int) -> Json:
    def sink(name: str, view: str) -> Json:
        options = {"path": sink_log.ROOT + name, "partitionBy": "shard"}
        return {"name": name, "from": view, "format": "parquet", "options": options}

    options = {"path": str(stream.folder)}
    return {
        "sources": [{"name": "events", "format": "json", "schema": SCHEMA, "options": options}],
        "views": [{"name": "deduplicated", "dropDuplicates": {"from": "events", "keys": ["key"]}}],
        "sinks": [sink("rows", "events"), sink("firsts", "deduplicated")],
        "trigger": trigger,
        "checkpoint": {"location": f"s3://{store.BUCKET}/checkpoint", **checkpoint},
        "shufflePartitions": partitions,
    }


def _start_and_kill(processes: Processes, start: plan.Start, name: str) -> None:
    if start.kills[-1].victim == "run":
        processes.start_alone()
    else:
        processes.start_distributed()
    for kill in start.kills:
        print(
            f"{name}: {start.mode}, {start.partitions} partitions: SIGKILL to {kill.victim} "
            f"{kill.wait_seconds:.2f} s after {'a batch' if kill.after_progress else 'a start'}",
            flush=True,
        )
        if kill.after_progress:
            processes.wait_for_progress()
        time.sleep(kill.wait_seconds)
        if kill.victim == "executor":
            processes.replace_executor(kill.executor)
        else:
            processes.kill(kill.victim)


def _kill_all(program: Path, stream: Stream, address: str, starts: list[plan.Start]) -> None:
    with stream.arriving(), ExitStack() as cleanup:
        before = None
        for number, start in enumerate(starts, 1):
            folder = stream.folder.with_name(f"start-{number:02}")
            spec = _spec(stream, *plan.MODES[start.mode], start.partitions)
            processes = cleanup.enter_context(closing(Processes(program, spec, folder, address)))
            _start_and_kill(processes, start, folder.name)
            # Only now, so that a killed driver's executors overlap with its successor.
            if before:
                before.close()
            before = processes


def _finish(program: Path, stream: Stream, address: str) -> None:
    spec = _spec(stream, AVAILABLE_NOW, SYNCHRONOUS, partitions=2)
    with closing(Processes(program, spec, stream.folder.with_name("finish"), address)) as last:
        last.start_alone()
        last.finish("run")


def _check(stream: Stream, sink: str, reader: str, found: list[Row]) -> None:
    if faults := stream.faults(sink, found):
        raise SoakError(f"{reader} reads {len(found):,} rows of `{sink}`: {'; '.join(faults)}")
    print(f"{sink}: {reader} reads {len(found):,} rows, with every {SINKS[sink]} exactly once")


def check_sinks(minio: store.Store, stream: Stream, spark: Spark | None) -> None:
    for sink in SINKS:
        listed = len(sink_log.files(minio, sink))
        written = sum(name.startswith("shard=") for name in minio.sizes(sink))
        print(f"{sink}: the log lists {listed:,} of {written:,} files")
        _check(stream, sink, "pyarrow", sink_log.rows(minio, sink))
    if spark:
        urls = {sink: sink_log.ROOT + sink for sink in SINKS}
        found = spark.rows(minio.address, list(urls.values()), stream.folder.parent)
        for sink, url in urls.items():
            _check(stream, sink, "Spark", found[url])


def soak(program: Path, folder: Path, seed: int, kills: int, spark: Spark | None = None) -> None:
    """Raise unless every row is there once. Input, logs and the store's data stay in the folder."""
    stream = Stream(folder / "input", seed)
    with store.running(folder) as minio, DelayingProxy(minio.address, DELAY_SECONDS) as proxy:
        _kill_all(program, stream, proxy.address, list(plan.starts(seed, kills)))
        # If the last run wrote everything, the kills would have proved nothing.
        published = [sink for sink in SINKS if minio.sizes(f"{sink}/_spark_metadata")]
        if len(published) < len(SINKS):
            raise SoakError("a sink published nothing between the kills")
        _finish(program, stream, proxy.address)
        check_sinks(minio, stream, spark)
