"""A full disk fails the run with its cause, and loses nothing."""

import json
import os
import subprocess

import pytest

from harness import node

ROWS = 40_000
PLACES = ("state", "checkpoint", "output")


@pytest.fixture(params=PLACES)
def small_disk(request, tmp_path):
    for place in PLACES:
        (tmp_path / place).mkdir()
    folder = tmp_path / request.param
    node.run("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", folder)
    yield folder
    node.run("umount", folder)


def run(folder):
    return subprocess.run(
        [node.PROGRAMS / "rillway", "run", "query.yaml"],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(folder / "state")},
        capture_output=True,
        text=True,
        timeout=120,
    )


def test_the_run_fails_and_goes_on_when_there_is_room(small_disk, tmp_path):
    (tmp_path / "in").mkdir()
    for part in range(4):
        numbers = range(part * ROWS // 4, (part + 1) * ROWS // 4)
        (tmp_path / f"in/{part}.txt").write_text("".join(f"{n}\n{n // 2}\n" for n in numbers))
    options = {"path": "in", "maxFilesPerTrigger": 1}
    spec = {
        "sources": [{"name": "numbers", "format": "text", "options": options}],
        "sql": "SELECT * FROM firsts",
        "views": [
            {"name": "digests", "sql": "SELECT sha2(value, 256) AS value FROM numbers"},
            {"name": "firsts", "dropDuplicates": {"from": "digests"}},
        ],
        "sink": {"format": "text", "options": {"path": "output"}},
        "trigger": {"availableNow": {}},
        "checkpoint": {"location": "checkpoint"},
        "executor": {"resources": {"limits": {"memory": "4Mi"}}},
    }
    manifest = {"apiVersion": "rillway.dev/v1alpha1", "kind": "StreamingQuery", "spec": spec}
    (tmp_path / "query.yaml").write_text(json.dumps(manifest | {"metadata": {"name": "full"}}))

    failed = run(tmp_path)
    assert failed.returncode == 1, failed.stderr
    cause = failed.stderr.partition("error: ")[2]
    assert "No space left on device" in cause
    assert str(small_disk) in cause

    node.run("mount", "-o", "remount,size=64m", small_disk)
    resumed = run(tmp_path)
    assert resumed.returncode == 0, resumed.stderr
    assert list((tmp_path / "state").iterdir()) == []
    entries = (tmp_path / "output/_spark_metadata").glob("[0-9]*")
    names = [json.loads(line)["path"] for log in entries for line in log.read_text().split()[1:]]
    files = [tmp_path / "output" / name.rpartition("/")[2] for name in names]
    rows = [row for file in files for row in file.read_text().split()]
    assert len(rows) == len(set(rows)) == ROWS
