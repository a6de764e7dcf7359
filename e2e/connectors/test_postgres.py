import json
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import pytest

UPSERT = {"keys": "id", "sequenceBy": "version", "deleteWhen": "op = 'd'", "exceptColumns": "op"}


def ids_in(database):
    return [id for (id,) in database.run("SELECT id FROM t ORDER BY id")]


def test_appends_land_once_through_kills_and_nothing_stays_staged(job, database):
    ids = job.write("postgres", **database.options("t")).through_kills(job.add_ids)
    assert ids_in(database) == ids
    job.add_ids([-1])
    job.run()
    assert not list(job.folder.glob("checkpoint/data/*/*.rows"))


def test_a_server_that_crashes_costs_no_row(job, database):
    with job.write("postgres", **database.options("t")).running():
        job.add_ids(range(10))
        job.until("a batch", job.progress)
        job.add_ids(range(10, 5000))
        database.crash()
        job.add_ids(range(5000, 5010))
        job.until("all rows", lambda: len(ids_in(database)) >= 5010)
    assert ids_in(database) == list(range(5010))


def test_the_greatest_sequence_wins_in_any_order_also_over_a_delete(job, database):
    chance, changes = random.Random(1), []

    def send(ids):
        new = [
            {
                "id": chance.randrange(12),
                "version": chance.randrange(10**9),
                "op": chance.choice("uud"),
            }
            for _ in ids
        ]
        changes.extend(new)
        job.add(new)

    job.read_files("id INT, version BIGINT, op STRING")
    job.write("postgres", **database.options("t", **UPSERT)).through_kills(send)
    last = {row["id"]: row for row in sorted(changes, key=lambda row: row["version"])}
    live = sorted((id, row["version"]) for id, row in last.items() if row["op"] != "d")
    assert database.run("SELECT * FROM t ORDER BY id") == live


def test_an_aggregate_updates_its_rows_and_the_last_to_arrive_wins(job, other, database):
    job.select("SELECT id % 2 AS id, count(*) AS n FROM events GROUP BY 1")
    job.write("postgres", "update", **database.options("t", keys="id"))
    for _ in range(2):
        job.add_ids(range(5))
        job.run()
    assert database.run("SELECT * FROM t ORDER BY id") == [(0, 6), (1, 4)]
    other.add({"id": 0, "n": n} for n in [3, 9, 1])
    other.read_files("id INT, n INT").write("postgres", **database.options("t", keys="id")).run()
    assert database.run("SELECT n FROM t ORDER BY id") == [(1,), (4,)]


def test_values_and_names_stay_what_they_are_there_and_back(job, other, database):
    text, name = "a\tb\\N\n\\.\r\"é'); DROP TABLE t; --", 'x"; DROP TABLE t; --'
    table = '"Odd ""t""; --"'
    job.add([{"text": text}])
    job.read_files("text STRING").select(
        f"""SELECT text AS `{name}`, '' AS empty, string(NULL) AS none, true AS flag,
            X'005cff' AS bytes,
            double('-Infinity') AS low, 0.1D AS tenth, -12345678901234567890.05 AS amount,
            DATE'2025-01-31' AS day, TIMESTAMP'2025-01-31 08:00:00.000001Z' AS at,
            TIMESTAMP_NTZ'2025-01-31 08:00:00' AS wall, INTERVAL '-1.5' SECOND AS span,
            array(text, NULL, 'NULL') AS list, struct(text) AS nested FROM events"""
    )
    job.write("postgres", **database.options(table)).run()
    at, amount = datetime(2025, 1, 31, 8, 0, 0, 1, UTC), Decimal("-12345678901234567890.05")
    assert database.run(f"SELECT * FROM {table}") == [
        (
            text,
            "",
            None,
            True,
            b"\x00\\\xff",
            -float("inf"),
            0.1,
            amount,
            date(2025, 1, 31),
            at,
            datetime(2025, 1, 31, 8),
            timedelta(seconds=-1.5),
            [text, None, "NULL"],
            {"text": text},
        )
    ]
    other.spec["tables"] = [
        {"name": "stored", "format": "postgres", "options": database.options(table)}
    ]
    other.add_ids([1])
    other.select(
        "SELECT s.*, string(amount) exact, unix_micros(at) % 10 micro FROM events, stored s"
    ).run()
    (row,) = other.rows()
    assert (row[name], row["bytes"], row["low"], row["tenth"]) == (text, "AFz/", "-Infinity", 0.1)
    assert (row["exact"], row["micro"], row["list"]) == (str(amount), 1, [text, None, "NULL"])
    assert (row["wall"], json.loads(row["nested"])) == ("2025-01-31T08:00:00.000", {"text": text})


