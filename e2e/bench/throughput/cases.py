"""What is measured: a query, and where its rows come from."""

from dataclasses import dataclass

from bench import data, queries
from bench.throughput import nexmark

FILES, KAFKA, NEXMARK = "files", "kafka", "nexmark"
_DISTINCT_BATCHES = 8


@dataclass(frozen=True)
class Case:
    name: str
    group: str
    query: queries.Query

    @property
    def stream(self) -> type[data.Stream]:
        return data.Nexmark if self.group == NEXMARK else data.PageViews

    @property
    def shape(self) -> data.Shape:
        # A peer takes up to a minute for a million of Nexmark's events.
        return data.Shape(4, 250_000) if self.group == NEXMARK else data.FULL

    def batches(self, count: int) -> list[int]:
        """A query with no state reads some again, as enough new ones would not fit in memory."""
        query = self.query
        has_state = query.has_watermark or query.key_columns or len(query.tables) > 1
        return [batch if has_state else batch % _DISTINCT_BATCHES for batch in range(count)]

    @property
    def is_alone(self) -> bool:
        """Whether a peer starts afresh for it, so that its memory can be compared."""
        return self.group == FILES

    @property
    def heap(self) -> str:
        """A peer's. It is Spark's default wherever that is enough, since memory is compared."""
        return "4g" if self.group == NEXMARK else "1g"


CASES = [
    *(Case(name, FILES, query) for name, query in queries.QUERIES.items()),
    *(Case(f"kafka-{name}", KAFKA, query) for name, query in queries.QUERIES.items()),
    *(Case(name, NEXMARK, query) for name, query in nexmark.QUERIES.items()),
]
