"""A window: the columns of an interval, and how far counts on them can be trusted."""

from collections.abc import Iterable
from functools import cached_property
from operator import attrgetter

import numpy as np

from miner.store.block import Block, Range, losses_of
from miner.store.columns import Columns
from miner.store.intervals import BEGINNING, END, Interval, columns_between
from miner.store.joining import Excerpt, join
from miner.store.packing import PackedColumns


class Window:
    """An interval of a snapshot of blocks, from any number of partitions. Later ingest does not change it."""

    def __init__(self, blocks: Iterable[Block], interval: Interval | None = None) -> None:
        self._snapshot = sorted(blocks, key=attrgetter("partition", "start"))
        self.interval = interval or Interval()
        self._low, self._high = self.interval.positions(self._snapshot)
        self.blocks = [block for block in self._snapshot if self._overlaps(block)]
        self.compressed = [block for block in self.blocks if block.level]

    @cached_property
    def columns(self) -> Columns:
        """In order of partition and offset, not of time."""
        return join([self._select(block) for block in self.blocks])

    @cached_property
    def transactions(self) -> int:
        """An estimate only if the interval ends inside compressed history."""
        return int(self.columns.weights.sum())

    @property
    def exact(self) -> bool:
        """Judged by the blocks, since a compressed one may have dropped all that it had in the interval."""
        return not self.compressed and not self.lost_offsets

    @property
    def heaviest_weight(self) -> int:
        return max((block.heaviest_weight for block in self.compressed), default=1)

    @property
    def deepest_level(self) -> int:
        return max((block.level for block in self.compressed), default=0)

    @cached_property
    def lost_offsets(self) -> int:
        """How many expired offsets may have held transactions of this interval."""
        return sum(size for _, _, size in self.losses)

    @cached_property
    def losses(self) -> list[tuple[int, int, int]]:
        """The first time, last time and size of each run of lost offsets that overlaps the interval."""
        found = []
        for partition in sorted({block.partition for block in self._snapshot if block.losses}):
            blocks = [block for block in self._snapshot if block.partition == partition]
            for loss in losses_of(blocks):
                first, last = _times_around(loss, blocks)
                if self._low < self._high and last >= self._low[0] and first <= self._high[0]:
                    found.append((first, last, loss[1] - loss[0]))
        return found

    def _overlaps(self, block: Block) -> bool:
        # An interval by number can end among the transactions that the column at `_high` stands for.
        closed = block.level > 0 and self.interval.stop is not None
        for first, last, _ in block.stretches:
            if self._low <= last and (first < self._high or (closed and first == self._high)):
                return True
        return False

    def _select(self, block: Block) -> PackedColumns | Excerpt:
        packed = block.columns
        if all(self._low <= stretch.first and stretch.last < self._high for stretch in block.stretches):
            return packed
        return Excerpt.of(packed, columns_between(self._low, self._high, block))


def _times_around(loss: Range, blocks: list[Block]) -> tuple[int, int]:
    """Lost transactions are taken to lie between the times of the stored ones on either side."""
    before, after = BEGINNING[0], END[0]
    for block in blocks:
        earlier = int(np.searchsorted(block.columns.unpack_offsets(), loss[0]))
        if earlier:
            before = int(block.columns.times.unpack()[earlier - 1])
        if earlier < block.columns.size:
            after = int(block.columns.times.unpack()[earlier])
            break
    return min(before, after), max(before, after)
