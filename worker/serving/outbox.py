"""Sends a reply to where its request asked. Nobody waits for it: the acknowledgement is a callback.

A reply for a requester's own topic has a producer of its own and a short time limit, and then goes to the
usual topic. So a topic without a leader holds up nobody else's replies.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from schemas.headers import ECHOED, REPLY_PARTITION, REPLY_TOPIC
from worker.errors import Unavailable
from worker.kafka.cluster import Cluster
from worker.kafka.connection import headers_of
from worker.kafka.topics import Topics

log = logging.getLogger("pbv.requests")

OWN_TOPIC_PATIENCE_S = 10

_LONGEST_HEADER = 1024
_POLL_S = 0.01
_LOOK_UP_S = 2
_REMEMBER_S = 10
_DEFAULTS = {"linger.ms": 0, "queue.buffering.max.kbytes": 32 << 10, "partitioner": "murmur2_random"}


@dataclass(eq=False)
class _Letter:
    parts: list[bytes]
    record: dict[str, Any]
    on_done: Callable[[KafkaError | None], None]
    sent: int = 0
    outcomes: list[KafkaError | None] = field(default_factory=list)

    def on_delivery(self, error: KafkaError | None, _message: Message | None) -> None:
        self.outcomes.append(error)
        if len(self.outcomes) == len(self.parts):
            self.on_done(next(filter(None, self.outcomes), None))


class Sender:
    """A producer that never blocks. What does not fit its queue waits here, in order."""

    def __init__(self, producer: Producer) -> None:
        self._producer = producer
        self._lock = threading.Lock()
        self._letters: deque[_Letter] = deque()
        self._refused: deque[tuple[_Letter, KafkaError]] = deque()
        self.waiting_bytes = 0

    def send(
        self, parts: list[bytes], record: dict[str, Any], on_done: Callable[[KafkaError | None], None]
    ) -> None:
        """`on_done` is called from `poll`, with the first error if there was one."""
        with self._lock:
            self._letters.append(_Letter(parts, record, on_done))
            self.waiting_bytes += sum(map(len, parts))
        self._produce()

    def poll(self, timeout_s: float) -> None:
        self._producer.poll(timeout_s)
        self._produce()
        while self._refused:
            letter, error = self._refused.popleft()
            letter.on_delivery(error, None)

    def flush(self, timeout_s: float) -> None:
        self._producer.flush(timeout_s)

    def _produce(self) -> None:
        with self._lock, suppress(BufferError):
            while self._letters:
                letter = self._letters[0]
                part = letter.parts[letter.sent]
                try:
                    self._producer.produce(value=part, on_delivery=letter.on_delivery, **letter.record)
                except KafkaException as error:
                    self._refused.append((letter, error.args[0]))
                letter.sent += 1
                self.waiting_bytes -= len(part)
                if letter.sent == len(letter.parts):
                    self._letters.popleft()


class Outbox:
    """Any thread may `send`. One thread steps it."""

    def __init__(self, cluster: Cluster, topics: Topics) -> None:
        self._cluster, self._topics = cluster, topics
        self._usual = Sender(cluster.connection.producer(_DEFAULTS, {"message.timeout.ms": 0}))
        self._elsewhere: Sender | None = None
        self._to_route: deque[Callable[[], None]] = deque()
        self._partitions: dict[str, tuple[int, float]] = {}

    @property
    def waiting_bytes(self) -> int:
        return self._usual.waiting_bytes + (self._elsewhere.waiting_bytes if self._elsewhere else 0)

    def send(
        self, request: Message, request_id: str | int | None, parts: list[bytes], on_sent: Callable[[], None]
    ) -> None:
        headers = {
            name: value for name, value in headers_of(request) if value and len(value) <= _LONGEST_HEADER
        }
        record: dict[str, Any] = {
            "key": None if request_id is None else str(request_id),
            "headers": [(name, headers[name]) for name in ECHOED if name in headers],
        }
        if request_id is None:
            record["partition"] = 0  # without a key, the parts would scatter
        topic = headers.get(REPLY_TOPIC, self._topics.replies.encode()).decode(errors="replace")
        number = headers.get(REPLY_PARTITION, b"")
        if topic == self._topics.replies and not number:
            self._send_as_usual(parts, record, on_sent)
        elif self._elsewhere and (partitions := self._remembered(topic)):
            self._send_elsewhere(topic, partitions, number, parts, record, on_sent)
        else:  # looking the topic up can take seconds
            self._to_route.append(
                lambda: self._send_elsewhere(topic, self._look_up(topic), number, parts, record, on_sent)
            )

    def step(self) -> None:
        for _ in range(len(self._to_route)):
            self._to_route.popleft()()
        self._usual.poll(_POLL_S)
        if self._elsewhere:
            self._elsewhere.poll(0)

    def close(self) -> None:
        self._usual.flush(1)

    def _send_as_usual(self, parts: list[bytes], record: dict[str, Any], on_sent: Callable[[], None]) -> None:
        def on_done(error: KafkaError | None) -> None:
            if error:
                raise Unavailable(
                    f"Kafka refused a reply for {self._topics.replies}: {error.str()}. "
                    "Check that the worker has Write on it, and that it takes records of 1 MB."
                )
            on_sent()

        self._usual.send(parts, record | {"topic": self._topics.replies}, on_done)

    def _send_elsewhere(
        self,
        topic: str,
        partitions: int,
        number: bytes,
        parts: list[bytes],
        record: dict[str, Any],
        on_sent: Callable[[], None],
    ) -> None:
        """By Spring's reply headers."""

        def fall_back(reason: str) -> None:
            log.warning(
                "The reply to %r goes to the usual topic, and not %.80r: %s.", record["key"], topic, reason
            )
            self._send_as_usual(parts, record, on_sent)

        if not partitions:
            fall_back("it is missing or not allowed")
            return
        place: dict[str, Any] = {"topic": topic}
        if len(number) == 4 and int.from_bytes(number) < partitions:
            place["partition"] = int.from_bytes(number)
        if self._elsewhere is None:
            patience = {"message.timeout.ms": OWN_TOPIC_PATIENCE_S * 1000}
            self._elsewhere = Sender(self._cluster.connection.producer(_DEFAULTS, patience))
        self._elsewhere.send(
            parts, record | place, lambda error: fall_back(error.str()) if error else on_sent()
        )

    def _remembered(self, topic: str) -> int:
        """The topic's number of partitions, or 0 if that was not seen lately."""
        partitions, seen_at = self._partitions.get(topic, (0, 0.0))
        return partitions if time.monotonic() - seen_at <= _REMEMBER_S else 0

    def _look_up(self, topic: str) -> int:
        """0 for any but a reply topic, since a requester must not make the worker write elsewhere."""
        replies = self._topics.replies
        if not topic.startswith(replies) or (topic != replies and topic in self._topics.all):
            return 0
        if partitions := self._remembered(topic):
            return partitions
        partitions = self._partitions.get(topic, (0, 0.0))[0]  # it stands if Kafka does not answer
        with suppress(KafkaException, Unavailable, ValueError):
            partitions = self._cluster.partitions(topic, _LOOK_UP_S)
        if partitions:
            self._partitions[topic] = partitions, time.monotonic()
        return partitions
