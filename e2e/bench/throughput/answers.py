"""An engine's output in a form that is the same for every engine that is right."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from hashlib import sha256
from pathlib import Path

from bench.data import ROWS_PER_SECOND
from bench.process import BenchError
from bench.queries import Query

Row = tuple[object, ...]

_START = datetime(2024, 1, 1)
_TIME = re.compile(r"\d{4}-\d\d-\d\dT")
# A join may hold the watermark back, and the stream ends a moment before a whole second.
_MARGIN_SECONDS = 2


def summarise(
    query: Query, written: Callable[[], Iterable[Row]], input_rows: int, file: Path
) -> str:
    """Return what an answer is compared by, and keep it for whoever must find a difference."""
    # In another process, since a child's peak memory starts at its parent's.
    with ProcessPoolExecutor(1) as pool:
        plain = replace(query, output_rows=None)
        return pool.submit(_summarise, plain, written, input_rows, file).result()


def _summarise(
    query: Query, written: Callable[[], Iterable[Row]], input_rows: int, file: Path
) -> str:
    lines = _settle(query, written(), input_rows)
    text = "".join(f"{line}\n" for line in lines)
    file.write_text(text)
    return f"{len(lines):,} rows, {sha256(text.encode()).hexdigest()[:12]}"


def _settle(query: Query, rows: Iterable[Row], input_rows: int) -> list[str]:
    """The result table, sorted, from the rows in the order in which they were written."""
    table = [tuple(map(_plain, row)) for row in rows]
    if query.key_columns:
        table = list({row[: query.key_columns]: row for row in table}.values())
    if query.by_wall_clock:
        totals: Counter[object] = Counter()
        for key, _, count in table:
            totals[key] += int(str(count))
        table = list(totals.items())
    if query.ends_with_time:
        # At the end of its input Flink closes every window, and Spark only those that are due.
        delay = query.tables[0].delay_seconds + _MARGIN_SECONDS
        horizon = _START + timedelta(seconds=input_rows / ROWS_PER_SECOND - delay)
        table = [row for row in table if str(row[-1]) <= str(horizon)]
    if not table:
        raise BenchError("it wrote no row that could be compared")
    return sorted(map(repr, table))


def _plain(value: object) -> object:
    # The last bits of a sum depend on the order of its terms.
    if isinstance(value, float):
        rounded = float(f"{value:.11g}")
        return int(rounded) if rounded.is_integer() else rounded
    return _time(value) if isinstance(value, str) and _TIME.match(value) else value


@cache
def _time(text: str) -> str:
    return str(datetime.fromisoformat(text).replace(tzinfo=None))
