"""What Rillway costs with next to no input. Each workload returns a line of figures."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench import data
from bench.process import MIB, BenchError
from bench.queries import QUERIES
from bench.rillway import Rillway
from harness.modes import Json

SETTLE_SECONDS = 2
IDLE_SECONDS = 10
# A start is so short that its median needs more runs.
STARTS_PER_RUN = 4


@dataclass(frozen=True)
class Setup:
    engine: Rillway
    probe: Path
    cache: Path
    runs: int


def _spec(query: str, folder: Path) -> Json:
    return QUERIES[query].spec({"events": {"format": "json", "options": {"path": str(folder)}}})


def idle(setup: Setup) -> str:
    spec = _spec("window", Path("input"))
    with setup.engine.idling(spec) as process:
        process.keep_running(SETTLE_SECONDS)
        started, cpu_before = time.perf_counter(), process.cpu_seconds()
        process.keep_running(IDLE_SECONDS)
        share = (process.cpu_seconds() - cpu_before) / (time.perf_counter() - started)
        memory = process.anonymous_bytes() / MIB
    return f"{memory:.1f} MiB of anonymous memory, {share:.1%} of a core over {IDLE_SECONDS} s"


def startup(setup: Setup) -> str:
    views = data.PageViews(setup.probe, setup.cache, data.SMALL)
    with views.linked(["events"], range(1)) as folder:
        spec = _spec("users", folder / "events")
        runs = [setup.engine.run_spec(spec) for _ in range(setup.runs * STARTS_PER_RUN)]
    if any(run.output_rows != views.facts(range(1)).user_updates for run in runs):
        raise BenchError("it did not write one row for each user")
    times = [run.usage.wall_seconds * 1000 for run in runs]
    return (
        f"{median(times):.0f} ms from start to exit ({min(times):.0f} to {max(times):.0f}), "
        f"aggregating {data.SMALL.rows_per_batch:,} rows"
    )


WORKLOADS: dict[str, Callable[[Setup], str]] = {
    "idle": idle,
    "startup": startup,
}
