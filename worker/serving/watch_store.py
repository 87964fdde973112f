"""The watches' two topics. Every worker follows the compacted one, which has three keys for a watch:

    NAME            its definition
    NAME/state      what it last reported, so that another worker can go on from there
    NAME/attempts   how many workers in a row have begun to run it and not got through a tick

Writes wait for Kafka, so only the watcher's own thread calls this.
"""

import logging
import time
from typing import TypeVar

import msgspec
from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, Message, TopicPartition

from schemas.reply import Code
from schemas.request import Watch
from worker.engine import requests
from worker.errors import RequestError, Unavailable
from worker.kafka.cluster import Cluster
from worker.kafka.connection import is_end, poll_batch, produce
from worker.kafka.topics import Topics

T = TypeVar("T")
log = logging.getLogger("pbv.watches")

_PATIENCE_S = 5
_STATE, _ATTEMPTS = "/state", "/attempts"
_WEEK_MS = 7 * 24 * 3_600_000


class Reported(msgspec.Struct):
    tick_us: int = 0
    patterns: list[msgspec.Raw] = msgspec.field(default_factory=list)
    error: Code | None = None


class Attempts(msgspec.Struct):
    count: int = 0
    last_us: int = 0


class WatchStore:
    """Its methods raise `KafkaException` if Kafka does not do as asked in time."""

    def __init__(self, cluster: Cluster, topics: Topics) -> None:
        self.watches: dict[str, Watch] = {}
        self.reported: dict[str, Reported] = {}
        self.attempts: dict[str, Attempts] = {}
        self._cluster, self._topics = cluster, topics
        self._read_to = dict.fromkeys(range(self._provide()), 0)
        self._producer = cluster.connection.producer(
            {"linger.ms": 0, "partitioner": "murmur2_random"}, {"message.timeout.ms": _PATIENCE_S * 1000}
        )
        self._consumer = cluster.connection.consumer(
            topics.group("watches"),
            {"auto.offset.reset": "earliest", "enable.partition.eof": True},
            {"fetch.wait.max.ms": 100} if cluster.embedded else {},
        )
        self._consumer.assign([TopicPartition(topics.watches, n, OFFSET_BEGINNING) for n in self._read_to])

    def read(self, timeout_s: float) -> None:
        for message in poll_batch(self._consumer, 256, timeout_s):
            if is_end(message):
                self._read_to[message.partition() or 0] = message.offset() or 0
            elif error := message.error():
                log.warning("Reading %s: %s", self._topics.watches, error.str())
            else:
                self._read_to[message.partition() or 0] = (message.offset() or 0) + 1
                self._apply((message.key() or b"").decode(errors="replace"), message.value())

    def catch_up(self) -> None:
        ends, deadline = self._cluster.ends(self._topics.watches, _PATIENCE_S), time.monotonic() + _PATIENCE_S
        while any(read_to < ends.get(partition, 0) for partition, read_to in self._read_to.items()):
            if time.monotonic() > deadline:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            self.read(0.02)

    def define(self, watch: Watch) -> None:
        if watch.name not in self.watches:
            self._write(self._topics.watches, watch.name + _STATE, [None])
        self.count_attempts(watch.name, None)
        self._write(self._topics.watches, watch.name, [msgspec.json.encode(watch)])

    def remove(self, name: str) -> None:
        for key in (name, name + _STATE, name + _ATTEMPTS):
            self._write(self._topics.watches, key, [None])

    def report(self, name: str, update: list[bytes], reported: Reported) -> None:
        """The update goes first. So a crash between the two repeats it, and never loses it."""
        self._write(self._topics.updates, name, [*update])
        self._write(self._topics.watches, name + _STATE, [msgspec.json.encode(reported)])

    def count_attempts(self, name: str, attempts: Attempts | None) -> None:
        value = None if attempts is None else msgspec.json.encode(attempts)
        self._write(self._topics.watches, name + _ATTEMPTS, [value])

    def close(self) -> None:
        self._consumer.close()

    def _provide(self) -> int:
        cluster, topics = self._cluster, self._topics
        replicas = cluster.describe(topics.input).replicas
        cluster.ensure(topics.updates, 1, {}, {"retention.ms": str(_WEEK_MS)}, replicas)
        partitions = cluster.ensure(
            topics.watches, 1, {"cleanup.policy": "compact"}, {"segment.ms": "3600000"}, replicas
        )
        if (
            not cluster.embedded
            and (policy := cluster.setting(topics.watches, "cleanup.policy")) != "compact"
        ):
            raise Unavailable(f"The topic {topics.watches} has cleanup.policy={policy}. Set it to compact.")
        return partitions

    def _apply(self, key: str, value: bytes | None) -> None:
        try:
            if key.endswith(_STATE):
                _put(self.reported, key.removesuffix(_STATE), value, Reported)
            elif key.endswith(_ATTEMPTS):
                _put(self.attempts, key.removesuffix(_ATTEMPTS), value, Attempts)
            else:
                self.watches.pop(key, None)
                if (
                    value is not None
                    and isinstance(watch := requests.parse(value), Watch)
                    and watch.name == key
                ):
                    self.watches[key] = watch
        except (RequestError, msgspec.DecodeError, UnicodeError) as error:
            log.warning("The record %.80r of %s is left out: %s", key, self._topics.watches, error)

    def _write(self, topic: str, key: str, values: list[bytes | None]) -> None:
        outcomes: list[KafkaError | None] = []

        def on_delivery(error: KafkaError | None, _message: Message) -> None:
            outcomes.append(error)

        for value in values:
            produce(self._producer, topic, key=key, value=value, on_delivery=on_delivery)
        self._producer.flush(2 * _PATIENCE_S)
        if len(outcomes) < len(values) or any(outcomes):
            raise KafkaException(next(filter(None, outcomes), KafkaError(KafkaError._MSG_TIMED_OUT)))


def _put(held: dict[str, T], name: str, value: bytes | None, kind: type[T]) -> None:
    held.pop(name, None)
    if value is not None:
        held[name] = msgspec.json.decode(value, type=kind)
