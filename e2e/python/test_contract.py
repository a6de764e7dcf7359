"""Promised names and defaults that no test of a larger behaviour depends on."""

import json
import os
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import store, wait, web
from harness.modes import ASYNC_PROGRESS, MICRO_BATCH
from harness.store import NOWHERE
from python.project import processor, rows_in

COUNTS = {
    "sql": "SELECT k, count(*) FROM events GROUP BY k",
    "sink": {"format": "console", "outputMode": "update"},
}
KINESIS = {"streamName": "a", "region": "a", "endpoint": f"http://{NOWHERE}", "maxPartitions": 3}
# An event's time is `n` seconds after 1970 began.
TIMED = {
    "views": [
        {
            "name": "timed",
            "sql": "SELECT k, timestamp_seconds(n) AS ts FROM events",
            "watermark": {"column": "ts", "delay": "10 seconds"},
        }
    ],
    "sql": "SELECT count(*) FROM timed GROUP BY window(ts, '1 minute')",
}


def reading(format, options, **fields):
    return {"sources": [{"name": "events", "format": format, "options": options} | fields]}


def plan(project):
    return json.loads(project.run("plan", "query.yaml", "--output", "json").stdout)


def refusal(project):
    return project.run("plan", "query.yaml", status=2).stderr


def stored(project, location="checkpoint"):
    return json.loads(project.run("checkpoint", location, "--output", "json").stdout)


def progress(project):
    return [json.loads(line) for line in (project.folder / "progress").read_text().splitlines()]


def status_with(run, what, holds):
    address = run.until("the API", lambda: re.search(r"(http://\S+)\s", run.text("log")))[1]

    def probe():
        status = json.loads(store.get(f"{address}/v1/status"))
        return status.get("progress") and holds(status) and status

    return run.until(what, probe)


def test_the_status_and_the_checkpoint_command_show_the_last_commit(project):
    project.define("", TIMED, MICRO_BATCH)
    project.add(("a", 100))
    project.add(("a", 100))
    with project.running("--listen", "127.0.0.1:0") as run:
        run.await_committed(2)
        time = stored(project)["commits"][1]["time"]
        status = status_with(run, "the commit", lambda s: s["checkpoint"]["lastCommitTime"] == time)
        run.stop()
    watermark = "1970-01-01T00:01:30.000Z"
    assert (status["progress"]["batchId"], status["progress"]["watermark"]) == (1, watermark)
    assert status["checkpoint"] == {
        "location": str(project.folder / "checkpoint"),
        "queryId": progress(project)[0]["id"],
        "lastCommitTime": time,
    }
    assert watermark in project.run("checkpoint", "checkpoint").stdout


def test_the_status_shows_the_rate_of_input_and_the_lag(project):
    # The first always has rows, and the second knows its lag.
    sources = [
        {"name": "a", "format": "rate-micro-batch", "options": {"rowsPerBatch": 100}},
        {"name": "b", "format": "rate"},
    ]
    spec = {"sources": sources, "sql": "SELECT * FROM a UNION ALL SELECT * FROM b"}
    project.define("", spec, {"sink": {"format": "noop"}, "trigger": {"processingTime": "20ms"}})
    with project.running("--listen", "127.0.0.1:0") as run:
        status = status_with(run, "a rate", lambda status: status["progress"]["inputRowsPerSecond"])
        run.stop()
    shown = status["progress"]
    (event,) = [event for event in progress(project) if event["batchId"] == shown["batchId"]]
    assert shown["inputRowsPerSecond"] == pytest.approx(event["inputRowsPerSecond"], abs=1)
    # A batch takes all that the source has.
    assert shown["lagRecords"] == 0


def test_a_file_url_is_the_same_checkpoint_as_its_path(project):
    url = (project.folder / "checkpoint").as_uri()
    project.define("", COUNTS, {"checkpoint": {"location": url}})
    project.add(("a", 1))
    assert project.rows() == [("a", 1)]
    project.define("", COUNTS)
    project.add(("a", 1))
    assert project.rows() == [("a", 2)]
    assert stored(project, url)["lastCommit"] == 1


@pytest.mark.parametrize("format", ["json", "delta"])
def test_an_s3a_path_is_asked_for_with_its_own_storage_options(project, format):
    asked = []

    def refuse(request):
        asked.append((request.path, request.headers["authorization"]))
        request.reply(403)

    with web.serving(refuse) as url:
        own = {"endpoint": url, "access_key_id": "own", "secret_access_key": "secret"}
        options = {f"storage.{name}": value for name, value in own.items()}
        project.define("", reading(format, options | {"path": "s3a://bucket/folder"}))
        assert "403" in project.error(1)
    assert asked
    for path, signature in asked:
        assert re.match("/bucket.*folder", path)
        assert "Credential=own/" in signature


