"""Files and checkpoints in the clouds, each path's own credentials, and what becomes of input."""

import base64
import io
import json
import os
import secrets
import signal
import time

import pytest
from azure.storage.blob import BlobServiceClient

from connectors.services import google
from harness import store, web
from harness.server import Server

KEYS = {account: base64.b64encode(account.encode() * 8).decode() for account in ("lake", "vault")}


@pytest.fixture(scope="module")
def azurite(tmp_path_factory):
    folder, address = tmp_path_factory.mktemp("azurite"), store.free_address()
    command = [
        os.environ["RILLWAY_AZURITE"],
        "--blobPort",
        address.split(":")[1],
        "--location",
        folder,
    ]
    command += [
        "--blobHost",
        "127.0.0.1",
        "--silent",
        "--skipApiVersionCheck",
        "--disableTelemetry",
    ]
    accounts = ";".join(f"{account}:{key}" for account, key in KEYS.items())
    with Server(
        command, address, folder / "log", env=os.environ | {"AZURITE_ACCOUNTS": accounts}
    ) as process:
        yield process


class Container:
    def __init__(self, azurite, account):
        endpoint, self.account = f"http://{azurite.address}/{account}", account
        service = BlobServiceClient(
            endpoint, {"account_name": account, "account_key": KEYS[account]}
        )
        self.client = service.create_container(f"c{secrets.token_hex(4)}")
        self.options = {"endpoint": endpoint, "account_key": KEYS[account], "allow_http": True}
        self.storage = {f"storage.{name}": value for name, value in self.options.items()}

    def url(self, path, scheme="abfss", service="dfs"):
        return f"{scheme}://{self.client.container_name}@{self.account}.{service}.core.windows.net/{path}"

    def add_ids(self, ids):
        self.client.upload_blob(f"in/{ids[0]} é.json", "".join(f'{{"id":{id}}}\n' for id in ids))

    def names(self, folder):
        return list(self.client.list_blob_names(name_starts_with=folder))


def test_files_a_table_and_a_checkpoint_on_azure_with_their_own_keys_through_kills(
    job, other, azurite
):
    lake, vault = Container(azurite, "lake"), Container(azurite, "vault")
    job.env["AZURE_STORAGE_TOKEN"] = "for-another-account"
    job.read_files(
        "id INT", path=lake.url("in", "wasbs", "blob"), cleanSource="delete", **lake.storage
    )
    job.write("parquet", path=lake.url("out"), **lake.storage)
    job.spec["sinks"] = [
        {
            "name": "lake",
            "from": "events",
            "format": "delta",
            "options": {"path": lake.url("delta")} | lake.storage,
        }
    ]
    job.spec["checkpoint"] = {
        "location": vault.url("state"),
        "options": vault.options,
        "retain": {"commits": 1, "duration": "0s"},
    }
    ids = job.through_kills(lake.add_ids)
    assert lake.names("in/") == []
    assert len(vault.names("state/log/")) <= 3
    other.read({"format": "parquet", "options": {"path": lake.url("out")} | lake.storage})
    other.spec["tables"] = [
        {"name": "t", "format": "delta", "options": {"path": lake.url("delta")} | lake.storage}
    ]
    other.select("SELECT id FROM events JOIN t USING (id)").run()
    assert other.ids() == ids


def test_a_wrong_key_and_a_wrong_url_say_so(job, azurite):
    lake = Container(azurite, "lake")
    wrong = lake.storage | {"storage.account_key": KEYS["vault"]}
    assert "403" in job.read_files("id INT", path=lake.url("in"), **wrong).error(1)
    assert "container@account" in job.read_files(
        "id INT", path="abfss://in/x", **lake.storage
    ).error(2)


def test_files_and_a_checkpoint_on_google_with_the_paths_own_token_through_kills(job, other):
    bucket = google.Bucket()

    def add_ids(ids):
        bucket.put(f"in/{ids[0]} é.json", "".join(f'{{"id":{id}}}\n' for id in ids).encode())

    with web.serving(bucket.serve) as url:
        options = {"base_url": url, "bearer_token": google.TOKEN, "allow_http": True}
        storage = {f"storage.{name}": value for name, value in options.items()}
        job.read_files("id INT", path="gs://lake/in", **storage)
        job.write("parquet", path="gs://lake/out", **storage)
        job.spec["checkpoint"] = {"location": "gs://lake/state", "options": options}
        ids = job.through_kills(add_ids)
        other.read({"format": "parquet", "options": {"path": "gs://lake/out"} | storage}).run()
    assert other.ids() == ids
    assert len(bucket.names("in/")) > google.NAMES_IN_A_PAGE
    # The fence was tried.
    assert bucket.names("state/log/") and bucket.refused_creations


