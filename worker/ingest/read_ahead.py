"""Reads the newest records of the other workers' partitions, so that a fresh answer waits for no checkpoint.

A copy of the owner's PBV is restored from the ledger, and grows as the owner's does. It only ever adds to
the tail: when a block is due to be sealed, the copy is dropped until the owner's blocks have arrived. So
nothing is compressed twice, and every worker gives the same answer.
"""

from collections.abc import Iterable
from typing import NamedTuple, NoReturn

from confluent_kafka import Consumer, TopicPartition

from miner import PBV
from miner.host import Block
from worker.checkpoints.state import State
from worker.clock import Clock
from worker.ingest.batches import BATCH_RECORDS, BatchReader
from worker.ingest.membership import Membership
from worker.ingest.sharing import empty_pbv
from worker.kafka.connection import poll_batch
from worker.settings import Settings

# Past this many records a second, or of backlog, reading them twice would cost ingest its share of the work.
MOST_RECORDS = 20_000

_POLL_S = 0.02


class _OwnersWork(Exception):
    """The copy would have to seal or compress."""


class _Copy(NamedTuple):
    pbv: PBV
    sealed: list[int]  # the identities of the ledger's sealed blocks


class ReadAhead:
    def __init__(
        self,
        consumer: Consumer,
        clock: Clock,
        settings: Settings,
        reader: BatchReader,
        membership: Membership,
        state: State,
    ) -> None:
        self._consumer, self._clock, self._reader = consumer, clock, reader
        self._membership, self._state, self._settings = membership, state, settings
        self._copies: dict[int, _Copy] = {}
        self._awaited: dict[int, int] = {}  # where a partition's ledger must be before it is copied again
        self._chosen_at = self._measured_at = clock()
        self._measured_ends: dict[int, int] = {}
        self._busy = False

    def step(self) -> None:
        if self._clock() - self._chosen_at >= _POLL_S:
            self._choose()
        if not (messages := poll_batch(self._consumer, BATCH_RECORDS, _POLL_S)):
            return
        positions = {partition: copy.pbv.next_offset for partition, copy in self._copies.items()}
        batch = self._reader.read(messages, positions)
        for partition, gain in batch.gains.items():
            pbv = self._copies[partition].pbv
            try:
                pbv.append(*gain)
            except _OwnersWork:
                self._leave_to_owner(partition)
            else:
                self._state.run_ahead(partition, pbv.blocks)
        for event in batch.errors:
            self._leave_to_owner(event.partition() or 0)

    def close(self) -> None:
        self._consumer.close()

    def _choose(self) -> None:
        self._chosen_at = self._clock()
        followed = self._state.ends.keys() - self._membership.assigned if self._membership.joined else set()
        ends = {partition: self._state.ledger(partition).end for partition in followed}
        wanted = set() if self._is_busy(ends) else followed
        self._drop(self._copies.keys() - wanted)
        for partition in wanted:
            with self._state.changed:
                blocks = self._state.ledger(partition).blocks()
            if partition in self._copies and self._copies[partition].sealed != _sealed(blocks):
                self._drop([partition])
            if partition not in self._copies and ends[partition] >= self._awaited.get(partition, 0):
                self._copy(partition, blocks)

    def _is_busy(self, ends: dict[int, int]) -> bool:
        if (seconds := self._clock() - self._measured_at) >= 1:
            gained = sum(end - self._measured_ends.get(partition, end) for partition, end in ends.items())
            self._busy = gained / seconds > MOST_RECORDS
            self._measured_at, self._measured_ends = self._clock(), ends
        backlog = sum(self._state.ends.get(partition, 0) - end for partition, end in ends.items())
        return self._busy or backlog > MOST_RECORDS

    def _copy(self, partition: int, blocks: tuple[Block, ...]) -> None:
        pbv = empty_pbv(self._settings, self._state, partition)
        pbv.on_sealed = pbv.around_compression = _refuse
        try:
            if [block.sealed for block in blocks] != sorted((block.sealed for block in blocks), reverse=True):
                raise _OwnersWork  # there is a gap to rebuild
            pbv.restore(blocks)
        except _OwnersWork:
            self._leave_to_owner(partition)
            return
        self._copies[partition] = _Copy(pbv, _sealed(blocks))
        self._consumer.incremental_assign(
            [TopicPartition(self._membership.topic, partition, pbv.next_offset)]
        )

    def _leave_to_owner(self, partition: int) -> None:
        self._awaited[partition] = self._state.ledger(partition).end + 1
        self._drop({partition} & self._copies.keys())

    def _drop(self, partitions: Iterable[int]) -> None:
        for partition in partitions:
            self._consumer.incremental_unassign([TopicPartition(self._membership.topic, partition)])
            del self._copies[partition]


def _sealed(blocks: tuple[Block, ...]) -> list[int]:
    return [id(block) for block in blocks if block.sealed]


def _refuse(*_: object) -> NoReturn:
    raise _OwnersWork
