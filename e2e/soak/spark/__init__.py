"""Reads Parquet sinks with Apache Spark."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import store
from soak.processes import SoakError
from soak.stream import Row

PATIENCE_SECONDS = 900


@dataclass(frozen=True)
class Spark:
    python: Path
    jars: Path

    def rows(self, store_address: str, urls: list[str], folder: Path) -> dict[str, list[Row]]:
        log, result = folder / "spark.log", folder / "spark.json"
        # Another installation's settings would replace the pinned Spark.
        env = {
            name: value
            for name, value in store.environment(store_address).items()
            if not name.startswith(("SPARK_", "PYSPARK_", "HADOOP_"))
        }
        env |= {
            "PYSPARK_PYTHON": str(self.python),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        with log.open("wb") as output:
            done = subprocess.run(
                [self.python, Path(__file__).with_name("read.py"), self.jars, result, *urls],
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=PATIENCE_SECONDS,
            )
        if done.returncode:
            raise SoakError(f"Spark failed:\n{log.read_text(errors='replace')[-4000:]}")
        found = json.loads(result.read_text())
        return {url: [Row(*row) for row in found[url]] for url in urls}
