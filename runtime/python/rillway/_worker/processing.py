"""What the two kinds of processors share: visits come in, and notes and rows go out."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from operator import itemgetter
from typing import Any

import pyarrow as pa

from rillway import _visit
from rillway._calls import YIELD_NOTHING, yielding_method
from rillway._codec import RowCodec
from rillway._ddl import parse_columns
from rillway._output import Output
from rillway._visit import Answer, Engine, Note, Visit
from rillway._worker import columns, packed
from rillway._worker.failures import Refusal
from rillway._worker.link import Json, Link, Message
from rillway._worker.loading import find_class
from rillway.handle import Declarations
from rillway.processor import (
    AsyncStatefulProcessor,
    ExpiredTimerInfo,
    Key,
    StatefulProcessor,
    TimerValues,
)
from rillway.row import Row

_IGNORING = (StatefulProcessor.handleInitialState, AsyncStatefulProcessor.handleInitialState)
_NO_TIMES = TimerValues()


@dataclass(slots=True)
class Errand:
    """A visit with what it is for."""

    visit: Visit
    kind: int
    key: Key
    rows: list[Row]
    # Of a timer.
    expiry_ms: int


def make_processor(code: Json) -> Any:
    found = find_class(code, "handleInputRows")
    if not issubclass(found, StatefulProcessor | AsyncStatefulProcessor):
        raise Refusal("the class must be a StatefulProcessor or an AsyncStatefulProcessor.")
    if problem := yielding_method(found, *YIELD_NOTHING):
        raise Refusal(problem)
    return found(**code["args"])


def described(declarations: Declarations, is_async: bool) -> Json:
    variables = {name: variable.declaration for name, variable in declarations.variables.items()}
    return {"isAsync": is_async, "variables": variables, "deleted": sorted(declarations.deleted)}


class Session:
    def __init__(self, link: Link, processor: Any, start: Message, zone: str) -> None:
        self.link, self.processor, self._zone = link, processor, zone
        self.notes: list[Note] = []
        self.results: list[tuple[Any, ...]] = []
        self.time_mode: str = start.head["timeMode"]
        self.is_real_time: bool = start.head["realTime"]
        self._key_codec = RowCodec(parse_columns(start.head["keys"]))
        self._key_of = {
            _visit.INPUT: _picker(start.head["inputKeys"]),
            _visit.INITIAL: _picker(start.head["initialKeys"]),
        }
        self.output = Output(parse_columns(start.head["output"]))
        packable, self._most_packed = start.head["packable"], start.head["mostPacked"]
        self._unpacker = packed.Unpacker(packable, zone) if packable else None
        self._schema = columns.read(start.rows).schema
        self._builders = [
            columns.Builder(
                field.type, partial(self.output.copy, place), pa.types.is_nested(field.type)
            )
            for place, field in enumerate(self._schema)
        ]

    def errands(self, calls: Message, engine: Engine) -> Iterator[Errand]:
        """Each comes when its state has been read. Its rows are not read before that."""
        rows = self._rows_in(calls.rows)
        visit = Visit(engine, 0)
        for kind, variable, number, item, value in calls.notes():
            if kind == _visit.ENTRY:
                visit.hold(variable, item, value)
            elif kind == _visit.PAGED:
                visit.held[variable] = None
            else:
                visit.number = number
                if kind == _visit.TIMER:
                    key = self._key_codec.decode(item)
                    yield Errand(visit, kind, key, [], _visit.timer_millis(value))
                else:
                    own = [next(rows)] if variable == 1 else list(islice(rows, variable))
                    yield Errand(visit, kind, self._key_of[kind](tuple(own[0])), own, 0)
                visit = Visit(engine, 0)

    def _rows_in(self, data: memoryview) -> Iterator[Row]:
        if packed.is_stream(data):
            return columns.processor_rows(columns.read(data), self._zone)
        return self._unpacker.rows(data) if self._unpacker else iter(())

    def times(self, calls: Json) -> TimerValues:
        if self.time_mode == "None":
            return _NO_TIMES
        return TimerValues(calls["now"], calls["watermark"])

    def calls(self, errand: Errand, times: TimerValues) -> Iterator[Any]:
        """Makes an errand's calls one after another, and gives what each returns."""
        kind, key, rows = errand.kind, errand.key, errand.rows
        if kind == _visit.TIMER:
            yield self.processor.handleExpiredTimer(
                key=key, timerValues=times, expiredTimerInfo=ExpiredTimerInfo(errand.expiry_ms)
            )
        elif kind == _visit.INITIAL:
            if type(self.processor).handleInitialState in _IGNORING:
                raise Refusal("to take `initialState`, the class must define `handleInitialState`.")
            for row in rows:
                yield self.processor.handleInitialState(key, row, times)
        elif not self.is_real_time:
            yield self.processor.handleInputRows(key, iter(rows), times)
        else:
            for row in rows:
                if self.time_mode != "None":
                    times = TimerValues(time.time_ns() // 10**6, times.getCurrentWatermarkInMs())
                yield self.processor.handleInputRows(key, iter((row,)), times)

    def flush(self) -> None:
        if len(self.results) <= self._most_packed:
            rows = packed.pack(self.output.encode_all(self.results))
        else:
            values = zip(*self.results, strict=True)
            built = [
                builder.build(own) for builder, own in zip(self._builders, values, strict=True)
            ]
            rows = columns.write(self._schema, built)
        if rows or self.notes:
            self.link.send(None, self.notes, rows)
        self.notes.clear()
        self.results.clear()


def _picker(places: list[int]) -> Callable[[tuple[Any, ...]], Key]:
    """Of one place, `itemgetter` would give no tuple."""
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


def answers(message: Message) -> Iterator[Answer]:
    """They come in the order of the questions."""
    entries: list[_visit.Entry] = []
    for kind, _, _, item, value in message.notes():
        if kind == _visit.ENTRY:
            entries.append((item, value))
        else:
            yield Answer(entries, item)
            entries = []
