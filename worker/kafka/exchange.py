"""Sends requests and matches the replies to them, for any number at once."""

import time
import uuid
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from schemas import reply as replies
from schemas.headers import CORRELATION_ID
from worker.errors import RequestError, Unavailable
from worker.kafka.cluster import Cluster
from worker.kafka.connection import clear_errors, headers_of, poll_batch, produce
from worker.kafka.topics import Topics

Reply = dict[str, Any]

_FAILOVER_S = 20  # how much longer than its timeout a request takes if its worker is killed
_LOOK_FOR_WORKERS_EVERY_S = 1.5


@dataclass
class _Wait:
    sent_s: float
    deadline_s: float
    future: Future[Reply] = field(default_factory=Future)
    assembly: replies.Assembly = field(default_factory=replies.Assembly)

    def end(self, outcome: Reply | Exception) -> None:
        with suppress(InvalidStateError):  # it was cancelled meanwhile
            if isinstance(outcome, Exception):
                self.future.set_exception(outcome)
            else:
                self.future.set_result(outcome)


class Exchange:
    """Any thread may call `send`. One thread calls `step`, and the futures end there."""

    def __init__(self, cluster: Cluster, topics: Topics) -> None:
        self._cluster, self._topics = cluster, topics
        self._waits: dict[bytes | None, _Wait] = {}
        self._looked_at_s, self._had_workers = 0.0, True
        with clear_errors():
            for topic in (topics.requests, topics.replies):
                cluster.require(topic, topics.remedy_for(topic))
            ends = cluster.ends(topics.replies)
            self._producer = cluster.connection.producer(
                {"linger.ms": 0, "sticky.partitioning.linger.ms": 0}, {"enable.idempotence": False}
            )
            self._consumer = cluster.connection.consumer(
                topics.group("client"),
                {"auto.offset.reset": "earliest"},
                {"fetch.wait.max.ms": 10} if cluster.embedded else {},
            )
            self._consumer.assign([TopicPartition(topics.replies, *end) for end in ends.items()])

    def send(self, request: msgspec.Struct, timeout_s: float) -> Future[Reply]:
        """The reply with its parts joined. Cancelling the future ends the wait, and drops what has come."""
        token, now_s = uuid.uuid4().bytes, time.monotonic()
        wait = self._waits[token] = _Wait(now_s, now_s + timeout_s + _FAILOVER_S)
        wait.future.add_done_callback(lambda _: self._waits.pop(token))

        def on_delivery(error: KafkaError | None, _message: object = None) -> None:
            if error and error.code() == KafkaError.MSG_SIZE_TOO_LARGE:
                wait.end(RequestError("invalid_request", "The request is too large for a Kafka record."))
            elif error:
                wait.end(Unavailable(f"Kafka failed: {error.str()}."))

        record = {"value": msgspec.json.encode(request), "headers": [(CORRELATION_ID, token)]}
        try:
            produce(self._producer, self._topics.requests, **record, on_delivery=on_delivery)
        except KafkaException as error:
            on_delivery(error.args[0])
        return wait.future

    def step(self) -> None:
        """Takes the replies that come within a moment. After `Unavailable`, close the exchange."""
        with clear_errors():
            for message in poll_batch(self._consumer, 64, timeout_s=0.2):
                self._receive(message)
            self._producer.poll(0)
            self._give_up(time.monotonic())

    def close(self, reason: str = "The client was closed.") -> None:
        for wait in list(self._waits.values()):
            wait.end(Unavailable(reason))
        self._consumer.close()

    def _receive(self, message: Message) -> None:
        if (error := message.error()) and error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise KafkaException(error)
        wait = self._waits.get(dict(headers_of(message)).get(CORRELATION_ID))
        if wait and (reply := wait.assembly.add(message.value() or b"")):
            wait.end(RequestError(**reply["error"]) if reply["status"] == "error" else reply)

    def _give_up(self, now_s: float) -> None:
        waits = list(self._waits.values())
        for wait in waits:
            if now_s > wait.deadline_s:
                wait.end(Unavailable(f"No reply came on {self._topics.replies}. Check the workers' logs."))
        if not (slow := [wait for wait in waits if now_s - wait.sent_s > _LOOK_FOR_WORKERS_EVERY_S]):
            self._had_workers = True
        elif now_s - self._looked_at_s > _LOOK_FOR_WORKERS_EVERY_S:
            has_workers = self._cluster.has_members(self._topics.group("requests"))
            if not has_workers and not self._had_workers:
                absent = f"No worker named {self._topics.name} is running. Start one with `pbv run`."
                for wait in slow:
                    wait.end(Unavailable(absent))
            self._looked_at_s, self._had_workers = time.monotonic(), has_workers
