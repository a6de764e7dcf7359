"""The page views in a Kafka topic."""

from pathlib import Path

from bench.data import PageViews
from bench.process import Process, Usage, output_of
from harness.broker import Broker

PARTITIONS = 2


class Topic:
    """Holds the first batches of the stream."""

    def __init__(self, broker: Broker, name: str, views: PageViews) -> None:
        broker.create_topics(name, partitions=PARTITIONS)
        self.address, self.name, self.batches = broker.address, name, 0
        self._views = views
        self._flags = [f"--broker={broker.address}", f"--topic={name}"]

    def grow(self, batches: int) -> None:
        if batches > self.batches:
            files = self._views.files("events", range(self.batches, batches))
            output_of(self._views.probe, "fill", *self._flags, *files)
            self.batches = batches

    def drain(self, folder: Path) -> Usage:
        """What a consumer costs that only counts the records."""
        records = f"--records={self._views.rows('events', self.batches)}"
        with Process([str(self._views.probe), "drain", *self._flags, records], folder) as process:
            return process.finish()
