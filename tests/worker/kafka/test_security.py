"""SASL/SCRAM over TLS, with exactly the ACLs that the manual lists."""

import base64
import json
import subprocess
import time

import pytest
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from tests.broker.choice import Broker
from tests.broker.local import LocalKafka
from tests.worker.kafka.expected import SMALL, answers, transactions, undisturbed
from worker.kafka.cluster import Cluster
from worker.kafka.connection import Connection

PASSWORDS = {"admin": "admin-secret", "worker": "worker-secret"}
LOGIN = "org.apache.kafka.common.security.scram.ScramLoginModule required "
LOGIN += 'username="admin" password="admin-secret";'
UNSIGNED_TOKENS = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
UNSIGNED_TOKENS += 'unsecuredLoginStringClaim_sub="admin";'


@pytest.fixture(scope="module")
def secured(maven, tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    key, certificate, both = (folder / name for name in ("key.pem", "certificate.pem", "both.pem"))
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", "/CN=kafka"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(request, check=True, capture_output=True)
    both.write_text(key.read_text() + certificate.read_text())
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": both,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificate,
        "sasl.enabled.mechanisms": "SCRAM-SHA-256,OAUTHBEARER",
        "listener.name.clients.oauthbearer.sasl.jaas.config": UNSIGNED_TOKENS,
        "sasl.mechanism.inter.broker.protocol": "SCRAM-SHA-256",
        "listener.name.clients.scram-sha-256.sasl.jaas.config": LOGIN,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:admin;User:ANONYMOUS",  # the controller's own listener is plain
    }
    users = [
        f"--add-scram=SCRAM-SHA-256=[name={name},password={password}]" for name, password in PASSWORDS.items()
    ]
    properties = {
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "SCRAM-SHA-256",
        "ssl.ca.location": str(certificate),
    }
    with LocalKafka(folder, "SASL_SSL", settings, users) as kafka:
        yield Broker(
            kafka.address, properties=properties | {"sasl.username": "admin", "sasl.password": "admin-secret"}
        )


def as_worker(deployment, password):
    """Flags that put the account in a file and the rest in -X."""
    config = deployment.folder / "kafka.properties"
    config.write_text(f"# the worker's account\nsasl.username = worker\nsasl.password={password}\n")
    for name in ("sasl.username", "sasl.password"):
        place = next(i for i, flag in enumerate(deployment.flags) if flag.startswith(name))
        del deployment.flags[place - 1 : place + 1]
    deployment.flags += ["--kafka-config", str(config)]


def grant(deployment):
    topics, prefixed, literal = deployment.topics, ResourcePatternType.PREFIXED, ResourcePatternType.LITERAL
    own = (AclOperation.READ, AclOperation.WRITE, AclOperation.CREATE, AclOperation.DESCRIBE_CONFIGS)
    rights = [(ResourceType.TOPIC, topics.input, literal, AclOperation.READ)]
    rights += [(ResourceType.TOPIC, f"{topics.name}.", prefixed, operation) for operation in own]
    rights += [(ResourceType.GROUP, f"{topics.name}.", prefixed, AclOperation.READ)]
    bindings = [
        AclBinding(*right[:3], "User:worker", "*", right[3], AclPermissionType.ALLOW) for right in rights
    ]
    for future in deployment.admin.create_acls(bindings).values():
        future.result()


def test_a_worker_runs_on_the_listed_acls_and_shows_its_secret_nowhere(secured, deploy):
    deployment = deploy(secured, topic="orders")
    as_worker(deployment, PASSWORDS["worker"])
    refused = deployment.spawn()
    assert (refused.exit_code(), "refuses access to the topic orders" in refused.log) == (3, True)
    grant(deployment)
    worker = deployment.start(*SMALL, "--log-level", "debug")
    deployment.send([*transactions(7500), b"bad"])
    assert answers(deployment) == undisturbed(deployment)
    asked = deployment.cli("query", "--accuracy", "exact", "--limit", "1")
    assert asked.stdout.startswith("exact")
    replies = b"".join(record.value() for record in deployment.read(deployment.topics.replies)).decode()
    assert "secret" not in worker.log + worker.get("/metrics")[1] + replies + asked.stderr


def test_a_wrong_password_gives_one_line_without_it(secured, deploy):
    deployment = deploy(secured)
    as_worker(deployment, "wrong-secret")
    worker = deployment.spawn()
    assert (worker.exit_code(), worker.log.count("\n")) == (3, 1)
    assert ("Authentication failed" in worker.log, "secret" in worker.log) == (True, False)


def test_the_iam_login_signs_in_with_the_signers_token(secured, deploy, monkeypatch):
    """The signer is replaced by one whose tokens this broker takes."""

    def sign(region):
        claims = {"sub": "admin", "iat": time.time() - 1, "exp": time.time() + 900, "region": region}
        parts = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims))
        return ".".join(part.decode().rstrip("=") for part in parts) + ".", claims["exp"] * 1000

    monkeypatch.setattr(MSKAuthTokenProvider, "generate_auth_token", sign)
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    deployment = deploy(secured)
    properties = {"sasl.mechanism": "AWS_MSK_IAM", "ssl.ca.location": secured.properties["ssl.ca.location"]}
    deployment.connection = Connection(secured.address, properties)
    deployment.producer = deployment.connection.producer({})
    deployment.cluster = Cluster(deployment.connection)
    deployment.send([["a"]])
    assert [record.value() for record in deployment.read(deployment.topics.input)] == [b'["a"]']
