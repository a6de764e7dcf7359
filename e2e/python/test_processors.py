"""What the conformance cases cannot record: edits, asynchrony, real time."""

import pytest

from harness.modes import MICRO_BATCH
from python.project import REAL_TIME, processor, rows_in

KEEPER = """
class P(StatefulProcessor):
    def init(self, handle):
        {init}

    def handleInputRows(self, key, rows, timerValues):
        {body}
"""


def keeper(init, body):
    return KEEPER.format(init=init, body=body)


SHOWN = processor("shown STRING")


def test_values_gain_lose_and_widen_fields(project):
    old = "a INT, gone STRING, s STRUCT<x: FLOAT>, d ARRAY<DECIMAL(3,1)>"
    new = "s STRUCT<y: DATE, x: DOUBLE>, fresh BOOLEAN, d ARRAY<DECIMAL(6,2)>, a BIGINT"
    declare = 'self.v = handle.getValueState("v", "{0}"); '
    declare += 'self.m = handle.getMapState("m", "k INT", "{0}")'
    write = 'v = (1, "x", (0.5,), [1.5]); self.v.update(v); self.m.updateValue((2,), v)'
    project.define(keeper(declare.format(old), write), SHOWN)
    project.add(("a", 1))
    project.run()
    read = "yield (repr(self.v.get()),); yield (repr(*self.m.values()),)"
    project.define(keeper(declare.format(new), read), SHOWN)
    for _ in range(2):
        project.add(("a", 1))
        assert project.rows() == [("(Row(y=None, x=0.5), None, [Decimal('1.50')], 1)",)] * 2


def test_an_edit_that_would_misread_state_is_refused(project):
    declared = 'self.v = handle.getValueState("v", "a BIGINT, b STRING")'
    project.define(keeper(declared, 'self.v.update((1, "x"))'), SHOWN)
    project.add(("a", 1))
    project.run()
    for init, spec, problem in [
        (declared.replace("BIGINT", "INT"), SHOWN, "holds `a` as BIGINT, which INT cannot hold"),
        (declared.replace("b S", "c S"), SHOWN, "cannot be renamed"),
        (declared.replace("Value", "List"), SHOWN, "is a value, and is now declared as a list"),
        (declared, processor("shown STRING", timeMode="EventTime"), "processor in event time"),
    ]:
        project.define(keeper(init, "pass"), spec)
        assert problem in project.error(2)


def test_a_variable_stays_until_it_is_deleted(project):
    declared = 'self.v = handle.getValueState("v", "n INT")'
    swap = "yield (repr(self.v.get()),); self.v.update((next(rows).n,))"
    for n, (init, body, shown) in enumerate(
        [
            (declared, swap, [("None",)]),
            ('handle.getListState("other", "n INT")', "pass", []),
            (declared, swap, [("(0,)",)]),
            ('handle.deleteIfExists("v"); handle.deleteIfExists("never")', "pass", []),
            (declared, swap, [("None",)]),
        ]
    ):
        project.define(keeper(init, body), SHOWN)
        project.add(("a", n))
        assert project.rows() == shown


COUNT = """
class P(StatefulProcessor):
    def init(self, handle):
        self.seen = handle.getListState("seen", "n INT")

    def handleInitialState(self, key, initialState, timerValues):
        self.seen.appendValue((initialState.n,))

    def handleInputRows(self, key, rows, timerValues):
        self.seen.appendList([(row.n,) for row in rows])
        yield key[0], [n for (n,) in self.seen.get()]
"""
SLOW = """
class P(AsyncStatefulProcessor):
    async def init(self, handle):
        self.seen = handle.getListState("seen", "n INT")

    async def handleInputRows(self, key, rows, timerValues):
        await self.seen.appendList([(row.n,) for row in rows])
        while key == ("slow",) and not Path("go").exists():
            await asyncio.sleep(0.01)
        yield key[0], [n async for (n,) in self.seen.get()]
"""
LISTED = processor("k STRING, seen ARRAY<INT>")


def test_a_query_switches_between_kinds_and_modes_and_loads_initial_state_once(project):
    (project.folder / "start.csv").write_text("a,0\n")
    table = {
        "name": "t",
        "format": "csv",
        "schema": "k STRING, n INT",
        "options": {"path": "start.csv"},
    }
    spec = processor("k STRING, seen ARRAY<INT>", initialState="t") | {"tables": [table]}
    project.define(COUNT, spec, REAL_TIME)
    project.add(("a", 1), ("a", 2))
    with project.running() as run:
        assert run.await_rows(2) == [("a", [0, 1]), ("a", [0, 1, 2])]
        run.stop()
    for n, code in (3, SLOW), (4, COUNT):
        project.define(code, spec)
        project.add(("a", n))
        assert project.rows() == [("a", list(range(n + 1)))]


