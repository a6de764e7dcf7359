"""What the benchmarks share of running Spark and Flink."""

from collections.abc import Mapping

PEERS = ("spark", "flink")
# These stay apart under the common kinds of colour blindness.
COLOURS = {"rillway": "#0072b2", "spark": "#e69f00", "flink": "#cc79a7"}


def without_installations(env: Mapping[str, str]) -> dict[str, str]:
    """Another installation's settings would replace the pinned ones."""
    foreign = ("SPARK_", "PYSPARK_", "HADOOP_", "FLINK_")
    return {name: value for name, value in env.items() if not name.startswith(foreign)}
