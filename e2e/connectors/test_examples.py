import json
import re

import pytest
import yaml

from connectors.services import kafka as broker
from connectors.services import registry as registries
from connectors.services.kinesis import Stream
from connectors.services.receiver import Receiver
from connectors.test_avro import V1, encode
from connectors.test_delta import rows_in
from harness import postgres, web
from harness.modes import AVAILABLE_NOW
from harness.tree import ROOT, blocks

EXAMPLES = ROOT / "examples/connectors"
MANIFESTS_ON_KAFKA = {
    where: text
    for where, text in blocks("yaml")
    if "kind: StreamingQuery" in text and "format: kafka" in text
}


def load(job, name, **variables):
    spec = yaml.safe_load((EXAMPLES / f"{name}.yaml").read_text())["spec"]
    job.spec |= spec | {"trigger": AVAILABLE_NOW}
    job.env |= variables
    return job


def test_debezium(job, kafka, database):
    def change(op, id, email=None):
        after = None if op == "d" else {"id": id, "email": email}
        return {"key": json.dumps({"id": id}), "value": json.dumps({"op": op, "after": after})}

    topic, tombstone = kafka.topic(name="shop.public.customers"), {"key": json.dumps({"id": 2})}
    load(
        job,
        "debezium",
        BROKERS=kafka.address,
        DATABASE_URL=database.url,
        DATABASE_PASSWORD=postgres.PASSWORD,
    )
    kafka.produce(
        topic, [change("r", 1, "a"), change("c", 2, "b"), change("c", 3, "c"), change("u", 1, "A")]
    )
    job.run()
    kafka.produce(topic, [change("d", 2), tombstone, change("d", 3), change("c", 3, "C")])
    job.run()
    assert database.run("SELECT id, email FROM customers ORDER BY id") == [(1, "A"), (3, "C")]


def test_avro_to_delta(job, kafka, registry, certificates):
    topic, row = kafka.topic(name="avro-payments"), {"id": 1, "note": "n"}
    kafka.produce(topic, [{"value": encode(V1, row, registry.register(f"{topic}-value", V1))}])
    (job.folder / "ca.crt").symlink_to(certificates / "ca.crt")
    job.env |= {"REGISTRY_USER": registries.USER, "REGISTRY_PASSWORD": registries.PASSWORD}
    job.env |= {"KAFKA_USER": broker.USER, "KAFKA_PASSWORD": f"{broker.USER}-secret"}
    url = registry.options["schemaRegistry.url"]
    load(job, "avro-to-delta", BROKERS=kafka.addresses["SASL"], REGISTRY_URL=url).run()
    (stored,) = rows_in(job.folder / "lake/payments")
    assert {name: stored[name] for name in row} == row


def test_kinesis_to_http(job):
    stream, receiver = Stream(), Receiver()
    for id, amount in enumerate([5, 5000]):
        stream.put("card", json.dumps({"id": id, "amount": amount}).encode())
    with web.serving(stream.serve) as kinesis, web.serving(receiver.serve) as alerts:
        job.env |= {"AWS_ENDPOINT_URL": kinesis, "AWS_ACCESS_KEY_ID": "right"}
        load(job, "kinesis-to-http", ALERTS_URL=alerts, ALERTS_TOKEN="token").run()
    assert list(receiver.bodies.values()) == [b'[{"id":1,"amount":5000.0,"card":"card"}]']


@pytest.mark.parametrize("text", MANIFESTS_ON_KAFKA.values(), ids=MANIFESTS_ON_KAFKA.keys())
def test_a_manifest_in_the_docs_reads_payments_from_kafka(job, kafka, text):
    spec = yaml.safe_load(re.sub(r"s3a?://", "", text))["spec"]
    topic = kafka.topic()
    for connector in [*spec["sources"], spec["sink"]]:
        if connector["format"] == "kafka":
            names = (
                {"subscribe": topic}
                if "subscribe" in connector["options"]
                else {"topic": kafka.topic()}
            )
            connector["options"] |= names | {"kafka.bootstrap.servers": kafka.address}
    payment = {"id": 1, "card": "a", "amount": 2000, "ts": "2025-01-31T08:00:00Z"}
    job.spec |= spec | {"trigger": AVAILABLE_NOW}
    # It starts at the topic's end.
    job.run()
    kafka.produce(topic, [{"value": json.dumps(payment)}])
    job.run()
    assert job.input_rows() == 1
