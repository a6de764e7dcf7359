"""Runs in Spark's environment: the jobs that `resident` describes, each a spec like Rillway's."""

import json
import time
from itertools import count
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession, functions

spark = SparkSession.builder.getOrCreate()


def read(source: dict[str, Any]) -> DataFrame:
    reader = spark.readStream.format(source["format"]).options(**source["options"])
    if source["format"] == "kafka":
        row = functions.from_json(functions.col("value").cast("string"), source["schema"])
        rows = reader.load().select(row.alias("row")).select("row.*")
    else:
        rows = reader.schema(source["schema"]).load()
    if watermark := source.get("watermark"):
        return rows.withWatermark(watermark["column"], watermark["delay"])
    return rows


def run(job: dict[str, Any], home: Path) -> None:
    for source in job["sources"]:
        read(source).createOrReplaceTempView(source["name"])
    if lookup := job.get("lookup"):
        table = spark.read.csv(lookup["path"], schema=lookup["schema"])
        functions.broadcast(table.cache()).createOrReplaceTempView(lookup["name"])
    writer = spark.sql(job["sql"]).writeStream.outputMode(job["sink"]["outputMode"])
    writer = writer.option("checkpointLocation", str(home / "checkpoint"))
    if job["keep"]:
        writer = writer.foreachBatch(lambda rows, batch: rows.write.json(f"{home}/rows/{batch:05}"))
    else:
        writer = writer.format("noop")
    (home / "started").touch()
    query = writer.trigger(availableNow=True).start()
    query.awaitTermination()
    progress = [json.loads(event.json) for event in query.recentProgress]
    (home / "progress.json").write_text(json.dumps(progress))


for number in count():
    home = Path.cwd() / str(number)
    while not (home / "job.json").exists():
        time.sleep(0.02)
    run(json.loads((home / "job.json").read_text()), home)
    (home / "done").touch()
