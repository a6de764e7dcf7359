"""Functions, sinks and listeners."""

import json
import re
import urllib.request

from harness.modes import MICRO_BATCH

NOTE = """
def note(*words):
    with open("notes", "a") as file:
        print(*words, file=file)
"""


def notes(project):
    return (project.folder / "notes").read_text().splitlines()


def test_async_functions_overlap_and_keep_the_order_of_rows(project):
    code = """
    together = asyncio.Barrier(3)

    async def twice(n):
        await together.wait()
        return 2 * n

    async def sizes(column):
        return [len(column)] * len(column)

    def inverse(n):
        return 6 // (n - 1)
    """
    functions = [
        {"name": name, "python": f"user:{name}", "returns": "INT", **more}
        for name, more in {
            "twice": {},
            "sizes": {"kind": "arrow", "maxRecordsPerBatch": 2},
            "inverse": {},
        }.items()
    ]
    sql = "SELECT twice(n), sizes(n), CASE WHEN n > 1 THEN inverse(n) ELSE 0 END FROM events"
    project.define(code, {"functions": functions, "sql": sql})
    project.add(("a", 1), ("a", 2), ("a", 3))
    assert project.rows() == [(2, 2, 0), (4, 2, 6), (6, 1, 3)]


def test_foreach_opens_processes_and_closes(project):
    code = """
class Writer:
    def __init__(self, skip):
        self.skip = skip

    def open(self, partition_id, epoch_id):
        note("open", epoch_id)
        return epoch_id != self.skip

    def process(self, row):
        note(row.k, 6 // row.n)

    def close(self, error):
        note("close", repr(error).partition("(")[0])
"""
    options = {"python": "user:Writer", "args.skip": 1}
    project.define(NOTE + code, {"sink": {"format": "foreach", "options": options}})
    for rows in [("a", 1), ("b", 2)], [("skipped", 1)], [("c", 0)]:
        project.add(*rows)
    assert "ZeroDivisionError" in project.error(1)
    assert notes(project) == [
        *("open 0", "a 6", "b 3", "close None"),
        *("open 1", "close None"),
        *("open 2", "close ZeroDivisionError"),
    ]


def test_foreach_batch_gets_a_failed_batch_again_under_its_id(project):
    code = """
def write(table, batch_id, label):
    note(label, batch_id, table.column("n").to_pylist())
    assert batch_id == 0 or Path("mended").exists()
"""
    options = {"python": "user:write", "args.label": "got"}
    project.define(NOTE + code, {"sink": {"format": "foreachBatch", "options": options}})
    project.add()
    project.add(("a", 1), ("b", 2))
    assert "AssertionError" in project.error(1)
    (project.folder / "mended").touch()
    project.add(("c", 3))
    project.run()
    assert notes(project) == ["got 0 []", "got 1 [1, 2]", "got 1 [1, 2]", "got 2 [3]"]


def test_listeners_and_the_api_hear_all_four_events(project):
    code = """
class L(StreamingQueryListener):
    def onQueryStarted(self, event):
        note("started", event.name, event.runId)
        raise ValueError("only logged")

    def onQueryProgress(self, event):
        progress = event.progress
        (source,) = progress.sources
        note("progress", progress.numInputRows, source.numInputRows, progress["batchId"])

    async def onQueryIdle(self, event):
        note("idle")

    def onQueryTerminated(self, event):
        note("terminated", event.exception)
"""
    project.define(NOTE + code, {"listeners": [{"python": "user:L"}]}, MICRO_BATCH)
    with project.running("--listen", "127.0.0.1:0") as run:
        run.until("the start", lambda: "only logged" in run.text("log"))
        address = re.search(r"http://\S+", run.text("log")).group()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        as_events = urllib.request.Request(
            f"{address}/v1/events", None, {"Accept": "text/event-stream"}
        )
        with opener.open(f"{address}/v1/events") as stream, opener.open(as_events) as sent:
            project.add(("a", 1), ("b", 2))
            run.await_committed(2)
            run.until("idleness", lambda: run.text("notes").endswith("idle\n"))
            run.stop()
            events = [json.loads(line) for line in stream]
            assert [json.loads(line[5:]) for line in sent if line.startswith(b"data:")] == events
    assert [event["type"] for event in events] == ["progress", "idle", "terminated"]
    started = f"started test {events[0]['runId']}"
    assert notes(project) == [started, "progress 2 2 0", "idle", "terminated None"]
