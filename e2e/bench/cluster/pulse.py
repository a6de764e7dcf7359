"""Sends steady payments, and times the totals that count one for the first time."""

import itertools
import json
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from confluent_kafka import OFFSET_END, Consumer, Producer, TopicPartition

from harness import background, kafka, wait

CARDS = 64
PERIOD_SECONDS = 0.01


def payment(card: str) -> str:
    """All are in one window, which the watermark never closes."""
    return f'{{"card":"{card}","amount":1,"ts":"2025-01-01T00:00:01Z"}}'


class Pulse:
    def __init__(self) -> None:
        self._highest: dict[str, float] = {}
        # When each new total was read. One that a replay repeats is not new.
        self._times: list[float] = []

    def hear(self, consumer: Consumer) -> None:
        if (record := consumer.poll(0.1)) is not None:
            row = json.loads(record.value() or "")
            if row["card"].startswith("pulse") and row["total"] > self._highest.get(row["card"], 0):
                self._highest[row["card"]] = row["total"]
                self._times.append(time.monotonic())

    def await_beats(self, count: int) -> None:
        until = len(self._times) + count
        wait.until("new totals", lambda: len(self._times) >= until)

    def longest_gap(self, since: float) -> float:
        pairs = itertools.pairwise(list(self._times))
        return max(later - earlier for earlier, later in pairs if later > since)


@contextmanager
def beating(producer: Producer, input_topic: str, output_topic: str) -> Iterator[Pulse]:
    pulse, cards = Pulse(), itertools.cycle(range(CARDS))
    settings = {
        "bootstrap.servers": kafka.ADDRESS,
        "group.id": "pulse",
        "enable.auto.commit": False,
    }

    def send() -> None:
        card = next(cards)
        producer.produce(input_topic, payment(f"pulse-{card}"), partition=card % kafka.PARTITIONS)
        producer.poll(0)

    with closing(Consumer(settings)) as consumer:
        consumer.assign(
            [TopicPartition(output_topic, n, OFFSET_END) for n in range(kafka.PARTITIONS)]
        )
        with (
            background.repeating(send, PERIOD_SECONDS),
            background.repeating(lambda: pulse.hear(consumer), 0),
        ):
            yield pulse
    producer.flush(kafka.TIMEOUT_SECONDS)
