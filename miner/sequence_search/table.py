"""The first-position table and the bit table (SMBR §2.1), without their zeros.

All sequences lie end to end on one line of positions. Each starts with an empty element, its origin, which
is the paper's position 0 and the end of the empty pattern. An entry is an item in one sequence. Entries are
numbered by last position, backwards, so those that still occur after a position are the ones below a cut.
"""

from typing import NamedTuple

import numpy as np

from miner.arrays import Int32s, Int64s, sizes_of
from miner.intrinsics import lowest_bit
from miner.jit import at, kernel, step
from miner.sequence_search.shape import Elements, Shape
from miner.store.columns import Columns

HALF = 32  # two numbers are often packed in one integer, to be sorted or moved together
LOW_HALF = (1 << HALF) - 1
NOWHERE = (1 << 31) - 1

# The fields of an entry
FIRST, LAST, ITEM, SEQUENCE = range(4)


class Table(NamedTuple):
    """The element at position p is `items[bounds[p]:bounds[p + 1]]`, ascending. Such an index is a spot."""

    origins: Int64s  # by sequence, and one past the last
    bounds: Int64s
    horizons: Int32s  # by position: the last one at which a next element may lie
    cuts: Int32s  # by position: how many entries have their last position after it
    items: Int32s
    entry_at: Int32s  # by spot
    entries: Int32s
    bitmaps: Int64s  # by entry: position p is in `words[bitmaps[entry] + p // 64]`, if the item repeats
    words: Int64s
    last_partners: Int32s  # by item: no higher item shares an element with it often enough
    gapped: bool  # whether a horizon rules anything out
    adjacent: bool
    has_sets: bool  # whether any element has several items

    @classmethod
    def of(cls, columns: Columns, elements: Elements, ids: Int64s, shape: Shape) -> "Table":
        """Item i of the table is `ids[i]` of the columns. Other items go, and so do elements left empty."""
        numbers = np.full(columns.names.size, -1, np.int32)
        numbers[ids] = np.arange(len(ids))
        origins = np.empty(elements.sequences + 1, np.int64)
        bounds = np.zeros(len(elements.members) + len(origins), np.int64)
        sources, spots = np.zeros_like(bounds), np.empty(len(columns.items) + 1, np.int64)
        has_sets = _lay_out(elements, columns, numbers, (origins, bounds, sources, spots))
        bounds = bounds[: origins[-1] + 1]
        spots = spots[: bounds[-1]]
        if has_sets:
            spots.sort()
        horizons = np.repeat((origins[1:] - 1).astype(np.int32), sizes_of(origins))
        sources, gapped = sources[: len(horizons)], shape.adjacent
        if shape.adjacent:
            _narrow(origins, sources, sources, 1, horizons)
        if shape.gap_us is not None:
            times = columns.times[elements.members[sources]], columns.times[elements.last_members[sources]]
            gapped |= _narrow(origins, *times, shape.gap_us, horizons)
        table = cls(
            origins,
            bounds,
            horizons,
            cuts=np.empty_like(horizons),
            items=spots.astype(np.int32),
            entry_at=np.empty(len(spots), np.int32),
            entries=np.empty((len(spots), SEQUENCE + 1), np.int32),
            bitmaps=np.empty(len(spots), np.int64),
            words=np.empty(0, np.int64),
            last_partners=np.full(len(ids), len(ids) - 1, np.int32),
            gapped=gapped,
            adjacent=shape.adjacent,
            has_sets=has_sets,
        )
        entries, words = _enter(table, np.full(len(ids), -1))
        table = table._replace(
            entries=table.entries[:entries], bitmaps=table.bitmaps[:entries], words=np.zeros(words, np.int64)
        )
        _set_bits(table)
        return table


