"""The `deltalake` package writes what is read here, and reads what is written."""

import json
import os
import struct
import zlib
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from pyarrow import parquet

from harness import store, wait


def rows_in(table, where="true", **options):
    query = QueryBuilder().register("t", DeltaTable(table, **options))
    return pa.table(
        query.execute(f"SELECT * FROM t WHERE {where} ORDER BY id").read_all()
    ).to_pylist()


def append(table, ids, **options):
    rows = pa.table({"id": pa.array(ids, pa.int32()), "part": [f"a/{id % 2} %" for id in ids]})
    write_deltalake(table, rows, mode="append", **options)


def commit_file(table, version):
    return table / f"_delta_log/{version:020}.json"


def require_feature(table, version, feature):
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
    protocol |= {"readerFeatures": [feature], "writerFeatures": [feature]}
    commit_file(table, version).write_text(json.dumps({"protocol": protocol}))


@pytest.fixture
def table(tmp_path):
    return tmp_path / "a table #1"


@pytest.fixture
def plain(tmp_path):
    return tmp_path / "table"


def source(table, **options):
    return {"format": "delta", "options": {"path": str(table)} | options}


def test_the_sink_creates_a_table_on_s3_and_writes_once_through_kills(job, s3):
    url = f"s3://{store.BUCKET}/delta/{job.folder.parent.name}"
    job.env |= store.variables(s3.address)
    job.select("SELECT id, id % 3 AS part FROM events").write("delta", path=url, partitionBy="part")
    ids = job.through_kills(job.add_ids)
    assert rows_in(url, storage_options=store.variables(s3.address)) == [
        {"id": id, "part": id % 3} for id in ids
    ]


def test_the_source_reads_a_snapshot_and_then_appends_once_through_kills(job, plain):
    for id in range(-3, 0):
        append(plain, [id], partition_by="part")
    ids = job.read(source(plain, maxFilesPerTrigger=3)).through_kills(
        lambda ids: append(plain, list(ids))
    )
    assert sorted(job.rows(), key=lambda row: row["id"]) == [
        {"id": id, "part": f"a/{id % 2} %"} for id in [-3, -2, -1, *ids]
    ]


def test_types_partitions_statistics_and_checkpoints(job, other, table, plain):
    job.read_files("id INT", maxFilesPerTrigger=1).select(
        """SELECT id, nullif(concat('a=/%:é ', id), 'a=/%:é 0') text, timestamp_micros(id) at,
           12345678901234567890.05 + id amount, if(id = 3, double('NaN'), id) ratio,
           struct(array(id) list, map('k', id) pairs) nested,
           TIMESTAMP_NTZ'2025-01-31 08:00:00.000001' wall
           FROM events"""
    )
    for id in range(12):
        job.add_ids([id])
    job.write("delta", path=str(plain), partitionBy="text, at").run()
    expected = [
        {
            "id": id,
            "text": f"a=/%:é {id}" if id else None,
            "at": datetime(1970, 1, 1, 0, 0, 0, id, UTC),
        }
        | {
            "amount": Decimal("12345678901234567890.05") + id,
            "wall": datetime(2025, 1, 31, 8, 0, 0, 1),
        }
        | {"nested": {"list": [id], "pairs": [("k", id)]}}
        for id in range(12)
    ]
    for where, ids in {
        "true": range(12),
        "id = 5": [5],
        "wall > '2025-01-31T08:00:00'": range(12),
    }.items():
        assert [row | {"ratio": 0} for row in rows_in(plain, where)] == [
            expected[id] | {"ratio": 0} for id in ids
        ]
    assert sorted(
        pa.table(DeltaTable(plain).get_add_actions(flatten=True))["max.id"].to_pylist()
    ) == list(range(12))
    assert list(plain.glob("_delta_log/*10.checkpoint.parquet"))
    # A folder's name is text too.
    plain.rename(table)
    other.read(source(table)).select(
        "SELECT id, text, unix_micros(at) at, nested.list FROM events"
    ).run()
    assert {"id": 4, "text": "a=/%:é 4", "at": 4, "list": [4]} in other.rows()
    assert other.ids() == list(range(12))


