"""What a seed decides: how each start runs, and who is killed when."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from harness.modes import ASYNC_STATE, BACK_TO_BACK, SYNCHRONOUS, Json

T = TypeVar("T")

# Short intervals put many commits within reach of the kills.
_ASYNC_PROGRESS = {"asyncProgress": {"enabled": True, "interval": "300 milliseconds"}}
# The trigger, and the checkpoint's fields.
MODES: dict[str, tuple[Json, Json]] = {
    "synchronous": (BACK_TO_BACK, SYNCHRONOUS),
    "asyncState": (BACK_TO_BACK, ASYNC_STATE),
    "asyncProgress": (BACK_TO_BACK, _ASYNC_PROGRESS),
    "both": (BACK_TO_BACK, ASYNC_STATE | _ASYNC_PROGRESS),
    "realTime": ({"realTime": {"checkpointInterval": "300 milliseconds"}}, SYNCHRONOUS),
}
# A killed executor is replaced under the same driver. Any other kill ends the start.
_VICTIMS = [("run",), ("driver",), ("executor", "driver"), ("executor", "driver")]
_PARTITIONS = range(1, 6)
_SHARE_DURING_RECOVERY = 0.25
_LONGEST_WAIT_SECONDS = 1.5


@dataclass(frozen=True)
class Kill:
    victim: str
    # Otherwise the wait starts with the process, and the kill may interrupt a recovery.
    after_progress: bool
    wait_seconds: float
    # Which, if it is one of two executors.
    executor: int


@dataclass(frozen=True)
class Start:
    mode: str
    partitions: int
    kills: list[Kill]


def _dealt(chance: random.Random, cards: Sequence[T]) -> Iterator[T]:
    """Each card comes once before any comes again, so that even a short plan is varied."""
    while True:
        yield from chance.sample(cards, len(cards))


def starts(seed: int, kills: int) -> Iterator[Start]:
    chance = random.Random(seed)
    modes, partitions = _dealt(chance, list(MODES)), _dealt(chance, _PARTITIONS)
    victims = _dealt(chance, _VICTIMS)
    while kills:
        own = [
            Kill(
                victim,
                after_progress=chance.random() > _SHARE_DURING_RECOVERY,
                wait_seconds=chance.uniform(0, _LONGEST_WAIT_SECONDS),
                executor=chance.randrange(2),
            )
            for victim in next(victims)[-kills:]
        ]
        yield Start(next(modes), next(partitions), own)
        kills -= len(own)
