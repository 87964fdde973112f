"""Starts the best broker that this machine can run.

PBV_TEST_BROKER forces one: docker, maven, embedded, or the HOST:PORT of one that is running.
"""

import os
import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field

from tests.broker.local import JAVA, SESSION_TIMEOUT_MS, LocalKafka
from worker.kafka import embedded

VARIABLE = "PBV_TEST_BROKER"


@dataclass
class Broker:
    address: str
    real: bool = True
    properties: dict = field(default_factory=dict)
    replicas: int = 1  # of the input topics made on it
    session_timeout_ms: int = 6000  # the shortest that it allows

    @classmethod
    def local(cls, address, **more):
        return cls(address, replicas=address.count(",") + 1, session_timeout_ms=SESSION_TIMEOUT_MS, **more)


def chosen():
    if forced := os.environ.get(VARIABLE):
        known = forced in ("docker", "maven", "embedded") or ":" in forced
        assert known, f"{VARIABLE} must be docker, maven, embedded or HOST:PORT."
        return forced
    return "docker" if _docker_answers() else "maven" if has_maven() else "embedded"


def has_maven():
    return bool(shutil.which("mvn") and shutil.which("java"))


@contextmanager
def running_broker(folder):
    choice = chosen()
    if ":" in choice:
        yield Broker(choice)
    elif choice == "docker":
        with _container() as container:
            yield Broker(container.get_bootstrap_server())
    elif choice == "maven":
        with LocalKafka(folder, java=JAVA) as kafka:
            yield Broker.local(kafka.address)
    else:
        with embedded.embedded_broker() as address:
            yield Broker(address, real=False, properties=embedded.PROPERTIES)


def _container():
    from testcontainers.community.kafka import KafkaContainer

    container = KafkaContainer().with_kraft()
    for name, value in {
        "TRANSACTION_STATE_LOG_REPLICATION_FACTOR": "1",
        "TRANSACTION_STATE_LOG_MIN_ISR": "1",
        "GROUP_INITIAL_REBALANCE_DELAY_MS": "0",
        "LOG_CLEANER_BACKOFF_MS": "500",
        "AUTO_CREATE_TOPICS_ENABLE": "false",
    }.items():
        container.with_env(f"KAFKA_{name}", value)
    return container


def _docker_answers():
    import docker

    try:
        return docker.from_env(timeout=3).ping()
    except (docker.errors.DockerException, OSError):
        return False
