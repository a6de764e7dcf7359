"""What the benchmark asks of an engine."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from bench.process import Usage
from bench.throughput.answers import Row
from bench.throughput.cases import Case
from bench.throughput.inputs import Input


class Runner(Protocol):
    """Runs one case's query as often as asked, each time with a new checkpoint."""

    def answer(self, given: Input) -> Iterator[Row]:
        """The rows that it writes. A later one replaces an earlier one with its key."""

    def time(self, given: Input) -> Usage:
        """What it costs to compute the rows and drop them."""


class Engine(Protocol):
    # Whether it needs a warm-up, and has the cost of starting a query taken off.
    @property
    def is_peer(self) -> bool: ...

    def start(self, case: Case, folder: Path) -> AbstractContextManager[Runner]: ...


def lookup_file(case: Case, folder: Path) -> Path:
    """Write the case's static table."""
    file = folder / "lookup.csv"
    file.write_text(case.query.lookup.csv() if case.query.lookup else "")
    return file
