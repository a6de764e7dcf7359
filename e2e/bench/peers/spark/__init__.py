"""Spark in one JVM, from the environment that holds PySpark."""

from pathlib import Path

QUIET_ON_LOOPBACK = {
    # All traffic goes here, though a streaming shuffle always listens on every address.
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "WARN",
}


def variables(venv: Path) -> dict[str, str]:
    python = str(venv / "bin/python")
    return {
        "PYSPARK_PYTHON": python,
        "PYSPARK_DRIVER_PYTHON": python,
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
