"""Runs the workloads on Flink, whose job manager and task manager share one JVM."""

import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from bench.latency import cases
from bench.latency.engine import Job, low_pause_jvm
from bench.latency.flink import sql
from bench.peers.flink import LOGGING, ON_LOOPBACK, class_path
from harness import store

HEAP = "4g"
LOW_LATENCY = {
    # Each record is flushed to the next task, instead of waiting up to 100 ms.
    "execution.buffer-timeout.interval": "0 ms",
    # Chained operators copy no rows.
    "pipeline.object-reuse": True,
    # Mini-batches would hold rows back.
    "table.exec.mini-batch.enabled": False,
    # State on the heap is the quickest to reach, and is uploaded in the background.
    "state.backend.type": "hashmap",
    # A checkpoint uploads only the changes, instead of all state every second.
    "state.changelog.enabled": True,
    "state.changelog.storage": "filesystem",
}
_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Flink:
    venv: Path
    jars: Path

    def start(self, job: Job) -> None:
        [s3] = self.jars.glob("flink-s3-fs-*.jar")
        plugin = job.folder / "plugins/s3"
        plugin.mkdir(parents=True)
        (plugin / s3.name).symlink_to(s3)
        (job.folder / "config.yaml").write_text(yaml.safe_dump(_settings(job)))
        (job.folder / "tables.sql").write_text(sql.tables(job))
        (job.folder / "insert.sql").write_text(sql.insert(job))
        job.start(
            "flink",
            "java",
            *low_pause_jvm(HEAP),
            f"-Djava.io.tmpdir={job.scratch}",
            LOGGING,
            f"--class-path={class_path(self.venv, self.jars)}",
            _HERE / "RunSql.java",
            job.folder / "tables.sql",
            job.folder / "insert.sql",
            FLINK_CONF_DIR=str(job.folder),
            FLINK_PLUGINS_DIR=str(plugin.parent),
        )

    def checkpoints_ms(self, job: Job) -> list[float]:
        return [int(ms) for ms in re.findall(r"(?m)^(\d+) Completed checkpoint", job.log("flink"))]


def _settings(job: Job) -> dict[str, object]:
    return {
        "parallelism.default": job.sizes.tasks,
        "execution.checkpointing.interval": f"{cases.CHECKPOINT_SECONDS} s",
        "execution.checkpointing.dir": job.checkpoint("s3"),
        "state.changelog.dstl.dfs.base-path": f"{job.checkpoint('s3')}/changelog",
        # A failure ends the process, rather than pass for a slow run.
        "restart-strategy.type": "none",
        "table.exec.state.ttl": f"{sql.STATE_SECONDS.get(job.workload, 0)} s",
        "s3.endpoint": f"http://{job.minio.address}",
        "s3.path.style.access": True,
        "s3.access-key": store.USER,
        "s3.secret-key": store.PASSWORD,
        **ON_LOOPBACK,
        **LOW_LATENCY,
    }
