"""One case on one engine: its answer on a short input, and its cost on one that is long enough."""

import math
from collections.abc import Callable
from pathlib import Path
from statistics import median

from bench.data import Shape
from bench.process import Usage
from bench.throughput import answers
from bench.throughput.cases import Case
from bench.throughput.engine import Engine, Runner
from bench.throughput.inputs import Inputs
from bench.throughput.results import Result, Shelf

LEAST_SECONDS = 5
# 40 seconds of event time, so that windows close, in two batches, so that state is carried over.
_COMPARED, _COMPARED_BATCHES = Shape(files_per_batch=4, rows_per_file=50_000), 2
_NEXT_TO_NOTHING = Shape(files_per_batch=2, rows_per_file=500)


def long_enough(cost: Callable[[int], Usage], batches: int = 1) -> tuple[int, Usage]:
    """Run on more and more batches, until that takes the least time."""
    while (usage := cost(batches)).wall_seconds < LEAST_SECONDS:
        batches = _enough(batches, usage)
    return batches, usage


def _enough(batches: int, usage: Usage) -> int:
    # With some to spare, and in steps, since a very short run says little about a long one.
    return math.ceil(batches * min(1.2 * LEAST_SECONDS / max(usage.wall_seconds, 0.01), 10))


def medians(usages: list[Usage]) -> Usage:
    return Usage(
        median(usage.wall_seconds for usage in usages),
        median(usage.cpu_seconds for usage in usages),
        max(usage.peak_bytes for usage in usages),
    )


def measure(
    case: Case, name: str, engine: Engine, inputs: Inputs, shelf: Shelf, folder: Path, runs: int
) -> Result:
    with engine.start(case, folder) as runner:
        with inputs.take(case, _COMPARED, _COMPARED_BATCHES) as given:
            table = answers.settle(case.query, runner.answer(given), given.rows)
        answer = answers.keep(table, shelf.file(case.name, name, "rows"))
        if engine.is_peer:
            batches, usage = _warm(case, runner, inputs)
        else:
            batches, usage = _whole(case, runner, inputs, runs)
    return Result(case.name, name, batches * case.shape.rows_per_batch, usage, answer)


def _time(case: Case, runner: Runner, inputs: Inputs, shape: Shape, batches: int) -> Usage:
    with inputs.take(case, shape, batches) as given:
        return runner.time(given)


def _whole(case: Case, runner: Runner, inputs: Inputs, runs: int) -> tuple[int, Usage]:
    def cost(batches: int) -> Usage:
        return _time(case, runner, inputs, case.shape, batches)

    batches, first = long_enough(cost)
    usages = [first]
    while len(usages) < runs:
        more, usage = long_enough(cost, batches)
        batches, usages = more, [*usages, usage] if more == batches else [usage]
    return batches, medians(usages)


def _warm(case: Case, runner: Runner, inputs: Inputs) -> tuple[int, Usage]:
    """After a batch in which the JVM compiles, and less the cost of a nearly empty query."""
    warm_up = _time(case, runner, inputs, case.shape, 1)
    start = _time(case, runner, inputs, _NEXT_TO_NOTHING, 1)

    def net(usage: Usage) -> Usage:
        wall, cpu = usage.wall_seconds - start.wall_seconds, usage.cpu_seconds - start.cpu_seconds
        return Usage(wall, cpu, usage.peak_bytes)

    return long_enough(
        lambda batches: net(_time(case, runner, inputs, case.shape, batches)),
        # It is quicker once it is warm.
        _enough(1, Usage(net(warm_up).wall_seconds * 0.7, 0, 0)),
    )
