"""What a measured query is, in terms that hold for any engine, and those over the page views."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from bench.data import DELAY_SECONDS, LARGE_AMOUNT, WINDOW_SECONDS, Facts
from harness.modes import Json


@dataclass(frozen=True)
class Table:
    name: str
    schema: str
    time: str
    delay_seconds: int


@dataclass(frozen=True)
class Lookup:
    """A static table, of the keys from 0 up to `rows`, each with itself as text."""

    name: str
    rows: int
    schema: str = "id BIGINT, label STRING"

    def csv(self) -> str:
        return "".join(f"{key},{key}\n" for key in range(self.rows))


@dataclass(frozen=True)
class Query:
    tables: tuple[Table, ...]
    # For Spark and Rillway.
    sql: str
    # If Flink needs other words for the same columns.
    flink_sql: str | None = None
    has_watermark: bool = False
    lookup: Lookup | None = None
    # In update mode, so many leading columns name the row that is replaced.
    key_columns: int = 0
    # The last column is the event time at which the watermark makes the row final.
    ends_with_time: bool = False
    # The columns are a key, a time by the wall clock and a count. Only each key's total is certain.
    by_wall_clock: bool = False
    output_rows: Callable[[Facts], int] | None = field(default=None, repr=False)

    @property
    def output_mode(self) -> str:
        return "update" if self.key_columns else "append"

    def spec(self, sources: Mapping[str, Json], sink: str = "noop") -> Json:
        """Rillway's, given each table's format and options."""
        return {
            "sources": [self._source(table) | sources[table.name] for table in self.tables],
            "sql": self.sql,
            "sink": {"format": sink, "outputMode": self.output_mode},
        }

    def _source(self, table: Table) -> Json:
        source: Json = {"name": table.name, "schema": table.schema}
        if self.has_watermark:
            source["watermark"] = {"column": table.time, "delay": f"{table.delay_seconds} seconds"}
        return source


EVENTS = Table(
    "events",
    "ts TIMESTAMP, user_id BIGINT, page STRING, country STRING, amount DOUBLE",
    "ts",
    DELAY_SECONDS,
)

QUERIES = {
    "filter": Query(
        (EVENTS,),
        f"""SELECT user_id, upper(page) AS page, amount * 0.9 AS net
        FROM events WHERE amount > {LARGE_AMOUNT}""",
        output_rows=lambda facts: facts.large_amounts,
    ),
    "window": Query(
        (EVENTS,),
        f"""SELECT page, count(*) AS n, sum(amount) AS total, window.end AS closed
        FROM events GROUP BY window(ts, '{WINDOW_SECONDS} seconds'), page""",
        f"""SELECT page, count(*) AS n, sum(amount) AS total, window_end
        FROM TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '{WINDOW_SECONDS}' SECOND)
        GROUP BY window_start, window_end, page""",
        has_watermark=True,
        ends_with_time=True,
        output_rows=lambda facts: facts.closed_groups,
    ),
    "users": Query(
        (EVENTS,),
        "SELECT user_id, count(*) AS n, sum(amount) AS total FROM events GROUP BY user_id",
        key_columns=1,
        output_rows=lambda facts: facts.user_updates,
    ),
}