@step
def next_position(table: Table, entry: int, after: int) -> int:
    """The entry's first position after another, or `NOWHERE`. Only an item that repeats reads its bitmap."""
    first = np.int64(table.entries[at(entry), FIRST])
    if first > after:
        return first  # type: ignore[return-value]
    if table.entries[at(entry), LAST] <= after:
        return NOWHERE
    bitmap, word = table.bitmaps[at(entry)], (after + 1) >> 6
    bits = table.words[at(bitmap + word)] & (-1 << ((after + 1) & 63))
    while bits == 0:
        word += 1
        bits = table.words[at(bitmap + word)]
    return word * 64 + lowest_bit(bits)


@step
def has_sets_in(table: Table, sequence: int) -> bool:
    """Whether it has more spots than elements."""
    origin, stop = table.origins[at(sequence)], table.origins[at(sequence + 1)]
    return table.bounds[at(stop)] - table.bounds[at(origin)] >= stop - origin  # type: ignore[no-any-return]


@step
def spots_at(table: Table, position: int) -> slice:
    return slice(table.bounds[at(position)], table.bounds[at(position + 1)])


@kernel
def _lay_out(
    elements: Elements, columns: Columns, numbers: Int32s, out: tuple[Int64s, Int64s, Int64s, Int64s]
) -> bool:
    """Returns whether any element has several items.

    A spot is written as its position above its item. A position's source is its place in `elements`.
    """
    origins, bounds, sources, spots = out
    position = filled = widest = 0
    for sequence in range(len(origins) - 1):
        origins[sequence] = position
        position += 1
        bounds[at(position)] = filled
        for member in range(elements.bounds[sequence], elements.bounds[sequence + 1]):
            column, start = elements.members[at(member)], filled
            for place in range(columns.bounds[at(column)], columns.bounds[at(column + 1)]):
                item = numbers[at(columns.items[at(place)])]
                spots[at(filled)] = position << HALF | item
                filled += item >= 0
            sources[at(position)] = member
            position += filled > start
            bounds[at(position)], widest = filled, max(widest, filled - start)
    origins[-1] = position
    return widest > 1


@kernel
def _narrow(origins: Int64s, begins: Int64s, finishes: Int64s, gap: int, horizons: Int32s) -> bool:
    """Draws the horizons in to the gap, except those of origins. Returns whether any moved."""
    moved = False
    for sequence in range(len(origins) - 1):
        last = horizon = origins[sequence + 1] - 1
        for position in range(last, origins[sequence], -1):
            while begins[at(horizon)] - finishes[at(position)] > gap:
                horizon -= 1
            horizons[at(position)] = min(horizon, horizons[at(position)])
        moved |= horizon < last
    return moved


@kernel
def _enter(table: Table, entry_of: Int64s) -> tuple[int, int]:
    """Fills in the entries, and gives each repeated item the words from its first position to its last."""
    entries = words = 0
    for sequence in range(len(table.origins) - 2, -1, -1):
        start = entries
        for position in range(table.origins[sequence + 1] - 1, table.origins[sequence] - 1, -1):
            table.cuts[at(position)] = entries
            for spot in range(table.bounds[at(position)], table.bounds[at(position + 1)]):
                item = table.items[at(spot)]
                if entry_of[at(item)] < start:
                    entry_of[at(item)], fields = entries, table.entries[at(entries)]
                    fields[LAST], fields[ITEM], fields[SEQUENCE] = position, item, sequence
                    entries += 1
                table.entry_at[at(spot)] = entry_of[at(item)]
                table.entries[at(entry_of[at(item)]), FIRST] = position
        for entry in range(start, entries):
            first, last = table.entries[at(entry), FIRST], table.entries[at(entry), LAST]
            table.bitmaps[at(entry)] = words - (first >> 6)
            words += ((last >> 6) - (first >> 6) + 1) * (first < last)
    return entries, words


@kernel
def _set_bits(table: Table) -> None:
    for position in range(len(table.cuts)):
        for spot in range(table.bounds[position], table.bounds[position + 1]):
            entry = at(table.entry_at[at(spot)])
            if table.entries[entry, FIRST] < table.entries[entry, LAST]:
                table.words[at(table.bitmaps[entry] + (position >> 6))] |= 1 << (position & 63)
