"""The names of a window's blocks, each once, and each block's map to them."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from miner.arrays import Int32s, Int64s
from miner.search.control import Control
from miner.store.block import Block
from miner.store.columns import Parts
from miner.store.names import NO_NAMES, Names

BYTES_A_NAME = 160  # beside its text, with the hash table and all that a search keeps by item

_LEAST_BATCH = 1 << 18
_OTHER = Names.end_to_end(np.array([0xFF], np.uint8), np.ones(1, np.int64))  # no name has this byte


class Vocabulary(NamedTuple):
    """Where the names are too many for the memory, the last stands for all that were left out.

    None of those is in more than `rare` columns.
    """

    names: Names
    ids: list[Int32s]
    rare: int = 0

    @classmethod
    def of(cls, blocks: Sequence[Block], needed: Callable[[], Names], control: Control) -> "Vocabulary":
        """`needed` gives the names to keep, however rare they are."""
        room = control.memory_bytes // 4
        if len(blocks) == 1 and name_memory((only := blocks[0].columns).name_count, only.name_bytes) <= room:
            return cls(only.names(), [np.arange(only.name_count, dtype=np.int32)])
        names, ids, rest = NO_NAMES, [], iter(blocks)
        while batch := _batch(rest, names.size):
            control.check()
            known = names.size
            names, places = Names.joined([names, *batch] if known else batch).distinct()
            ids += _cut(places[known:], batch)
            if name_memory(names.size, len(names.text)) > room:
                del names, ids, places
                return cls._of_common(blocks, needed(), control)
        return cls(names, ids)

    @classmethod
    def _of_common(cls, blocks: Sequence[Block], needed: Names, control: Control) -> "Vocabulary":
        """Counts the names by their hashes, several to a counter, and keeps those whose counter is high."""
        counters = np.zeros(1 << (control.memory_bytes // 64).bit_length() - 1, np.int64)
        sizes = np.zeros(len(counters), np.float32)
        for block in blocks:
            control.check()
            columns = block.columns.unpack(Parts.ITEMS)
            slots = _slots(columns.names, counters)
            np.add.at(counters, slots, np.bincount(columns.items, minlength=len(slots)))
            np.maximum.at(sizes, slots, np.asarray(name_memory(1, columns.names.lengths), np.float32))
        sharing = max(sum(block.columns.name_count for block in blocks) / len(counters), 1) + 1
        highest = np.argsort(-counters)
        fitting = np.searchsorted(
            sizes[highest].cumsum(dtype=np.float64) * sharing, control.memory_bytes // 8
        )
        rare = max(int(counters[highest[min(int(fitting), len(highest) - 1)]]), 1)
        del highest, sizes
        names, rest = needed.distinct()[0], iter(blocks)
        while batch := _batch(rest, 0):
            common = [one.take(np.flatnonzero(counters[_slots(one, counters)] > rare)) for one in batch]
            names = Names.joined([names, *common]).distinct()[0]
        ids: list[Int32s] = []
        rest = iter(blocks)
        while batch := _batch(rest, 0):
            control.check()
            places = names.find(Names.joined(batch))
            ids += _cut(np.where(places < 0, np.int32(names.size), places), batch)
        return cls(names.extended(_OTHER), ids, rare)


def name_memory(count: int, text_bytes: int | Int64s) -> int:
    return BYTES_A_NAME * count + 4 * text_bytes  # type: ignore[return-value]


def _slots(names: Names, counters: Int64s) -> Int64s:
    return names.hashes() & (len(counters) - 1)


def _batch(blocks: Iterator[Block], known: int) -> list[Names]:
    """The next blocks' names, as many as are known already, so that numbering them all takes linear time."""
    batch, size = [], 0
    while size < max(known, _LEAST_BATCH) and (block := next(blocks, None)):
        batch.append(block.columns.names())
        size += batch[-1].size
    return batch


def _cut(places: Int32s, batch: list[Names]) -> list[Int32s]:
    parts, start = [], 0
    for names in batch:
        parts.append(places[start : (start := start + names.size)].copy())
    return parts
