"""What the worker's threads share: the PBVs that it owns, and the ledgers of all partitions."""

import threading

from miner.store.block import Block
from miner.store.pbv import PBV
from worker.checkpoints.format import Origin
from worker.checkpoints.ledger import Ledger

Snapshot = dict[int, tuple[Block, ...]]


def all_blocks(snapshot: Snapshot) -> list[Block]:
    return [block for held in snapshot.values() for block in held]


class State:
    """`changed` guards the ledgers and `owned`, and is notified whenever a partition advances."""

    def __init__(self, origin: Origin, ends: dict[int, int]) -> None:
        self.origin = origin
        self.changed = threading.Condition()
        self.owned: dict[int, PBV] = {}
        self.ends = ends  # of the input's partitions, as last seen
        self.checkpointed_at = 0.0
        self._ledgers: dict[int, Ledger] = {}

    def ledger(self, partition: int) -> Ledger:
        with self.changed:
            if partition not in self._ledgers:
                self._ledgers[partition] = Ledger(partition, self.origin)
            return self._ledgers[partition]

    def snapshot(self) -> Snapshot:
        with self.changed:
            partitions = sorted(self.ends.keys() | self._ledgers.keys())
            return {
                partition: pbv.blocks
                if (pbv := self._leading(partition)) is not None
                else self.ledger(partition).blocks()
                for partition in partitions
            }

    def lag(self, ends: dict[int, int]) -> int:
        """How many offsets the snapshot is short of these."""
        with self.changed:
            return sum(max(end - self.position(partition), 0) for partition, end in ends.items())

    def position(self, partition: int) -> int:
        pbv = self._leading(partition)
        return self.ledger(partition).end if pbv is None else pbv.next_offset

    def wait_for(self, ends: dict[int, int], timeout_s: float) -> bool:
        with self.changed:
            return self.changed.wait_for(lambda: not self.lag(ends), timeout_s)

    def _leading(self, partition: int) -> PBV | None:
        """Our own PBV, unless another owner has got further, as after this process was frozen."""
        pbv = self.owned.get(partition)
        return pbv if pbv is not None and pbv.next_offset >= self.ledger(partition).end else None
