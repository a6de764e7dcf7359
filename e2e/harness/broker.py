"""A one-broker Apache Kafka in KRaft mode, and its topics."""

import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewPartitions, NewTopic

from harness import store, wait

TIMEOUT_SECONDS = 60

_CLUSTER_ID = "cmlsbHdheS10ZXN0LWthZg"


@dataclass(frozen=True)
class Broker:
    address: str

    def prepare(
        self,
        folder: Path,
        controller: str,
        jars: Path,
        jvm: list[str],
        more: Mapping[str, object] | None = None,
        format_flags: Sequence[str] = (),
    ) -> list[str]:
        """Format a new folder, and return the command that serves it with `more` settings."""
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "advertised.listeners": f"PLAINTEXT://{self.address}",
            "log.dirs": folder / "data",
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            # Else a deleted topic's files go a minute later, in the middle of something else.
            "log.segment.delete.delay.ms": 1000,
            # It shares a few cores with all else, where the usual 3 and 8 only take turns.
            "num.network.threads": 1,
            "num.io.threads": 2,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            **(more or {}),
        }
        folder.mkdir()
        file = folder / "server.properties"
        file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        java = ["java", *jvm, "-cp", f"{jars}/*"]
        command = [*java, "kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID, "-c", str(file)]
        done = subprocess.run(
            [*command, *format_flags], capture_output=True, text=True, errors="replace"
        )
        if done.returncode:
            raise OSError(f"Kafka did not format {folder}:\n{(done.stdout + done.stderr)[-2000:]}")
        return [*java, "kafka.Kafka", str(file)]

    def wait_until_listening(self, check_alive: Callable[[], None]) -> None:
        def listening() -> bool:
            check_alive()
            return store.is_listening(self.address)

        wait.until("Kafka to listen", listening)

    def create_topics(self, *names: str, partitions: int) -> None:
        admin = self._admin()
        new = [NewTopic(name, partitions, 1) for name in names]
        for creation in admin.create_topics(new).values():
            creation.result(TIMEOUT_SECONDS)
        self.wait_until_served(names, partitions)

    def grow_topic(self, name: str, partitions: int) -> None:
        """Give it so many partitions in all."""
        admin = self._admin()
        admin.create_partitions([NewPartitions(name, partitions)])[name].result(TIMEOUT_SECONDS)
        self.wait_until_served((name,), partitions)

    def delete_topics(self, *names: str) -> None:
        admin = self._admin()

        def present() -> list[str]:
            found = admin.list_topics(timeout=TIMEOUT_SECONDS).topics
            return [name for name in names if name in found]

        if doomed := present():
            for deletion in admin.delete_topics(doomed).values():
                deletion.result(TIMEOUT_SECONDS)
            wait.until(f"the topics {doomed} to go", lambda: not present())

    def wait_until_served(self, names: tuple[str, ...], partitions: int) -> None:
        admin = self._admin()

        def served() -> bool:
            found = admin.list_topics(timeout=TIMEOUT_SECONDS).topics
            return all(
                name in found and len(found[name].partitions) == partitions for name in names
            )

        wait.until(f"the topics {names}", served)

    def _admin(self) -> AdminClient:
        return AdminClient({"bootstrap.servers": self.address})


@contextmanager
def running(scratch: Path, jars: Path, jvm: list[str]) -> Iterator[Broker]:
    """Start a broker on loopback, with these JVM flags. Its data and log go below the folder."""
    broker = Broker(store.free_address())
    home = scratch / "kafka"
    command = broker.prepare(home, store.free_address(), jars, jvm)
    log = home / "kafka.log"
    with log.open("wb") as output:
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    def check_alive() -> None:
        if server.poll() is not None:
            raise OSError(f"Kafka ended:\n{log.read_text(errors='replace')[-2000:]}")

    try:
        broker.wait_until_listening(check_alive)
        yield broker
    finally:
        server.kill()
        server.wait()
