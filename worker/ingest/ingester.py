"""The ingest loop: poll, decode, append, checkpoint."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from miner import PBV
from miner.errors import Cancelled
from miner.host import NO_COLUMNS
from worker.checkpoints.state import State
from worker.checkpoints.writer import TICK_S, Writer
from worker.clock import Clock
from worker.errors import Unavailable
from worker.ingest.batches import BATCH_RECORDS, Batch, BatchReader, Gain
from worker.ingest.dead_letters import DeadLetters
from worker.ingest.field_check import FieldCheck
from worker.ingest.membership import Membership
from worker.ingest.owner import Owner
from worker.ingest.replay import is_out_of_range, truncation_point
from worker.ingest.takeover import Takeover
from worker.kafka.connection import poll_batch
from worker.monitoring.metrics import Metrics

log = logging.getLogger("pbv.ingest")

_POLL_S = 0.05
_FLUSH_AT_EXIT_S = 5.0


@dataclass
class Ingester:
    consumer: Consumer
    clock: Clock
    membership: Membership
    takeover: Takeover
    owner: Owner
    reader: BatchReader
    dead_letters: DeadLetters
    writer: Writer
    state: State
    metrics: Metrics
    keep_going: Callable[[], bool]

    def __post_init__(self) -> None:
        self._topic = self.membership.topic
        self._check = FieldCheck(self.reader.survey, self.clock, self.state)
        self._restorer = ThreadPoolExecutor(1, "pbv-takeover")
        self._restoring: Future[list[PBV]] | None = None
        self._ticked_at = self.clock()

    @property
    def settled(self) -> bool:
        """Whether every assigned partition is being read."""
        return self.membership.joined and self.membership.assigned == self.state.owned.keys()

    def step(self) -> None:
        self._follow_assignment()
        polled = poll_batch(self.consumer, BATCH_RECORDS, _POLL_S)
        if messages := self._check.admit(polled):
            positions = {partition: pbv.next_offset for partition, pbv in self.state.owned.items()}
            self._absorb(self.reader.read(messages, positions))
        if self.clock() - self._ticked_at >= TICK_S:
            self._tick()
        self.writer.poll()

    def close(self) -> None:
        self._restorer.shutdown()
        self.consumer.close()
        if self.state.checkpoints_lost:
            return
        owned = self.state.owned
        self.owner.release(owned, any(map(len, owned.values())) or not self._check.withholds_checkpoints)
        if not self.writer.flush(_FLUSH_AT_EXIT_S):
            log.warning(
                "The last checkpoint was not acknowledged. The next owner will read that input again."
            )

    def _absorb(self, batch: Batch) -> None:
        if batch.rejected:
            self.dead_letters.send(batch)
            while not self.writer.flush(0.2):
                if not self.keep_going():
                    raise Cancelled
        self.owner.append(batch.gains)
        if batch.records:
            self.metrics.ingest_delay.observe(max(time.time() - batch.records[0].timestamp()[1] / 1000, 0))
        for event in batch.errors:
            self._on_error(event)

    def _on_error(self, event: Message) -> None:
        error, partition = event.error(), event.partition() or 0
        assert error is not None
        if is_out_of_range(error):
            if (pbv := self.state.owned.get(partition)) is None:
                return
            if (end := truncation_point(error)) is not None:
                self.takeover.note_truncation(partition, (end, pbv.next_offset))
            # Another owner may have read what we missed. Taking over anew finds out before calling it lost.
            self._release({partition})
        elif error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise Unavailable(f"Kafka refuses to let this worker read {self._topic}. Grant Read on it.")
        else:
            log.warning("Reading %s: %s", self._topic, error.str())

    def _tick(self) -> None:
        self._ticked_at = self.clock()
        if self._check.withholds_checkpoints:
            self.state.checkpointed_at = time.time()
        else:
            self._pass_aborted_records()
            self.owner.tick()

    def _pass_aborted_records(self) -> None:
        """While only aborted records come, the consumer moves on with neither a record nor an end event."""
        owned = self.state.owned
        for place in self.consumer.position([TopicPartition(self._topic, number) for number in owned]):
            reached = max(owned[place.partition].next_offset, self.state.position(place.partition))
            if place.offset > reached and not self._check.holds_any:
                self.owner.append({place.partition: Gain(NO_COLUMNS, place.offset)})

    def _follow_assignment(self) -> None:
        assigned, owned = self.membership.assigned, self.state.owned
        if self._restoring and self._restoring.done():
            self._adopt(self._restoring.result())
            self._restoring = None
        self._release(owned.keys() - assigned)
        if not self._restoring and (wanted := set(assigned - owned.keys())):
            self.owner.sharing.review({})  # a restore compresses what does not fit its share
            self._restoring = self._restorer.submit(self.takeover.restore, wanted)

    def _adopt(self, pbvs: list[PBV]) -> None:
        # A truncated partition may end before its checkpoint does. The reader skips what lies between.
        offsets = {p.partition: min(p.next_offset, self.state.ends.get(p.partition, 0)) for p in pbvs}
        self.consumer.incremental_assign([TopicPartition(self._topic, *place) for place in offsets.items()])
        self.owner.adopt(pbvs)
        log.info("Reading from these offsets, by partition: %s", offsets)

    def _release(self, partitions: set[int]) -> None:
        if partitions:
            self.consumer.incremental_unassign([TopicPartition(self._topic, number) for number in partitions])
            self._check.forget(partitions)
            self.owner.release(partitions, checkpoint=not self._check.withholds_checkpoints)
            log.info("Released partitions %s.", sorted(partitions))
