"""The page views that the workloads read, and the facts by which a run is checked."""

import json
import random
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from bench.generated import fresh_marker, stamp

SCHEMA = "ts TIMESTAMP, user_id BIGINT, page STRING, country STRING, amount DOUBLE"
USERS = 1_000_000
PAGES = 1_000
COUNTRIES = 20
ROWS_PER_SECOND = 10_000
WINDOW_SECONDS = 10
DELAY_SECONDS = 10
LARGE_AMOUNT = 50

_START = datetime(2024, 1, 1)


@dataclass(frozen=True)
class Shape:
    batches: int
    files_per_batch: int
    rows_per_file: int

    @property
    def rows_per_batch(self) -> int:
        return self.files_per_batch * self.rows_per_file

    @property
    def rows(self) -> int:
        return self.batches * self.rows_per_batch


FULL = Shape(batches=4, files_per_batch=4, rows_per_file=500_000)
SMALL = Shape(batches=1, files_per_batch=1, rows_per_file=1_000)


@dataclass(frozen=True)
class Facts:
    """Counted while the rows are made, with no engine involved."""

    large_amounts: int
    # Pairs of a window and a page, in the windows that the last watermark has closed.
    closed_groups: int
    # Each batch's distinct users, added up: what update mode writes.
    user_updates: int


@dataclass(frozen=True)
class Dataset:
    folder: Path
    shape: Shape
    facts: Facts


def dataset(cache: Path, shape: Shape) -> Dataset:
    """Generate the files, unless this version of the generator has already done so."""
    home = cache / f"rows-{shape.rows}"
    folder, record = home / "input", fresh_marker(home, __file__)
    if not record.exists():
        folder.mkdir(parents=True)
        # In other processes, also because a child's peak memory starts at its parent's.
        with ProcessPoolExecutor() as pool:
            parts = list(pool.map(partial(_write_batch, folder, shape), range(shape.batches)))
        facts = Facts(
            large_amounts=sum(part.large_amounts for part in parts),
            closed_groups=sum(part.closed_groups for part in parts),
            user_updates=sum(part.user_updates for part in parts),
        )
        record.write_text(json.dumps(asdict(facts)))
    return Dataset(folder, shape, Facts(**json.loads(record.read_text())))


def _write_batch(folder: Path, shape: Shape, batch: int) -> Facts:
    rows_per_window = WINDOW_SECONDS * ROWS_PER_SECOND
    if shape.batches > 1 and shape.rows_per_batch % rows_per_window:
        raise ValueError("a batch must hold whole windows, or its groups would be counted twice")
    draw = random.Random(batch).random
    large_amounts, users, groups = 0, set(), set()
    clock = ""
    for number in range(batch * shape.files_per_batch, (batch + 1) * shape.files_per_batch):
        path = folder / f"{number:03}.json"
        first = number * shape.rows_per_file
        with path.open("w") as file:
            for row in range(first, first + shape.rows_per_file):
                second, within = divmod(row, ROWS_PER_SECOND)
                if within == 0 or row == first:
                    clock = (_START + timedelta(seconds=second)).isoformat()
                user, page, cents = int(draw() * USERS), int(draw() * PAGES), int(draw() * 10_000)
                file.write(
                    f'{{"ts":"{clock}.{within * 1000 // ROWS_PER_SECOND:03}","user_id":{user},'
                    f'"page":"/item/{page}","country":"c{int(draw() * COUNTRIES)}",'
                    f'"amount":{cents / 100}}}\n'
                )
                large_amounts += cents > LARGE_AMOUNT * 100
                users.add(user)
                groups.add((row // rows_per_window, page))
        stamp(path, number)
    watermark = (shape.rows - 1) / ROWS_PER_SECOND - DELAY_SECONDS
    closed = sum((window + 1) * WINDOW_SECONDS <= watermark for window, _ in groups)
    return Facts(large_amounts, closed, len(users))
