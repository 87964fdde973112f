"""A window: the blocks of an interval, and how far counts on them can be trusted."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np

from miner.arrays import Bools
from miner.lazy import lazy
from miner.store.block import Block, Range, losses_of
from miner.store.catalog import Catalog
from miner.store.columns import Columns, Parts
from miner.store.intervals import BEGINNING, END, Interval, at_or_after


class Window:
    """An interval of a snapshot of blocks, from any number of partitions. Later ingest does not change it.

    `fields` names those that questions may ask about even if no record has had a value for them yet.
    What is older than `cutoff_us` is past retention: it is left out, even if it is still stored.
    """

    def __init__(
        self,
        blocks: Iterable[Block],
        interval: Interval | None = None,
        *,
        catalog: Catalog | None = None,
        fields: Iterable[str] = (),
        cutoff_us: int | None = None,
    ) -> None:
        self.snapshot = sorted(blocks, key=attrgetter("partition", "start"))
        self.interval, self.catalog, self.fields = interval or Interval(), catalog, tuple(fields)
        self.low, self.high = self.interval.positions(self.snapshot)
        self.cutoff_us, self._asked_from = cutoff_us, self.low[0]
        if cutoff_us is not None:
            self.low = min(max(self.low, (cutoff_us, 0, 0)), self.high)
        self.blocks = [block for block in self.snapshot if self._overlaps(block)]
        self.compressed = [block for block in self.blocks if block.level]
        self.last_scan: tuple[Any, Any] | None = None  # what it selected, and what it found

    def during(self, interval: Interval) -> "Window":
        """Another interval of the same snapshot."""
        return Window(
            self.snapshot, interval, catalog=self.catalog, fields=self.fields, cutoff_us=self.cutoff_us
        )

    @lazy
    def transactions(self) -> int:
        """Before any grouping or filter. An estimate only if the interval ends inside compressed history."""
        total = sum(block.transactions for block in self.blocks if self.holds_all(block))
        for block in self.blocks:
            if not self.holds_all(block):
                columns = block.columns.unpack(Parts.OFFSETS, some=self.extent_in(block))
                total += int(columns.weights @ self.holds(block, columns))
        return total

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

    @lazy
    def lost_offsets(self) -> int:
        """How many expired offsets may have held transactions of this interval."""
        return sum(size for _, _, size in self.losses)

    @lazy
    def losses(self) -> list[tuple[int, int, int]]:
        """The first time, last time and size of each run of lost offsets that overlaps the interval."""
        if not any(block.losses for block in self.snapshot):
            return []
        found = [
            (*_times_around(loss, blocks), loss[1] - loss[0])
            for blocks in self._partitions()
            for loss in losses_of(blocks)
        ]
        return [
            loss
            for loss in found
            if self.low < self.high and self.low[0] <= loss[1] and loss[0] <= self.high[0]
        ]

    @lazy
    def rejected(self) -> int:
        """How many records that were no transactions came among this interval's.

        They have no time of their own, so they take that of the stored record before them, or else after.
        """
        if not any(block.rejected for block in self.snapshot):
            return 0
        return sum(self._rejected_in(block, blocks) for blocks in self._partitions() for block in blocks)

    @property
    def expired_before_us(self) -> int | None:
        """The time before which retention has removed records, if the interval reaches back past it."""
        before = max((block.expiry.before_us for block in self.snapshot if block.expiry), default=None)
        if (cutoff := self.cutoff_us) is not None and (
            before is not None
            or self.interval.since_us is not None
            or any(block.spans[0].first < cutoff for block in self.snapshot if block.spans)
        ):
            before = max(cutoff, before or cutoff)
        return before if before is not None and self._asked_from < before else None

    def holds_all(self, block: Block) -> bool:
        return self.low <= block.stretches[0].first and block.stretches[-1].last < self.high

    def holds(self, block: Block, columns: Columns) -> Bools:
        """Which of a block's columns, unpacked with their offsets, lie in the interval."""
        return at_or_after(self.low, block.partition, columns) & ~at_or_after(
            self.high, block.partition, columns
        )

    def extent_in(self, block: Block) -> slice:
        """The block's columns from the first to the last whose time may lie in the interval."""
        times = block.columns.unpack_times()
        inside = np.flatnonzero((times >= self.low[0]) & (times <= self.high[0]))
        return slice(int(inside[0]), int(inside[-1]) + 1) if len(inside) else slice(0, 0)

    def _overlaps(self, block: Block) -> bool:
        # An interval by number can end among the transactions that the column at `high` stands for.
        closed = block.level > 0 and self.interval.stop is not None
        for first, last, _ in block.stretches:
            if self.low <= last and (first < self.high or (closed and first == self.high)):
                return True
        return False

    def _partitions(self) -> Iterator[list[Block]]:
        for _, blocks in groupby(self.snapshot, attrgetter("partition")):
            yield [block for block in blocks if not block.is_spent]

    def _rejected_in(self, block: Block, neighbours: Sequence[Block]) -> int:
        if not block.rejected or (block.spans and not self._overlaps(block)):
            return 0
        if (self.low, self.high) == (BEGINNING, END) or (block.spans and self.holds_all(block)):
            return block.rejected_records
        firsts, lasts, counts = np.array(block.rejected).T
        if not block.columns.size:
            before, after = _times_around((block.start, block.stop), neighbours)
            time = after if before == BEGINNING[0] else before
            return block.rejected_records * (time == END[0] or self.low[0] <= time < self.high[0])
        columns = block.offsets_and_times()
        held = np.concatenate(([0], self.holds(block, columns).cumsum()))
        start, stop = (np.maximum(np.searchsorted(columns.offsets, ends), 1) for ends in (firsts, lasts))
        return int(counts @ (held[stop] > held[start - 1]))


def _times_around(extent: Range, blocks: Sequence[Block]) -> tuple[int, int]:
    """Records that are not stored are taken to lie between the times of the stored ones on either side."""
    filled, before, after = [block for block in blocks if block.columns.size], BEGINNING[0], END[0]
    first = max(sum(block.stop <= extent[0] for block in filled) - 1, 0)
    for block in filled[first:]:
        columns = block.offsets_and_times()
        earlier = int(np.searchsorted(columns.offsets, extent[0]))
        if earlier:
            before = int(columns.times[earlier - 1])
        if earlier < columns.size:
            after = int(columns.times[earlier])
            break
    return min(before, after), max(before, after)
