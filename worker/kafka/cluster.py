"""Asks the cluster about topics and offsets, on a client of its own so that no fetch is in the way."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import ConfigResource, OffsetSpec, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from worker.errors import Unavailable
from worker.kafka.connection import Connection

TIMEOUT_S = 15.0

_PATIENCE_AFTER_AN_ERROR_S = 2.0
_BROKERS_DEFAULT = -1
_FIRST_ATTEMPT_S = 2.0
_RETRY_S = 0.05
_EMBEDDED_ID = "mockCluster"
_REFUSALS_OF_A_NEW_TOPIC = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_REPLICATION_FACTOR,
)
_NO_ID = ("", "AAAAAAAAAAAAAAAAAAAAAA")  # brokers from before topic ids give the zero one


class Description(NamedTuple):
    id: str  # empty if the broker has none
    partitions: int  # 0 if there is no such topic
    replicas: int


def same_topic(one_id: str, other_id: str) -> bool:
    """As far as can be told."""
    return one_id == other_id or one_id in _NO_ID or other_id in _NO_ID


class Cluster:
    """Connects at once. Later calls raise `KafkaException` if the broker goes away."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._admin = connection.admin()
        self._partitions: dict[str, int] = {}
        # librdkafka's mock cluster has no topic administration: it makes a topic when asked about it.
        self.embedded = self._connect().startswith(_EMBEDDED_ID)

    def poll(self) -> None:
        """Serves the client's queued errors."""
        self._admin.poll(0)

    def partitions(self, topic: str, timeout_s: float = TIMEOUT_S) -> int:
        """0 if there is no such topic."""
        found = self._admin.list_topics(topic, timeout_s).topics[topic]
        if found.error and found.error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise Unavailable(
                f"Kafka refuses access to the topic {topic}. Grant the ACLs in docs/operations.md."
            )
        if found.error and found.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise KafkaException(found.error)
        return len(found.partitions)

    def require(self, topic: str, remedy: str) -> int:
        """The topic's number of partitions."""
        if partitions := self.partitions(topic):
            return partitions
        raise Unavailable(f"There is no topic {topic} at {self.connection.servers}. {remedy}")

    def starts(self, topic: str, timeout_s: float = TIMEOUT_S) -> dict[int, int]:
        return self._offsets(topic, OffsetSpec.earliest(), timeout_s)  # type: ignore[no-untyped-call]

    def ends(self, topic: str, timeout_s: float = TIMEOUT_S) -> dict[int, int]:
        """The last stable offsets, since a reader cannot get past an open transaction."""
        return self._offsets(topic, OffsetSpec.latest(), timeout_s)  # type: ignore[no-untyped-call]

    def ask_for_ends(self, topic: str, timeout_s: float) -> Callable[[float], dict[int, int] | None] | None:
        """Returns at once, with the function that waits so many seconds for the `ends`.

        That gives None if they are late, or if anything has changed or failed: `ends` deals with those.
        """
        if self.embedded or not (partitions := self._partitions.get(topic)):
            return None
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        offsets = self._list_offsets(topic, partitions, latest, timeout_s, IsolationLevel.READ_COMMITTED)
        described = self._admin.describe_topics(TopicCollection([topic]), request_timeout=timeout_s)[topic]

        def wait(seconds: float) -> dict[int, int] | None:
            with suppress(KafkaException, TimeoutError):
                if len(described.result(seconds).partitions) == partitions:
                    return _offsets_of(offsets, seconds)
            return None

        return wait

    def high_watermarks(self, topic: str, timeout_s: float = TIMEOUT_S) -> dict[int, int]:
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        return self._offsets(topic, latest, timeout_s, IsolationLevel.READ_UNCOMMITTED)

    def describe(self, topic: str, timeout_s: float = TIMEOUT_S) -> Description:
        if self.embedded:
            return Description("", self.partitions(topic, timeout_s), 1)
        asked = self._admin.describe_topics(TopicCollection([topic]), request_timeout=timeout_s)
        try:
            found = asked[topic].result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise
            return Description("", 0, 0)
        # A reassignment adds replicas for a while, so the least is the one that was meant.
        replicas = min((len(partition.replicas) for partition in found.partitions), default=0)
        topic_id = str(found.topic_id)
        return Description("" if topic_id in _NO_ID else topic_id, len(found.partitions), replicas)

    def is_deleted(self, topic: str, timeout_s: float = TIMEOUT_S) -> bool:
        """For a topic that a broker did not know. That broker may only lag, so this asks the controller."""
        asked = self._admin.create_topics([NewTopic(topic, 1)], request_timeout=timeout_s, validate_only=True)
        if not (failure := asked[topic].exception()):
            return True
        return failure.args[0].code() in _REFUSALS_OF_A_NEW_TOPIC

    def setting(self, topic: str, name: str) -> str:
        resource = ConfigResource(ResourceType.TOPIC, topic)
        return str(
            self._admin.describe_configs([resource], request_timeout=TIMEOUT_S)[resource].result()[name].value
        )

    def has_members(self, group: str) -> bool:
        """True also where the cluster won't say."""
        try:
            return self.embedded or bool(
                self._admin.describe_consumer_groups([group], request_timeout=2)[group].result().members
            )
        except KafkaException as error:
            return bool(error.args[0].code() != KafkaError.GROUP_ID_NOT_FOUND)

    def ensure(
        self,
        topic: str,
        partitions: int,
        needed: Mapping[str, str],
        wished: Mapping[str, str],
        replicas: int = 1,
    ) -> int:
        """Creates a topic unless it exists, and returns its number of partitions.

        Managed services refuse some settings, so a second try leaves out those that are only wished for.
        """
        if self.embedded:
            self.connection.producer({}, {"allow.auto.create.topics": True}).list_topics(topic, TIMEOUT_S)
        elif not self.partitions(topic):
            shape = partitions, replicas if replicas > 1 else _BROKERS_DEFAULT
            error = self._create(topic, shape, {**wished, **needed}) and self._create(topic, shape, needed)
            if error:
                raise Unavailable(
                    f"Cannot create the topic {topic}: {error.str()} Create it, or grant Create."
                )
        deadline = time.monotonic() + TIMEOUT_S
        while time.monotonic() < deadline:
            with suppress(KafkaException):
                if ends := self.ends(topic):  # not every broker knows a new topic at once
                    return len(ends)
            time.sleep(_RETRY_S)
        raise Unavailable(f"The topic {topic} has a partition without a leader. Check that its brokers run.")

    def _create(self, topic: str, shape: tuple[int, int], settings: Mapping[str, str]) -> KafkaError | None:
        new = NewTopic(topic, *shape, config=dict(settings))
        failure = self._admin.create_topics([new], request_timeout=TIMEOUT_S)[topic].exception()
        return (
            failure.args[0] if failure and failure.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS else None
        )

    def _offsets(
        self,
        topic: str,
        which: OffsetSpec,
        timeout_s: float,
        isolation: IsolationLevel = IsolationLevel.READ_COMMITTED,
    ) -> dict[int, int]:
        """Asks again when a leader has changed, and soon at first, since the old one may never answer."""
        deadline, attempt_s = time.monotonic() + timeout_s, _FIRST_ATTEMPT_S
        while True:
            try:
                return self._ask_offsets(topic, which, min(attempt_s, timeout_s), isolation)
            except KafkaException:
                if (timeout_s := deadline - time.monotonic() - _RETRY_S) < _RETRY_S:
                    raise
            attempt_s = min(2 * attempt_s, TIMEOUT_S)
            time.sleep(_RETRY_S)

    def _ask_offsets(
        self, topic: str, which: OffsetSpec, timeout_s: float, isolation: IsolationLevel
    ) -> dict[int, int]:
        # The number of partitions rarely changes, so the offsets are asked for while it is checked.
        found = self._list_offsets(topic, self._partitions.get(topic, 0), which, timeout_s, isolation)
        self._partitions[topic] = partitions = self.partitions(topic, timeout_s)
        if partitions != len(found):
            found = self._list_offsets(topic, partitions, which, timeout_s, isolation)
        return _offsets_of(found)

    def _list_offsets(
        self, topic: str, partitions: int, which: OffsetSpec, timeout_s: float, isolation: IsolationLevel
    ) -> dict[TopicPartition, Future[Any]]:
        wanted = {TopicPartition(topic, partition): which for partition in range(partitions)}
        options = {"isolation_level": isolation, "request_timeout": timeout_s}
        return self._admin.list_offsets(wanted, **options) if wanted else {}

    def _connect(self) -> str:
        started = time.monotonic()
        while True:
            try:
                return self._admin.cluster_id(timeout=0.5) or ""
            except KafkaException:
                self.poll()
            if time.monotonic() - started > (
                _PATIENCE_AFTER_AN_ERROR_S if self.connection.last_error else TIMEOUT_S
            ):
                raise Unavailable(
                    f"Cannot reach Kafka at {self.connection.servers}: {self.connection.last_problem()}. "
                    "Check --bootstrap-servers, and the security properties in -X or --kafka-config."
                )


def _offsets_of(asked: dict[TopicPartition, Future[Any]], timeout_s: float | None = None) -> dict[int, int]:
    offsets = {where.partition: offset.result(timeout_s).offset for where, offset in asked.items()}
    if min(offsets.values(), default=0) < 0:  # a placeholder, which must not pass for an end
        raise KafkaException(KafkaError(KafkaError.LEADER_NOT_AVAILABLE))
    return offsets
