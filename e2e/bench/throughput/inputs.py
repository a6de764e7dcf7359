"""A part of a stream, in files or in Kafka, described as Spark and Rillway read it."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bench.data import PageViews, Shape, Stream
from bench.throughput.cases import KAFKA, Case
from bench.topics import PARTITIONS, Topic
from harness.broker import Broker
from harness.modes import Json


@dataclass(frozen=True)
class Input:
    stream: Stream
    batches: Sequence[int]
    # Each table's format and options.
    sources: dict[str, Json]

    @property
    def rows(self) -> int:
        """Of the whole stream, as Nexmark counts, whichever tables the query reads."""
        return len(self.batches) * self.stream.shape.rows_per_batch

    @property
    def rows_read(self) -> int:
        return sum(self.stream.rows(table, len(self.batches)) for table in self.sources)


@dataclass
class Inputs:
    probe: Path
    cache: Path
    broker: Broker | None = None
    _topics: dict[Shape, Topic] = field(default_factory=dict)

    @contextmanager
    def take(self, case: Case, shape: Shape, batches: int) -> Iterator[Input]:
        if case.group == KAFKA:
            yield self._from_kafka(shape, batches)
            return
        stream = case.stream(self.probe, self.cache, shape)
        with stream.linked(
            [table.name for table in case.query.tables], case.batches(batches)
        ) as folder:
            sources = {}
            for table in case.query.tables:
                bring_into_memory(folder / table.name)
                options = {"path": str(folder / table.name)}
                options["maxFilesPerTrigger"] = str(shape.files_per_batch)
                sources[table.name] = {"format": "json", "options": options}
            yield Input(stream, case.batches(batches), sources)

    def topic(self, shape: Shape) -> Topic:
        if shape not in self._topics:
            assert self.broker, "a broker is started for the cases that need one"
            views = PageViews(self.probe, self.cache, shape)
            self._topics[shape] = Topic(self.broker, views.home.name, views)
        return self._topics[shape]

    def _from_kafka(self, shape: Shape, batches: int) -> Input:
        """The topic's last batches, since every engine can stop at its end."""
        topic = self.topic(shape)
        topic.grow(batches)
        last = range(topic.batches - batches, topic.batches)
        offsets = dict.fromkeys(range(PARTITIONS), last.start * shape.rows_per_batch // PARTITIONS)
        options = {
            "kafka.bootstrap.servers": topic.address,
            "subscribe": topic.name,
            "startingOffsets": json.dumps({topic.name: offsets}),
            "maxOffsetsPerTrigger": str(shape.rows_per_batch),
        }
        views = PageViews(self.probe, self.cache, shape)
        return Input(views, last, {"events": {"format": "kafka", "options": options}})


def bring_into_memory(folder: Path) -> None:
    """So that no engine waits for the disk."""
    buffer = bytearray(1 << 18)
    for path in folder.iterdir():
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def concatenate(files: list[Path], target: Path) -> None:
    with target.open("wb") as whole:
        for file in files:
            with file.open("rb") as part:
                while os.sendfile(whole.fileno(), part.fileno(), None, 1 << 30):
                    pass
        # Else the kernel would write it out during a run.
        os.fsync(whole.fileno())
