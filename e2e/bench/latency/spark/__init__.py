"""Runs the workloads in Spark's real-time mode, in one JVM."""

import json
from dataclasses import dataclass
from pathlib import Path

from bench.latency import cases
from bench.latency.engine import Job, low_pause_jvm
from bench.peers.spark import QUIET_ON_LOOPBACK, variables
from harness import store

HEAP = "4g"
LOW_LATENCY = {
    # The least interval is otherwise 5 seconds.
    "spark.sql.streaming.realTimeMode.minBatchDuration": f"{cases.CHECKPOINT_SECONDS}s",
    # A shuffle's buffer otherwise waits 50 ms to fill.
    "spark.shuffle.streaming.networkBufferMaxWaitTimeMs": 1,
    # Its guide allows this on a network that loses nothing.
    "spark.shuffle.streaming.checksum.enabled": "false",
    # Nothing is read while state is committed, so a commit uploads only its changes,
    "spark.sql.streaming.stateStore.rocksdb.changelogCheckpointing.enabled": "true",
    # in one request rather than a copy and a rename,
    "spark.sql.streaming.checkpointFileManagerClass": (
        "org.apache.spark.internal.io.cloud.AbortableStreamBasedCheckpointFileManager"
    ),
    # and with no second file for the checksum.
    "spark.sql.streaming.checkpoint.fileChecksum.enabled": "false",
    # Old state is evicted beside each row, rather than in the pause between batches.
    "spark.sql.streaming.statefulOperator.incrementalCleanupFactor": 2,
    # Counting rows costs a read before each write.
    "spark.sql.streaming.stateStore.rocksdb.trackTotalNumberOfRows": "false",
    # A new batch's tasks never wait for a better place.
    "spark.locality.wait": 0,
}


@dataclass(frozen=True)
class Spark:
    venv: Path
    jars: list[Path]

    def start(self, job: Job) -> None:
        query = job.folder / "query.json"
        query.write_text(json.dumps(_query(job), indent=2))
        settings = [f"--conf={name}={value}" for name, value in self._settings(job).items()]
        # This process becomes the JVM. Python only starts the query, and ends when the JVM does.
        job.start(
            "spark",
            self.venv / "bin/spark-submit",
            *settings,
            Path(__file__).with_name("query.py"),
            query,
            **variables(self.venv),
        )

    def checkpoints_ms(self, job: Job) -> list[float]:
        commits = job.minio.client.list_objects(store.BUCKET, prefix=f"{job.name}/commits/")
        return [entry.last_modified.timestamp() * 1000 for entry in commits if entry.last_modified]

    def _settings(self, job: Job) -> dict[str, object]:
        s3a = {
            "endpoint": f"http://{job.minio.address}",
            "endpoint.region": store.REGION,
            "path.style.access": "true",
            "connection.ssl.enabled": "false",
            # The default chain would go on to ask a cloud's metadata service.
            "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
            "access.key": store.USER,
            "secret.key": store.PASSWORD,
            # A checkpoint's files are small: they need no prefetching, and no buffer on disk.
            "input.stream.type": "classic",
            "fast.upload.buffer": "array",
        }
        jvm = [flag for flag in low_pause_jvm(HEAP) if not flag.startswith("-Xmx")]
        jvm.append(f"-Djava.io.tmpdir={job.scratch}")
        return {
            # All tasks run at once, and each partition has a reader of its own.
            "spark.master": f"local[{job.sizes.partitions + job.sizes.tasks}]",
            "spark.sql.shuffle.partitions": job.sizes.tasks,
            "spark.driver.memory": HEAP,
            "spark.driver.extraJavaOptions": " ".join(jvm),
            "spark.driver.extraClassPath": ":".join(f"{folder}/*" for folder in self.jars),
            # The commits are counted afterwards, so none of the measured interval's may be deleted.
            "spark.sql.streaming.minBatchesToRetain": job.sizes.seconds + 100,
            **{f"spark.hadoop.fs.s3a.{name}": value for name, value in s3a.items()},
            **QUIET_ON_LOOPBACK,
            **LOW_LATENCY,
        }


def _query(job: Job) -> dict[str, object]:
    kafka = {"kafka.bootstrap.servers": job.broker}
    return {
        # A fetch that is still waiting delays the request for offsets between two batches.
        "source": {
            **kafka,
            "subscribe": job.input,
            "startingOffsets": "earliest",
            "kafka.fetch.max.wait.ms": 50,
        },
        "sink": {
            **kafka,
            "topic": job.output,
            "kafka.linger.ms": 0,
            "checkpointLocation": job.checkpoint("s3a"),
        },
        "payment_schema": cases.PAYMENT_SCHEMA,
        "account_schema": cases.ACCOUNT_SCHEMA,
        "accounts": str(job.accounts),
        "timed_sql": cases.TIMED_SQL,
        "watermark": f"{cases.WATERMARK_SECONDS} seconds",
        "dedup_keys": cases.DEDUP_KEYS,
        "sql": cases.SPARK_SQL[job.workload],
        "interval": f"{cases.CHECKPOINT_SECONDS} seconds",
    }
