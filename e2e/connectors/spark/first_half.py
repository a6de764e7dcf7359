"""Runs the first half of a stream in Spark. Its arguments: the jars' folder, a job as JSON."""

import json
import sys

import pyspark
from pyspark.sql import SparkSession

jars, job = sys.argv[1], json.loads(sys.argv[2])
settings = {
    "spark.master": "local[1]",
    "spark.ui.enabled": "false",
    # Delta brings older versions of some of Spark's own jars.
    "spark.driver.extraClassPath": f"{pyspark.__path__[0]}/jars/*:{jars}/*",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.databricks.delta.snapshotPartitions": "1",
}
spark = SparkSession.builder.config(map=settings).getOrCreate()
if "count" in job:
    ids = spark.read.format(job["count"]).load(job["path"]).select("id").collect()
    sys.exit(sorted(id for (id,) in ids) != list(range(job["rows"])))
records = spark.readStream.format("kafka").options(**job["kafka"]).load()
records = records.selectExpr("from_json(string(value), 'id INT').id")
files = spark.readStream.schema("id INT").option("maxFilesPerTrigger", 1).json(job["files"])
writer = records.toDF("id").union(files).writeStream.format(job["format"])
writer = writer.trigger(**job["trigger"]).option("checkpointLocation", job["checkpoint"])
writer.start(job["path"]).awaitTermination()
