import hashlib
import itertools
import json
import sys
import time
from datetime import UTC, datetime
from urllib.parse import parse_qsl

import boto3
import pytest

from connectors.job import REAL_TIME
from connectors.services.kinesis import ARN, NAME, Stream
from harness import store, wait, web
from harness.modes import MICRO_BATCH
from harness.server import Server

POLLING = {"minFetchPeriod": "20ms"}
FAN_OUT = {"consumerMode": "efo", "consumerName": "tests"}
EACH_WAY = pytest.mark.parametrize("way", [POLLING, FAN_OUT], ids=["polling", "fan-out"])
KEYS = 8
ROLE = "arn:aws:iam::123456789012:role/reader"
ASSUMED = b"""<AssumeRoleResponse><AssumeRoleResult><Credentials>
<AccessKeyId>right</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>
<Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>"""


def source(url, schema="id INT", **more):
    options = {"streamName": NAME, "endpoint": url, "initialPosition": "trim_horizon"}
    options |= {"awsAccessKey": "right", "awsSecretKey": "secret", "shardFetchInterval": "100ms"}
    options |= {"maxPartitions": 2} | ({"valueFormat": "json"} if schema else {}) | more
    options = {name: value for name, value in options.items() if value is not None}
    return {"format": "kinesis", "options": options} | ({"schema": schema} if schema else {})


@pytest.fixture
def stream():
    stream = Stream()
    with web.serving(stream.serve) as stream.url:
        yield stream


def put(stream, ids, **more):
    for id in ids:
        stream.put(f"key-{id % KEYS}", json.dumps({"id": id} | more).encode())


def test_motos_stream_is_read_once_through_kills(job, tmp_path):
    address = store.free_address()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", address.split(":")[1]]
    with Server(command, address, tmp_path / "moto.log"):
        url, keys = f"http://{address}", {"aws_access_key_id": "a", "aws_secret_access_key": "b"}
        client = boto3.client("kinesis", store.REGION, endpoint_url=url, **keys)
        client.create_stream(StreamName=NAME, ShardCount=3)

        def send(ids):
            records = [{"PartitionKey": str(id), "Data": json.dumps({"id": id})} for id in ids]
            client.put_records(StreamName=NAME, Records=records)

        role = {"roleArn": ROLE, "stsEndpoint": url}
        ids = job.read(source(url, minFetchPeriod="50ms", **role)).through_kills(send)
    assert job.ids() == ids


@EACH_WAY
def test_each_keys_rows_stay_in_order_through_splits_merges_and_kills(job, stream, way):
    steps = itertools.count()

    def send(ids):
        put(stream, ids)
        step, shards = next(steps), stream.open()
        if step % 8 == 1 and len(stream.shards) < 14:
            stream.split(shards[step % 2]) if len(shards) < 3 else stream.merge(*shards[-2:])

    ids = job.read(source(stream.url, **way)).through_kills(send)
    read = [row["id"] for row in job.rows()]
    assert len(stream.shards) > 4
    for key in range(KEYS):
        assert [id for id in read if id % KEYS == key] == ids[key::KEYS]


@pytest.mark.parametrize("mode", [MICRO_BATCH, REAL_TIME], ids=["micro-batch", "real-time"])
def test_windows_close_across_a_split_and_a_quiet_stream_writes_nothing(job, stream, mode):
    job.read(source(stream.url, "id INT, ts TIMESTAMP", **POLLING))
    job.spec["sources"][0]["watermark"] = {"column": "ts", "delay": "10 seconds"}
    with job.select("SELECT count(*) n FROM events GROUP BY window(ts, '1 minute')").running(mode):
        put(stream, range(20), ts=60)
        stream.split(stream.open()[0])
        put(stream, range(20), ts=61)
        job.until("both generations", lambda: job.input_rows() == 40)
        put(stream, [0], ts=600)
        assert job.until("the window", job.rows) == [{"n": 40}]
        time.sleep(1.5)
        batches = len(job.progress())
        wait.throughout(1, "nothing is written", lambda: len(job.progress()) == batches)


@EACH_WAY
def test_latest_and_a_time_leave_out_earlier_records_even_of_later_shards(job, other, stream, way):
    put(stream, range(10))
    stream.split(stream.open()[0])
    put(stream, range(10, 20))
    job.read(source(stream.url, initialPosition=None, **way)).run()
    since = json.dumps({"at_timestamp": datetime.now(UTC).isoformat()})
    time.sleep(0.01)
    put(stream, range(20, 30))
    job.run()
    other.read(
        source(stream.url, initialPosition=since, streamName=None, streamARN=ARN, **way)
    ).run()
    assert job.ids() == other.ids() == list(range(20, 30))


