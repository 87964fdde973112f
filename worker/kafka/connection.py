"""Makes Kafka clients. A user's properties override our defaults, but not what correctness rests on."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer
from confluent_kafka.admin import AdminClient

from worker.errors import Unavailable, UsageError
from worker.kafka.msk import with_iam_login

DEFAULT_SERVERS = "localhost:9092"

C = TypeVar("C")
log = logging.getLogger("pbv.kafka")

_COMMON = {"client.id": "pbv", "log_level": 2, "socket.nagle.disable": True, "reconnect.backoff.max.ms": 1000}
# A prefetched record takes about 400 bytes beside its own, and a fetch can unpack to many times its size.
_CONSUMER = {
    "fetch.queue.backoff.ms": 2,
    "queued.min.messages": 40_000,
    "queued.max.messages.kbytes": 8 << 10,
    "max.partition.fetch.bytes": 512 << 10,
}
# A killed worker is missed after the session timeout, and the others hear of it at their next heartbeat.
_CLASSIC_GROUP = {
    "session.timeout.ms": 9000,
    "heartbeat.interval.ms": 500,
}


class Connection:
    def __init__(
        self, bootstrap_servers: str | None = None, properties: Mapping[str, Any] | None = None
    ) -> None:
        self._properties = dict(properties or {})
        listed = self._properties.pop("metadata.broker.list", None)
        self.servers = (
            bootstrap_servers or self._properties.get("bootstrap.servers") or listed or DEFAULT_SERVERS
        )
        self._properties = with_iam_login(self._properties, self.servers)
        self.last_error: KafkaError | None = None
        self.logs_errors = False

    def admin(self) -> AdminClient:
        return self._make(AdminClient, {}, {"allow.auto.create.topics": False})

    def producer(self, defaults: Mapping[str, Any], required: Mapping[str, Any] | None = None) -> Producer:
        always = {"enable.idempotence": True, "acks": "all", "allow.auto.create.topics": False}
        return self._make(Producer, defaults, {**always, **(required or {})})

    def consumer(
        self, group: str, required: Mapping[str, Any], defaults: Mapping[str, Any] | None = None
    ) -> Consumer:
        classic = self._properties.get("group.protocol", "classic") == "classic"
        always = {
            "group.id": group,
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "isolation.level": "read_committed",
        }
        if classic:
            always["partition.assignment.strategy"] = "cooperative-sticky"
        ours = {**_CONSUMER, **(_CLASSIC_GROUP if classic else {}), **(defaults or {})}
        return self._make(Consumer, ours, {**always, **required})

    def _make(
        self, kind: Callable[[dict[str, Any]], C], defaults: Mapping[str, Any], required: Mapping[str, Any]
    ) -> C:
        fixed = {"bootstrap.servers": self.servers, "error_cb": self._on_error, **required}
        try:
            return kind({**_COMMON, **defaults, **self._properties, **fixed})
        except KafkaException as error:
            raise UsageError(f"A Kafka property is not usable: {self._redact(error.args[0].str())}") from None

    def _on_error(self, error: KafkaError) -> None:
        _raise_if_fatal(error)
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            return
        if self.logs_errors:
            log.warning("%s", self._redact(error.str()))
        self.last_error = error

    def last_problem(self) -> str:
        return self._redact(self.last_error.str()) if self.last_error else "it did not answer"

    def _redact(self, message: str) -> str:
        """librdkafka quotes the values that it rejects."""
        for key, value in self._properties.items():
            if value and any(
                word in key for word in ("password", "secret", "key.pem", "jaas", "oauthbearer.config")
            ):
                message = message.replace(str(value), "***")
        return message


def poll_batch(consumer: Consumer, most: int, timeout_s: float) -> list[Message]:
    """Waits for one record and takes whatever else is ready. `consume` alone would wait for all of them.

    A consumer's fatal error comes as a message, once, and the consumer then stays silent for ever.
    """
    if (first := consumer.poll(timeout_s)) is None:
        return []
    messages = [first, *consumer.consume(most - 1, 0)]
    for error in filter(None, map(Message.error, messages)):
        _raise_if_fatal(error)
    return messages


def close_member(consumer: Consumer) -> None:
    """Closes a member of a group, once the callbacks of any waiting rebalance have run.

    `close` would run them too, but maybe after librdkafka has shut the group down. A commit then aborts the
    process, and other calls never return. Unsubscribing first can make `close` forget to leave the group.
    """
    consumer.poll(0)
    consumer.close()


def _raise_if_fatal(error: KafkaError) -> None:
    if error.fatal() or error.code() == KafkaError._FATAL:
        raise Unavailable(f"A Kafka client has failed for good: {error.str().rstrip('.')}.")


def is_end(message: Message) -> bool:
    """Whether this is the event for reaching a partition's end. Its offset is that end."""
    error = message.error()
    return error is not None and error.code() == KafkaError._PARTITION_EOF


def headers_of(message: Message) -> list[tuple[str, bytes | None]]:
    try:
        return list(message.headers() or [])  # type: ignore[arg-type]
    except (UnicodeError, SystemError):  # a header's name is not UTF-8
        return []


def produce(producer: Producer, topic: str, **record: Any) -> None:
    """Waits for room in the producer's queue, where `Producer.produce` would raise."""
    while True:
        try:
            producer.produce(topic, **record)
        except BufferError:
            producer.poll(0.05)
        else:
            return


@contextmanager
def clear_errors() -> Iterator[None]:
    """Turns a Kafka client's exception into an error of one line."""
    try:
        yield
    except KafkaException as error:
        raise Unavailable(f"Kafka failed: {error.args[0].str()}.") from None
