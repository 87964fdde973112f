"""The Powered Bit Vector of one partition: sealed blocks, then an open tail."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from miner.choices import Rule, Schedule, one_of
from miner.durations import Duration
from miner.errors import InvalidInput
from miner.store.baskets import Item, columns_of, number_items
from miner.store.block import Block, aligned_stop, cut, losses_of, merge_point
from miner.store.budget import Budget
from miner.store.columns import Columns
from miner.store.compression import compress
from miner.store.intervals import Interval
from miner.store.joining import join
from miner.store.schedules import SCHEDULES, compression_count
from miner.store.window import Window
from miner.times import Time, parse_time

_BATCH = 1 << 16
_TAIL_GROWTH = 3


class PBV:
    """A bounded summary of a stream of transactions, exact until its budget is full.

    One thread may write while any others read: `blocks` is an immutable snapshot, replaced as a whole.
    What it holds depends on the transactions and the budget, never on how they were batched.
    """

    def __init__(
        self,
        max_bytes: int | None = None,
        max_columns: int | None = None,
        schedule: Schedule = "tilted",
        rule: Rule = "random",
        *,
        partition: int = 0,
    ) -> None:
        one_of("schedule", schedule, Schedule)
        one_of("rule", rule, Rule)
        self.partition = partition
        self.blocks: tuple[Block, ...] = ()
        # Hooks for a host: every sealed block in the order made, and a context around each compression.
        self.on_sealed: Callable[[Block], object] = lambda block: None
        self.around_compression: Callable[[], AbstractContextManager[Any]] = nullcontext
        self._budget = Budget.of(max_bytes, max_columns)
        self._next_merge = SCHEDULES[schedule]
        self._rule = rule
        self._sealed: list[Block] = []
        self._tail: list[Block] = []
        self._tail_cost = 0

    @classmethod
    def from_table(
        cls,
        frame: Any,
        *,
        basket: str | Sequence[str] = (),
        item: str | None = None,
        time: str | None = None,
        sequence: str | None = None,
        fields: Sequence[str] | Mapping[str, str] = (),
        bins: Mapping[str, Iterable[float]] | None = None,
        basket_window: Duration | None = None,
        **options: Any,
    ) -> "PBV":
        """Reads any table with Arrow's C stream interface. The keywords name its columns.

        Rows that agree in `basket`, and lie in one `basket_window`, form a transaction. Otherwise each row is
        one. A cell of `item` or of a field may hold a list. `fields` may map names to columns.
        The other options are those of `PBV`.
        """
        from miner.store.tables import columns_of_table

        pbv = cls(**options)
        pbv.extend_columns(columns_of_table(frame, basket, item, time, sequence, fields, bins, basket_window))
        return pbv

    @property
    def compressions(self) -> int:
        """The paper's cp."""
        return compression_count(self.blocks)

    @property
    def nbytes(self) -> int:
        return sum(block.nbytes for block in self.blocks)

    @property
    def next_offset(self) -> int:
        return self.blocks[-1].stop if self.blocks else 0

    def __len__(self) -> int:
        """The number of transactions seen."""
        return sum(block.transactions for block in self.blocks)

    def extend(
        self,
        baskets: Iterable[Iterable[Item]],
        timestamps: Iterable[Time] | None = None,
        sequences: Iterable[Item | None] | None = None,
    ) -> None:
        """Adds transactions: all of them, or none if one is invalid. Without timestamps, time is 0."""
        rows = list(baskets)
        times, ids = _per_basket(timestamps, "timestamps", rows), _per_basket(sequences, "sequences", rows)
        batches = [slice(first, first + _BATCH) for first in range(0, len(rows), _BATCH)]
        for columns in [columns_of(rows[at], times and times[at], ids and ids[at]) for at in batches]:
            self.extend_columns(columns)

    def extend_columns(self, columns: Columns) -> None:
        """Adds columns of weight 1 at the next offsets."""
        shift = self.next_offset
        columns = columns._replace(offsets=np.arange(shift, shift + columns.size))
        for first in range(0, columns.size, _BATCH):
            stop = min(first + _BATCH, columns.size)
            self.append(columns.take(np.arange(first, stop)), shift + stop)

    def append(self, columns: Columns, stop: int) -> None:
        """Adds canonical columns whose offsets ascend within [`next_offset`, stop). The rest stay empty."""
        self._grow([Block.piece(self.partition, (self.next_offset, stop), columns)], columns)

    def lose(self, stop: int) -> None:
        """Records that the offsets up to `stop` can no longer be read."""
        self._grow([Block.lost(self.partition, (self.next_offset, stop))], join([]))

    def restore(self, blocks: Sequence[Block]) -> None:
        """Continues from another PBV's blocks, whatever its budget was. This one must be empty."""
        self._sealed = [block for block in blocks if block.sealed]
        self._fit()
        tail = [block for block in blocks if not block.sealed]
        self._grow(tail, join([piece.columns for piece in tail]))

    def window(
        self,
        start: int | None = None,
        stop: int | None = None,
        *,
        since: Time | None = None,
        until: Time | None = None,
    ) -> Window:
        """The transactions numbered [start, stop), or those with times in [since, until).

        As in a slice, a negative number counts from the end.
        """
        times = (None if time is None else parse_time(time) for time in (since, until))
        return Window(self.blocks, Interval(start, stop, *times))

    def bits(self, item: Item) -> list[int]:
        """The item's row of the bit matrix, oldest column first."""
        columns = join([block.columns for block in self.blocks])
        row = columns.holding(columns.names.find(number_items([item], "An item")[0]))
        return row[columns.weights > 0].astype(int).tolist()  # type: ignore[no-any-return]

    def _grow(self, pieces: list[Block], their_columns: Columns) -> None:
        self._tail += pieces
        self._tail_cost += int(self._budget.tail_costs(their_columns).sum())
        if self._tail_cost > self._budget.tail:
            self._seal()
        elif self._tail:
            first = merge_point([piece.columns.size + 1 for piece in self._tail], _TAIL_GROWTH)
            if first + 1 < len(self._tail):
                self._tail[first:] = [cut(self._tail, (self._tail[first].start, self._tail[-1].stop))]
        self.blocks = (*self._sealed, *self._tail)

    def _seal(self) -> None:
        """While the tail overflows, seals the widest aligned range that ends before the column at fault."""
        columns, losses = join([piece.columns for piece in self._tail]), losses_of(self._tail)
        costs = np.concatenate(([0], np.cumsum(self._budget.tail_costs(columns))))
        start, end, first = self._tail[0].start, self._tail[-1].stop, 0
        while costs[-1] - costs[first] > self._budget.tail:
            overflowing = np.searchsorted(costs, costs[first] + self._budget.tail, side="right") - 1
            stop = aligned_stop(start, max(int(columns.offsets[overflowing]), start + 1))
            taken = np.arange(first, first := int(np.searchsorted(columns.offsets, stop)))
            piece = Block.piece(self.partition, (start, stop), columns.take(taken), losses)
            self._sealed.append(replace(piece, sealed=True, compressions=compression_count(self._sealed)))
            self.on_sealed(self._sealed[-1])
            self._fit()
            start = stop
        rest = columns.take(np.arange(first, columns.size))
        self._tail = [Block.piece(self.partition, (start, end), rest, losses)] if start < end else []
        self._tail_cost = int(costs[-1] - costs[first])

    def _fit(self) -> None:
        while merge := self._next_merge(self._sealed, self._budget):
            span = slice(merge.first, merge.stop)
            with self.around_compression():
                block = compress(self._sealed[span], merge.level, self._rule, merge.compressions)
            self._sealed[span] = [block]
            self.on_sealed(block)


def _per_basket(values: Iterable[Any] | None, name: str, baskets: Sequence[object]) -> list[Any] | None:
    if values is None:
        return None
    plain_array = isinstance(values, np.ndarray) and values.dtype.kind != "M"
    listed: list[Any] = values.tolist() if plain_array else list(values)  # type: ignore[attr-defined]
    if len(listed) != len(baskets):
        raise InvalidInput(f"{name} needs one value a basket: got {len(listed)} for {len(baskets)} baskets.")
    return listed
