"""How Rillway's rate grows with a second core, and what a second process costs."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

from bench.process import BenchError, Usage
from bench.rillway import Rillway
from bench.throughput.cases import CASES, FILES, Case
from bench.throughput.inputs import Input, Inputs, bring_into_memory, concatenate
from bench.throughput.measure import LEAST_SECONDS, long_enough
from bench.throughput.rillway import OwnRunner
from bench.verdict import Verdict

LEAST_GAIN = 1.8
LEAST_SHARE = 0.8
# 6.4 GB. A file that took the fastest query five seconds would not fit in memory.
_BATCHES_IN_ONE_FILE = 32

_Way = Callable[[Case, Input], Usage]


def verdicts(program: Path, inputs: Inputs, folder: Path, runs: int) -> Iterator[Verdict]:
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        raise BenchError("this needs two cores")
    for case in CASES:
        if case.group == FILES:
            one, two = (OwnRunner(Rillway(program, folder, cores[:n])) for n in (1, 2))
            yield from _in_batches(case, one, two, inputs, runs)
            yield _in_one_file(case, one, two, inputs, runs)


def _in_batches(
    case: Case, one: OwnRunner, two: OwnRunner, inputs: Inputs, runs: int
) -> Iterator[Verdict]:
    def cost(batches: int) -> Usage:
        with inputs.take(case, case.shape, batches) as given:
            return two.time(case, given)

    def apart(case: Case, given: Input) -> Usage:
        return two.checked(case, given, two.rillway.run_on_executors(two.spec(case, given), 2))

    with inputs.take(case, case.shape, long_enough(cost)[0]) as given:
        slow, fast, shared = _rates(case, given, runs, one.time, two.time, apart)
    yield _gain(case.name, slow, fast)
    figures = f"two executors keep {shared / fast:.0%} of one process's rate"
    yield Verdict(f"{case.name}: {figures}", shared / fast >= LEAST_SHARE)


def _in_one_file(case: Case, one: OwnRunner, two: OwnRunner, inputs: Inputs, runs: int) -> Verdict:
    stream, folder = case.stream(inputs.probe, inputs.cache), two.rillway.scratch / "large"
    folder.mkdir(exist_ok=True)
    batches = case.batches(_BATCHES_IN_ONE_FILE)
    concatenate(stream.files("events", batches), folder / "all.json")
    source = {"format": "json", "options": {"path": str(folder)}}
    whole = Input(stream, batches, {"events": source})

    def from_memory(runner: OwnRunner, case: Case, given: Input) -> Usage:
        bring_into_memory(folder)
        return runner.time(case, given)

    if case.query.key_columns:
        # It is a single batch, whose updates the generator has not counted.
        case = replace(case, query=replace(case.query, output_rows=None))
    slow, fast = _rates(case, whole, runs, partial(from_memory, one), partial(from_memory, two))
    (folder / "all.json").unlink()
    return _gain(f"{case.name}, one file", slow, fast)


def _rates(case: Case, given: Input, runs: int, *ways: _Way) -> list[float]:
    """In turns, so that a change in the machine's speed falls on all alike."""
    rounds = [[_rate(case, given, way) for way in ways] for _ in range(runs)]
    return [median(rates) for rates in zip(*rounds, strict=True)]


def _rate(case: Case, given: Input, way: _Way) -> float:
    """A query that ends in less than the least time is run again, and its times add up."""
    rows, seconds = 0, 0.0
    while seconds < LEAST_SECONDS:
        rows, seconds = rows + given.rows, seconds + way(case, given).wall_seconds
    return rows / seconds


def _gain(name: str, slow: float, fast: float) -> Verdict:
    figures = f"{fast:,.0f} rows a second on two cores, {fast / slow:.2f} times one core's"
    return Verdict(f"{name}: {figures}", fast / slow >= LEAST_GAIN)
