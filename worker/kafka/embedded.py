"""The broker inside librdkafka. It keeps 5 MiB a partition, in memory, and never compacts."""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Producer

# With the defaults, joining a group takes 3 s and an empty fetch sleeps for half a second.
PROPERTIES = {"group.protocol": "consumer", "fetch.wait.max.ms": "10"}


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Yields its address, a loopback port that other processes can use too."""
    with Producer({"test.mock.num.brokers": 1, "log_level": 2}) as host:
        (broker,) = host.list_topics(timeout=10).brokers.values()
        yield f"{broker.host}:{broker.port}"