def test_async_progress_commits_at_its_interval_and_at_a_stop(project):
    hourly = {"location": "checkpoint", "asyncProgress": {"enabled": True, "interval": "1 hour"}}
    project.define("", MICRO_BATCH, {"checkpoint": hourly})
    with project.running() as run:
        for n in range(1, 4):
            project.add(("a", n))
            run.await_rows(n)
        before = len(stored(project)["commits"])
        # Longer than the default interval.
        wait.throughout(1.3, "no commit comes", lambda: len(stored(project)["commits"]) == before)
        run.stop()
    assert before <= 1
    assert len(stored(project)["commits"]) == before + 1
    project.define("")
    assert project.rows() == []


def test_async_progress_is_refused_with_available_now(project):
    project.define("", {"checkpoint": ASYNC_PROGRESS})
    assert "spec.checkpoint.asyncProgress" in refusal(project)


def test_shuffle_partitions_are_an_executors_slots_by_default_and_those_are_two(project):
    def needs(executor):
        project.define("", COUNTS, {"shufflePartitions": None, "executor": executor})
        planned = plan(project)
        return planned["stages"][-1]["tasks"], planned["executors"]

    assert needs({}) == (2, 1)
    assert needs({"slots": 5}) == (5, 1)


def test_a_local_run_has_a_shuffle_partition_for_each_core(project):
    project.define("", COUNTS, {"shufflePartitions": None, "executor": {"slots": 5}})
    project.add(("a", 1))
    # The program inherits the affinity, which a quota cannot lower further.
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        project.run("run", "query.yaml", "--progress", "progress")
    finally:
        os.sched_setaffinity(0, cores)
    assert progress(project)[0]["stateOperators"][0]["numShufflePartitions"] == 1


def test_the_session_is_in_utc_whatever_the_machines_zone(project):
    project.env["TZ"] = "Asia/Tokyo"
    project.define(
        "", {"sql": "SELECT timestamp_seconds(n), hour(timestamp_seconds(n)) FROM events"}
    )
    project.add(("a", 0))
    assert project.rows() == [("1970-01-01T00:00:00.000Z", 0)]


def test_a_plan_is_printed_for_people_by_default_and_runs_nothing(project):
    project.define("", COUNTS, {"shufflePartitions": 5})
    assert project.run("plan", "query.yaml").stdout.splitlines()[:5] == [
        "Schema:    k STRING, `count(1)` BIGINT",
        "Stages:    read events  5 tasks",
        "           aggregate    5 tasks",
        "Slots:     5",
        "Pods:      1 driver and 3 executors of 2 slots",
    ]
    assert not (project.folder / "checkpoint").exists()


def test_tables_are_all_of_standard_output_and_progress_is_appended(project):
    project.define("")
    for batch, flags in enumerate([[], ["--output", "table"]]):
        project.add(("a", batch))
        done = project.run("run", "query.yaml", "--progress", "progress", *flags)
        rule, edge = "-" * 43, "+---+---+"
        table = [edge, "|  k|  n|", edge, f"|  a|  {batch}|", edge]
        assert done.stdout.strip().splitlines() == [rule, f"Batch: {batch}", rule, *table]
    assert [event["batchId"] for event in progress(project)] == [0, 1]


@pytest.mark.parametrize(("options", "table"), [({}, "my_own_query"), ({"queryName": "t"}, "t")])
def test_the_memory_table_is_named_by_its_option_or_after_the_query(project, options, table):
    project.define("", {"sink": {"format": "memory", "options": options}})
    file = project.folder / "query.yaml"
    file.write_text(
        json.dumps(json.loads(file.read_text()) | {"metadata": {"name": "my-own-query"}})
    )
    project.add(("a", 1))
    sql = f"SELECT * FROM {table}"
    done = project.run("run", "query.yaml", "--output", "json", "--then-sql", sql)
    assert rows_in(done.stdout) == [("a", 1)]


def test_a_delta_sink_only_appends(project):
    sink = {"format": "delta", "outputMode": "update", "options": {"path": "out"}}
    project.define("", {"sink": sink})
    assert "`append`" in refusal(project)


def test_parquet_and_text_files_are_tables(project):
    pq.write_table(pa.table({"k": ["a", "b"], "price": [10, 20]}), project.folder / "p.parquet")
    (project.folder / "allowed.txt").write_text("b\nc\n")
    tables = [
        {"name": "prices", "format": "parquet", "options": {"path": "p.parquet"}},
        {"name": "allowed", "format": "text", "options": {"path": "allowed.txt"}},
    ]
    sql = "SELECT k, n * price FROM events JOIN prices USING (k) JOIN allowed ON k = value"
    project.define("", {"tables": tables, "sql": sql})
    project.add(("a", 1), ("b", 2), ("c", 3))
    assert project.rows() == [("b", 40)]


@pytest.mark.parametrize(("options", "rows"), [({}, 3), ({"mode": "DROPMALFORMED"}, 1)])
def test_malformed_records_are_counted_and_the_first_is_named(project, options, rows):
    project.define("", reading("json", {"path": "events"} | options, schema="k STRING, n INT"))
    project.add(("a", 1), ("b", "two"), ("c", "three"))
    done = project.run("run", "query.yaml", "--output", "json", "--progress", "progress")
    assert len(rows_in(done.stdout)) == rows
    assert progress(project)[0]["sources"][0]["numMalformedRecords"] == 2
    (warning,) = [line for line in done.stderr.splitlines() if "001.json" in line]
    assert "line 2" in warning


