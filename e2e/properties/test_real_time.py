"""With no late rows, every stateful operator ends with the same results under `realTime`."""

import json
import subprocess
import time
from pathlib import Path

import pytest

from harness import proc, wait
from properties.engine import define
from properties.live import Files, LiveRun, Topics
from properties.streams import DELAY, END, cut, events

MEASURES = "count(*) AS seen, sum(n) AS total, max(id) AS last, sort_array(collect_list(n)) AS list"
NEAR = "a.k = b.k AND b.ts BETWEEN a.ts - INTERVAL 1 SECOND AND a.ts + INTERVAL 2 SECONDS"
WATERMARK = {"column": "ts", "delay": f"{DELAY} milliseconds"}


def grouped(table, by):
    name = by.split("(")[0]
    return {"sql": f"SELECT k, {name} AS w, {MEASURES} FROM {table} GROUP BY k, {by}"}


def joined(kind, right="b"):
    columns = "a.id AS a" if kind == "SEMI" else "a.id AS a, b.id AS b"
    return {"sql": f"SELECT {columns} FROM a {kind} JOIN {right} b ON {NEAR}"}


def deduplicated(table, keys, **more):
    return {"dropDuplicates": {"from": table, "keys": keys, **more}}


# Each view with no underscore in its name has a sink, in update mode if the name starts so.
GROUPS = {
    "aggregates": {
        "tumbling": grouped("a", "window(ts, '2 seconds')"),
        "sliding": grouped("a", "window(ts, '6 seconds', '2 seconds')"),
        "sessions": grouped("a", "session_window(ts, '1 second')"),
        "chained": {
            "sql": "SELECT window, sum(seen) AS seen FROM tumbling GROUP BY window(w, '10 seconds')"
        },
        "counted": {
            "sql": "SELECT window, count(DISTINCT n) AS n FROM b GROUP BY window(ts, '5 seconds')"
        },
        "updatewindows": grouped("b", "window(ts, '1 second')"),
        "updatekeys": {"sql": f"SELECT k, id % 300 AS w, {MEASURES} FROM a GROUP BY 1, 2"},
        "updateall": {"sql": f"SELECT {MEASURES} FROM b"},
    },
    "joins": {
        "inners": joined("INNER"),
        "lefts": joined("LEFT"),
        "fulls": joined("FULL"),
        "semis": joined("SEMI"),
        "selves": joined("RIGHT", right="a"),
        "pairs_": {"sql": f"SELECT a.id, a.k, b.n, a.ts FROM a JOIN b ON {NEAR}"},
        "windowed": grouped("pairs_", "window(ts, '5 seconds')"),
    },
    "deduplication-and-unions": {
        # Which of a key's rows is kept is open, so a row is all key.
        "keys_": {"sql": "SELECT k, ts, unix_millis(ts) AS millis FROM a"},
        "timed": deduplicated("keys_", ["k", "ts"]),
        "within": deduplicated("keys_", ["k", "millis"], withinWatermark=True),
        "untimed_": {"sql": "SELECT k, n FROM b"},
        "forever": deduplicated("untimed_", ["k", "n"]),
        "limited": {"sql": "SELECT 1 AS one FROM a LIMIT 100"},
        "twice_": {"sql": "SELECT * FROM a WHERE n > 0 UNION ALL SELECT * FROM a"},
        "doubled": grouped("twice_", "window(ts, '2 seconds')"),
        "after_": {"sql": "SELECT 0 AS id, k, 0 AS n, ts FROM timed UNION ALL SELECT * FROM b"},
        "united": grouped("after_", "window(ts, '2 seconds')"),
        "shuffled_": deduplicated("raw_a", ["id"]) | {"watermark": WATERMARK},
        "sessions": grouped("shuffled_", "session_window(ts, '1 second')"),
    },
}


def console(view):
    mode = "update" if view.startswith("update") else "append"
    return {"name": view, "from": view, "format": "console", "outputMode": mode}


def exactly_once(sink):
    if sink["outputMode"] == "update":
        return sink
    return sink | {"format": "json", "options": {"path": sink["name"]}}


def final(sink, rows):
    if sink["outputMode"] == "update":
        rows = {json.dumps([row.get("k"), row.get("w")]): row for row in rows}.values()
    return sorted(map(json.dumps, rows))


@pytest.mark.parametrize(("source", "kills"), [("kafka", 0), ("kafka", 4), ("files", 4)])
@pytest.mark.parametrize("group", GROUPS)
def test_the_results_equal_micro_batchs(engine, random, tmp_path, group, source, kills):
    sources = {f"raw_{name}": [*cut(random, events(random, 400)), [END]] for name in "ab"}
    views = [
        {"name": name, "sql": f"SELECT * FROM raw_{name}", "watermark": WATERMARK} for name in "ab"
    ]
    views += [{"name": name, **view} for name, view in GROUPS[group].items()]
    sinks = [console(view) for view in GROUPS[group] if "_" not in view]
    spec = {"views": views, "sinks": sinks}
    expected = engine.run(spec, sources, watermark=False, stops=[len(sources["raw_a"])])

    run = LiveRun(engine, spec | {"sinks": [exactly_once(sink) for sink in sinks]})

    def results(sink):
        name = sink["name"]
        rows = run.console().rows(name) if sink["outputMode"] == "update" else run.published(name)
        return final(sink, rows), final(sink, expected.rows(name))

    def has_all():
        return all(len(found) >= len(wanted) for found, wanted in map(results, sinks))

    run.feed(sources, Topics(random) if source == "kafka" else Files(tmp_path), kills, has_all)
    for sink in sinks:
        found, wanted = results(sink)
        assert found and found == wanted, sink["name"]


def test_a_sink_that_takes_nothing_holds_the_source_back_and_memory_flat(engine, tmp_path):
    spec = {
        "sources": [{"name": "numbers", "format": "rate", "options": {"rowsPerSecond": 10**9}}],
        "views": [{"name": "wide", "sql": "SELECT value, repeat('x', 200) || value FROM numbers"}],
        "sql": "SELECT /*+ REPARTITION(2) */ * FROM wide",
        "sink": {"format": "console"},
        "trigger": {"realTime": {"checkpointInterval": "100 milliseconds"}},
        "checkpoint": {"location": "checkpoint"},
    }
    define(tmp_path, spec)
    command = [engine.program, "run", "query.yaml", "--output", "json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["rows"]
            # The pipe is full now. The query comes to rest, though its input is endless.
            entry = Path(f"/proc/{process.pid}")
            wait_until_at_rest(entry)
            assert proc.memory_bytes(entry, "RssAnon") < 150 * 2**20
            assert all(json.loads(process.stdout.readline())["rows"] for _ in range(20))
        finally:
            process.kill()


def wait_until_at_rest(entry):
    def rests():
        before = proc.cpu_seconds(entry)
        time.sleep(0.5)
        return proc.cpu_seconds(entry) - before < 0.025

    wait.until("the query to rest", rests)
