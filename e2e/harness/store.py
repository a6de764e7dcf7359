"""A MinIO on loopback, for what runs without the cluster."""

import os
import socket
import subprocess
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from minio import Minio

from harness import wait

BUCKET = "streams"
USER = "rillway"
PASSWORD = "only-for-the-test-network"
REGION = "us-east-1"
SERVER_ENVIRONMENT = {
    "MINIO_ROOT_USER": USER,
    "MINIO_ROOT_PASSWORD": PASSWORD,
    "MINIO_UPDATE": "off",
    "MINIO_BROWSER": "off",
}
# Nothing listens there.
NOWHERE = "127.0.0.1:1"


def variables(address: str) -> dict[str, str]:
    """What leads an S3 client to the MinIO at this address."""
    return {
        "AWS_ACCESS_KEY_ID": USER,
        "AWS_SECRET_ACCESS_KEY": PASSWORD,
        "AWS_ENDPOINT_URL": f"http://{address}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_REGION": REGION,
    }


def environment(address: str = NOWHERE) -> dict[str, str]:
    """A whole environment with those variables, in which no client looks for credentials."""
    return _without_cloud_settings() | variables(address) | {"AWS_EC2_METADATA_DISABLED": "true"}


def _without_cloud_settings() -> dict[str, str]:
    # The user's credentials, endpoints and HTTP proxies must not take part in a test.
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("AWS_", "AZURE_", "GOOGLE_", "MINIO_", "OTEL_"))
        and not name.upper().endswith("_PROXY")
    }


def get(url: str) -> bytes:
    """Past any proxy of the user's."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=30) as reply:
        return bytes(reply.read())


def is_ready(address: str) -> bool:
    try:
        get(f"http://{address}/minio/health/cluster")
    except OSError:
        return False
    return True


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def is_listening(address: str) -> bool:
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


class Store:
    """The bucket of one MinIO."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.client = Minio(
            address, access_key=USER, secret_key=PASSWORD, secure=False, region=REGION
        )

    def sizes(self, folder: str) -> dict[str, int]:
        """The bytes of each object below a folder, by its name there."""
        found = self.client.list_objects(BUCKET, prefix=f"{folder}/", recursive=True)
        return {
            item.object_name.removeprefix(f"{folder}/"): item.size or 0
            for item in found
            if item.object_name
        }

    def read(self, name: str) -> bytes:
        return self.client.get_object(BUCKET, name).data


@contextmanager
def running(scratch: Path) -> Iterator[Store]:
    """Start the `minio` on PATH with an empty bucket. Its data and log go below the folder."""
    address = free_address()
    home = scratch / "minio"
    home.mkdir()
    log = home / "minio.log"
    with log.open("wb") as output:
        server = subprocess.Popen(
            ["minio", "server", "--address", address, home / "data"],
            env=_without_cloud_settings() | SERVER_ENVIRONMENT | {"HOME": str(home)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )

    def ready() -> bool:
        if server.poll() is not None:
            raise OSError(f"MinIO ended:\n{log.read_text(errors='replace')[-2000:]}")
        return is_ready(address)

    try:
        wait.until("MinIO to be ready", ready)
        store = Store(address)
        store.client.make_bucket(BUCKET)
        yield store
    finally:
        server.kill()
        server.wait()
