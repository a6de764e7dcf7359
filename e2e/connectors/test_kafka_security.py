import base64
import json
import socket
import struct
import threading
import time
from urllib.parse import parse_qs, urlparse

import pytest
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from connectors.services.kafka import PASSWORD, TOKEN_SECONDS, USER, token
from harness import web
from harness.certificates import PASSWORD as STORE_PASSWORD

MODULES = "kafkashaded.org.apache.kafka.common.security"
TLS = {"security.protocol": "SSL", "ssl.ca.location": "keys/ca.crt"}
SASL = TLS | {"security.protocol": "SASL_SSL"}
SCRAM = SASL | {"sasl.mechanism": "SCRAM-SHA-512", "sasl.username": USER}
JAVA_TLS = {
    "security.protocol": "SSL",
    "ssl.truststore.location": "keys/trust.p12",
    "ssl.truststore.password": STORE_PASSWORD,
}
ACCEPTED = {
    "tls": ("TLS", TLS),
    "mutual": (
        "MUTUAL",
        TLS
        | {"ssl.certificate.location": "keys/client.crt", "ssl.key.location": "keys/client.key"},
    ),
    "java-stores": (
        "MUTUAL",
        JAVA_TLS
        | {"ssl.keystore.location": "keys/client.p12", "ssl.keystore.password": STORE_PASSWORD},
    ),
    "java-pem": (
        "MUTUAL",
        TLS | {"ssl.keystore.type": "PEM", "ssl.keystore.location": "keys/client.pem"},
    ),
    "plain-jaas": (
        "SASL",
        SASL
        | {
            "sasl.jaas.config": f"{MODULES}.plain.PlainLoginModule required\n"
            f" username='{USER}' password={json.dumps(PASSWORD)};"
        },
    ),
    "scram": ("SASL", SCRAM | {"sasl.password": f"{USER}-secret"}),
    "scram-256": (
        "SASL",
        SCRAM | {"sasl.mechanism": "SCRAM-SHA-256", "sasl.password": f"{USER}-secret"},
    ),
}
REFUSED = {
    "password": ("SASL", SCRAM | {"sasl.password": "mistaken"}, 1, "were refused"),
    "authority": (
        "TLS",
        TLS | {"ssl.ca.location": "keys/stranger.crt"},
        1,
        "certificate verify failed",
    ),
    "no-certificate": ("MUTUAL", TLS, 1, "certificate"),
    "jks": ("TLS", JAVA_TLS | {"ssl.truststore.location": "keys/trust.jks"}, 2, "keytool"),
    "store-password": (
        "TLS",
        JAVA_TLS | {"ssl.truststore.password": "mistaken"},
        2,
        "password` is wrong",
    ),
    "jaas": (
        "SASL",
        SASL | {"sasl.jaas.config": 'PlainLoginModule password="mistaken'},
        2,
        "write it like",
    ),
    "no-protocol": (
        "SASL",
        {"sasl.mechanism": "PLAIN", "sasl.password": "mistaken"},
        2,
        "security.protocol",
    ),
}


@pytest.fixture
def secured(job, kafka, certificates):
    """Has the job copy one new topic to another with these settings, and returns both."""
    (job.folder / "keys").symlink_to(certificates)

    def configure(listener, settings):
        named = {"bootstrap.servers": kafka.addresses[listener]} | settings
        options = {f"kafka.{name}": value for name, value in named.items()}
        topic, copy = kafka.topic(1), kafka.topic(1)
        job.read(kafka.source(topic, **options))
        job.write("kafka", topic=copy, valueFormat="json", **options)
        return topic, copy

    return configure


@pytest.mark.parametrize("case", ACCEPTED)
def test_each_kind_of_security_reads_and_writes(job, kafka, secured, case):
    topic, copy = secured(*ACCEPTED[case])
    kafka.send(topic, [7])
    job.run()
    assert [record.value() for record in kafka.records(copy, 1)] == [b'{"id":7}']


@pytest.mark.parametrize("case", REFUSED)
def test_wrong_credentials_say_so_and_are_not_shown(job, secured, case):
    listener, settings, status, words = REFUSED[case]
    secured(listener, settings)
    log = job.run(status)
    assert words in log and "mistaken" not in log and "do not answer" not in log


