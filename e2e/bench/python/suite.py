"""Measures processors, and checks the limits."""

import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench.peers import without_installations
from bench.peers.spark import variables
from bench.process import Process
from bench.python import payments
from bench.python.payments import Payments
from bench.rillway import Outcome, Rillway
from bench.verdict import Verdict

KEYS = (1000, 100_000)
BATCHES = 4
ROWS_PER_BATCH = 250_000
WARM_UP_ROWS_PER_BATCH = 25_000
TIMES_PYSPARK = 10
CALLED_KEYS = 1000
CALL_SECONDS = 0.02
TIMES_SYNCHRONOUS = 50

# Workers find the processors here.
_MODULES = str(Path(__file__).parents[2])
_CORES = len(os.sched_getaffinity(0))


def _on_rillway(engine: Rillway, data: Payments, python: str, tasks: int, **args: float) -> Outcome:
    options = {"path": str(data.folder), "maxFilesPerTrigger": 1}
    step = {"from": "payments", "groupBy": ["account"], "outputSchema": payments.OUTPUT_SCHEMA}
    view = {
        "name": "totals",
        "transformWithState": {**step, "python": f"bench.python.{python}", "args": args},
        "observe": {"name": "output", "metrics": payments.METRICS},
    }
    outcome = engine.run_spec(
        {
            "sources": [
                {
                    "name": "payments",
                    "format": "json",
                    "schema": payments.SCHEMA,
                    "options": options,
                }
            ],
            "views": [view],
            "sql": "SELECT * FROM totals",
            "sink": {"format": "noop", "outputMode": "update"},
            "shufflePartitions": tasks,
        }
    )
    data.check(outcome.events)
    return outcome


def _spark_cpu_seconds(venv: Path, data: Payments, keys: int) -> float:
    folder = data.folder.with_name(f"spark-{keys}")
    folder.mkdir()
    job = {
        "warmUp": str(
            payments.write(folder / "first", keys, BATCHES, WARM_UP_ROWS_PER_BATCH).folder
        ),
        "input": str(data.folder),
        "schema": payments.SCHEMA,
        "outputSchema": payments.OUTPUT_SCHEMA,
        "metrics": payments.METRICS,
        "tasks": _CORES,
    }
    env = without_installations(os.environ) | variables(venv)
    python = str(venv / "bin/python")
    with Process([python, "-m", "bench.python.spark_query", json.dumps(job)], folder, env) as spark:
        spark.finish()
    result = json.loads((folder / "result.json").read_text())
    data.check(result["events"])
    return float(result["cpuSeconds"])


def _throughput(
    engine: Rillway, spark: Path | None, runs: int, data: Payments, keys: int
) -> Verdict:
    usages = [_on_rillway(engine, data, "totals:Totals", _CORES).usage for _ in range(runs)]
    own = data.rows / median(usage.cpu_seconds for usage in usages)
    figures = f"{keys:,} keys: {own:,.0f} rows per CPU-second"
    if spark is None:
        return Verdict(figures, True)
    peer = data.rows / _spark_cpu_seconds(spark, data, keys)
    figures += f", PySpark {peer:,.0f}: {own / peer:.1f} times (limit {TIMES_PYSPARK})"
    return Verdict(figures, own >= peer * TIMES_PYSPARK)


def _overlap(engine: Rillway, data: Payments) -> Verdict:
    def batch_ms(processor: str) -> float:
        events = _on_rillway(engine, data, f"callers:{processor}", 1, seconds=CALL_SECONDS).events
        return float(
            median(e["durationMs"]["triggerExecution"] for e in events if e["numInputRows"])
        )

    in_turn, at_once = batch_ms("InTurn"), batch_ms("AtOnce")
    figures = (
        f"{CALLED_KEYS:,} calls of {CALL_SECONDS * 1000:.0f} ms: {at_once:,.0f} ms asynchronously, "
    )
    figures += f"{in_turn:,.0f} in turn: {in_turn / at_once:.0f} times (limit {TIMES_SYNCHRONOUS})"
    return Verdict(figures, in_turn >= at_once * TIMES_SYNCHRONOUS)


def verdicts(engine: Rillway, spark: Path | None, runs: int) -> Iterator[Verdict]:
    """`spark` is an environment with PySpark, if that is to run too."""
    os.environ["PYTHONPATH"] = _MODULES
    with tempfile.TemporaryDirectory(prefix="python-", dir=engine.scratch) as scratch:
        for keys in KEYS:
            data = payments.write(Path(scratch) / f"keys-{keys}", keys, BATCHES, ROWS_PER_BATCH)
            yield _throughput(engine, spark, runs, data, keys)
        yield _overlap(engine, payments.write(Path(scratch) / "calls", CALLED_KEYS, 3, CALLED_KEYS))