def test_new_columns_need_merge_schema_and_types_never_change(job, plain):
    job.add_ids([1])
    job.select("SELECT id, struct(id a) s FROM events").write("delta", path=str(plain)).run()
    job.add_ids([2])
    job.select("SELECT id, struct(id a, 'x' b) s, true flag FROM events")
    assert "mergeSchema" in job.error(2)
    job.write("delta", path=str(plain), mergeSchema=True).run()
    assert rows_in(plain) == [
        {"id": 1, "s": {"a": 1, "b": None}, "flag": None},
        {"id": 2, "s": {"a": 2, "b": "x"}, "flag": True},
    ]
    assert "is INT in the table, and BIGINT" in job.select(
        "SELECT bigint(id) id FROM events"
    ).error(2)
    assert "spells `ID` as `id`" in job.select("SELECT id AS ID FROM events").error(2)


def test_it_writes_beside_other_writers_but_adopts_a_streams_table_only_if_asked(job, other, plain):
    append(plain, [0], partition_by="part")
    job.add_ids([1])
    job.select("SELECT 'p' part, id FROM events").write("delta", path=str(plain)).run()
    append(plain, [2])
    DeltaTable(plain).optimize.compact()
    job.add_ids([3])
    job.run()
    other.add_ids([4])
    other.select("SELECT 'p' part, id FROM events")
    assert "adopt: true" in other.write("delta", path=str(plain)).error(2)
    other.write("delta", path=str(plain), adopt=True).run()
    other.write("delta", path=str(plain)).run()
    assert [row["id"] for row in rows_in(plain)] == list(range(5))


def test_what_cannot_be_honoured_is_refused_by_name(job, other, plain, tmp_path):
    append(plain, [1])
    DeltaTable(plain).alter.add_constraint({"positive": "id > 0"})
    assert "checkConstraints" in job.write("delta", path=str(plain)).error(2)
    require_feature(plain, 2, "timeTravelBackwards")
    assert "timeTravelBackwards" in other.read(source(plain)).error(2)
    DeltaTable.create(tmp_path / "strict", pa.schema([pa.field("id", pa.int32(), nullable=False)]))
    job.add([{}])
    assert "NOT NULL" in job.write("delta", path=str(tmp_path / "strict")).error(1)


def test_changes_stop_the_source_unless_they_may_be_skipped(job, plain):
    append(plain, [0, 1], partition_by="part")
    job.read(source(plain)).run()
    append(plain, [2, 3])
    DeltaTable(plain).optimize.compact()
    DeltaTable(plain).delete("part = 'a/1 %'")
    append(plain, [4])
    DeltaTable(plain).update({"id": "id + 100"}, predicate="id = 0")
    append(plain, [6])
    assert "version 3 updates or deletes rows" in job.error(1)
    assert job.ids() == [0, 1, 2, 3]
    assert "version 5" in job.read(source(plain, ignoreDeletes=True)).error(1)
    job.read(source(plain, skipChangeCommits=True)).run()
    assert job.ids() == [0, 1, 2, 3, 4, 6]
    plain.rename(plain.with_name("old"))
    append(plain, [9])
    assert "made anew" in job.error(1)


def test_a_starting_version_and_a_static_table(job, plain):
    for id in range(3):
        append(plain, [id])
    job.spec["tables"] = [{"name": "early"} | source(plain, versionAsOf=1)]
    job.read(source(plain, startingVersion=1))
    job.select("SELECT e.id, early.part FROM events e LEFT JOIN early USING (id)").run()
    assert sorted(job.rows(), key=len) == [{"id": 2}, {"id": 1, "part": "a/1 %"}]


def test_a_pinned_version_is_read_though_a_later_one_cannot_be(job, plain):
    append(plain, [1])
    require_feature(plain, 1, "timeTravelBackwards")
    job.spec["tables"] = [{"name": "early"} | source(plain, versionAsOf=0)]
    job.add_ids([1, 2])
    job.select("SELECT id FROM events JOIN early USING (id)").run()
    assert job.ids() == [1]


@pytest.fixture
def daily(plain):
    """Its version n has the id n, and was committed as 2025-01-(n + 1) began."""
    for id in range(4):
        append(plain, [id])
        committed = datetime(2025, 1, id + 1, tzinfo=UTC).timestamp()
        os.utime(commit_file(plain, id), (committed, committed))
    DeltaTable(plain).create_checkpoint()
    return plain


