"""Looks at the input and the checkpoint topic every second: where they end, and whether they are the same."""

import logging
import threading
from itertools import count

from confluent_kafka import KafkaException

from worker.checkpoints.follower import Follower
from worker.checkpoints.state import State
from worker.errors import START_AFRESH, Incompatible
from worker.kafka.cluster import Cluster, same_topic
from worker.kafka.provision import missing_replicas
from worker.kafka.topics import Topics
from worker.monitoring.progress import Progress

log = logging.getLogger("pbv.ingest")

_EVERY_S = 1.0
_TIMEOUT_S = 2.0
_LOOKS_A_REPLICA_COUNT = 60


class TopicMonitor:
    """A consumer would go on in a new topic of the same name at its old offset, with no error at all."""

    def __init__(
        self,
        cluster: Cluster,
        topics: Topics,
        state: State,
        follower: Follower,
        progress: Progress,
        stopping: threading.Event,
    ) -> None:
        self.uncommitted: dict[int, int] = {}  # offsets behind each input partition's open transaction
        self._cluster, self._topics, self._state = cluster, topics, state
        self._follower, self._progress, self._stopping = follower, progress, stopping
        self._checkpoints_id = cluster.describe(topics.checkpoints).id
        self.missing_replicas = missing_replicas(cluster, topics)
        self._looks = count(1)

    def step(self) -> None:
        if not self._stopping.wait(_EVERY_S):
            self.look()

    def look(self) -> None:
        self._cluster.poll()
        try:
            self._look_at_input()
            self.look_at_checkpoints()
            if next(self._looks) % _LOOKS_A_REPLICA_COUNT == 0:
                self.missing_replicas = missing_replicas(self._cluster, self._topics, _TIMEOUT_S)
        except KafkaException as error:
            log.debug("Cannot describe the topics: %s", error)
            self._progress.made()  # waiting for Kafka is not being stuck, and a restart would not help
        if self._state.checkpoints_lost:
            self._stopping.set()

    def look_at_checkpoints(self) -> None:
        self._state.checkpoints_lost = self._state.checkpoints_lost or self._checkpoints_lost()

    def close(self) -> None:
        """There is nothing to release."""

    def _checkpoints_lost(self) -> bool:
        """Only while the input is there. Without it, the history is not wanted back."""
        if not self._checkpoints_differ():
            return False
        source = self._cluster.describe(self._topics.input, _TIMEOUT_S)
        return bool(source.partitions) and same_topic(source.id, self._state.origin.topic_id)

    def _checkpoints_differ(self) -> bool:
        topic, positions = self._topics.checkpoints, dict(self._follower.positions)
        found = self._cluster.describe(topic, _TIMEOUT_S)
        if not same_topic(found.id, self._checkpoints_id) or self._follower.stepped_back:
            return True
        self._checkpoints_id = found.id or self._checkpoints_id
        if not (ends := self._cluster.ends(topic, _TIMEOUT_S)):
            return self._cluster.is_deleted(topic, _TIMEOUT_S)
        # A leader that has been replaced gives an old end too, so this is only for want of an id.
        return not found.id and any(ends.get(number, 0) < position for number, position in positions.items())

    def _look_at_input(self) -> None:
        topic, state = self._topics.input, self._state
        found = self._cluster.describe(topic, _TIMEOUT_S)
        if not same_topic(found.id, state.origin.topic_id):
            raise Incompatible(f"The topic {topic} was deleted and created again. {START_AFRESH}")
        if found.id and not state.origin.topic_id:  # the brokers were upgraded
            state.origin = state.origin._replace(topic_id=found.id)
        # In this order, records that arrive in between don't pass for uncommitted ones.
        written = self._cluster.high_watermarks(topic, _TIMEOUT_S)
        if ends := self._cluster.ends(topic, _TIMEOUT_S):
            state.see_ends(ends)
            self.uncommitted = {number: max(written.get(number, 0) - end, 0) for number, end in ends.items()}
