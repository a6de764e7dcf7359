"""Queries to watch, and the processes that run them."""

import json
import os
import sys

from harness import store
from harness.modes import manifest
from harness.program import run_to_end
from harness.server import Server

TOKEN = "0123456789abcdef"
TICKS = {
    "name": "ticks",
    "format": "rate",
    "options": {"rowsPerSecond": 500},
    "watermark": {"column": "timestamp", "delay": "1 second"},
}
COUNTS = {
    "sources": [TICKS],
    "sql": "SELECT value % 5 AS key, count(*) AS n FROM ticks GROUP BY value % 5",
    "sink": {"format": "memory", "outputMode": "complete"},
    "trigger": {"processingTime": "250 milliseconds"},
    "shufflePartitions": 2,
    "checkpoint": {"location": "checkpoint"},
}
FILES = {"name": "ticks", "format": "json", "schema": "value BIGINT", "options": {"path": "in"}}


class Launcher:
    def __init__(self, program, folder, running):
        self.program, self.folder, self.running = program, folder, running
        self.address = store.free_address()
        self.env = store.environment() | {"RILLWAY_TOKEN": TOKEN, "RILLWAY_PYTHON": sys.executable}
        (folder / "in").mkdir()

    def define(self, **changes):
        (self.folder / "query.yaml").write_text(json.dumps(manifest("counts", COUNTS | changes)))

    def add(self, name, *lines):
        hidden = self.folder / "in/.next"
        hidden.write_text("".join(f"{line}\n" for line in lines))
        os.rename(hidden, self.folder / "in" / name)

    def start(self, name, address, *arguments):
        log = self.folder / f"{name}.log"
        server = Server([self.program, *arguments], address, log, cwd=self.folder, env=self.env)
        return self.running.enter_context(server)

    def local(self, **changes):
        self.define(**changes)
        return self.start("run", self.address, "run", "query.yaml", "--listen", self.address)

    def on_executors(self, **changes):
        """Returns the driver and two executors of one slot."""
        self.define(**changes)
        flight = store.free_address()
        flags = "--listen", self.address, "--flight", flight
        processes = [self.start("driver", flight, "driver", "query.yaml", *flags)]
        for name in "ab":
            own = store.free_address()
            flags = "--driver", flight, "--flight", own, "--slots=1", f"--name={name}"
            processes.append(self.start(f"executor-{name}", own, "executor", *flags))
        return processes

    def to_end(self, *arguments, status=0):
        return run_to_end([self.program, *arguments], self.folder, self.env, status)

    def get(self, route):
        return store.get(f"http://{self.address}{route}").decode()

    def overview(self):
        return json.loads(self.get("/v1/overview"))