def test_the_string_format_gives_a_kafka_source_text_columns(project):
    options = {"kafka.bootstrap.servers": NOWHERE, "subscribe": "a", "maxPartitions": 1}
    source = reading("kafka", options | {"valueFormat": "string", "keyFormat": "string"})
    project.define("", source, {"sql": "SELECT *, _metadata.key FROM events"})
    assert plan(project)["schema"] == "value STRING, key STRING"


def test_max_partitions_sets_a_kinesis_sources_tasks(project):
    project.define("", reading("kinesis", KINESIS))
    assert plan(project)["stages"] == [{"name": "read events", "tasks": 3}]


@pytest.mark.parametrize(
    "unplanned",
    [{"checkpoint": ASYNC_PROGRESS}, reading("kinesis", KINESIS)],
    ids=["asyncProgress", "kinesis"],
)
def test_foreach_batch_is_refused_where_batches_are_not_planned(project, unplanned):
    sink = {"format": "foreachBatch", "options": {"python": "user:f"}}
    project.define("def f(batch, id): pass", {"sink": sink}, MICRO_BATCH, unplanned)
    assert "Use `foreach`" in refusal(project)


def test_foreach_runs_in_each_task_and_foreach_batch_gets_all_their_rows(project):
    code = """
    class Writer:
        def open(self, partition_id, epoch_id):
            Path(f"task-{partition_id}").touch()
            return True

        def process(self, row):
            pass

    def write(table, batch_id):
        with open("batches", "a") as file:
            print(batch_id, table.num_rows, file=file)
    """
    sinks = [
        {"name": format, "from": "spread", "format": format, "options": {"python": f"user:{name}"}}
        for format, name in [("foreach", "Writer"), ("foreachBatch", "write")]
    ]
    views = [{"name": "spread", "sql": "SELECT /*+ REPARTITION(2, n) */ * FROM events"}]
    project.define(code, {"views": views, "sinks": sinks, "sql": None, "sink": None})
    project.add(*[("a", n) for n in range(50)])
    project.run()
    assert sorted(path.name for path in project.folder.glob("task-*")) == ["task-0", "task-1"]
    assert (project.folder / "batches").read_text() == "0 50\n"


def test_args_read_variables_256_keys_overlap_and_no_function_is_folded(project):
    """One query, since each start of Python takes a while."""
    code = """
    calls = []

    def tick(step):
        calls.append(step)
        return sum(calls)

    class P(AsyncStatefulProcessor):
        def __init__(self, text):
            self.text = text

        async def init(self, handle):
            self.together, self.inside = asyncio.Barrier(256), 0

        async def handleInputRows(self, key, rows, timerValues):
            self.inside += 1
            most = self.inside
            await self.together.wait()
            self.inside -= 1
            return [(self.text, most)]
    """
    project.define(
        code,
        processor("text STRING, most INT", args={"text": "$$(WORD) is $(WORD)"}),
        {"functions": [{"name": "tick", "python": "user:tick", "returns": "INT"}]},
        {"sql": "SELECT *, tick(1) FROM v"},
    )
    project.add(*[(str(key), 1) for key in range(512)])
    assert "`WORD` is not set" in project.error(2)
    project.env["WORD"] = "this"
    texts, in_flight, ticks = zip(*project.rows(), strict=True)
    assert set(texts) == {"$(WORD) is this"}
    assert max(in_flight) == 256
    assert sorted(ticks) == list(range(1, 513))


def test_a_sink_refuses_a_line_separator_that_yaml_left_unescaped(project):
    project.define("", {"sink": {"format": "json", "options": {"path": "out", "lineSep": "\\n"}}})
    assert "a backslash and a letter" in project.error(2)


@pytest.mark.parametrize(("refresh", "label"), [({}, "old"), ({"refreshInterval": "50ms"}, "new")])
def test_a_table_is_read_again_only_if_it_has_an_interval(project, refresh, label):
    table = {"name": "t", "format": "csv", "schema": "k STRING, label STRING"}
    table |= {"options": {"path": "t.csv"}} | refresh
    join = {"tables": [table], "sql": "SELECT n, label FROM events JOIN t USING (k)"}
    project.define("", join, MICRO_BATCH)
    (project.folder / "t.csv").write_text("a,old\n")
    project.add(("a", 0))
    with project.running() as run:
        run.await_committed(1)
        (project.folder / "next").write_text("a,new\n")
        os.replace(project.folder / "next", project.folder / "t.csv")
        for n in range(1, 200):
            project.add(("a", n))
            run.await_committed(n + 1)
            if n >= 20 and (n, label) in run.rows():
                break
        run.stop()
    assert {label for _, label in run.rows()} == {"old", label}
