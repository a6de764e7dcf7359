"""Reads a Parquet sink by its `_spark_metadata` log, under Spark's rules but without Spark."""

import json
import re
from urllib.parse import unquote

import pyarrow
import pyarrow.parquet

from harness.store import BUCKET, Store
from soak.processes import SoakError
from soak.stream import Row

COMPACT_INTERVAL = 10
# Hadoop's scheme, which Spark must find in the log's entries to follow them.
ROOT = f"s3a://{BUCKET}/"


def files(store: Store, folder: str) -> list[tuple[str, int]]:
    """The name and size of each object that the latest compact entry and all later ones list."""
    log = f"{folder}/_spark_metadata"
    names = {name for name in store.sizes(log) if re.fullmatch(r"\d+(\.compact)?", name)}
    if not names:
        raise SoakError(f"{log} has no entries")
    latest = max(int(name.removesuffix(".compact")) for name in names)
    first = max(0, (latest + 1) // COMPACT_INTERVAL * COMPACT_INTERVAL - 1)
    listed = []
    for number in range(first, latest + 1):
        name = f"{number}.compact" if (number + 1) % COMPACT_INTERVAL == 0 else str(number)
        if name not in names:
            raise SoakError(f"{log}/{name} is missing")
        version, *lines = store.read(f"{log}/{name}").decode().splitlines()
        if version != "v1":
            raise SoakError(f"{log}/{name} starts with {version!r}")
        for entry in map(json.loads, lines):
            if entry["action"] != "add" or not entry["path"].startswith(f"{ROOT}{folder}/"):
                raise SoakError(f"{log}/{name} holds {entry}")
            listed.append((unquote(entry["path"]).removeprefix(ROOT), entry["size"]))
    return listed


def rows(store: Store, folder: str) -> list[Row]:
    stored = store.sizes(folder)
    found = []
    for name, size in files(store, folder):
        below = name.removeprefix(f"{folder}/")
        # Spark looks for the footer where the logged size says.
        if stored.get(below) != size:
            raise SoakError(f"the log gives {name} {size} bytes, and the store {stored.get(below)}")
        if not (partition := re.fullmatch(r"shard=(\d+)/[^/]+", below)):
            raise SoakError(f"{name} is in no partition's folder")
        table = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(store.read(name))).read()
        found += [Row(row["id"], row["key"], int(partition[1])) for row in table.to_pylist()]
    return found
