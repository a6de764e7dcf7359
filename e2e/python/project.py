"""A folder with a manifest, its Python code and its input."""

import json
import os
import signal
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

from harness import store, wait
from harness.modes import manifest
from harness.program import run_to_end, wait_while_alive

PRELUDE = "import asyncio, os, time\nfrom pathlib import Path\nfrom rillway import *\n"
REAL_TIME = {"trigger": {"realTime": {"checkpointInterval": "50 milliseconds"}}}


def processor(output, **fields):
    spec = {"from": "events", "groupBy": ["k"], "python": "user:P", "outputSchema": output}
    return {"views": [{"name": "v", "transformWithState": spec | fields}], "sql": "SELECT * FROM v"}


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class Project:
    def __init__(self, program, folder):
        self.program, self.folder = program, folder
        self.env = store.environment() | {"RILLWAY_PYTHON": sys.executable, "TMPDIR": str(folder)}
        self._files = 0
        (folder / "events").mkdir()

    def define(self, code, *specs):
        (self.folder / "user.py").write_text(PRELUDE + textwrap.dedent(code))
        source = {"name": "events", "format": "json", "schema": "k STRING, n INT"}
        spec = {
            "sources": [source | {"options": {"path": "events", "maxFilesPerTrigger": 1}}],
            "sql": "SELECT * FROM events",
            "sink": {"format": "console"},
            "trigger": {"availableNow": {}},
            "checkpoint": {"location": "checkpoint"},
            "shufflePartitions": 1,
        }
        for more in specs:
            spec |= more
        (self.folder / "query.yaml").write_text(json.dumps(manifest("test", spec)))

    def add(self, *rows):
        """One batch, of pairs of `k` and `n`."""
        self._files += 1
        hidden = self.folder / "events/.next"
        hidden.write_text("".join(json.dumps({"k": k, "n": n}) + "\n" for k, n in rows))
        os.utime(hidden, (1_700_000_000 + self._files,) * 2)
        hidden.rename(self.folder / f"events/{self._files:03}.json")

    def run(self, *command, status=0):
        command = command or ("run", "query.yaml", "--output", "json")
        return run_to_end([self.program, *command], self.folder, self.env, status)

    def rows(self):
        return rows_in(self.run().stdout)

    def error(self, status):
        return self.run(status=status).stderr.partition("error: ")[2]

    @contextmanager
    def running(self, *flags, file="query.yaml"):
        out, log = self.folder / "out", self.folder / "log"
        with out.open("w") as stdout, log.open("w") as stderr:
            command = [
                self.program,
                "run",
                file,
                "--output",
                "json",
                "--progress",
                "progress",
                *flags,
            ]
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=self.env,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        try:
            yield Running(process, self.folder)
        finally:
            process.kill()
            process.wait()
            print(log.read_text())


class Running:
    def __init__(self, process, folder):
        self.process, self._folder = process, folder

    def text(self, name):
        path = self._folder / name
        return path.read_text() if path.exists() else ""

    def rows(self):
        return rows_in(self.text("out"))

    def until(self, what, probe):
        return wait_while_alive(self.process, what, probe)

    def await_rows(self, count):
        self.until(f"{count} rows", lambda: len(self.rows()) >= count)
        return self.rows()

    def await_committed(self, rows):
        def committed():
            return sum(
                json.loads(line)["numInputRows"] for line in self.text("progress").split("\n")[:-1]
            )

        self.until(f"a commit of {rows} rows", lambda: committed() >= rows)

    def stop(self):
        """As a terminal's Ctrl-C does."""
        os.killpg(self.process.pid, signal.SIGINT)
        assert self.process.wait(wait.PATIENCE_SECONDS) == 0


def rows_in(text):
    lines = text.split("\n")[:-1]
    return [tuple(row.values()) for line in lines for row in json.loads(line)["rows"]]
