"""The ingest loop: poll, decode, append, checkpoint."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from confluent_kafka import KafkaError, Message, TopicPartition

from miner.errors import Cancelled
from miner.store.pbv import PBV
from worker.checkpoints.follower import Follower
from worker.checkpoints.state import State
from worker.checkpoints.writer import TICK_S, Writer
from worker.errors import Unavailable
from worker.ingest.batches import BATCH_RECORDS, CONSUMER, Batch, BatchReader
from worker.ingest.dead_letters import DeadLetters
from worker.ingest.membership import Membership
from worker.ingest.replay import is_out_of_range
from worker.ingest.takeover import Takeover
from worker.kafka.cluster import Cluster
from worker.kafka.connection import poll_batch
from worker.monitoring.metrics import Metrics
from worker.settings import Settings

log = logging.getLogger("pbv.ingest")

_FLUSH_AT_EXIT_S = 5.0
# Nothing may be dropped or overtaken, however long the broker is away.
_PRODUCER = {"message.timeout.ms": 0, "enable.gapless.guarantee": True}
_PRODUCER_DEFAULTS = {"compression.type": "lz4", "linger.ms": 2, "queue.buffering.max.kbytes": 16 << 10}


class Ingester:
    def __init__(
        self,
        settings: Settings,
        cluster: Cluster,
        state: State,
        sources: tuple[Membership, Follower],
        metrics: Metrics,
        keep_going: Callable[[], bool],
    ) -> None:
        topics, (self._membership, follower) = settings.topics, sources
        self._topic, self._state, self._metrics, self._keep_going = topics.input, state, metrics, keep_going
        self._consumer = settings.connection.consumer(topics.group("ingest"), CONSUMER)
        producer = settings.connection.producer(_PRODUCER_DEFAULTS, _PRODUCER)
        self._reader = BatchReader(settings, keep_going)
        self._dead_letters = DeadLetters(producer, topics.dead_letters, metrics)
        self._writer = Writer(
            producer, topics.checkpoints, cluster.partitions(topics.checkpoints), state, metrics
        )
        self._takeover = Takeover(settings, cluster, state, (follower, self._writer), metrics, keep_going)
        self._restorer = ThreadPoolExecutor(1, "pbv-takeover")
        self._restoring: Future[list[PBV]] | None = None
        self._shares = len(state.ends)
        self._ticked_at = 0.0

    @property
    def settled(self) -> bool:
        """Whether every assigned partition is being read."""
        return self._membership.joined and self._membership.assigned == self._state.owned.keys()

    def step(self) -> None:
        self._follow_assignment()
        if messages := poll_batch(self._consumer, BATCH_RECORDS, timeout_s=0.05):
            positions = {partition: pbv.next_offset for partition, pbv in self._state.owned.items()}
            self._absorb(self._reader.read(messages, positions))
        if time.monotonic() - self._ticked_at >= TICK_S:
            self._tick()
        self._writer.poll()

    def close(self) -> None:
        self._restorer.shutdown()
        self._tick()
        if not self._writer.flush(_FLUSH_AT_EXIT_S):
            log.warning(
                "The last checkpoint was not acknowledged. The next owner will read that input again."
            )
        self._consumer.close()

    def _absorb(self, batch: Batch) -> None:
        if batch.rejected:
            self._dead_letters.send(batch)
            while not self._writer.flush(0.2):
                if not self._keep_going():
                    raise Cancelled
        for partition, gain in batch.gains.items():
            self._state.owned[partition].append(*gain)
        with self._state.changed:
            self._state.changed.notify_all()
        if batch.records:
            self._metrics.ingest_delay.observe(max(time.time() - batch.records[0].timestamp()[1] / 1000, 0))
        for event in batch.errors:
            self._on_error(event)

    def _on_error(self, event: Message) -> None:
        error = event.error()
        assert error is not None
        if is_out_of_range(error):
            # Another owner may have read what we missed. Taking over anew finds out before calling it lost.
            self._release({event.partition() or 0} & self._state.owned.keys())
        elif error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise Unavailable(f"Kafka refuses to let this worker read {self._topic}. Grant Read on it.")
        else:
            log.warning("Reading %s: %s", self._topic, error.str())

    def _tick(self) -> None:
        self._ticked_at = time.monotonic()
        owned = self._state.owned
        if all(self._state.ledger(number).end >= pbv.next_offset for number, pbv in owned.items()):
            self._state.checkpointed_at = time.time()
        for pbv in owned.values():
            self._writer.tick(pbv)

    def _follow_assignment(self) -> None:
        assigned, owned = self._membership.assigned, self._state.owned
        if self._restoring and self._restoring.done():
            self._adopt(self._restoring.result())
            self._restoring = None
        self._release(owned.keys() - assigned)
        if self._restoring:
            return
        if (shares := max(len(self._state.ends), max(assigned, default=0) + 1)) > self._shares:
            log.info("%s now has %d partitions. The budget is shared out again.", self._topic, shares)
            self._release(set(owned))
            self._shares = shares
        if wanted := set(assigned - owned.keys()):
            self._restoring = self._restorer.submit(self._takeover.restore, wanted, self._shares)

    def _adopt(self, pbvs: list[PBV]) -> None:
        self._consumer.incremental_assign(
            [TopicPartition(self._topic, p.partition, p.next_offset) for p in pbvs]
        )
        with self._state.changed:
            self._state.owned.update((pbv.partition, pbv) for pbv in pbvs)
            self._state.changed.notify_all()
        log.info(
            "Reading from these offsets, by partition: %s", {pbv.partition: pbv.next_offset for pbv in pbvs}
        )

    def _release(self, partitions: set[int]) -> None:
        if not partitions:
            return
        self._consumer.incremental_unassign([TopicPartition(self._topic, number) for number in partitions])
        for partition in partitions:
            self._writer.tick(self._state.owned[partition])
            with self._state.changed:
                del self._state.owned[partition]
        log.info("Released partitions %s.", sorted(partitions))