def test_a_listing_of_several_pages_is_read_whole(job, s3):
    folder = secrets.token_hex(4)
    for id in range(1100):
        row = b'{"id":%d}' % id
        s3.client.put_object(store.BUCKET, f"{folder}/{id}.json", io.BytesIO(row), len(row))
    job.env |= store.variables(s3.address) | {
        "AWS_ACCESS_KEY_ID": "other",
        "AWS_SESSION_TOKEN": "stale",
    }
    own = {"storage.access_key_id": store.USER, "storage.secret_access_key": store.PASSWORD}
    job.read_files("id INT", path=f"s3://{store.BUCKET}/{folder}", **own).run()
    assert job.ids() == list(range(1100))


def test_files_are_archived_once_committed_and_a_new_one_of_an_old_name_stays(job):
    job.read_files("id INT", cleanSource="archive", sourceArchiveDir="done")
    ids = job.through_kills(job.add_ids)
    archived = list((job.folder / "done" / job.folder.relative_to("/") / "in").iterdir())
    assert (
        sorted(json.loads(row)["id"] for file in archived for row in file.read_text().splitlines())
        == ids
        == job.ids()
    )
    assert not list((job.folder / "in").iterdir())
    (job.folder / "in/0001.json").write_text('{"id":-1}')
    job.run()
    assert (job.folder / "in/0001.json").exists()
    job.read_files(
        "id INT", cleanSource="archive", sourceArchiveDir="in/done", recursiveFileLookup=True
    )
    assert "would be read as input" in job.error(2)
    job.read_files("id INT", cleanSource="archive", sourceArchiveDir="/")
    assert "moved onto itself" in job.error(2)


def test_a_file_whose_batch_failed_is_not_deleted(job):
    job.add([{"id": "seven"}])
    job.read_files("id INT", cleanSource="delete", mode="FAILFAST").error(1)
    job.error(1)
    assert (job.folder / "in/0001.json").exists()


def test_files_that_another_source_reads_are_not_disposed_of(job):
    (again,) = job.spec["sources"]
    job.read_files("id INT", cleanSource="delete").spec["sources"].append(again | {"name": "again"})
    assert "`again` may read the same files" in job.error(2)


def test_a_checkpoint_that_a_source_would_list_is_refused(job):
    job.add_ids([1])
    job.spec["checkpoint"]["location"] = "in/checkpoint"
    job.read_files("id INT", cleanSource="delete", recursiveFileLookup=True)
    assert "`events` would read its files as input" in job.error(2)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("checkpoint", {}),
        ("_checkpoint", {"recursiveFileLookup": True}),
        ("checkpoint", {"recursiveFileLookup": True, "pathGlobFilter": "*.json"}),
        (".", {"path": "in/*.json"}),
    ],
)
def test_a_checkpoint_that_a_source_passes_over_may_lie_among_its_files(job, name, options):
    job.add_ids([1])
    job.spec["checkpoint"]["location"] = f"in/{name}"
    job.read_files("id INT", **options).run()
    job.run()
    assert job.ids() == [1]


@pytest.mark.parametrize(("format", "below"), [("parquet", "p=1"), ("delta", ".")])
def test_files_that_a_log_names_are_not_disposed_of(job, other, format, below):
    job.add_ids([1])
    job.select("SELECT id, 1 p FROM events").write(format, path="out", partitionBy="p").run()
    options = {"path": str((job.folder / "out" / below).resolve()), "cleanSource": "delete"}
    other.read({"format": "parquet", "schema": "id INT", "options": options})
    assert "`cleanSource` leaves" in other.run()
    assert list(job.folder.glob("out/p=1/*.parquet"))


def test_a_store_that_restarts_costs_no_row(job, other, azurite):
    lake = Container(azurite, "lake")
    job.write("parquet", path=lake.url("out"), **lake.storage)
    job.spec["checkpoint"] = {"location": lake.url("state"), "options": lake.options}
    with job.running():
        job.add_ids(range(10))
        job.until("a batch", job.progress)
        # Azurite stores its index only now and then, and when it is asked to end.
        azurite.stop(signal.SIGTERM)
        job.add_ids(range(10, 20))
        time.sleep(1)
        azurite.start()
        job.until("the rows of the outage", lambda: job.input_rows() >= 20)
    job.run()
    other.read({"format": "parquet", "options": {"path": lake.url("out")} | lake.storage}).run()
    assert other.ids() == list(range(20))
