"""One key's state while a processor works on that key. It does no I/O.

A small variable comes with the call. A large one is `paged`, and reading it is a question to the
engine. Every change is a note to the engine, and is also made to what came with the call.
"""

from collections.abc import AsyncIterator, Iterator
from contextvars import ContextVar
from typing import NamedTuple, NoReturn, Protocol

# The kinds of notes, as runtime/core/src/notes.rs describes them.
INPUT, INITIAL, TIMER, ENTRY, PAGED, END = range(6)
PUT, APPEND, REMOVE, CLEAR, LOOK_UP, PEEK, PAGE, STEP, DONE = range(6, 15)

# The number of the variable whose items are the key's timers.
TIMERS = 0
_TIME_BIAS = 1 << 63

# A kind, a variable, a visit, an item and a value.
Note = tuple[int, int, int, bytes, bytes]
# An item and its value.
Entry = tuple[bytes, bytes]


class Answer(NamedTuple):
    entries: list[Entry]
    # The item at which the pages end, unless this is the last.
    until: bytes


class Engine(Protocol):
    notes: list[Note]

    def ask(self, question: Note) -> Answer: ...

    async def ask_soon(self, question: Note) -> Answer: ...

    def fail(self, error: Exception) -> NoReturn:
        """Ends the run, so that the processor cannot catch the error."""


class Visit:
    __slots__ = ("engine", "held", "is_open", "number", "updated")

    def __init__(self, engine: Engine, number: int) -> None:
        self.engine, self.number = engine, number
        self.is_open = True
        # By variable. One that is missing is empty, and None is one that is paged.
        self.held: dict[int, dict[bytes, bytes] | None] = {}
        # Value states are often written for each row, so only their last values become notes.
        self.updated: dict[int, bytes | None] = {}

    def hold(self, variable: int, item: bytes, value: bytes) -> None:
        if variable not in self.held:
            self.held[variable] = {item: value}
        elif (entries := self.held[variable]) is not None:
            entries[item] = value

    def value(self, variable: int) -> bytes | None:
        if variable in self.updated:
            return self.updated[variable]
        entries = self.held.get(variable)
        return entries.get(b"") if entries else None

    def put(self, variable: int, item: bytes, value: bytes) -> None:
        self.engine.notes.append((PUT, variable, self.number, item, value))
        self.hold(variable, item, value)

    def append(self, variable: int, value: bytes) -> None:
        self.engine.notes.append((APPEND, variable, self.number, b"", value))
        if (entries := self.held.setdefault(variable, {})) is not None:
            # It sorts after any number that the engine gave.
            entries[b"\xff" + len(entries).to_bytes(8, "big")] = value

    def remove(self, variable: int, item: bytes) -> None:
        self.engine.notes.append((REMOVE, variable, self.number, item, b""))
        if entries := self.held.get(variable):
            entries.pop(item, None)

    def clear(self, variable: int) -> None:
        self.engine.notes.append((CLEAR, variable, self.number, b"", b""))
        self.held[variable] = {}

    def end_call(self, kind: int) -> None:
        """With `STEP`, more calls for the key follow."""
        notes = self.engine.notes
        for variable, value in self.updated.items():
            notes.append((PUT if value else REMOVE, variable, self.number, b"", value or b""))
            if kind == STEP:
                self.held[variable] = {b"": value} if value else {}
        self.updated.clear()
        notes.append((kind, 0, self.number, b"", b""))
        self.is_open = kind == STEP

    def ask(self, kind: int, variable: int, item: bytes = b"", until: bytes = b"") -> Answer:
        question = (kind, variable, self.number, item, until)
        return self._recall(question) or self.engine.ask(question)

    async def ask_soon(
        self, kind: int, variable: int, item: bytes = b"", until: bytes = b""
    ) -> Answer:
        question = (kind, variable, self.number, item, until)
        return self._recall(question) or await self.engine.ask_soon(question)

    def entries(self, variable: int) -> Iterator[Entry]:
        page = self.ask(PAGE, variable)
        yield from page.entries
        while page.until:
            page = self.ask(PAGE, variable, page.entries[-1][0], page.until)
            yield from page.entries

    async def entries_soon(self, variable: int) -> AsyncIterator[Entry]:
        page = await self.ask_soon(PAGE, variable)
        while True:
            for entry in page.entries:
                yield entry
            if not page.until:
                return
            page = await self.ask_soon(PAGE, variable, page.entries[-1][0], page.until)

    def _recall(self, question: Note) -> Answer | None:
        kind, variable, _, item, _ = question
        if not self.is_open:
            raise RuntimeError(_OUTSIDE)
        if (entries := self.held.get(variable, {})) is None:
            return None
        if kind == LOOK_UP:
            return Answer([(item, entries[item])] if item in entries else [], b"")
        if kind == PEEK:
            return Answer([next(iter(entries.items()))] if entries else [], b"")
        return Answer(sorted(entry for entry in entries.items() if entry[0] > item), b"")


CURRENT: ContextVar[Visit | None] = ContextVar("visit", default=None)
_OUTSIDE = (
    "state and timers belong to a key, so they can be used only during that key's "
    "`handleInputRows`, `handleExpiredTimer` or `handleInitialState`"
)


def current() -> Visit:
    visit = CURRENT.get()
    if visit is None or not visit.is_open:
        raise RuntimeError(_OUTSIDE)
    return visit


def timer_item(millis: int) -> bytes:
    return (millis + _TIME_BIAS).to_bytes(8, "big")


def timer_millis(item: bytes) -> int:
    return int.from_bytes(item, "big") - _TIME_BIAS
