"""What stands beside the queries: the JSON decoder alone, and a Kafka consumer that only counts."""

import json
from collections.abc import Iterator
from pathlib import Path

from bench.data import FULL
from bench.process import Usage, output_of
from bench.throughput.inputs import Inputs
from bench.throughput.measure import long_enough
from bench.throughput.results import Result
from bench.verdict import Verdict

CONSUMER = "bare consumer"


def decoder(program: Path) -> Iterator[Verdict]:
    for shape, rates in json.loads(output_of(program, "--json")).items():
        figures = (
            f"{shape}: {rates['lines'] / 1e6:.1f} million rows a second from lines in memory, "
            f"{rates['portable'] / 1e6:.1f} without vector instructions, "
            f"{rates['messages'] / 1e6:.1f} from messages; "
            f"arrow-json {rates['arrow_json'] / 1e6:.2f}"
        )
        yield Verdict(figures, min(rates.values()) == rates["arrow_json"])


def consumer(inputs: Inputs, folder: Path) -> Result:
    topic = inputs.topic(FULL)

    def cost(batches: int) -> Usage:
        topic.grow(batches)
        return topic.drain(folder)

    _, usage = long_enough(cost, max(topic.batches, 1))
    return Result("kafka", CONSUMER, topic.batches * FULL.rows_per_batch, usage)
