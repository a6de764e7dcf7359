"""Flink with its job manager and task manager in one JVM, from the environment with its jars."""

from collections.abc import Mapping
from pathlib import Path

ON_LOOPBACK = {
    "execution.target": "local",
    "rest.address": "127.0.0.1",
    "rest.bind-address": "127.0.0.1",
    "rest.bind-port": "0",
    "jobmanager.bind-host": "127.0.0.1",
    "taskmanager.bind-host": "127.0.0.1",
    "taskmanager.host": "127.0.0.1",
    # It would ask AWS for temporary credentials.
    "security.delegation.tokens.enabled": False,
}
LOGGING = f"-Dlog4j.configurationFile={Path(__file__).with_name('log4j2.properties')}"


def class_path(venv: Path, connectors: Path) -> str:
    [libraries] = venv.glob("lib/python*/site-packages/pyflink/lib")
    [kafka] = connectors.glob("flink-sql-connector-kafka-*.jar")
    return ":".join(map(str, [*sorted(libraries.glob("*.jar")), kafka]))


def create_table(name: str, columns: str, options: Mapping[str, str]) -> str:
    pairs = ", ".join(f"{_quoted(key)} = {_quoted(value)}" for key, value in options.items())
    return f"CREATE TABLE {name} ({columns}) WITH ({pairs})"


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
