"""One case on one engine: its answer on a short input, and its cost on one that is long enough."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.data import Shape
from bench.process import Usage
from bench.throughput import answers
from bench.throughput.cases import NEXMARK, Case
from bench.throughput.engine import Runner
from bench.throughput.inputs import Inputs

LEAST_SECONDS = 5
# A JVM speeds up for about so long, and Flink's generated code is compiled anew in each job. So a
# peer runs this long untimed, and then as long again. Nexmark has too many queries for that.
_COMPILING_SECONDS = 15
_LEAST_BATCHES_ALONE = 4
# 40 seconds of event time, so that windows close, in two batches, so that state is carried over.
_COMPARED, _COMPARED_BATCHES = Shape(files_per_batch=4, rows_per_file=50_000), 2
_NEXT_TO_NOTHING = Shape(files_per_batch=2, rows_per_file=500)


def long_enough(
    cost: Callable[[int], Usage], batches: int = 1, seconds: float = LEAST_SECONDS
) -> tuple[int, Usage]:
    """Run on more and more batches, until that takes so many seconds."""
    while (usage := cost(batches)).wall_seconds < seconds:
        # With some to spare, and in steps, since a very short run says little about a long one.
        growth = min(1.25 * seconds / max(usage.wall_seconds, 0.01), 10)
        batches = math.ceil(batches * growth)
    return batches, usage


@dataclass(frozen=True)
class Trial:
    case: Case
    runner: Runner
    inputs: Inputs

    def answer(self, file: Path) -> str:
        with self.inputs.take(self.case, _COMPARED, _COMPARED_BATCHES) as given:
            written = self.runner.answer(self.case, given)
        return answers.summarise(self.case.query, written, given.rows, file)

    def whole(self, runs: int) -> tuple[int, Usage]:
        """The batches, and the median cost of reading them, start-up included."""
        batches, first = long_enough(self._cost)
        usages = [first]
        while len(usages) < runs:
            more, usage = long_enough(self._cost, batches)
            batches, usages = more, [*usages, usage] if more == batches else [usage]
        return batches, Usage(
            median(usage.wall_seconds for usage in usages),
            median(usage.cpu_seconds for usage in usages),
            max(usage.peak_bytes for usage in usages),
        )

    def warm(self, is_first: bool) -> tuple[int, Usage]:
        """The same for one run, less the cost of a query with next to no rows."""
        # The first batch of a new state is not like the later ones.
        batches = _LEAST_BATCHES_ALONE if self.case.is_alone else 1
        seconds = LEAST_SECONDS if self.case.group == NEXMARK else _COMPILING_SECONDS
        if is_first or self.case.group != NEXMARK:
            batches = max(batches, long_enough(self._cost, seconds=seconds)[0])
        start = self._cost(1, _NEXT_TO_NOTHING)

        def net(batches: int) -> Usage:
            usage = self._cost(batches)
            return Usage(
                usage.wall_seconds - start.wall_seconds,
                usage.cpu_seconds - start.cpu_seconds,
                usage.peak_bytes,
            )

        return long_enough(net, batches, seconds)

    def _cost(self, batches: int, shape: Shape | None = None) -> Usage:
        with self.inputs.take(self.case, shape or self.case.shape, batches) as given:
            return self.runner.time(self.case, given)
