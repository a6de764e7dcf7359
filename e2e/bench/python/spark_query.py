"""Runs in PySpark's environment, and writes its progress and CPU time to result.json."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from pyspark import cloudpickle
from pyspark.sql import SparkSession
from pyspark.sql.functions import expr

from bench.python import totals
from harness.proc import family_cpu_seconds

STATE_STORES = "org.apache.spark.sql.execution.streaming.state"
CHECKPOINTING = "org.apache.spark.sql.execution.streaming.checkpointing"
FILE_MANAGER = f"{CHECKPOINTING}.FileSystemBasedCheckpointFileManager"
SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "4g",
    "spark.ui.enabled": "false",
    "spark.log.level": "WARN",
    "spark.sql.streaming.stateStore.providerClass": f"{STATE_STORES}.RocksDBStateStoreProvider",
    # Each of these spares it work.
    "spark.sql.streaming.stateStore.rocksdb.changelogCheckpointing.enabled": "true",
    "spark.sql.streaming.stateStore.rocksdb.trackTotalNumberOfRows": "false",
    "spark.sql.streaming.checkpoint.fileChecksum.enabled": "false",
    "spark.sql.streaming.checkpointFileManagerClass": FILE_MANAGER,
}


def run(spark: SparkSession, job: dict[str, Any], name: str) -> list[Any]:
    source = spark.readStream.schema(job["schema"]).option("maxFilesPerTrigger", 1).json(job[name])
    output = source.groupBy("account").transformWithState(
        totals.Totals(), job["outputSchema"], "update", "None"
    )
    writer = output.observe("output", *map(expr, job["metrics"])).writeStream.format("noop")
    writer = writer.outputMode("update").option("checkpointLocation", str(Path(name).absolute()))
    query = writer.trigger(availableNow=True).start()
    query.awaitTermination()
    # The JVM's rendering, since PySpark's turns observed metrics into strings.
    return [json.loads(event.json()) for event in query._jsq.recentProgress()]


def main(job: dict[str, Any]) -> None:
    cloudpickle.register_pickle_by_value(totals)
    settings = {**SETTINGS, "spark.sql.shuffle.partitions": job["tasks"]}
    with (
        SparkSession.builder.master(f"local[{job['tasks']}]")
        .config(map=settings)
        .getOrCreate() as spark
    ):
        run(spark, job, "warmUp")
        before = family_cpu_seconds(os.getpid())
        events = run(spark, job, "input")
        result = {"cpuSeconds": family_cpu_seconds(os.getpid()) - before, "events": events}
    Path("result.json").write_text(json.dumps(result))


main(json.loads(sys.argv[1]))
