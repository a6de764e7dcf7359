"""MinIO, as the S3 that holds checkpoints."""

from harness import node, store, wait

ADDRESS = f"{node.IP}:9000"
BUCKET = store.BUCKET
CHECKPOINT_ROOT = f"s3://{BUCKET}/checkpoints"
USER = store.USER
PASSWORD = store.PASSWORD
REGION = store.REGION
ENVIRONMENT = store.variables(ADDRESS)

_client = store.Store(ADDRESS).client


def start() -> None:
    server = node.Server(
        "minio",
        ["minio", "server", "--address", ADDRESS, str(node.STATE / "s3")],
        store.SERVER_ENVIRONMENT,
    )

    def ready() -> bool:
        server.check_alive()
        return store.is_ready(ADDRESS)

    wait.until("MinIO to be ready", ready)
    create_bucket(BUCKET)


def create_bucket(name: str) -> None:
    _client.make_bucket(name)


def _split(location: str) -> tuple[str, str]:
    bucket, _, folder = location.removeprefix("s3://").partition("/")
    return bucket, f"{folder}/"


def names(location: str) -> list[str]:
    """List the objects below an `s3://` folder, relative to it."""
    bucket, folder = _split(location)
    found = _client.list_objects(bucket, prefix=folder, recursive=True)
    return [item.object_name.removeprefix(folder) for item in found if item.object_name]


def contents(location: str) -> dict[str, bytes]:
    bucket, folder = _split(location)
    return {name: _client.get_object(bucket, folder + name).data for name in names(location)}


def delete(location: str) -> None:
    bucket, folder = _split(location)
    for name in names(location):
        _client.remove_object(bucket, folder + name)
