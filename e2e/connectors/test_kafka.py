import json
import secrets
import time

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition

from connectors.job import REAL_TIME
from harness import store, wait
from harness.modes import MICRO_BATCH


def test_every_row_arrives_once_through_kills_and_the_group_shows_the_offsets(job, kafka):
    topic, group, producer = kafka.topic(), secrets.token_hex(4), kafka.producer()
    job.read(kafka.source(topic, **{"kafka.group.id": group}))
    ids = job.through_kills(lambda ids: kafka.send(topic, ids, producer))
    assert job.ids() == ids
    offsets = kafka.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])
    assert sum(place.offset for place in offsets[group].result().topic_partitions) == len(ids)


def test_the_sink_loses_no_row_through_kills(job, kafka):
    topic = kafka.topic()
    ids = job.write("kafka", **kafka.options(topic=topic, valueFormat="json")).through_kills(
        job.add_ids
    )
    assert {json.loads(record.value())["id"] for record in kafka.records(topic)} == set(ids)


def test_a_broker_that_restarts_costs_no_row(job, kafka):
    topic, copy = kafka.topic(), kafka.topic()
    job.read(kafka.source(topic)).spec["sinks"] = [
        {"name": "copy", "from": "events", "format": "kafka"}
        | {"options": kafka.options(topic=copy, valueFormat="json")}
    ]
    with job.running():
        kafka.send(topic, range(50))
        job.until("the first rows", job.rows)
        kafka.send(topic, range(50, 100))
        kafka.restart()
        kafka.send(topic, range(100, 150))
        job.until("all rows", lambda: len(job.rows()) >= 150)
    assert job.ids() == list(range(150))
    assert {json.loads(record.value())["id"] for record in kafka.records(copy)} == set(range(150))


@pytest.mark.parametrize("isolation", ["read_committed", "read_uncommitted"])
def test_a_bounded_read_ends_at_a_marker_and_a_restart_takes_up_just_there(job, kafka, isolation):
    topic, producer = kafka.topic(3), kafka.producer(transactional_id=secrets.token_hex(4))
    job.read(kafka.source(topic, maxOffsetsPerTrigger=3, **{"kafka.isolation.level": isolation}))
    producer.init_transactions()
    expected = []
    # Partition 2 stays empty, and the others end in the marker of a commit or an abort.
    for step, commits in enumerate([True, False, True]):
        ids = range(step * 10, step * 10 + 4)
        producer.begin_transaction()
        kafka.send(topic, ids[:3], producer, partition=0)
        kafka.send(topic, ids[3:], producer, partition=1)
        producer.commit_transaction() if commits else producer.abort_transaction()
        kafka.wait_for_end(topic, 0, 4 * (step + 1))
        kafka.wait_for_end(topic, 1, 2 * (step + 1))
        expected += ids if commits or isolation == "read_uncommitted" else []
        job.run()
        assert job.ids() == expected
    batches = len(job.progress())
    job.run()
    assert (job.ids(), len(job.progress())) == (expected, batches)


def test_a_compacted_topic_is_read_across_its_gaps(job, kafka):
    topic = kafka.topic(1, cleanup_policy="compact", segment_ms=100, min_cleanable_dirty_ratio=0)
    kafka.produce(topic, [{"key": str(id % 3), "value": f'{{"id":{id}}}'} for id in range(30)])
    time.sleep(0.2)
    kafka.produce(topic, [{"key": "gone", "value": None}])
    wait.until("compaction", lambda: len(kafka.records(topic, 1)) == 4)
    job.read(kafka.source(topic, maxOffsetsPerTrigger=7, keyFormat="string"))
    job.select("SELECT id, _metadata.key FROM events").run()
    assert job.rows() == [*({"id": id, "key": str(id % 3)} for id in (27, 28, 29)), {"key": "gone"}]


def test_every_compression_is_read_and_written(job, kafka):
    codecs, topic, copy = ["gzip", "snappy", "lz4", "zstd"], kafka.topic(), kafka.topic()
    for n, codec in enumerate(codecs):
        kafka.send(topic, range(n * 200, n * 200 + 200), kafka.producer(compression_type=codec))
    options = kafka.options(topic=copy, valueFormat="json")
    job.read(kafka.source(topic)).spec["sinks"] = [
        {"name": codec, "from": "events", "format": "kafka"}
        | {"options": options | {"kafka.compression.type": codec}}
        for codec in codecs
    ]
    job.run()
    assert job.ids() == list(range(800))
    assert sorted(json.loads(r.value())["id"] for r in kafka.records(copy)) == sorted(job.ids() * 4)


