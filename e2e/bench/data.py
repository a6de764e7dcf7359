"""The streams that the workloads read: numbered files, made by `rillway-probe` as needed."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

from bench.generated import fresh_marker
from bench.process import output_of

# Of event time, in both streams.
ROWS_PER_SECOND = 10_000
# The probe counts its facts by these two.
WINDOW_SECONDS = 10
LARGE_AMOUNT = 50
DELAY_SECONDS = 10

_GENERATOR = Path(__file__).parents[1] / "probe/src/generate"


@dataclass(frozen=True)
class Shape:
    files_per_batch: int
    rows_per_file: int

    @property
    def rows_per_batch(self) -> int:
        return self.files_per_batch * self.rows_per_file


FULL = Shape(files_per_batch=4, rows_per_file=500_000)
SMALL = Shape(files_per_batch=1, rows_per_file=1_000)


class Stream:
    """Has no end. Each of its tables is a folder, and files of one number cover the same time."""

    command: ClassVar[str]
    # Each table's share of the rows, in fiftieths.
    fiftieths: ClassVar[dict[str, int]]

    def __init__(self, probe: Path, cache: Path, shape: Shape = FULL) -> None:
        self.probe, self.shape = probe, shape
        self.home = cache / f"{self.command}-{shape.files_per_batch}x{shape.rows_per_file}"
        marker = fresh_marker(self.home, *sorted(_GENERATOR.iterdir()))
        self.home.mkdir(parents=True, exist_ok=True)
        marker.touch()

    def files(self, table: str, batches: Sequence[int]) -> list[Path]:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(partial(self._batch, table), sorted(set(batches))))
        count = self.shape.files_per_batch
        numbers = (batch * count + file for batch in batches for file in range(count))
        return [self.home / table / f"{number:05}.json" for number in numbers]

    def rows(self, table: str, batches: int) -> int:
        return batches * self.shape.rows_per_batch * self.fiftieths[table] // 50

    def link(self, table: str, batches: Sequence[int], folder: Path) -> None:
        folder.mkdir(parents=True)
        for number, file in enumerate(self.files(table, batches)):
            (folder / f"{number:05}.json").hardlink_to(file)

    @contextmanager
    def linked(self, tables: Iterable[str], batches: Sequence[int]) -> Iterator[Path]:
        """A folder with a folder of these batches for each table."""
        with tempfile.TemporaryDirectory(prefix="linked-", dir=self.home) as folder:
            for table in tables:
                self.link(table, batches, Path(folder) / table)
            yield Path(folder)

    def _batch(self, table: str, batch: int) -> str:
        """Generate it unless that is done, and return what the probe printed."""
        record = self.home / f"{table}-{batch}"
        if not record.exists():
            flags = {
                "folder": self.home / table,
                "first-file": batch * self.shape.files_per_batch,
                "files": self.shape.files_per_batch,
                "rows-per-file": self.shape.rows_per_file,
            }
            words = [f"--{name}={value}" for name, value in flags.items()]
            record.write_text(output_of(self.probe, self.command, *words, *self._flags(table)))
            # Else the kernel would write the files out during a run.
            os.sync()
        return record.read_text()

    def _flags(self, table: str) -> list[str]:
        return []


class Nexmark(Stream):
    command = "nexmark"
    fiftieths: ClassVar = {"person": 1, "auction": 3, "bid": 46}

    def _flags(self, table: str) -> list[str]:
        return [f"--table={table}"]


@dataclass(frozen=True)
class Facts:
    """Counted while the rows are made, with no engine involved."""

    large_amounts: int
    # Pairs of a window and a page, in the windows that the last watermark has closed.
    closed_groups: int
    # Each batch's distinct users, added up: what update mode writes.
    user_updates: int


class PageViews(Stream):
    command = "page-views"
    fiftieths: ClassVar = {"events": 50}

    def facts(self, batches: Sequence[int]) -> Facts:
        if len(batches) > 1 and self.shape.rows_per_batch % (WINDOW_SECONDS * ROWS_PER_SECOND):
            raise ValueError("a batch must hold whole windows, or groups would be counted twice")
        parts = [json.loads(self._batch("events", batch)) for batch in batches]
        watermark = (self.rows("events", max(batches) + 1) - 1) / ROWS_PER_SECOND - DELAY_SECONDS
        return Facts(
            large_amounts=sum(part["large_amounts"] for part in parts),
            closed_groups=sum(
                pages
                for part in parts
                for window, pages in part["pages_by_window"].items()
                if (int(window) + 1) * WINDOW_SECONDS <= watermark
            ),
            user_updates=sum(part["users"] for part in parts),
        )