@pytest.mark.parametrize(
    ("time", "ids"),
    [
        ("2024-06-01", [0, 1, 2, 3]),
        ("2025-01-02T00:00:00Z", [1, 2, 3]),
        ("2025-01-02 00:00:00.001", [2, 3]),
        ("2025-01-04T05:30:00+05:30", [3]),
    ],
)
def test_a_starting_timestamp_finds_the_first_commit_since(job, daily, time, ids):
    job.read(source(daily, startingTimestamp=time)).run()
    assert job.ids() == ids


def test_a_version_or_time_after_the_last_commit_is_refused(job, other, daily):
    other.spec["tables"] = [{"name": "late"} | source(daily, versionAsOf=4)]
    other.select("SELECT id FROM events JOIN late USING (id)")
    errors = {
        "startingVersion": job.read(source(daily, startingVersion=5)).error(2),
        "startingTimestamp": job.read(source(daily, startingTimestamp="2025-02-01")).error(2),
        "versionAsOf": other.error(2),
    }
    for option, error in errors.items():
        assert f"`{option}` is after the last commit" in error and "version 3" in error
    job.read(source(daily, startingTimestamp="2025-01-04")).run()
    assert job.ids() == [3]


def test_mapped_columns_and_deletion_vectors_are_read(job, other, plain):
    """The package writes neither, so the log is written here, by the protocol."""
    mapping = {"delta.columnMapping.id": 1, "delta.columnMapping.physicalName": "col-1"}
    schema = {
        "type": "struct",
        "fields": [{"name": "id", "type": "long", "nullable": True, "metadata": mapping}],
    }
    (plain / "_delta_log").mkdir(parents=True)
    parquet.write_table(pa.table({"col-1": range(5)}), plain / "a.parquet")
    # A magic number, and one bitmap in Roaring's portable format that holds the rows 1 and 3.
    bitmap = struct.pack("<IQIIIHHIHH", 1681511377, 1, 0, 12346, 1, 0, 1, 16, 1, 3)
    vector = plain / "vector.bin"
    vector.write_bytes(
        b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    )
    features = ["columnMapping", "deletionVectors"]
    actions = {
        "protocol": {
            "minReaderVersion": 3,
            "minWriterVersion": 7,
            "readerFeatures": features,
            "writerFeatures": features,
        },
        "metaData": {
            "id": "mapped",
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json.dumps(schema),
            "partitionColumns": [],
            "configuration": {
                "delta.columnMapping.mode": "name",
                "delta.columnMapping.maxColumnId": "1",
            },
        },
        "add": {
            "path": "a.parquet",
            "size": (plain / "a.parquet").stat().st_size,
            "partitionValues": {},
            "modificationTime": 1,
            "dataChange": True,
            "deletionVector": {
                "storageType": "p",
                "pathOrInlineDv": vector.as_uri(),
                "offset": 1,
                "sizeInBytes": len(bitmap),
                "cardinality": 2,
            },
        },
    }
    lines = "\n".join(json.dumps({name: action}) for name, action in actions.items())
    commit_file(plain, 0).write_text(lines)
    job.read(source(plain)).run()
    assert job.ids() == [0, 2, 4]
    assert "columnMapping" in other.write("delta", path=str(plain)).error(2)


def test_a_table_that_is_made_anew_under_a_running_source_is_noticed(job, plain):
    for id in range(5):
        append(plain if id < 2 else plain.with_name("new"), [id])
    with job.read(source(plain)).running({"trigger": {"processingTime": "1 second"}}):
        job.until("a batch", job.progress)
        plain.rename(plain.with_name("old"))
        plain.with_name("new").rename(plain)
        wait.throughout(1.5, "none of its rows is read", lambda: job.ids() == [0, 1])
    assert "made anew" in job.error(1)


def test_a_column_that_is_dropped_under_a_running_sink_stops_it(job, plain):
    job.select("SELECT id, id AS amount FROM events").write("delta", path=str(plain))
    with job.running():
        job.add_ids([1])
        job.until("a batch", job.progress)
        rows = pa.table({"id": pa.array([0], pa.int32())})
        write_deltalake(plain, rows, mode="overwrite", schema_mode="overwrite")
        job.add_ids([2])
        assert job.status() == 2
    job.write("delta", path=str(plain), mergeSchema=True).run()
    assert rows_in(plain)[-1] == {"id": 2, "amount": 2}
