"""Sends transactions and requests from Python."""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import msgspec
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from schemas import reply as replies
from schemas.request import AnyRequest
from schemas.transaction import Basket, Transaction
from worker.engine import requests
from worker.errors import RequestError, Unavailable, UsageError
from worker.kafka.cluster import Cluster
from worker.kafka.connection import Connection, clear_errors, headers_of, poll_batch, produce
from worker.kafka.topics import Topics

if TYPE_CHECKING:
    import pandas
    import pyarrow

    from worker.engine.answer import Answer

Record = tuple[bytes | None, bytes]

_CORRELATION = "kafka_correlationId"
_FAILOVER_S = 20  # how much longer than its timeout a request takes if its worker is killed
_LOOK_FOR_WORKERS_EVERY_S = 1.5
_REPORT_EVERY = 8192


class Reply(dict[str, Any]):
    """A reply with its parts joined. Its results also come as a table."""

    def to_arrow(self) -> "pyarrow.Table":
        return self._answer().table

    def to_pandas(self) -> "pandas.DataFrame":
        return self._answer().to_pandas()

    def _answer(self) -> "Answer":
        from worker.engine.answer import Answer

        return Answer.of_reply(self)


class Client:
    """One thread at a time may use a client. `kafka` holds librdkafka properties.

    >>> with Client("localhost:9092") as client:                       # doctest: +SKIP
    ...     client.send([["milk", "bread"], {"items": ["milk"], "sequence": "customer-17"}])
    ...     client.query("itemsets", min_support=0.5, interval={"last": "1h"})["results"]
    """

    def __init__(
        self,
        bootstrap_servers: str | None = None,
        topic: str = Topics.input,
        name: str = Topics.name,
        *,
        request_topic: str = "",
        reply_topic: str = "",
        kafka: Mapping[str, Any] | None = None,
    ) -> None:
        self.topics = Topics(topic, name, request_topic, reply_topic)
        self._connection = Connection(bootstrap_servers, kafka)
        self._cluster = Cluster(self._connection)

    def send(self, transactions: Iterable[Iterable[str | int] | Mapping[str, Any]]) -> int:
        """Sends lists of items, or objects in the transaction format. Returns how many Kafka acknowledged."""
        return self.send_records(map(_record, transactions))

    def send_records(
        self, records: Iterable[Record], progress: Callable[[int], object] = lambda sent: None
    ) -> int:
        """Sends (key, value) pairs as they are."""
        topic, sent = self.topics.input, 0
        failures: list[KafkaError] = []
        with clear_errors():
            self._cluster.require(topic, "Create it, or name another with --topic.")
            producer = self._connection.producer(
                {
                    "linger.ms": 20,
                    "sticky.partitioning.linger.ms": 0,  # partitions have equal budgets, so fill them evenly
                    "compression.type": "lz4",
                    "partitioner": "murmur2_random",
                    "message.timeout.ms": 60_000,
                },
                {"delivery.report.only.error": True, "on_delivery": lambda error, _: failures.append(error)},
            )
            try:
                for key, value in records:
                    produce(producer, topic, key=key, value=value)
                    sent += 1
                    if sent % _REPORT_EVERY == 0:
                        producer.poll(0)
                        progress(sent)
                        if failures:
                            break
            except KafkaException as error:
                failures.append(error.args[0])
                sent += 1
            finally:
                producer.flush()
        if failures:
            raise Unavailable(
                f"Only {sent - len(failures):,} transactions reached {topic}: {failures[0].str()}."
            )
        return sent

    def query(self, type: str = "itemsets", **fields: Any) -> Reply:
        """Sends a request with these fields, and returns the reply with its parts joined.

        An error reply raises `RequestError`.
        """
        request = requests.parse(msgspec.json.encode({"type": type, "id": uuid.uuid4().hex[:12], **fields}))
        return Reply(self._exchange(request))

    def updates(self, from_beginning: bool = False) -> Iterator[Reply]:
        """The watches' updates as they come, for ever. A failing watch's has the status `error`."""
        topic, assembly = self.topics.updates, replies.Assembly()
        with clear_errors():
            self._cluster.require(topic, f"No worker named {self.topics.name} has run here.")
            offsets = self._cluster.starts(topic) if from_beginning else self._cluster.ends(topic)
            consumer = self._connection.consumer(
                self.topics.group("client"), {"auto.offset.reset": "earliest"}
            )
            with closing(consumer):
                consumer.assign([TopicPartition(topic, *place) for place in offsets.items()])
                while True:
                    for message in poll_batch(consumer, 64, timeout_s=0.2):
                        if (
                            error := message.error()
                        ) and error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                            raise KafkaException(error)
                        if not error and (update := assembly.add(message.value() or b"")):
                            yield Reply(update)

    def close(self) -> None:
        if "_replies" in self.__dict__:
            self._replies.close()
            del self._replies

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def _requests(self) -> Producer:
        return self._connection.producer(
            {"linger.ms": 0, "sticky.partitioning.linger.ms": 0}, {"enable.idempotence": False}
        )

    @cached_property
    def _replies(self) -> Consumer:
        for topic in (self.topics.requests, self.topics.replies):
            self._cluster.require(
                topic, f"No worker named {self.topics.name} has run here. Start one with `pbv run`."
            )
        consumer = self._connection.consumer(
            self.topics.group("client"),
            {"auto.offset.reset": "earliest"},
            {"fetch.wait.max.ms": 10} if self._cluster.embedded else {},
        )
        ends = self._cluster.ends(self.topics.replies)
        consumer.assign(
            [TopicPartition(self.topics.replies, partition, end) for partition, end in ends.items()]
        )
        return consumer

    def _exchange(self, request: AnyRequest) -> dict[str, Any]:
        token, assembly = uuid.uuid4().bytes, replies.Assembly()
        with clear_errors():
            consumer = self._replies
            record = {"value": msgspec.json.encode(request), "headers": [(_CORRELATION, token)]}
            produce(self._requests, self.topics.requests, **record, on_delivery=_raise_if_failed)
            for message in self._listen(consumer, requests.timeout_s(request.timeout) + _FAILOVER_S):
                if (_CORRELATION, token) in headers_of(message) and (
                    reply := assembly.add(message.value() or b"")
                ):
                    if reply["status"] == "error":
                        raise RequestError(**reply["error"])
                    return reply
        raise Unavailable(f"No reply came on {self.topics.replies}. Check the workers' logs.")

    def _listen(self, consumer: Consumer, patience_s: float) -> Iterator[Message]:
        started = looked_at = time.monotonic()
        had_workers = True
        while time.monotonic() - started < patience_s:
            for message in poll_batch(consumer, 64, timeout_s=0.2):
                if (error := message.error()) and error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                    raise KafkaException(error)
                yield message
            self._requests.poll(0)
            if time.monotonic() - looked_at > _LOOK_FOR_WORKERS_EVERY_S:
                has_workers, looked_at = (
                    self._cluster.has_members(self.topics.group("requests")),
                    time.monotonic(),
                )
                if not has_workers and not had_workers:
                    raise Unavailable(
                        f"No worker named {self.topics.name} is running. Start one with `pbv run`."
                    )
                had_workers = has_workers


def _record(transaction: Iterable[str | int] | Mapping[str, Any]) -> Record:
    try:
        checked = msgspec.convert(msgspec.to_builtins(transaction), Transaction | Basket)
    except (msgspec.ValidationError, TypeError) as error:
        raise UsageError(f"{transaction!r:.80} is not a transaction: {error}.") from None
    sequence = checked.sequence if isinstance(checked, Transaction) else None
    # One partition for a sequence keeps its elements in order where their times are equal.
    return None if sequence is None else str(sequence).encode(), msgspec.json.encode(checked)


def _raise_if_failed(error: KafkaError | None, _message: Message) -> None:
    if error:
        raise KafkaException(error)
