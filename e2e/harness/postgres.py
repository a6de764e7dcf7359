"""Debian's PostgreSQL, with TLS and passwords."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg

from harness import store, wait
from harness.server import Server

PASSWORD = "only-for-tests"
RULES = "hostssl all client 127.0.0.1/32 cert\nhost all all 127.0.0.1/32 scram-sha-256\n"


class Database:
    def __init__(self, process: Server, name: str) -> None:
        self.process, self.name = process, name
        self.url = f"postgres://rillway@{process.address}/{name}"

    def run(self, statement: str) -> list[tuple[Any, ...]]:
        with psycopg.connect(self.url, password=PASSWORD, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def options(self, table: str, **more: object) -> dict[str, object]:
        return {"url": self.url, "password": PASSWORD, "table": table} | more

    def another(self) -> "Database":
        name = f"d{secrets.token_hex(4)}"
        self.run(f"CREATE DATABASE {name}")
        return Database(self.process, name)

    def crash(self) -> None:
        self.process.stop(signal.SIGQUIT)
        self.process.start()
        self.wait_until_ready()

    def wait_until_ready(self) -> None:
        def answers() -> bool:
            try:
                return bool(self.run("SELECT 1"))
            except psycopg.OperationalError:
                return False

        wait.until("PostgreSQL to answer", answers, 0.05)


def programs() -> Path:
    return max(Path("/usr/lib/postgresql").glob("*/bin"))


@contextmanager
def running(certificates: Path) -> Iterator[Database]:
    # It refuses to run as root, and then could not enter pytest's folder.
    user: dict[str, Any] = {"user": "nobody", "group": "nogroup"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        home, address = Path(name), store.free_address()
        (home / "password").write_text(PASSWORD)
        (home / "rules").write_text(RULES)
        for file in ("server.pem", "ca.crt"):
            Path(shutil.copy(certificates / file, home)).chmod(0o600)
        for path in [home, *home.iterdir()] if user else []:
            shutil.chown(path, **user)
        flags = ["-U", "rillway", "--pwfile=password", "-E", "UTF8", "--no-locale", "--no-sync"]
        initdb = [str(programs() / "initdb"), *flags, "data"]
        subprocess.run(initdb, cwd=home, check=True, capture_output=True, **user)
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": address.split(":")[1],
            "unix_socket_directories": "",
            "hba_file": home / "rules",
            "ssl": "on",
            "ssl_cert_file": home / "server.pem",
            "ssl_key_file": home / "server.pem",
            "ssl_ca_file": home / "ca.crt",
            "timezone": "Asia/Kolkata",
        }
        command = [
            str(programs() / "postgres"),
            "-D",
            "data",
            *(f"--{n}={v}" for n, v in settings.items()),
        ]
        process = Server(command, address, home / "log", cwd=home, **user)
        process.start()
        try:
            database = Database(process, "postgres")
            database.wait_until_ready()
            yield database
        finally:
            process.stop(signal.SIGQUIT)