def test_tokens_are_fetched_and_renewed(job, kafka, secured, certificates):
    def issue(request):
        form, login = parse_qs(request.body.decode()), base64.b64encode(b"app:right").decode()
        assert form == {"grant_type": ["client_credentials"], "scope": ["a b"]}
        if request.headers["authorization"] != f"Basic {login}":
            return request.reply(401, {"error": "invalid_client"})
        request.reply(200, {"access_token": token("app"), "expires_in": TOKEN_SECONDS})

    def with_secret(secret):
        login = (
            f'OAuthBearerLoginModule required clientId="app" clientSecret="{secret}" scope="a b"'
        )
        settings = {
            "sasl.jaas.config": f'{MODULES}.oauthbearer.{login} extension_cluster="one";',
            "sasl.oauthbearer.token.endpoint.url": url,
            "https.ca.location": "keys/ca.crt",
        }
        return secured("SASL", SASL | settings)

    with web.serving(issue, certificates) as url:
        with_secret("wrong")
        assert "invalid_client" in job.error(1)
        topic, copy = with_secret("right")
        with job.running():
            kafka.send(topic, [1])
            job.until("a row", job.input_rows)
            time.sleep(TOKEN_SECONDS + 1)
            kafka.send(topic, [2])
            job.until("a row after the first tokens' end", lambda: job.input_rows() == 2)
    assert len(kafka.records(copy, 1)) == 2
    assert len({event["runId"] for event in job.progress()}) == 1


def hear_sasl(listener, heard):
    """Plays a broker as far as a client's first SASL message, which it refuses."""
    with listener.accept()[0] as connection, connection.makefile("rb") as stream:
        while not heard:
            request = stream.read(struct.unpack(">i", stream.read(4))[0])
            key, version, correlation = struct.unpack(">hhi", request[:8])
            if key == 18:
                versions = struct.pack(">i9h", 3, 17, 0, 1, 18, 0, 0, 36, 0, 0)
                body = struct.pack(">h", 35 if version else 0) + versions
            elif key == 17:
                body = struct.pack(">hih", 0, 1, 11) + b"OAUTHBEARER"
            else:
                heard.append(request.split(b"auth=Bearer ")[1].split(b"\x01")[0])
                body = struct.pack(">hhi", 58, -1, 0)
            connection.sendall(struct.pack(">ii", len(body) + 4, correlation) + body)


def test_the_token_for_amazon_msk_is_signed_as_botocore_signs_it(job):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        heard = []
        threading.Thread(target=hear_sasl, args=(listener, heard), daemon=True).start()
        options = {
            "kafka.bootstrap.servers": f"127.0.0.1:{listener.getsockname()[1]}",
            "kafka.security.protocol": "SASL_PLAINTEXT",
            "kafka.sasl.jaas.config": "software.amazon.msk.auth.iam.IAMLoginModule required;",
        }
        job.env |= {"AWS_REGION": "eu-west-1", "AWS_SESSION_TOKEN": "a+b/c="}
        job.read({"format": "kafka", "options": options | {"subscribe": "t"}})
        assert "were refused" in job.error(1)
    url = urlparse(base64.urlsafe_b64decode(heard[0] + b"==").decode())
    query = {name: value for name, (value,) in parse_qs(url.query).items()}
    assert url.netloc == "kafka.eu-west-1.amazonaws.com"
    assert (query["Action"], query["X-Amz-Security-Token"]) == ("kafka-cluster:Connect", "a+b/c=")
    signature, _ = query.pop("X-Amz-Signature"), query.pop("User-Agent")
    # Only its signature is computed: it is never sent.
    request = AWSRequest("GET", f"https://{url.netloc}/", params=query)
    request.context["timestamp"] = query["X-Amz-Date"]
    keys = Credentials(job.env["AWS_ACCESS_KEY_ID"], job.env["AWS_SECRET_ACCESS_KEY"])
    signer = SigV4QueryAuth(keys, "kafka-cluster", "eu-west-1")
    text = signer.string_to_sign(request, signer.canonical_request(request))
    assert signer.signature(text, request) == signature