def test_keys_overlap_up_to_the_limit(project):
    code = """
    class P(AsyncStatefulProcessor):
        async def init(self, handle):
            self.together, self.inside = asyncio.Barrier(5), 0

        async def handleInputRows(self, key, rows, timerValues):
            self.inside += 1
            most = self.inside
            await self.together.wait()
            self.inside -= 1
            return [(most,)]
    """
    project.define(code, processor("most INT", maxConcurrency=5))
    project.add(*((str(key), 0) for key in range(20)))
    rows = project.rows()
    assert (len(rows), max(rows)) == (20, (5,))


@pytest.mark.parametrize("then", [REAL_TIME, MICRO_BATCH])
def test_a_slow_key_holds_up_neither_other_keys_nor_checkpoints(project, then):
    project.define(SLOW, LISTED, REAL_TIME)
    with project.running() as run:
        project.add(("slow", 1), ("slow", 2), ("a", 3))
        run.await_committed(3)
        project.add(("a", 4))
        run.await_committed(4)
        assert run.await_rows(2) == [("a", [3]), ("a", [3, 4])]
        if then == MICRO_BATCH:
            run.stop()
            assert "did not end" not in run.text("log")
    # It ended with the slow key's rows in the checkpoint, and none of their changes.
    (project.folder / "go").touch()
    project.define(SLOW, LISTED, then)
    with project.running() as run:
        run.until("the waiting rows", lambda: ("slow", [1, 2]) in run.rows())
        project.add(("slow", 5))
        run.until("the last row", lambda: any(5 in seen for _, seen in run.rows()))
        assert run.rows()[-1] == ("slow", [1, 2, 5])


ALARM = """
class P(StatefulProcessor):
    def init(self, handle):
        self.handle = handle

    def handleInputRows(self, key, rows, timerValues):
        self.handle.registerTimer(timerValues.getCurrentProcessingTimeInMs() + next(rows).n)

    def handleExpiredTimer(self, key, timerValues, expiredTimerInfo):
        now = timerValues.getCurrentProcessingTimeInMs()
        yield key[0], now >= expiredTimerInfo.getExpiryTimeInMs()
"""


@pytest.mark.parametrize("trigger", [REAL_TIME, MICRO_BATCH])
def test_timers_fire_on_a_quiet_stream_and_once(project, trigger):
    project.define(ALARM, processor("k STRING, is_due BOOLEAN", timeMode="processingTime"), trigger)
    project.add(("never", 2_000_000_000), ("later", 300), ("soon", 100))
    with project.running() as run:
        assert run.await_rows(2) == [("soon", True), ("later", True)]
        run.stop()
    project.add(("last", 0))
    with project.running() as run:
        assert run.await_rows(1) == [("last", True)]


TICKS = """
from datetime import datetime

class P(AsyncStatefulProcessor):
    async def init(self, handle):
        self.handle = handle

    async def handleInputRows(self, key, rows, timerValues):
        if key == ("a",):
            await self.handle.registerTimer(11_000)

    async def handleExpiredTimer(self, key, timerValues, expiredTimerInfo):
        Path("ringing").touch()
        while not Path("go").exists():
            await asyncio.sleep(0.01)
        if (due := expiredTimerInfo.getExpiryTimeInMs()) < 13_000:
            await self.handle.registerTimer(due + 1000)
        yield (datetime.fromtimestamp(due / 1000),)
"""


def test_in_real_time_the_watermark_waits_for_timers_also_through_a_kill(project):
    spec = processor(
        "ts TIMESTAMP", timeMode="EventTime", eventTimeColumn="ts", **{"from": "timed"}
    )
    timed = {"name": "timed", "sql": "SELECT k, timestamp_seconds(n) AS ts FROM events"}
    spec["views"].insert(0, timed | {"watermark": {"column": "ts", "delay": "0 seconds"}})
    spec["sql"] = "SELECT count(*) FROM v GROUP BY window(ts, '1 minute')"
    project.define(TICKS, spec, REAL_TIME)
    project.add(("a", 10), ("b", 100))
    with project.running() as run:
        run.until("the timer", (project.folder / "ringing").exists)
        project.add(("b", 200))
        run.await_committed(3)
    (project.folder / "go").touch()
    with project.running() as run:
        assert run.await_rows(1) == [(3,)]


def test_all_of_pyspark_can_be_imported_and_the_rest_says_why_it_fails(project):
    code = """
    import pyspark.sql.functions as F
    from pyspark.sql import types as T
    from pyspark.sql.session import SparkSession

    @F.udf(T.IntegerType())
    def f(n):
        return n + 1 if n else SparkSession.builder
    """
    functions = [{"name": "f", "python": "user:f", "returns": "INT"}]
    project.define(code, {"functions": functions, "sql": "SELECT f(n) FROM events"})
    project.add(("a", 1))
    project.add(("a", 0))
    done = project.run(status=1)
    assert rows_in(done.stdout) == [(2,)]
    assert "`SparkSession` is a part of PySpark that Rillway lacks" in done.stderr
