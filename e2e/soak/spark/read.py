"""Runs in Spark's environment: read.py JARS RESULT URL... writes each URL's rows, as JSON."""

import json
import os
import sys
from pathlib import Path

from pyspark.sql import SparkSession

jars, result, *urls = sys.argv[1:]
S3A = {
    "endpoint": os.environ["AWS_ENDPOINT_URL"],
    "endpoint.region": os.environ["AWS_REGION"],
    "path.style.access": "true",
    "connection.ssl.enabled": "false",
    # The default chain would go on to ask a cloud's metadata service.
    "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
    "access.key": os.environ["AWS_ACCESS_KEY_ID"],
    "secret.key": os.environ["AWS_SECRET_ACCESS_KEY"],
    # The default one sets up prefetching for each file, and these are many and small.
    "input.stream.type": "classic",
}
SETTINGS = {
    "spark.master": "local[2]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.extraClassPath": f"{jars}/*",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    **{f"spark.hadoop.fs.s3a.{name}": value for name, value in S3A.items()},
}

spark = SparkSession.builder.config(map=SETTINGS).getOrCreate()
rows = {}
for url in urls:
    frame = spark.read.parquet(url).select("id", "key", "shard")
    # Where it finds no log, Spark silently lists the folder instead.
    if "MetadataLogFileIndex" not in frame._jdf.queryExecution().executedPlan().toString():
        sys.exit(f"Spark does not read {url} through its _spark_metadata")
    rows[url] = [list(row) for row in frame.collect()]
Path(result).write_text(json.dumps(rows))
spark.stop()
