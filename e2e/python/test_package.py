"""The package by itself, with no engine."""

import pickle
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

import rillway
from rillway import AsyncStatefulProcessor, Row, StatefulProcessor
from rillway._codec import Misfit, RowCodec
from rillway._ddl import parse_columns
from rillway.testing import StateOperationFailed, Tester


def test_the_program_carries_every_module():
    package = Path(rillway.__file__).parent
    listing = (package.parent / "src/sources.rs").read_text().partition("from(sources!(")[2]
    modules = {str(path.relative_to(package).with_suffix("")) for path in package.rglob("*.py")}
    assert set(re.findall(r'"(\S+)"', listing.partition(")")[0])) == modules


def test_a_row_is_a_tuple_with_names():
    row = Row(a=1, count=Row(b=[Row(c=2)]))
    assert (row.a, row["a"], row[0], row.count.b[0].c, "a" in row) == (1, 1, 1, 2, True)
    assert row.asDict(True) == {"a": 1, "count": {"b": [{"c": 2}]}}
    assert repr(pickle.loads(pickle.dumps(Row("x", "y")(1, "z")))) == "Row(x=1, y='z')"
    with pytest.raises(AttributeError, match="no field `b`"):
        row.b  # noqa: B018


@pytest.mark.parametrize(
    ("ddl", "value", "stored"),
    [
        ("INT", -2, "01 7ffffffe"),
        ("BIGINT", None, "02"),
        ("BIGINT", -(2**63), "01 0000000000000000"),
        ("SMALLINT", 2**15 - 1, "01 ffff"),
        ("STRING", "a" * 127, "01 7f" + "61" * 127),
        ("STRING", "a" * 128, "01 8001" + "61" * 128),
        ("STRING", "é", "01 02 c3a9"),
        ("STRING", "", "01 00"),
        ("STRING", None, "02"),
        ("DOUBLE", 1.5, "01 bff8000000000000"),
        ("BOOLEAN", True, "01 01"),
        ("STRING", "é" * 100, "01 c801" + "c3a9" * 100),
        ("DECIMAL(3,2)", Decimal("-0.01"), "01 7f" + "ff" * 15),
        ("DATE", date(1970, 1, 2), "01 80000001"),
        ("ARRAY<TINYINT>", [1, None], "01 02 0181 02"),
        ("MAP<STRING, STRUCT<`a b`: SMALLINT>>", {"k": (1,)}, "01 01 01 01016b 01 018001"),
    ],
)
def test_values_are_stored_in_the_row_encoding(ddl, value, stored):
    codec = RowCodec(parse_columns(f"v {ddl}, again {ddl}"))
    assert codec.encode((value, value)) == bytes.fromhex(stored) * 2
    assert codec.decode(bytes.fromhex(stored) * 2) == (value, value)


@pytest.mark.parametrize(
    ("ddl", "value"),
    [
        ("INT", 2**31),
        ("INT", "1"),
        ("BIGINT", float("nan")),
        ("DOUBLE", "1"),
        ("BOOLEAN", "no"),
        ("BINARY", 3),
        ("DECIMAL(3,2)", 10),
        ("DATE", 1),
        ("TIMESTAMP", 1_700_000_000),
        ("ARRAY<STRING>", "abc"),
        ("MAP<INT, INT>", {None: 1}),
        ("STRUCT<a: INT>", (1, 2)),
    ],
)
def test_a_value_that_its_type_cannot_hold_is_refused(ddl, value):
    with pytest.raises(Misfit, match=r"^`v`: "):
        RowCodec(parse_columns(f"u DATE, v {ddl}, w INT")).encode((None, value, 1))


class Recent(StatefulProcessor):
    def init(self, handle):
        self.handle = handle
        self.last = handle.getValueState("last", "at TIMESTAMP", 100)
        self.all = handle.getListState("all", "n INT", 100)
        self.times = handle.getMapState("times", "n INT", "now BIGINT", 100)

    def handleInputRows(self, key, rows, timerValues):
        now = timerValues.getCurrentProcessingTimeInMs()
        for row in rows:
            self.last.update((datetime.fromtimestamp(now, UTC),))
            self.all.appendValue((row.n,))
            self.times.updateValue((row.n,), (now,))
        self.handle.registerTimer(now + 50)

    def handleExpiredTimer(self, key, timerValues, expiredTimerInfo):
        yield Row(due=expiredTimerInfo.getExpiryTimeInMs(), held=len(list(self.all.get())))


def test_the_test_kit_has_a_clock_for_timers_and_ttl():
    with Tester(
        Recent(), time_mode="ProcessingTime", output_schema="held INT, due BIGINT"
    ) as tester:
        assert tester.send("a", {"n": 1}) == tester.advance(49) == []
        tester.send("a", Row(n=2))
        assert tester.timers("a") == [50, 99]
        assert tester.advance(50) == [Row(held=2, due=50), Row(held=2, due=99)]
        tester.advance(1)
        assert (tester.state("a", "all"), tester.state("a", "times")) == ([(2,)], {(2,): (49,)})
        assert tester.state("a", "last")[0].timestamp() == 49
        tester.advance(49)
        assert (tester.state("a", "last"), tester.state("b", "all")) == (None, [])


@pytest.mark.parametrize(
    ("init", "problem"),
    [
        (lambda h: h.getValueState("v", "n INT", 5), "needs `timeMode: ProcessingTime`"),
        (lambda h: [h.getValueState("v", "n INT"), h.getListState("v", "n INT")], "already"),
        (lambda h: h.getValueState("v", "n INTEGRAL"), "expected a type at `INTEGRAL`"),
        (lambda h: h.getValueState("v", "n INT").get(), "belong to a key"),
        (lambda h: h.registerTimer(1), "belong to a key"),
        (lambda h: [h.deleteIfExists("v"), h.getValueState("v", "n INT")], "a new name"),
    ],
)
def test_a_wrong_init_says_why(init, problem):
    members = {"init": lambda self, handle: init(handle), "handleInputRows": None}
    with pytest.raises(Exception, match=problem):
        Tester(type("P", (StatefulProcessor,), members)(), time_mode="EventTime")


def test_the_test_kit_fails_an_asynchronous_state_operation_as_the_engine_does():
    class Careless(AsyncStatefulProcessor):
        async def init(self, handle):
            self.all = handle.getListState("all", "n INT")

        async def handleInputRows(self, key, rows, timerValues):
            try:
                await self.all.put([(row.n,) for row in rows])
            except Exception:
                yield Row(caught=True)

    with Tester(Careless()) as tester:
        assert tester.send("a", {"n": 1}) == []
        with pytest.raises(StateOperationFailed, match="empty list"):
            tester.send("a")
        assert tester.state("a", "all") == [(1,)]
