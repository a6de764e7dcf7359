"""Apache's own library writes what is read here, and reads what is written."""

import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import avro.io
import avro.schema
import pytest


def record(*fields, name="Payment"):
    fields = [dict(zip(["name", "type", "default"], field, strict=False)) for field in fields]
    return {"type": "record", "name": name, "fields": fields}


def encode(schema, datum, id=None):
    out = io.BytesIO()
    avro.io.DatumWriter(avro.schema.parse(json.dumps(schema))).write(
        datum, avro.io.BinaryEncoder(out)
    )
    return (b"" if id is None else b"\0" + id.to_bytes(4)) + out.getvalue()


def decode(registry, framed):
    assert framed[0] == 0
    schema = avro.schema.parse(json.dumps(registry.schema(int.from_bytes(framed[1:5]))))
    return avro.io.DatumReader(schema).read(avro.io.BinaryDecoder(io.BytesIO(framed[5:])))


V1 = record(("id", "int"), ("note", "string"))
V2 = record(("currency", "string", "EUR"), ("id", "long"))


@pytest.fixture
def topic(kafka):
    return kafka.topic(1)


def source(kafka, topic, registry, schema=None, **options):
    return kafka.source(topic, schema, valueFormat="avro", **registry.options | options)


def test_schemas_evolve_through_kills_and_an_absent_registry(job, kafka, topic, registry):
    one, two = (registry.register(f"{topic}-value", schema) for schema in (V1, V2))
    producer, registry.outages = kafka.producer(), 2

    def value(id):
        return (
            encode(V2, {"id": id, "currency": "INR"}, two)
            if id % 3
            else encode(V1, {"id": id, "note": "n"}, one)
        )

    job.read(source(kafka, topic, registry))
    ids = job.through_kills(
        lambda ids: kafka.produce(topic, [{"value": value(id)} for id in ids], producer)
    )
    assert job.rows() == [{"id": id} | ({"currency": "INR"} if id % 3 else {}) for id in ids]


def test_a_readers_schema_gives_its_defaults_and_needs_no_registry(
    job, other, kafka, topic, registry
):
    kafka.produce(
        topic, [{"value": encode(V1, {"id": 1, "note": "n"}, registry.register("s", V1))}]
    )
    job.read(source(kafka, topic, registry, avroSchema=json.dumps(V2))).run()
    assert job.rows() == [{"currency": "EUR", "id": 1}]
    bare = kafka.topic(1)
    kafka.produce(bare, [{"value": encode(V1, {"id": 2, "note": "é"})}])
    other.read(kafka.source(bare, None, valueFormat="avro", avroSchema=json.dumps(V1))).run()
    assert other.rows() == [{"id": 2, "note": "é"}]


def test_every_type_is_read_as_spark_reads_it(job, kafka, topic, registry):
    address = record(("city", "string"), name="geo.Address")
    registry.register("a/b c", address)

    def schema(home):
        return record(
            ("amount", {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 2}),
            ("day", {"type": "int", "logicalType": "date"}),
            ("at", {"type": "long", "logicalType": "timestamp-millis"}),
            ("kind", {"type": "enum", "name": "Kind", "symbols": ["CARD", "CASH"]}),
            ("digest", {"type": "fixed", "name": "Digest", "size": 2}),
            ("tags", {"type": "map", "values": {"type": "array", "items": ["null", "float"]}}),
            ("either", ["null", "string", "boolean"]),
            ("wide", ["int", "long"]),
            ("home", ["null", home]),
        )

    reference = {"name": "geo.Address", "subject": "a/b c", "version": 1}
    id = registry.register(f"{topic}-value", schema("geo.Address"), [reference])
    datum = {
        "amount": Decimal("-12345678901234567890.05"),
        "day": date(2025, 1, 31),
        "at": datetime(2025, 1, 31, 8, 0, 0, 250_000, UTC),
        "kind": "CASH",
        "digest": b"\xff\x00",
        "tags": {"b": [1.5, None], "a": []},
        "either": True,
        "wide": 7,
        "home": {"city": "Pune"},
    }
    key = encode("long", 5, registry.register(f"{topic}-key", "long"))
    kafka.produce(topic, [{"key": key, "value": encode(schema(address), datum, id)}, {"key": key}])
    job.read(source(kafka, topic, registry, keyFormat="avro", keySchema="value BIGINT"))
    job.select(
        "SELECT * EXCEPT (amount), string(amount) amount, _metadata.key.value key FROM events"
    ).run()
    assert job.rows() == [
        datum
        | {"amount": "-12345678901234567890.05", "day": "2025-01-31", "digest": "/wA="}
        | {"at": "2025-01-31T08:00:00.250Z", "either": {"member1": True}, "key": 5},
        {"key": 5},
    ]


def test_keys_and_values_are_written_and_registered(job, kafka, topic, registry):
    row = {
        "id": 1,
        "amount": -1.28,
        "at": "2025-01-31T08:00:00.000001Z",
        "int": {"tags": {"a": [1, None]}},
    }
    job.read_files(
        "id INT, amount DECIMAL(9,2), at TIMESTAMP, int STRUCT<tags: MAP<STRING, ARRAY<INT>>>"
    )
    options = {"topic": topic, "valueFormat": "avro", "keyFormat": "avro", "keyColumn": "id"}
    job.add([row, {"id": 2}])
    job.write("kafka", **kafka.options(**options, keyAvroSchema='"long"'), **registry.options).run()
    assert [
        (decode(registry, r.key()), decode(registry, r.value())) for r in kafka.records(topic, 1)
    ] == [
        (1, row | {"amount": Decimal("-1.28"), "at": datetime(2025, 1, 31, 8, 0, 0, 1, UTC)}),
        (2, {"id": 2, "amount": None, "at": None, "int": None}),
    ]
    assert set(registry.subjects) == {f"{topic}-key", f"{topic}-value"}
    registry.is_frozen = True
    assert "compatible" in job.select("SELECT id FROM events").error(1)


