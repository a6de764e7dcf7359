"""The input of the scaling workload: one stream, cut off at three lengths."""

import random
import shutil
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from bench.generated import fresh_marker, stamp

SCHEMA = "ts TIMESTAMP, id BIGINT, even BIGINT, hot BIGINT"
TABLE_SCHEMA = "key BIGINT, label STRING"
TABLE_ROWS = 10_000
FACTOR = 10
BATCHES = 6
FILES_PER_BATCH = 2
DELAY = "1 second"

_FILE_MILLISECONDS = 2_500
_DISORDER_MILLISECONDS = 500
# Keys come and go, so state that is never evicted shows as memory. Each has about this many rows,
# within this many seconds.
_ROWS_PER_KEY = 4
_KEY_SECONDS = 4
_START_UP_ROWS = 10
_START = datetime(2024, 1, 1)


@dataclass(frozen=True)
class Stream:
    folder: Path
    rows: int


@dataclass(frozen=True)
class Inputs:
    start_up: Stream
    short: Stream
    long: Stream
    table: Path


def inputs(cache: Path, rows: int) -> Inputs:
    """About `rows` in the short stream. Files that this generator has already made are kept."""
    files = BATCHES * FILES_PER_BATCH
    rows_per_file = rows // files
    home = cache / f"scaling-{rows}"
    made = Inputs(
        start_up=Stream(home / "start-up", _START_UP_ROWS),
        short=Stream(home / "short", files * rows_per_file),
        long=Stream(home / "long", FACTOR * files * rows_per_file),
        table=home / "table",
    )
    done = fresh_marker(home, __file__)
    if done.exists():
        return made
    for folder in (made.start_up.folder, made.short.folder, made.long.folder, made.table):
        folder.mkdir(parents=True)
    # In other processes, also because a child's peak memory starts at its parent's.
    with ProcessPoolExecutor() as pool:
        write = partial(_write_file, made.long.folder, rows_per_file)
        paths = list(pool.map(write, range(FACTOR * files)))
    for path in paths[:files]:
        shutil.copy2(path, made.short.folder)
    _write_file(made.start_up.folder, _START_UP_ROWS, 0)
    with (made.table / "labels.json").open("w") as table:
        table.writelines(f'{{"key":{key},"label":"label {key}"}}\n' for key in range(TABLE_ROWS))
    done.touch()
    return made


def _write_file(folder: Path, rows: int, number: int) -> Path:
    draw = random.Random(number).random
    clocks = [
        (_START + timedelta(milliseconds=number * _FILE_MILLISECONDS + offset)).isoformat(
            timespec="milliseconds"
        )
        for offset in range(_FILE_MILLISECONDS + _DISORDER_MILLISECONDS)
    ]
    live_keys = rows * _KEY_SECONDS * 1000 / _FILE_MILLISECONDS / _ROWS_PER_KEY
    path = folder / f"{number:03}.json"
    with path.open("w") as file:
        for index, row in enumerate(range(number * rows, (number + 1) * rows)):
            clock = clocks[int(index * _FILE_MILLISECONDS / rows + draw() * _DISORDER_MILLISECONDS)]
            key = 1 + int(row / _ROWS_PER_KEY + draw() * live_keys)
            hot = 0 if draw() < 0.5 else key
            file.write(f'{{"ts":"{clock}","id":{row},"even":{key},"hot":{hot}}}\n')
    stamp(path, number)
    return path
