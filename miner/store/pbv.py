"""The Powered Bit Vector of one partition: sealed blocks, then an open tail."""

import math
import threading
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import msgspec
import numpy as np

from miner.choices import Rule, Schedule, one_of
from miner.durations import Duration
from miner.errors import Damaged, InvalidInput
from miner.store import stored
from miner.store.baskets import Item, columns_of, number_items, refuse_a_matrix
from miner.store.block import Block, columns_in, cut, merge_point
from miner.store.budget import Budget
from miner.store.catalog import Catalog
from miner.store.columns import Columns
from miner.store.compression import compress
from miner.store.expiry import expired, holds_older
from miner.store.intervals import Interval
from miner.store.names import Names
from miner.store.schedules import SCHEDULES, aligned_runs, compression_count
from miner.store.tail import split_tail
from miner.store.window import Window
from miner.times import Time, parse_time

_BATCH = 1 << 16
_TAIL_GROWTH = 3
_MOST_UNSETTLED = 8  # ranges that may wait to be sealed, so that ingest goes on during a compression
_SIGNATURE = b"pbv2"
_Saved = tuple[int | None, int | None, Schedule, Rule, int, list[bytes], list[str], dict[str, list[str]]]


class PBV:
    """A bounded summary of a stream of transactions, exact until its budget is full.

    One thread may write while any others read: `blocks` is an immutable snapshot, replaced as a whole.
    What it holds depends on the transactions and the budget, never on how they were batched.

    With `background`, blocks are sealed and compressed there, in the same order and to the same bytes. Until
    then they are pieces of tail. The writer waits only if that work falls behind.
    `sharers` is for a host that keeps a `NamePool`.
    """

    def __init__(
        self,
        max_bytes: int | None = None,
        max_columns: int | None = None,
        schedule: Schedule = "tilted",
        rule: Rule = "balanced",
        *,
        partition: int = 0,
        sharers: int = 1,
        background: Executor | None = None,
    ) -> None:
        one_of("schedule", schedule, Schedule)
        one_of("rule", rule, Rule)
        self.partition = partition
        self.blocks: tuple[Block, ...] = ()
        self.catalog: Catalog | None = None
        # Hooks for a host: every sealed block in the order made, and a context around each compression.
        self.on_sealed: Callable[[Block], object] = lambda block: None
        self.around_compression: Callable[[], AbstractContextManager[Any]] = nullcontext
        self._budget = Budget.of(max_bytes, max_columns, rule, sharers)
        self._schedule, self._rule, self._background = schedule, rule, background
        self._sealed: list[Block] = []  # only the background changes it
        self._due: list[Block] = []  # pieces with their final range, which are not sealed yet
        self._tail: list[Block] = []
        self._changing = threading.Lock()
        self._unsettled: deque[Future[None]] = deque()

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
        catalog: Any = None,
        **options: Any,
    ) -> "PBV":
        """Reads any table with Arrow's C stream interface. The keywords name its columns.

        Rows that agree in `basket`, and lie in one `basket_window`, form a transaction. Otherwise each row is
        one. A cell of `item` or of a field may hold a list. `fields` may map names to columns.
        `catalog` is a second table, of items and their further fields. The other options are those of `PBV`.
        """
        from miner.store.tables import catalog_of_table, columns_of_table

        pbv, stored_bins = cls(**options), dict(bins or {})
        names = [fields] if isinstance(fields, str) else list(fields)
        if catalog is not None:
            catalog_bins = {name: stored_bins.pop(name) for name in stored_bins.keys() - names}
            pbv.catalog = catalog_of_table(catalog, catalog_bins, names)
        pbv.extend_columns(
            columns_of_table(frame, basket, item, time, sequence, fields, stored_bins, basket_window)
        )
        return pbv

    @property
    def compressions(self) -> int:
        """How many times blocks were halved."""
        return compression_count(self.blocks)

    @property
    def nbytes(self) -> int:
        return sum(block.nbytes for block in self.blocks)

    @property
    def next_offset(self) -> int:
        blocks = self.blocks
        return blocks[-1].stop if blocks else 0

    @property
    def share(self) -> int:
        """The budget, in bytes or in columns. It is 0 if there is none."""
        return 0 if self._budget.limit == math.inf else int(self._budget.limit)

    @property
    def settled(self) -> bool:
        """Whether the background has nothing left to do."""
        return all(future.done() for future in self._unsettled.copy())

    def __len__(self) -> int:
        """The number of records seen, with those that retention has removed."""
        return sum(
            block.transactions + (block.expiry.records if block.expiry else 0) for block in self.blocks
        )

    def extend(
        self,
        baskets: Iterable[Iterable[Item]],
        timestamps: Iterable[Time] | None = None,
        sequences: Iterable[Item | None] | None = None,
    ) -> None:
        """Adds transactions: all of them, or none if one is invalid. Without timestamps, time is 0."""
        listed = list(baskets)
        refuse_a_matrix(listed)
        times, ids = (
            _per_basket(timestamps, "timestamps", listed),
            _per_basket(sequences, "sequences", listed),
        )
        batches = [slice(first, first + _BATCH) for first in range(0, len(listed), _BATCH)]
        for columns in [columns_of(listed[at], times and times[at], ids and ids[at]) for at in batches]:
            self.extend_columns(columns)

    def extend_columns(self, columns: Columns) -> None:
        """Adds columns of weight 1 at the next offsets."""
        shift = self.next_offset
        columns = columns._replace(offsets=np.arange(shift, shift + columns.size))
        for first in range(0, columns.size, _BATCH):
            stop = min(first + _BATCH, columns.size)
            self.append(columns.take(np.arange(first, stop)), shift + stop)

    def append(self, columns: Columns, stop: int, rejected: Iterable[int] = ()) -> None:
        """Adds canonical columns whose offsets ascend within [`next_offset`, stop). The rest stay empty.

        `rejected` are the offsets among those that held a record, but no transaction.
        """
        runs = [(int(offset), int(offset) + 1) for offset in rejected]
        self._grow(Block.piece(self.partition, (self.next_offset, stop), columns, (), runs))

    def lose(self, stop: int) -> None:
        """Records that the offsets up to `stop` can no longer be read."""
        self._grow(Block.lost(self.partition, (self.next_offset, stop)))

    def restore(self, blocks: Sequence[Block]) -> None:
        """Continues from another PBV's blocks, whatever its budget was. This one must be empty."""
        self._sealed = [block for block in blocks if block.sealed]
        self._fit(self._budget)
        with self._changing:
            self._publish()
        if tail := [block for block in blocks if not block.sealed]:
            self._grow(cut(tail, (tail[0].start, tail[-1].stop)))

    def resize(self, share: int, sharers: int = 1) -> None:
        """Changes the budget, in the unit that it has. A smaller one compresses at once."""
        max_bytes, max_columns = (None, share) if self._budget.in_columns else (share, None)
        if (budget := Budget.of(max_bytes, max_columns, self._rule, sharers)) != self._budget:
            self._budget = budget
            self._later(partial(self._fit, budget))
            if sum(map(budget.tail_load, self._tail)) > 1:
                self._close_ranges()

    def expire(self, before_us: int) -> None:
        """Removes the records before a time. Each block that has any is written again."""
        if any(holds_older(piece, before_us) for piece in self._tail):
            self._close_ranges(everything=True)
        if any(holds_older(block, before_us) for block in self.blocks):
            self._later(partial(self._expire, before_us))

    def settle(self, leaving: int = 0) -> None:
        """Waits for the background, and raises what it raised."""
        while self._unsettled and (len(self._unsettled) > leaving or self._unsettled[0].done()):
            self._unsettled[0].result()
            self._unsettled.popleft()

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
        return Window(self.blocks, Interval(start, stop, *times), catalog=self.catalog)

    def bits(self, item: Item) -> list[int]:
        """The item's bit vector, oldest column first."""
        columns = columns_in(self.blocks)
        bits = columns.holding(columns.names.find(number_items([item], "An item")[0]))
        return bits[columns.weights > 0].astype(int).tolist()  # type: ignore[no-any-return]

    def to_bytes(self) -> bytes:
        limits = (None, self.share) if self._budget.in_columns else (self.share or None, None)
        blocks = list(map(stored.to_bytes, self.blocks))
        body = msgspec.msgpack.encode(
            (*limits, self._schedule, self._rule, self.partition, blocks, *_spelled(self.catalog))
        )
        return _SIGNATURE + zlib.crc32(body).to_bytes(4) + body

    @classmethod
    def from_bytes(cls, data: bytes) -> "PBV":
        """A PBV that goes on as the one that was saved would."""
        try:
            if data[:8] != _SIGNATURE + zlib.crc32(body := data[8:]).to_bytes(4):
                raise Damaged("their start or checksum is wrong")
            max_bytes, max_columns, schedule, rule, partition, blocks, items, fields = msgspec.msgpack.decode(
                body, type=_Saved
            )
            pbv = cls(max_bytes, max_columns, schedule, rule, partition=partition)
            pbv.restore(list(map(stored.from_bytes, blocks)))
            if any(len(values) != len(items) for values in fields.values()):
                raise Damaged("the catalog's columns differ in length")
        except (Damaged, msgspec.DecodeError) as error:
            raise InvalidInput(
                f"These are not the bytes of PBV.to_bytes, or not all of them: {error}."
            ) from None
        if fields:
            pbv.catalog = Catalog(
                Names.of(items), {name: Names.of(values) for name, values in fields.items()}
            )
        return pbv

    def __reduce__(self) -> tuple[Any, ...]:
        return PBV.from_bytes, (self.to_bytes(),)

    def _grow(self, piece: Block) -> None:
        budget, tail = self._budget, [*self._tail, piece]
        overflows = sum(map(budget.tail_load, tail)) > 1 or sum(map(budget.size, tail)) > budget.tail
        first = merge_point([piece.columns.size + 1 for piece in tail], _TAIL_GROWTH)
        if not overflows and first < len(tail) - 1:
            tail[first:] = [cut(tail, (tail[first].start, tail[-1].stop))]
        with self._changing:
            self._tail = tail
            self._publish()
        if overflows:
            self._close_ranges()
        self.settle(leaving=_MOST_UNSETTLED)

    def _close_ranges(self, everything: bool = False) -> None:
        budget = self._budget
        due, rest = split_tail(self._tail, budget, everything)
        with self._changing:
            self._due, self._tail = self._due + due, rest
            self._publish()
        if due:
            # A writer that is ahead of the background would only wait for it, so it does this part itself.
            ahead = due if self.settled else [piece.seal(compressions=0) for piece in due]
            self._later(partial(self._seal, ahead, budget))

    def _later(self, work: Callable[[], None]) -> None:
        if not self._background:
            work()
            return
        before = self._unsettled[-1] if self._unsettled else None

        def in_turn() -> None:
            if before:
                before.result()
            work()

        self._unsettled.append(self._background.submit(in_turn))

    def _publish(self) -> None:
        self.blocks = (*self._sealed, *self._due, *self._tail)

    def _put(self, place: slice, block: Block) -> None:
        """The host has a block before any reader does, so that no later piece is checkpointed ahead of it."""
        self.on_sealed(block)
        with self._changing:
            self._sealed[place] = [block]
            if self._due and self._due[0].start == block.start:
                del self._due[0]
            self._publish()

    def _seal(self, due: list[Block], budget: Budget) -> None:
        for block in due:
            self._put(slice(len(self._sealed), None), block.seal(compression_count(self._sealed)))
            self._fit(budget)

    def _fit(self, budget: Budget) -> None:
        while merge := SCHEDULES[self._schedule](self._sealed, budget):
            place = slice(merge.first, merge.stop)
            halves = any(block.level < merge.level for block in self._sealed[place])
            with self.around_compression() if halves else nullcontext():
                block = compress(self._sealed[place], merge.level, self._rule, merge.compressions)
            self._put(place, block)

    def _expire(self, before_us: int) -> None:
        old = [index for index, block in enumerate(self._sealed) if holds_older(block, before_us)]
        for index, block in enumerate(self._sealed[: max(old, default=-1) + 1]):
            if holds_older(block, before_us) or not (block.spans or block.expiry):
                self._put(slice(index, index + 1), expired(block, before_us))
        for run in reversed(aligned_runs(self._sealed, lambda blocks: all(one.is_spent for one in blocks))):
            self._put(run, compress(self._sealed[run], 0, self._rule, compression_count(self._sealed[run])))


def _spelled(catalog: Catalog | None) -> tuple[list[str], dict[str, list[str]]]:
    items, fields = catalog or (Names.of([]), {})
    rows = np.arange(items.size)
    return items.decode(rows), {name: values.decode(rows) for name, values in fields.items()}


def _per_basket(values: Iterable[Any] | None, name: str, baskets: Sequence[object]) -> list[Any] | None:
    if values is None:
        return None
    plain_array = isinstance(values, np.ndarray) and values.dtype.kind != "M"
    listed: list[Any] = values.tolist() if plain_array else list(values)  # type: ignore[attr-defined]
    if len(listed) != len(baskets):
        raise InvalidInput(f"{name} needs one value a basket: got {len(listed)} for {len(baskets)} baskets.")
    return listed
