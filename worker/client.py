"""Sends transactions and requests from Python."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Self

import msgspec
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from schemas import reply as replies
from schemas.request import AnyRequest
from schemas.transaction import Basket, Transaction
from worker.engine import requests
from worker.errors import Unavailable, UsageError
from worker.kafka.cluster import Cluster
from worker.kafka.connection import Connection, clear_errors, poll_batch, produce
from worker.kafka.exchange import Exchange
from worker.kafka.topics import Topics

if TYPE_CHECKING:
    import pandas
    import pyarrow

    from worker.engine.answer import Answer

Record = tuple[bytes | None, bytes]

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
        self.cluster = Cluster(self._connection)
        self._exchange: Exchange | None = None

    def send(self, transactions: Iterable[Iterable[str | int] | Mapping[str, Any]]) -> int:
        """Sends lists of items, or objects such as transactions. Returns how many Kafka acknowledged."""
        return self.send_records(map(_record, transactions))

    def send_records(
        self, records: Iterable[Record], progress: Callable[[int], object] = lambda sent: None
    ) -> int:
        """Sends (key, value) pairs as they are."""
        topic, sent = self.topics.input, 0
        failures: list[KafkaError] = []
        with clear_errors():
            self.cluster.require(topic, self.topics.remedy_for(topic))
            producer = self._connection.producer(
                {
                    "linger.ms": 20,
                    "sticky.partitioning.linger.ms": 0,  # even traffic keeps the partitions' shares equal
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
        fields = {"type": type, "id": uuid.uuid4().hex[:12], **fields}
        return Reply(self._ask(requests.parse(msgspec.json.encode(fields, enc_hook=_plain))))

    def updates(self, from_beginning: bool = False) -> Iterator[Reply]:
        """The watches' updates as they come, for ever. A failing watch's has the status `error`."""
        topic, assembly = self.topics.updates, replies.Assembly()
        with clear_errors():
            self.cluster.require(topic, self.topics.remedy_for(topic))
            offsets = self.cluster.starts(topic) if from_beginning else self.cluster.ends(topic)
            consumer = self._connection.consumer(
                self.topics.group("client"), {"auto.offset.reset": "earliest"}
            )
            with closing(consumer):
                consumer.assign([TopicPartition(topic, *place) for place in offsets.items()])
                while True:
                    for message in poll_batch(consumer, 64, timeout_s=0.2):
                        error = message.error()
                        if error and error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                            raise KafkaException(error)
                        if not error and (update := assembly.add(message.value() or b"")):
                            yield Reply(update)

    def close(self) -> None:
        if self._exchange:
            self._exchange.close()
            self._exchange = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(self, request: AnyRequest) -> dict[str, Any]:
        self._exchange = self._exchange or Exchange(self.cluster, self.topics)
        reply = self._exchange.send(request, requests.timeout_s(request.timeout))
        try:
            while not reply.done():
                self._exchange.step()
        except Unavailable:
            self.close()
            raise
        finally:
            reply.cancel()
        return reply.result()


def _record(transaction: Iterable[str | int] | Mapping[str, Any]) -> Record:
    """An object goes whole, since the worker may read fields from it. One with `items` is checked."""
    try:
        plain = msgspec.to_builtins(transaction, enc_hook=_plain)
        if not isinstance(plain, dict) or "items" in plain:
            msgspec.convert(plain, Transaction | Basket)
    except (msgspec.ValidationError, TypeError) as error:
        raise UsageError(f"{transaction!r:.80} is not a transaction: {error}.") from None
    sequence = plain.get("sequence") if isinstance(plain, dict) else None
    # One partition for a sequence keeps its elements in order where their times are equal.
    return None if sequence is None else str(sequence).encode(), msgspec.json.encode(plain)


def _plain(value: Any) -> Any:
    """What JSON takes in place of a value from pandas or numpy."""
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} is not a type that JSON has")