def test_the_columns_and_aggregated_records(job, stream):
    def member(number, content):
        return bytes([number << 3 | 2, len(content)]) + content

    packed = member(1, b"a") + member(1, b"b")
    packed += member(3, b"\x08\x01" + member(3, b"one")) + member(
        3, b"\x08\x00" + member(3, b"two")
    )
    stream.put("k", b"\xf3\x89\x9a\xc2" + packed + hashlib.md5(packed).digest())
    stream.put("k", b"plain")
    job.read(source(stream.url, None, **POLLING))
    job.select("SELECT string(data) text, * EXCEPT (data) FROM events").run()
    rows = job.rows()
    assert [(row["partitionKey"], row["text"]) for row in rows] == [
        ("b", "one"),
        ("a", "two"),
        ("k", "plain"),
    ]
    last = stream.shards[rows[2]["shardId"]].records[-1]
    assert (rows[2]["stream"], rows[2]["sequenceNumber"]) == (NAME, last["SequenceNumber"])
    arrival = datetime.fromisoformat(rows[2]["approximateArrivalTimestamp"]).timestamp()
    assert arrival == pytest.approx(last["ApproximateArrivalTimestamp"], abs=0.002)


def test_what_has_expired_fails_the_query_unless_it_may_be_lost(job, stream):
    job.read(source(stream.url, **POLLING)).run()
    stream.retention_hours = -1
    assert "have expired unread" in job.error(1)
    stream.retention_hours, gone = 24, stream.open()[0]
    stream.split(gone)
    del stream.shards[gone.id]
    put(stream, range(10))
    assert f"`{gone.id}` of stream `{NAME}` has expired" in job.error(1)
    job.read(source(stream.url, failOnDataLoss=False, **POLLING)).run()
    assert job.ids() == list(range(10))


def test_a_role_is_assumed_with_the_given_keys_and_names(job, stream):
    asked = []

    def assume(request):
        asked.append((request.headers["x-amz-security-token"], parse_qsl(request.body.decode())))
        request.begin(200, content_length=len(ASSUMED))
        request.wfile.write(ASSUMED)

    keys = {"awsAccessKey": "unknown-to-kinesis", "awsSessionToken": "a+b/c="}
    names = {"roleArn": ROLE, "roleExternalId": "a&b=c", "roleSessionName": "nightly"}
    put(stream, range(3))
    with web.serving(assume) as url:
        job.read(source(stream.url, stsEndpoint=url, **keys, **names, **POLLING)).run()
    assert job.ids() == [0, 1, 2]
    token, form = asked[0]
    assert token == "a+b/c="
    assert {("RoleArn", ROLE), ("ExternalId", "a&b=c"), ("RoleSessionName", "nightly")} <= set(form)


def test_polling_keeps_to_its_limits(job, stream):
    for id in range(6):
        stream.put("one shard", json.dumps({"id": id}).ljust(100).encode())
    limits = {"maxRecordsPerFetch": 1, "maxFetchRate": 0.001, "maxFetchDuration": "100ms"}
    job.read(source(stream.url, **limits, **POLLING)).run()
    assert job.ids() == list(range(6))
    times, sizes = zip(*stream.fetches, strict=True)
    assert set(sizes) == {1}
    assert times[-1] - times[0] > 400 / (0.001 * 2**20)
    assert sum(event["numInputRows"] > 0 for event in job.progress()) > 1


@pytest.mark.parametrize(("shards_per_task", "tasks"), [(None, 1), (2, 2), (1, 3)])
def test_the_open_shards_decide_how_many_tasks_read(job, stream, shards_per_task, tasks):
    stream.split(stream.open()[0])
    job.read(source(stream.url, maxPartitions=None, shardsPerTask=shards_per_task))
    assert [stage["tasks"] for stage in job.plan()["stages"]] == [tasks]


def test_mistakes_are_named(job, stream):
    assert "Check the credentials" in job.read(source(stream.url, awsAccessKey="wrong")).error(1)
    assert "correct its name" in job.read(source(stream.url, streamName="absent")).error(1)
    assert "consumerName" in job.read(source(stream.url, consumerMode="efo")).error(2)
    job.read(source(stream.url)).spec["trigger"] = {"once": {}}
    assert "Use `availableNow`" in job.error(2)


def test_a_shard_that_came_and_expired_unseen_fails_the_query(job, stream):
    parent = stream.open()[0]
    with job.read(source(stream.url, **POLLING)).running(
        {"trigger": {"realTime": {"checkpointInterval": "1 hour"}}}
    ):
        stream.split(parent)
        put(stream, [1])
        time.sleep(2)
        job.stop()
    child = next(shard for shard in stream.open() if shard.keys.start == parent.keys.start)
    stream.split(child)
    del stream.shards[parent.id], stream.shards[child.id]
    assert "expired" in job.error(1)
