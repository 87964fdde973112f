"""Columns at rest, in about as few bits as they carry.

A basket is a set, so its order is ours to choose. The block's items are ranked, commonest first, and a
column stores the gaps between its ascending ranks. Gaps are small where items are common or baskets large.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from miner.arrays import Int32s, Int64s, bounds_of
from miner.errors import Damaged
from miner.jit import at, kernel
from miner.store.columns import EVERYTHING, Columns, Known, Parts, room_for
from miner.store.dictionary import Dictionary, sorted_order
from miner.store.fields import Present, fields_in
from miner.store.ids import CodedIds, basket_keys, combined, number_keys
from miner.store.integers import Coded, Steps
from miner.store.lexicon import Borrowed
from miner.store.names import NO_NAMES, Names

# So that damaged bytes cannot ask for any amount of memory, no block unpacks to more than the first of these
# plus the second times its size. One that would is padded.
_FREE_BYTES, _MOST_GROWTH = 64 << 20, 64

if TYPE_CHECKING:
    Spelling = Dictionary | Borrowed
else:
    Spelling = Dictionary  # the one that is stored, for msgspec


class DenseColumns(NamedTuple):
    offsets: Steps
    times: Steps
    sequences: CodedIds
    baskets: CodedIds
    weights: Coded
    lengths: Coded
    gaps: Coded
    dictionary: Spelling
    fields: tuple[Present, ...]
    padding: bytes

    @classmethod
    def of(cls, columns: Columns, fuse: bool = False) -> "DenseColumns":
        """With `fuse`, the records of one basket that agree in time and sequence become one column."""
        owners = firsts = np.arange(columns.size)
        if fuse and columns.baskets.any():
            owners, firsts = number_keys(
                basket_keys(columns.baskets, combined(columns.times, columns.sequences))
            )
        by_rank = _ranking(columns)
        bounds, ranks = sorted_ranks(columns, by_rank, owners, len(firsts))
        gaps = np.empty(len(ranks), np.int64)
        _find_gaps(bounds, ranks, gaps)
        dense = cls(
            Steps.of(columns.offsets[firsts]),
            Steps.of(columns.times[firsts]),
            CodedIds.of(columns.sequences[firsts]),
            CodedIds.of(columns.baskets[firsts]),
            Coded.of(columns.weights[firsts]),
            Coded.of(bounds[1:] - bounds[:-1]),
            Coded.of(gaps, scaled=False),
            Dictionary.of(columns.names.take(by_rank)),
            fields_in(columns),
            padding=b"",
        )
        return dense._replace(padding=bytes(max(dense._least_bytes() - dense.nbytes, 0)))

    @property
    def size(self) -> int:
        return self.lengths.size

    @property
    def entries(self) -> int:
        return self.gaps.size

    @property
    def name_count(self) -> int:
        return self.dictionary.size

    @property
    def name_bytes(self) -> int:
        return self.dictionary.name_bytes

    @property
    def has_sequences(self) -> bool:
        return self.sequences.known > 0

    @property
    def has_baskets(self) -> bool:
        return self.baskets.known > 0

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self[:-2]) + len(self.padding)

    def standing_alone(self) -> "DenseColumns":
        is_alone = isinstance(self.dictionary, Dictionary)
        return self if is_alone else self._replace(dictionary=Dictionary.of(self.names()))

    @property
    def repeated_bytes(self) -> int:
        """Of the lists that a neighbouring block is likely to hold too."""
        return self.dictionary.nbytes + self.sequences.distinct.nbytes

    def names(self) -> Names:
        return self.dictionary.decode()

    def unpack_times(self) -> Int64s:
        return self.times.decode(self.size)

    def unpack(
        self,
        parts: Parts = EVERYTHING,
        known: Known | None = None,
        some: slice = slice(None),
        room: Int32s | None = None,
    ) -> Columns:
        """Some columns in a row. The parts that are not asked for are zeros. The items may go into `room`."""
        weights = self.weights.decode()[some]
        unread = np.zeros(len(weights), np.int64)
        names, bounds, items = NO_NAMES, np.zeros(len(weights) + 1, np.int64), np.empty(0, np.int32)
        if Parts.ITEMS in parts:
            names, ids = known or (self.names(), np.arange(self.name_count, dtype=np.int32))
            bounds = bounds_of(self.lengths.decode())[some.start or 0 :][: len(bounds)]
            self.gaps.decode_sets(bounds, ids, items := room_for(bounds[-1] - bounds[0], room))
        return Columns(
            offsets=self.offsets.decode(self.size)[some] if Parts.OFFSETS in parts else unread,
            times=self.unpack_times()[some],
            sequences=self.sequences.decode()[some] if Parts.SEQUENCES in parts else unread,
            weights=weights,
            bounds=bounds - bounds[0] if bounds[0] else bounds,
            items=items,
            names=names,
            baskets=self.baskets.decode()[some] if Parts.BASKETS in parts else unread,
        )

    def check(self) -> None:
        """After this, `unpack` stays inside its arrays and within its memory, whatever the bytes are."""
        size, words, ids = self.size, self.dictionary, (self.sequences, self.baskets)
        assert isinstance(words, Dictionary)
        by_column = self.sequences.ages, self.baskets.ages, self.weights, self.lengths
        steps = [(self.offsets, size), (self.times, size), *((one.distinct, one.known) for one in ids)]
        arrays = [*by_column, *(part for one, _ in steps for part in one[1:]), self.gaps, *words[:2]]
        if not (
            all(one.size >= 0 and max(abs(one.base), abs(one.unit)) < 1 << 63 for one in arrays)
            and all(one.size == size for one in by_column)
            and all(one.has_size(count) and 0 <= count <= size for one, count in steps)
            and words.shared.size == words.size
            and 0 <= words.ending_bytes <= words.name_bytes
            and (words.size or not self.entries)
            and self.nbytes >= self._least_bytes()
        ):
            raise Damaged("its sizes contradict each other")
        lengths = self.lengths.decode()
        if lengths.min(initial=0) < 0 or lengths.max(initial=0) > words.size or lengths.sum() != self.entries:
            raise Damaged("its columns' lengths do not add up")
        self.gaps.check_sets(bounds_of(lengths), words.size)

    def _least_bytes(self) -> int:
        unpacked = unpacked_bytes(self.size, self.entries, self.name_count, self.name_bytes)
        return -((_FREE_BYTES - unpacked) // _MOST_GROWTH)


def unpacked_bytes(columns: int, entries: int, names: int, name_bytes: int) -> int:
    """About what unpacking takes, with its scratch."""
    return 64 * columns + 8 * entries + 32 * names + 2 * name_bytes


def sorted_ranks(columns: Columns, by_rank: Int64s, owners: Int64s, count: int) -> tuple[Int64s, Int32s]:
    """For each of `count` sets, the ascending ranks of the items of the columns that it owns.

    `by_rank` lists item ids. Those not in it are left out, and so are the columns whose owner is -1.
    """
    ranks = np.full(columns.names.size, -1)
    ranks[by_rank] = np.arange(len(by_rank))
    keys = np.empty(len(columns.items) + 1, np.int64)
    keys = keys[: _key(columns.bounds, columns.items, ranks, owners, keys)]
    keys.sort()
    bounds, found = np.zeros(count + 1, np.int64), np.empty(len(keys), np.int32)
    return bounds, found[: _split(keys, bounds, found)]


def _ranking(columns: Columns) -> Int64s:
    """The items in use, commonest first. Those of about equal counts go by name, so that they store well."""
    counts, by_name = columns.item_counts(np.ones(columns.size, np.int64)), sorted_order(columns.names)
    by_name = by_name[counts[by_name] > 0]
    classes = np.frexp(counts[by_name].astype(np.float64) ** 2)[1].astype(np.int8)
    return by_name[np.argsort(-classes, kind="stable")]


@kernel
def _key(bounds: Int64s, items: Int32s, ranks: Int64s, owners: Int64s, keys: Int64s) -> int:
    """A key is an owner above a rank. It is negative if either is."""
    filled = 0
    for column, owner in enumerate(owners):
        for entry in range(bounds[column], bounds[column + 1]):
            keys[at(filled)] = key = owner << 32 | ranks[at(items[at(entry)])]
            filled += key >= 0
    return filled


@kernel
def _split(keys: Int64s, bounds: Int64s, ranks: Int32s) -> int:
    """Takes each of the sorted keys once."""
    filled, previous = 0, -1
    for key in keys:
        ranks[at(filled)] = key & 0xFFFFFFFF
        filled += key != previous
        bounds[at((key >> 32) + 1)], previous = filled, key
    for owner in range(1, len(bounds)):
        bounds[owner] = max(bounds[owner], bounds[owner - 1])
    return filled


@kernel
def _find_gaps(bounds: Int64s, ranks: Int32s, gaps: Int64s) -> None:
    for entry in range(1, len(ranks)):
        gaps[entry] = ranks[entry] - ranks[entry - 1] - 1
    for start in bounds:
        if start < len(ranks):
            gaps[at(start)] = ranks[at(start)]
