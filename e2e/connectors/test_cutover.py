"""`restore.fromSpark`. The tests with real Spark run in `make soak`."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from connectors.test_delta import rows_in
from harness import wait


@pytest.fixture
def topic(job, kafka):
    """The job reads it and its files, in the other order than Spark."""
    topic = kafka.topic(1)
    job.spec["sources"].append({"name": "records"} | kafka.source(topic, startingOffsets=None))
    job.select("SELECT id FROM events UNION ALL SELECT id FROM records")
    job.spec["checkpoint"]["restore"] = {"id": "cutover", "fromSpark": "spark"}
    return topic


def write(folder, name, *lines):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(
        "\n".join(line if line == "v1" else json.dumps(line) for line in lines)
    )


def as_if_spark_ran(job, kafka, topic, published):
    """Two planned batches, of a record and a file each. The first is committed."""
    spark = job.folder / "spark"
    write(spark, "metadata", {"id": "spark-query"})
    write(spark, "commits/0", "v1", {"nextBatchWatermarkMs": 0})
    for batch in range(2):
        kafka.send(topic, [2 * batch])
        job.add_ids([2 * batch + 1])
        file = job.folder / f"in/{batch + 1:04}.json"
        seen = {
            "path": file.as_uri(),
            "timestamp": file.stat().st_mtime_ns // 10**6,
            "batchId": batch,
        }
        write(spark, f"sources/1/{batch}", "v1", seen)
        write(spark, f"offsets/{batch}", "v1", {}, {topic: {"0": batch + 1}}, {"logOffset": batch})
        if batch < published:
            out = job.folder / "out"
            write(out, f"{batch}.json", {"id": 2 * batch}, {"id": 2 * batch + 1})
            part = {
                "path": (out / f"{batch}.json").as_uri(),
                "size": 1,
                "modificationTime": 1,
                "action": "add",
            }
            write(out, f"_spark_metadata/{batch}", "v1", part)


@pytest.mark.parametrize("published", [1, 2])
def test_it_goes_on_after_the_last_batch_that_the_output_holds(job, kafka, topic, published):
    as_if_spark_ran(job, kafka, topic, published)
    assert "adopt: true" in job.error(2)
    job.write("json", path="out", adopt=True)
    ids = job.through_kills(lambda ids: kafka.send(topic, [id + 4 for id in ids]))
    assert job.ids() == list(range(len(ids) + 4))


def test_what_cannot_be_taken_over_is_refused(job, kafka, topic):
    as_if_spark_ran(job, kafka, topic, 1)
    job.write("noop", "update")
    both = job.spec["sql"]
    assert "state is not imported" in job.select(f"SELECT count(*) FROM ({both})").error(2)
    assert topic in job.select("SELECT id FROM events").error(2)
    write(job.folder, "spark/state/0/0/1.delta", {})
    assert "the Spark query has state" in job.select(both).error(2)
    job.spec["checkpoint"]["restore"]["fromSpark"] = "in"
    assert "is no checkpoint of Spark's" in job.error(2)


@contextmanager
def spark(job, **what):
    python, jars = os.environ["RILLWAY_SPARK_PYTHON"], os.environ["RILLWAY_SPARK_JARS"]
    env = {n: v for n, v in job.env.items() if not n.startswith(("SPARK_", "PYSPARK_", "HADOOP_"))}
    env |= {"PYSPARK_PYTHON": python, "SPARK_LOCAL_IP": "127.0.0.1"}
    command = [python, Path(__file__).parent / "spark/first_half.py", jars, json.dumps(what)]
    process = subprocess.Popen(command, cwd=job.folder, env=env, start_new_session=True)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.mark.spark
@pytest.mark.parametrize("ending", ["stopped", "killed", "killed-before-its-commit"])
@pytest.mark.parametrize("format", ["json", "delta"])
def test_real_spark_does_the_first_half(job, kafka, topic, format, ending):
    for id in range(0, 32, 2):
        kafka.send(topic, [id])
        job.add_ids([id + 1])
    commits, out = job.folder / "spark/commits", str(job.folder / "out")
    options = kafka.options(subscribe=topic, startingOffsets="earliest", maxOffsetsPerTrigger=1)
    trigger = {"processingTime": "0 seconds"} if ending == "killed" else {"availableNow": True}
    with spark(
        job, kafka=options, files="in", format=format, path=out, checkpoint="spark", trigger=trigger
    ) as process:
        if ending == "killed":
            wait.until("a compacted log of files", (commits / "11").exists, 0.01)
        else:
            assert process.wait(5 * wait.PATIENCE_SECONDS) == 0
    if ending == "killed-before-its-commit":
        max(commits.glob("[0-9]*"), key=lambda file: int(file.name)).unlink()
    kafka.send(topic, range(32, 40))
    job.add_ids(range(40, 50))
    job.write(format, path=out, adopt=True).run()
    assert (job.ids() if format == "json" else [row["id"] for row in rows_in(out)]) == list(
        range(50)
    )
    with spark(job, count=format, path=out, rows=50) as process:
        assert process.wait(5 * wait.PATIENCE_SECONDS) == 0


def test_file_sources_in_one_folder_are_told_apart_by_their_patterns(job):
    spark = job.folder / "spark"
    write(spark, "metadata", {"id": "spark-query"})
    write(spark, "commits/0", "v1", {})
    write(spark, "offsets/0", "v1", {}, {"logOffset": 0}, {"logOffset": 0})
    for number, name in enumerate("ab"):
        write(job.folder, f"in/{name}1.json", {"id": -1})
        write(job.folder, f"in/{name}2.json", {"id": number})
        file = job.folder / f"in/{name}1.json"
        seen = {"path": file.as_uri(), "timestamp": file.stat().st_mtime_ns // 10**6, "batchId": 0}
        write(spark, f"sources/{number}/0", "v1", seen)
    job.spec["checkpoint"]["restore"] = {"id": "cutover", "fromSpark": "spark"}
    job.select("SELECT id FROM a UNION ALL SELECT id FROM b")
    sources = [{"name": name, "format": "json", "schema": "id INT"} for name in "ba"]
    job.spec["sources"] = [own | {"options": {"path": "in"}} for own in sources]
    assert "both read" in job.error(2)
    job.spec["sources"] = [own | {"options": {"path": f"in/{own['name']}*"}} for own in sources]
    job.run()
    assert job.ids() == [0, 1]
