"""What an engine is given, and what it tells of its run."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from bench.latency.cases import Sizes
from bench.peers import without_installations
from bench.process import Process
from harness import store


def low_pause_jvm(heap: str) -> list[str]:
    """ZGC pauses for under a millisecond, and a heap that is touched in advance never faults."""
    # Without performance counters, no safepoint waits for the file that they are mapped to.
    return ["-XX:+UseZGC", f"-Xms{heap}", f"-Xmx{heap}", "-XX:+AlwaysPreTouch", "-XX:-UsePerfData"]


@dataclass(frozen=True)
class Job:
    """One run of a query. Its processes are killed when `cleanup` closes."""

    name: str
    workload: str
    sizes: Sizes
    broker: str
    minio: store.Store
    accounts: Path
    # For settings and logs, which are kept, and for all else.
    folder: Path
    scratch: Path
    cleanup: ExitStack
    processes: dict[str, Process] = field(default_factory=dict)

    @property
    def input(self) -> str:
        return f"{self.name}-in"

    @property
    def output(self) -> str:
        return f"{self.name}-out"

    def checkpoint(self, scheme: str) -> str:
        return f"{scheme}://{store.BUCKET}/{self.name}"

    def start(self, name: str, *command: str | Path, **variables: str) -> None:
        home = self.folder / name
        home.mkdir()
        env = without_installations(store.environment(self.minio.address))
        env |= {"AWS_EC2_METADATA_DISABLED": "true", "TMPDIR": str(self.scratch), **variables}
        process = Process([str(word) for word in command], home, env)
        self.processes[name] = self.cleanup.enter_context(process)

    def log(self, name: str) -> str:
        return (self.folder / name / "output.log").read_text(errors="replace")

    def cpu_seconds(self) -> float:
        return sum(process.cpu_seconds() for process in self.processes.values())

    def check_alive(self) -> None:
        for process in self.processes.values():
            process.keep_running(0)


class Engine(Protocol):
    def start(self, job: Job) -> None: ...

    def checkpoints_ms(self, job: Job) -> list[float]:
        """When each checkpoint was completed, since the epoch."""
        ...