def test_keys_and_headers_pass_through_and_keys_go_where_java_sends_them(job, kafka):
    topic, copy, keys = kafka.topic(1), kafka.topic(7), [f"card-{n}" for n in range(40)]
    headers = [("trace", b"\x00\xff"), ("none", None)]
    kafka.produce(topic, [{"key": key, "value": '{"id":1}', "headers": headers} for key in keys])
    job.read(kafka.source(topic, includeHeaders=True))
    job.select("SELECT id, struct(_metadata.key, _metadata.headers) AS _metadata FROM events")
    job.write("kafka", **kafka.options(topic=copy, valueFormat="json")).run()
    records = kafka.records(copy, 7)
    assert {(r.value(), tuple(r.headers())) for r in records} == {(b'{"id":1}', tuple(headers))}
    assert {r.key().decode(): r.partition() for r in records} == kafka.partitions_by_java(keys, 7)


@pytest.mark.parametrize("mode", [MICRO_BATCH, REAL_TIME], ids=["micro-batch", "real-time"])
def test_a_pattern_follows_topics_that_come_and_go(job, kafka, mode):
    prefix = secrets.token_hex(4)
    kafka.send(kafka.topic(name=f"{prefix}-1x"), [99])
    options = {"subscribePattern": rf"{prefix}-\d", "failOnDataLoss": False, "maxPartitions": 2}
    with job.read(kafka.source(None, **options)).running(mode):
        kafka.send(kafka.topic(name=f"{prefix}-1"), [1])
        job.until("the first topic", job.rows)
        kafka.broker.delete_topics(f"{prefix}-1")
        kafka.send(kafka.topic(name=f"{prefix}-2"), [2])
        job.until("the second topic", lambda: len(job.rows()) > 1)
    assert job.ids() == [1, 2]


def test_assign_and_starting_times(job, other, kafka):
    topic = kafka.topic(3)
    now = int(time.time() * 1000)
    for id in range(9):
        kafka.send(topic, [id], partition=id % 3, timestamp=now + id)
    assign, times = json.dumps({topic: [0, 2]}), json.dumps({topic: {"0": now + 1, "2": now + 6}})
    job.read(kafka.source(None, assign=assign, startingOffsetsByTimestamp=times)).run()
    assert job.ids() == [3, 6, 8]
    job.read(kafka.source(None, assign=json.dumps({topic: [0, 5]})))
    assert "does not fit its checkpoint" in job.error(2)

    other.read(kafka.source(topic, startingTimestamp=now + 7))
    assert f"partition 0 of topic `{topic}` has no record since" in other.error(2)
    other.spec["sources"][0]["options"]["startingOffsetsByTimestampStrategy"] = "latest"
    other.run()
    assert other.ids() == [7, 8]


def test_few_records_wait_for_more_but_not_for_ever(job, other, kafka):
    topic = kafka.topic(1)
    kafka.send(topic, range(3))
    other.read(kafka.source(topic, minOffsetsPerTrigger=5, maxTriggerDelay="300ms"))
    with job.read(kafka.source(topic, minOffsetsPerTrigger=5)).running():
        with other.running():
            other.until("the delay to pass", other.rows)
        kafka.send(topic, range(3, 6))
        job.until("a batch", job.progress)
    assert job.progress()[0]["numInputRows"] >= 5


def test_expired_offsets_are_named_and_skipped_only_if_asked(job, kafka):
    topic = kafka.topic(1)
    kafka.send(topic, range(3))
    job.read(kafka.source(topic)).run()
    kafka.send(topic, range(3, 10))
    for deletion in kafka.admin.delete_records([TopicPartition(topic, 0, 7)]).values():
        deletion.result()
    assert f"offsets 3 to 6 of partition 0 of topic `{topic}` were deleted" in job.error(1)
    assert "offsets 3 to 6" in job.read(kafka.source(topic, failOnDataLoss=False)).run()
    assert job.ids() == [0, 1, 2, 7, 8, 9]


def test_strings_and_json_keys_are_read_and_written(job, kafka):
    topic, copy = kafka.topic(1), kafka.topic(1)
    kafka.produce(topic, [{"key": "k", "value": "é"}])
    job.read(kafka.source(topic, schema=None, valueFormat="string", keyFormat="string"))
    job.select("SELECT value FROM events")
    options = kafka.options(topic=copy, valueFormat="string", keyFormat="json", keyColumn="value")
    job.write("kafka", **options).run()
    (record,) = kafka.records(copy, 1)
    assert (json.loads(record.key()), record.value().decode()) == ({"value": "é"}, "é")


def test_the_status_shows_the_records_that_wait(job, kafka):
    topic, address = kafka.topic(1), store.free_address()
    kafka.send(topic, range(10))
    job.read(kafka.source(topic, maxOffsetsPerTrigger=3))
    with job.running({"trigger": {"processingTime": "1000 days"}}, flags=["--listen", address]):
        job.until("a batch", job.progress)
        status = json.loads(store.get(f"http://{address}/v1/status"))
    assert status["progress"]["lagRecords"] == 7