def test_subjects_may_have_other_names(job, other, kafka, topic, registry):
    subjects = {"schemaRegistry.keySubject": "ids", "schemaRegistry.valueSubject": "payments"}
    options = kafka.options(topic=topic, valueFormat="avro", keyFormat="avro", keyColumn="id")
    job.add_ids([1])
    job.write("kafka", **options, **registry.options, **subjects).run()
    assert set(registry.subjects) == {"ids", "payments"}
    other.read(source(kafka, topic, registry, **{"schemaRegistry.valueSubject": "payments"})).run()
    assert other.rows() == [{"id": 1}]


def test_a_big_decimal_is_read_as_text(job, kafka, topic):
    """The library lacks it: its bytes hold the unscaled number's bytes, and then the scale."""
    value = encode("bytes", encode("bytes", (-1234).to_bytes(2, signed=True)) + encode("int", 2))
    kafka.produce(topic, [{"value": value}])
    schema = json.dumps(record(("amount", {"type": "bytes", "logicalType": "big-decimal"})))
    job.read(kafka.source(topic, None, valueFormat="avro", avroSchema=schema)).run()
    assert job.rows() == [{"amount": "-12.34"}]


def test_a_given_schema_is_looked_up_and_kept_to(job, kafka, topic, registry):
    options = kafka.options(topic=topic, valueFormat="avro", avroSchema=json.dumps(V2))
    job.write("kafka", **options, **registry.options, **{"schemaRegistry.autoRegister": False})
    job.add_ids([1])
    assert "it is not there" in job.error(1)
    registry.register(f"{topic}-value", V2)
    job.run()
    assert [decode(registry, r.value()) for r in kafka.records(topic, 1)] == [
        {"currency": "EUR", "id": 1}
    ]
    assert "no field for the column `x`" in job.select("SELECT id, 1 AS x FROM events").error(2)
    job.add([{}])
    assert "`id`: it is null" in job.select("SELECT id FROM events").error(1)


def test_bad_records_are_named_and_can_be_set_aside(job, kafka, topic, registry):
    id, text = registry.register(f"{topic}-value", V1), record(("id", "string"))
    good = encode(V1, {"id": 1, "note": "fine"}, id)
    bad = [
        b'{"id": 1}',
        good[:-1],
        good + b"x",
        b"\0\0\0\1\0",
        good[:6] + b"\xff" * 9 + b"\x01",
        b"",
    ]
    bad.append(encode(text, {"id": "1"}, registry.register("other", text)))
    kafka.produce(topic, [{"value": value} for value in [good, *bad, good]])
    assert "offset 1 of partition 0" in job.read(source(kafka, topic, registry)).error(1)
    wrong = {
        "schemaRegistry.url": registry.options["schemaRegistry.url"] + "/wrong",
        "mode": "PERMISSIVE",
    }
    assert "Check `schemaRegistry.url`" in job.read(source(kafka, topic, registry, **wrong)).error(
        1
    )
    wrong = {"schemaRegistry.password": "mistaken"}
    assert "were refused" in job.read(source(kafka, topic, registry, **wrong)).error(1)
    job.read(source(kafka, topic, registry, badRecordsPath="bad")).run()
    assert job.ids() == [1, 1]
    lines = [
        line for file in (job.folder / "bad").iterdir() for line in file.read_text().splitlines()
    ]
    assert sorted(json.loads(line)["offset"] for line in lines) == list(range(1, 8))


def test_records_are_resolved_by_names_and_never_at_another_scale(job, kafka, topic, registry):
    def amount(scale):
        return {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": scale}

    charge, refund = (record(("n", "int"), name=name) for name in ("Charge", "Refund"))
    old = record(("what", [refund]), ("a", "int"), ("amount", amount(2)))
    new = record(
        ("what", [charge, refund]),
        ("amount", amount(2)),
        ("tags", {"type": "array", "items": "string"}, ["x"]),
    )
    new["fields"].append({"name": "b", "aliases": ["a"], "type": "long", "default": 0})
    rescaled = record(("what", [refund]), ("a", "int"), ("amount", amount(4)))
    datum = {"what": {"n": 5}, "a": 7, "amount": Decimal("123.45")}
    values = [encode(s, datum, registry.register("s", s)) for s in (old, rescaled)]
    kafka.produce(topic, [{"value": value} for value in values])
    job.read(source(kafka, topic, registry, avroSchema=json.dumps(new)))
    assert "`amount`: DECIMAL(9,4) was written" in job.error(1)
    job.spec["sources"][0]["options"]["mode"] = "DROPMALFORMED"
    job.run()
    assert job.rows() == [{"what": {"member1": {"n": 5}}, "amount": 123.45, "tags": ["x"], "b": 7}]


def test_a_value_that_does_not_fit_costs_only_its_record(job, kafka, topic, registry):
    schema = record(("s", record(("n", "int"), name="Inner")))
    id = registry.register("s", schema)
    kafka.produce(topic, [{"value": encode(schema, {"s": {"n": n}}, id)} for n in (70_000, 1)])
    job.read(source(kafka, topic, registry, "s STRUCT<n: SMALLINT, m: INT>", mode="DROPMALFORMED"))
    assert "no field m" in job.run()
    assert job.rows() == [{"s": {"n": 1}}]
