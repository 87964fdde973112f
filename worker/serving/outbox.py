"""Sends a reply to where its request asked, and waits for the acknowledgement."""

import logging
import threading
from contextlib import suppress
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message

from miner.errors import Cancelled
from worker.errors import Unavailable
from worker.kafka.cluster import Cluster
from worker.kafka.connection import headers_of, produce
from worker.kafka.topics import Topics

log = logging.getLogger("pbv.requests")

_ECHOED = ("kafka_correlationId", "traceparent")
_LONGEST_HEADER = 1024


class Outbox:
    def __init__(self, cluster: Cluster, topics: Topics) -> None:
        self._cluster, self._topics = cluster, topics
        self._closed = False
        defaults = {"linger.ms": 0, "queue.buffering.max.kbytes": 32 << 10, "partitioner": "murmur2_random"}
        self._producer = cluster.connection.producer(defaults, {"message.timeout.ms": 0})

    def step(self) -> None:
        """Serves acknowledgements."""
        self._producer.poll(0.1)

    def close(self) -> None:
        self._producer.flush(1)
        self._closed = True

    def send(self, request: Message, request_id: str | int | None, parts: list[bytes]) -> None:
        headers = _headers(request)
        record = {
            "key": None if request_id is None else str(request_id),
            "headers": [(name, headers[name]) for name in _ECHOED if name in headers],
        }
        usual: dict[str, Any] = {"topic": self._topics.replies}
        if request_id is None:
            usual["partition"] = 0  # without a key, the parts would scatter
        if (asked := self._destination(headers)) and not (error := self._deliver(parts, record | asked)):
            return
        if asked:
            log.warning(
                "The reply to %r goes to %s, since its own topic failed: %s",
                request_id,
                usual["topic"],
                error,
            )
        if error := self._deliver(parts, record | usual):
            raise Unavailable(f"Kafka refused a reply for {self._topics.replies}: {error.str()}.")

    def _destination(self, headers: dict[str, bytes]) -> dict[str, Any] | None:
        """Spring's reply headers. Any other topic than a reply topic would let a requester write there."""
        topic = headers.get("kafka_replyTopic", self._topics.replies.encode()).decode(errors="replace")
        number = headers.get("kafka_replyPartition", b"")
        if topic == self._topics.replies and not number:
            return None
        if topic.startswith(self._topics.replies) and (
            topic == self._topics.replies or topic not in self._topics.all
        ):
            with suppress(KafkaException, Unavailable, ValueError):
                partitions = self._cluster.partitions(topic)
                if len(number) == 4 and int.from_bytes(number) < partitions:
                    return {"topic": topic, "partition": int.from_bytes(number)}
                if partitions:
                    return {"topic": topic}
        log.warning("A request named the reply topic %.80r, which is missing or not allowed.", topic)
        return None

    def _deliver(self, parts: list[bytes], record: dict[str, Any]) -> KafkaError | None:
        outcomes: list[KafkaError | None] = []
        done = threading.Event()

        def on_delivery(error: KafkaError | None, _message: Message) -> None:
            outcomes.append(error)
            if len(outcomes) == len(parts):
                done.set()

        try:
            for part in parts:
                produce(self._producer, value=part, on_delivery=on_delivery, **record)
        except KafkaException as error:
            return error.args[0]  # type: ignore[no-any-return]
        while not done.wait(0.1):
            if self._closed:
                raise Cancelled
        return next(filter(None, outcomes), None)


def _headers(request: Message) -> dict[str, bytes]:
    return {name: value for name, value in headers_of(request) if value and len(value) <= _LONGEST_HEADER}
