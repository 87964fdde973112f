"""Keeps an eye on the input topic: its end offsets for the lag, and whether it is still the same topic."""

import logging
import threading

from confluent_kafka import KafkaException

from worker.allocator import release_free_memory
from worker.checkpoints.state import State
from worker.errors import START_AFRESH, Incompatible
from worker.kafka.cluster import Cluster

log = logging.getLogger("pbv.ingest")

_EVERY_S = 1.0


class Watch:
    def __init__(self, cluster: Cluster, topic: str, state: State, stopping: threading.Event) -> None:
        self._cluster, self._topic, self._state, self._stopping = cluster, topic, state, stopping

    def step(self) -> None:
        if self._stopping.wait(_EVERY_S):
            return
        release_free_memory()
        self._cluster.poll()
        try:
            self._state.ends = self._cluster.ends(self._topic, timeout_s=2) or self._state.ends
            topic_id = self._cluster.topic_id(self._topic, timeout_s=2)
        except KafkaException as error:
            log.debug("Cannot describe %s: %s", self._topic, error)
            return
        # A consumer would go on in the new topic at its old offset, with no error at all.
        if topic_id != self._state.origin.topic_id:
            raise Incompatible(f"The topic {self._topic} was deleted and created again. {START_AFRESH}")

    def close(self) -> None:
        """There is nothing to release."""