def test_a_table_that_exists_keeps_its_own_types_and_defaults(job, database):
    database.run(
        "CREATE SCHEMA s; CREATE TABLE s.t (n serial, id bigint PRIMARY KEY, token uuid, born date)"
    )
    job.add_ids([1])
    job.select(
        f"SELECT id AS ID, '{UUID(int=5)}' AS token, date_sub(DATE'0001-01-01', 1) born FROM events"
    )
    job.write("postgres", **database.options("S.T", keys="id")).run()
    assert database.run("SELECT n, id, token, born::text FROM s.t") == [
        (1, 1, UUID(int=5), "0001-12-31 BC")
    ]


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ("other int", {}, "has no column `id`"),
        ("id real", {}, "is real in"),
        ("id date", {}, "is date in"),
        ("id int, needed int NOT NULL", {}, "lack `needed`"),
        ("id int, b int, UNIQUE (id, b)", {"keys": "id"}, "needs a primary key or a unique index"),
        ("id int", {"keys": "id", "deleteWhen": "id + 1"}, "true or false"),
        ("id int", {"sequenceBy": "id"}, "only with the option `keys`"),
    ],
)
def test_a_table_that_would_refuse_the_rows_is_refused_first(
    job, database, columns, options, words
):
    database.run(f"CREATE TABLE t ({columns})")
    assert words in job.write("postgres", **database.options("t", **options)).error(2)


def test_refused_rows_wait_until_the_table_takes_them(job, database):
    database.run("CREATE TABLE t (id int CONSTRAINT small CHECK (id < 10))")
    job.add_ids([1, 12345])
    error = job.write("postgres", **database.options("t")).error(1)
    assert '"small"' in error and "wait in the checkpoint" in error and "12345" not in error
    database.run("ALTER TABLE t DROP CONSTRAINT small")
    # The sink is edited away, and its last commit still lands.
    job.write("noop").run()
    assert ids_in(database) == [1, 12345]


def test_refused_rows_can_be_dropped_and_a_lost_commit_is_noticed(job, database):
    database.run("CREATE TABLE t (id int NOT NULL)")
    job.add([{}])
    job.write("postgres", **database.options("t")).error(1)
    database.run("UPDATE rillway_sinks SET next_publication = next_publication + 1")
    job.add_ids([1])
    job.run()
    database.run("UPDATE rillway_sinks SET next_publication = 0")
    job.add_ids([2])
    assert "gone back to a backup" in job.error(2)
    job.write("postgres", **database.options("t", adopt=True)).run()
    assert ids_in(database) == [1, 2]


def test_tls_and_credentials(job, database, certificates):
    def error_with(query, host="127.0.0.1", user="rillway", status=1, **more):
        url = f"jdbc:{database.url}?{query}".replace("127.0.0.1", host).replace(
            "rillway@", f"{user}@"
        )
        return job.write("postgres", **database.options("t", url=url, **more)).error(status)

    (job.folder / "keys").symlink_to(certificates)
    database.run("CREATE ROLE client LOGIN SUPERUSER")
    trusted = "sslrootcert=keys/ca.crt&sslmode=verify"
    assert "password authentication failed" in error_with("", password="mistaken")
    assert "certificate verify failed" in error_with("sslmode=verify-full")
    assert "certificate verify failed" in error_with("sslmode=require&sslrootcert=system")
    assert "certificate verify failed" in error_with(f"{trusted}-full", "localhost")
    assert "certificate" in error_with(f"{trusted}-full", user="client")
    job.add_ids([1])
    error_with(f"{trusted}-ca", "localhost", status=0)
    job.add_ids([2])
    error_with(
        f"{trusted}-full&sslcert=keys/client.crt&sslkey=keys/client.key", user="client", status=0
    )
    assert ids_in(database) == [1, 2]


def test_edits_and_losses_that_would_spoil_a_mirror_are_refused(job, database):
    job.add([{"id": 1, "version": 1, "op": "u", "amount": 1.005}])
    job.read_files("id INT, version INT, op STRING, amount DECIMAL(9,3)")
    job.write("postgres", **database.options("t", **UPSERT)).run()
    job.write("postgres", **database.options("t", **UPSERT | {"sequenceBy": "version, amount"}))
    assert "was made for other" in job.error(2)
    job.write("postgres", **database.options("t", **UPSERT))
    database.run("ALTER TABLE t ALTER amount TYPE numeric(9,2)")
    assert "is numeric(9,2) in" in job.error(2)
    database.run("ALTER TABLE t ALTER amount TYPE numeric(9,-2)")
    assert "is numeric(9,-2) in" in job.error(2)
    database.run("DROP TABLE t")
    assert "is gone" in job.error(2)


def test_a_password_with_a_question_mark_is_not_shown(job, database):
    url = database.url.replace("rillway@", "rillway:hid?den@")
    assert "hid" not in job.write("postgres", url=url, table="t").error(1)
