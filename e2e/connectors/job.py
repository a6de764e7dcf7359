"""A query in a folder of its own, run by `rillway run`."""

import json
import random
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote, urlparse

from harness import store, wait
from harness.modes import ASYNC_PROGRESS, ASYNC_STATE, AVAILABLE_NOW, MICRO_BATCH, manifest
from harness.program import run_to_end, wait_while_alive

REAL_TIME = {"trigger": {"realTime": {"checkpointInterval": "100 milliseconds"}}}
MODES = [
    (MICRO_BATCH, {}),
    (REAL_TIME, {}),
    (MICRO_BATCH, ASYNC_STATE),
    (MICRO_BATCH, ASYNC_PROGRESS),
]
ROWS_OF_A_STEP = 10


class Job:
    """By default it copies the JSON files that `add` writes to a file sink that `rows` reads."""

    def __init__(self, program, folder):
        self.program, self.folder, self._files = program, folder, 0
        self.env = store.environment() | {"TMPDIR": str(folder)}
        (folder / "in").mkdir(parents=True)
        self.spec = {
            "sql": "SELECT * FROM events",
            "trigger": AVAILABLE_NOW,
            "checkpoint": {"location": "checkpoint"},
            "shufflePartitions": 2,
        }
        self.read_files("id INT").write("json", path="out")

    def read(self, source):
        self.spec["sources"] = [{"name": "events"} | source]
        return self

    def read_files(self, schema, **options):
        return self.read({"format": "json", "schema": schema, "options": {"path": "in"} | options})

    def write(self, format, mode="append", /, **options):
        self.spec["sink"] = {"format": format, "outputMode": mode, "options": options}
        return self

    def select(self, sql):
        self.spec["sql"] = sql
        return self

    def add(self, rows):
        self._files += 1
        hidden = self.folder / "in/.next"
        hidden.write_text("".join(json.dumps(row) + "\n" for row in rows))
        hidden.rename(self.folder / f"in/{self._files:04}.json")

    def add_ids(self, ids):
        self.add({"id": id} for id in ids)

    def _save(self, *changes):
        spec = self.spec.copy()
        for change in changes:
            spec |= change
        (self.folder / "query.yaml").write_text(json.dumps(manifest("test", spec)))
        return "query.yaml"

    def _command(self, *changes):
        return [self.program, "run", self._save(*changes), "--progress", "progress"]

    def plan(self):
        command = [self.program, "plan", self._save(), "--output", "json"]
        return json.loads(run_to_end(command, self.folder, self.env, 0).stdout)

    def run(self, status=0):
        """Returns what it logged."""
        command = self._command({"restart": {"policy": "Never"}})
        return run_to_end(command, self.folder, self.env, status).stderr

    def error(self, status):
        return self.run(status).partition("error: ")[2]

    def rows(self, path="out"):
        """Those of the files that the sink's log names, in its order."""
        entries = (self.folder / path / "_spark_metadata").glob("[0-9]*")
        entries = [entry for entry in entries if "#" not in entry.name]
        lines = [
            line
            for entry in sorted(entries, key=lambda entry: int(entry.stem))
            for line in entry.read_text().splitlines()[1:]
        ]
        files = dict.fromkeys(unquote(urlparse(json.loads(line)["path"]).path) for line in lines)
        return [json.loads(row) for file in files for row in Path(file).read_text().splitlines()]

    def ids(self):
        return sorted(row["id"] for row in self.rows())

    def progress(self):
        file = self.folder / "progress"
        lines = file.read_text().split("\n")[:-1] if file.exists() else []
        return [json.loads(line) for line in lines]

    def input_rows(self):
        return sum(event["numInputRows"] for event in self.progress())

    @contextmanager
    def running(self, trigger=MICRO_BATCH, commits=None, flags=()):
        """It ends with SIGKILL."""
        (self.folder / "progress").unlink(missing_ok=True)
        checkpoint = {"checkpoint": self.spec["checkpoint"] | (commits or {})}
        command = self._command(trigger, checkpoint, {"restart": {"maxBackoff": "1s"}})
        self._process = subprocess.Popen([*command, *flags], cwd=self.folder, env=self.env)
        try:
            yield
        finally:
            self._process.kill()
            self._process.wait()

    def stop(self):
        self._process.terminate()
        assert self.status() == 0

    def status(self):
        return self._process.wait(wait.PATIENCE_SECONDS)

    def until(self, what, probe):
        return wait_while_alive(self._process, what, probe)

    def through_kills(self, send, modes=MODES):
        """Kills it in each mode while `send` is given new ids, lets it finish, and returns them."""
        ids, chance = [], random.Random(8)

        def step():
            new = range(len(ids), len(ids) + ROWS_OF_A_STEP)
            send(new)
            ids.extend(new)

        for mode in modes:
            with self.running(*mode):
                self.until("two batches", lambda: step() or len(self.progress()) > 1)
                step()
                time.sleep(chance.random() * 0.05)
        self.run()
        return ids
