"""Run an aggregate on many executor processes, restart it, and say what a batch costs."""

import argparse
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from harness import store
from harness.modes import BACK_TO_BACK, Json
from harness.proc import cpu_seconds, memory_bytes
from soak.processes import Processes, SoakError

KEYS_PER_PARTITION = 20
SLOTS = 16
SIZES = (4, 16, 64)
# More than the small files that a task keeps before it merges them.
BATCHES = 18


@dataclass(frozen=True)
class Size:
    executors: int
    partitions: int
    batches: int

    @property
    def keys(self) -> int:
        return self.partitions * KEYS_PER_PARTITION


def measure(program: Path, folder: Path, size: Size) -> dict[str, float]:
    """Each batch has every key once. The last follows a kill of all, and checks every total."""
    (folder / "in").mkdir()
    with _running(program, folder, size, "first") as processes:
        driver, executor = (
            Path(f"/proc/{processes.pid(name)}") for name in ("driver", "executor-0")
        )
        _run_batch(processes, folder, size, 0)
        cpu_before = cpu_seconds(driver)
        events = [_run_batch(processes, folder, size, batch) for batch in range(1, size.batches)]
        records = [path.stat().st_size for path in (folder / "checkpoint/log").iterdir()]
        figures = {
            "ms a batch": median(event["durationMs"]["triggerExecution"] for event in events),
            "driver's CPU ms a batch": (cpu_seconds(driver) - cpu_before) * 1000 / len(events),
            "driver's sockets": _sockets(driver),
            "driver's MiB": _anonymous_mib(driver),
            "an executor's sockets": _sockets(executor),
            "an executor's MiB": _anonymous_mib(executor),
            "largest record, kB": max(records) / 1000,
        }
    with _running(program, folder, size, "second") as processes:
        right = _run_batch(processes, folder, size, size.batches)["sink"]["numOutputRows"]
    if right != size.keys:
        raise SoakError(f"after the restart {right} of {size.keys} keys have the right totals")
    return figures


@contextmanager
def _running(program: Path, folder: Path, size: Size, name: str) -> Iterator[Processes]:
    rows = size.batches + 1
    source = {"name": "events", "format": "json", "schema": "key BIGINT"}
    spec = {
        "sources": [source | {"options": {"path": str(folder / "in")}}],
        "sql": "SELECT key, count(*) AS n, sum(key) AS total FROM events GROUP BY key "
        f"HAVING n = {rows} AND total = key * {rows}",
        "sink": {"format": "noop", "outputMode": "update"},
        "trigger": BACK_TO_BACK,
        "checkpoint": {"location": str(folder / "checkpoint")},
        "shufflePartitions": size.partitions,
    }
    with closing(Processes(program, spec, folder / name, store.free_address())) as processes:
        processes.start_distributed(size.executors)
        yield processes


def _run_batch(processes: Processes, folder: Path, size: Size, batch: int) -> Json:
    before = len(processes.batches())
    (folder / "new").write_text(
        "".join(json.dumps({"key": key}) + "\n" for key in range(size.keys))
    )
    (folder / "new").rename(folder / f"in/{batch}.json")
    processes.wait_for_progress(before)
    return processes.batches()[-1]


def _anonymous_mib(entry: Path) -> float:
    return memory_bytes(entry, "RssAnon") / (1 << 20)


def _sockets(entry: Path) -> int:
    """Those with a TCP connection."""
    own = {os.path.realpath(link).rpartition("/")[2] for link in (entry / "fd").iterdir()}
    lines = [line.split() for line in (entry / "net/tcp").read_text().splitlines()[1:]]
    return sum(line[3] == "01" and f"socket:[{line[9]}]" in own for line in lines)


def main() -> int:
    parser = argparse.ArgumentParser(prog="wide", description=__doc__)
    parser.add_argument("--rillway", type=Path, required=True, help="the program to run")
    parser.add_argument("--cache", type=Path, required=True, help="where a failed run is kept")
    parser.add_argument(
        "--executors", type=int, nargs="+", default=SIZES, help=f"of {SLOTS} slots each"
    )
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    for executors in args.executors:
        size = Size(executors, executors * SLOTS, BATCHES)
        folder = Path(tempfile.mkdtemp(prefix="wide-", dir=args.cache.resolve()))
        print(f"{executors} executors, {size.partitions} partitions: ", end="", flush=True)
        try:
            figures = measure(args.rillway.resolve(), folder, size)
        except (SoakError, OSError) as error:
            print(f"FAILED: {error}\nThe logs are in {folder}")
            return 1
        print("; ".join(f"{name} {figure:,.0f}" for name, figure in figures.items()))
        shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
