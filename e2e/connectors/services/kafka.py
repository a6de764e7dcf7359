"""One Apache Kafka broker, with a listener for each kind of security."""

import base64
import json
import os
import secrets
import subprocess
import time
from contextlib import closing, contextmanager
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from harness import store, wait
from harness.broker import TIMEOUT_SECONDS, Broker
from harness.server import Server

USER, PASSWORD = "alice", 'a "quoted" secret'
PROTOCOLS = {"PLAINTEXT": "PLAINTEXT", "TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL"}
TOKEN_SECONDS = 4


class Kafka:
    def __init__(self, addresses, process):
        self.addresses, self.address, self.process = addresses, addresses["PLAINTEXT"], process
        self.admin, self.broker = AdminClient(self.settings()), Broker(self.address)

    def settings(self, **more):
        named = {name.replace("_", "."): value for name, value in more.items()}
        return {"bootstrap.servers": self.address, "log_level": 0} | named

    def topic(self, partitions=2, name=None, **config):
        name = name or f"t{secrets.token_hex(4)}"
        config = {key.replace("_", "."): value for key, value in config.items()}
        new = NewTopic(name, partitions, 1, config=config)
        self.admin.create_topics([new])[name].result(TIMEOUT_SECONDS)
        self.broker.wait_until_served((name,), partitions)
        return name

    def options(self, **more):
        return {"kafka.bootstrap.servers": self.address} | more

    def source(self, topic, schema="id INT", **more):
        options = {"subscribe": topic, "valueFormat": "json", "startingOffsets": "earliest"} | more
        options = {name: value for name, value in options.items() if value is not None}
        source = {"format": "kafka", "options": self.options(**options)}
        return source | ({"schema": schema} if schema else {})

    def producer(self, **settings):
        return Producer(self.settings(linger_ms=1, **settings))

    def send(self, topic, ids, producer=None, **fields):
        records = [{"value": json.dumps({"id": id})} | fields for id in ids]
        self.produce(topic, records, producer)

    def produce(self, topic, records, producer=None):
        producer, failures = self.producer() if producer is None else producer, []
        for record in records:
            producer.produce(topic, on_delivery=lambda error, _: failures.append(error), **record)
        assert producer.flush(TIMEOUT_SECONDS) == 0 and not any(failures)

    def records(self, topic, partitions=2):
        settings = self.settings(group_id="tests", enable_partition_eof=True, fetch_wait_max_ms=10)
        found, ended = [], set()
        with closing(Consumer(settings | {"enable.auto.commit": False})) as consumer:
            consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in range(partitions)])
            while len(ended) < partitions:
                record = consumer.poll(TIMEOUT_SECONDS)
                if record.error():
                    assert record.error().code() == KafkaError._PARTITION_EOF
                    ended.add(record.partition())
                else:
                    found.append(record)
        return found

    def wait_for_end(self, topic, partition, offset):
        """A transaction's markers are written after it has ended."""
        asked = {TopicPartition(topic, partition): OffsetSpec.latest()}

        def end():
            return next(iter(self.admin.list_offsets(asked).values())).result().offset

        wait.until("a marker", lambda: end() >= offset, 0.02)

    def partitions_by_java(self, keys, count):
        source, jars = Path(__file__).with_name("Partitions.java"), os.environ["RILLWAY_KAFKA_JARS"]
        printed = subprocess.check_output(["java", "-cp", f"{jars}/*", source, str(count), *keys])
        return dict(zip(keys, map(int, printed.split()), strict=True))

    def restart(self):
        self.process.stop()
        self.process.start()
        wait.until("Kafka to answer", lambda: self.admin.list_topics(timeout=TIMEOUT_SECONDS))


def token(subject):
    """Kafka's own validator takes a JSON web token with no signature."""
    claims = {"sub": subject, "iat": int(time.time()), "exp": time.time() + TOKEN_SECONDS}
    parts = [json.dumps(part).encode() for part in ({"alg": "none"}, claims)]
    return "".join(base64.urlsafe_b64encode(part).decode().rstrip("=") + "." for part in parts)


@contextmanager
def running(folder, certificates):
    addresses, controller = {name: store.free_address() for name in PROTOCOLS}, store.free_address()
    listeners = ",".join(f"{name}://{address}" for name, address in addresses.items())
    protocols = ",".join(f"{name}:{protocol}" for name, protocol in PROTOCOLS.items())
    sasl, module = "listener.name.sasl", "org.apache.kafka.common.security"
    escaped = PASSWORD.replace('"', r"\\\"")
    settings = {
        "listeners": f"{listeners},CONTROLLER://{controller}",
        "advertised.listeners": listeners,
        "listener.security.protocol.map": f"{protocols},CONTROLLER:PLAINTEXT",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificates / "server.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificates / "ca.crt",
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        f"{sasl}.plain.sasl.jaas.config": (
            f'{module}.plain.PlainLoginModule required user_{USER}="{escaped}";'
        ),
        f"{sasl}.scram-sha-256.sasl.jaas.config": f"{module}.scram.ScramLoginModule required;",
        f"{sasl}.scram-sha-512.sasl.jaas.config": f"{module}.scram.ScramLoginModule required;",
        f"{sasl}.oauthbearer.sasl.jaas.config": (
            f"{module}.oauthbearer.OAuthBearerLoginModule required"
            ' unsecuredLoginStringClaim_sub="broker";'
        ),
        f"{sasl}.oauthbearer.connections.max.reauth.ms": TOKEN_SECONDS * 1000,
        "log.cleaner.backoff.ms": 200,
        # A broker that was killed may come back at once.
        "broker.session.timeout.ms": 2000,
        "broker.heartbeat.interval.ms": 500,
    }
    jvm = ["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    login = f"[name={USER},password={USER}-secret]"
    scram = [f"--add-scram=SCRAM-SHA-{bits}={login}" for bits in (256, 512)]
    broker, jars = Broker(addresses["PLAINTEXT"]), Path(os.environ["RILLWAY_KAFKA_JARS"])
    command = broker.prepare(folder / "kafka", controller, jars, jvm, settings, scram)
    with Server(command, broker.address, folder / "kafka.log") as process:
        yield Kafka(addresses, process)
