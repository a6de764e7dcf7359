"""What the benchmark asks of an engine."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from bench.process import Usage
from bench.throughput.answers import Row
from bench.throughput.cases import Case
from bench.throughput.inputs import Input

# Reads the rows that a run wrote. A later one replaces an earlier one with its key.
Written = Callable[[], Iterator[Row]]


class Runner(Protocol):
    """Runs queries, each with a new checkpoint."""

    def answer(self, case: Case, given: Input) -> Written: ...

    def time(self, case: Case, given: Input) -> Usage:
        """What it costs to compute the rows and drop them."""


class Engine(Protocol):
    def start(self, heap: str, folder: Path) -> AbstractContextManager[Runner]: ...


def lookup_file(case: Case, folder: Path) -> Path:
    """Write the case's static table."""
    file = folder / "lookup.csv"
    file.write_text(case.query.lookup.csv() if case.query.lookup else "")
    return file
