"""Holds this worker's place in the group that deals out the input's partitions.

It reads no records. A consumer of its own does, so no restore, replay or outage can cost the membership.
"""

import logging
import time
from contextlib import suppress

from confluent_kafka import OFFSET_END, Consumer, KafkaError, KafkaException, TopicPartition

from worker.checkpoints.state import State
from worker.clock import Clock
from worker.errors import Unavailable
from worker.kafka.connection import Connection, close_member, poll_batch
from worker.kafka.topics import Topics

log = logging.getLogger("pbv.ingest")

_POLL_S = 0.1
_COMMIT_EVERY_S = 1.0


def group_consumer(connection: Connection, topics: Topics) -> Consumer:
    return connection.consumer(topics.group("ingest"), {}, {"topic.metadata.refresh.interval.ms": 3000})


class Membership:
    def __init__(self, consumer: Consumer, clock: Clock, topics: Topics, state: State) -> None:
        self.topic = topics.input
        self.assigned: frozenset[int] = frozenset()
        self.joined = False
        self.holding = False  # on to its partitions: a rebalance waits until the consumer is polled
        self._consumer, self._clock, self._group, self._state = consumer, clock, topics.group("ingest"), state
        self._committed_at = clock()
        consumer.subscribe([self.topic], self._on_assign, self._on_revoke, self._on_revoke)

    def step(self) -> None:
        if self.holding:
            time.sleep(_POLL_S)
            return
        for error in filter(None, (message.error() for message in poll_batch(self._consumer, 1, _POLL_S))):
            if error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                raise Unavailable(f"Kafka refuses access to the group {self._group}. Grant Read on it.")
            log.warning("In the group %s: %s", self._group, error.str())
        if self._clock() - self._committed_at >= _COMMIT_EVERY_S:
            self._commit()

    def close(self) -> None:
        self._commit()
        close_member(self._consumer)

    def _commit(self) -> None:
        self._committed_at = self._clock()
        offsets = [TopicPartition(self.topic, n, self._state.ledger(n).end) for n in self.assigned]
        # Commits fail during ordinary rebalances, and nothing relies on them.
        with suppress(KafkaException):
            if offsets:
                self._consumer.commit(offsets=offsets, asynchronous=True)

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        for partition in partitions:
            partition.offset = OFFSET_END
        consumer.incremental_assign(partitions)
        consumer.pause(partitions)
        self.assigned |= {partition.partition for partition in partitions}
        self.joined = True

    def _on_revoke(self, _consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self.assigned -= {partition.partition for partition in partitions}
