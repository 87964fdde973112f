"""Makes a node from its parent: its rows and their ends, then its candidates and the rows that hold each.

An extension has a code: twice its item, plus one for an item extension. A key is an entry above a code.
A row keeps the keys of the sequence extensions that are still frequent, so the table shrinks with depth.
Rows run from the last sequence to the first. Keys therefore ascend through the whole node, and the cut
that drops a row's spent keys also stops at the next row's.

`fetch_keys` lists every extension row by row, and `index` turns that list into two. Here x and z are
frequent, y is not, and +z is an item extension, which no child inherits:

               row 0       row 1    row 2
    fetched    +z  x  y  | y  x   | +z  x
    keys       x | x | x | _PAST_ALL_KEYS        written over the fetched ones
    holders    _DISCARD | x: 0 1 2 | +z: 0 2     each row number below its entry
"""

from typing import NamedTuple

import numpy as np

from miner.arrays import Int32s, Int64s, bounds_of
from miner.jit import at, step
from miner.sequence_search.table import (
    HALF,
    ITEM,
    LOW_HALF,
    NOWHERE,
    SEQUENCE,
    Table,
    has_sets_in,
    next_position,
)

# The fields of a row. `END` is the first of its ends. `ABOVE` is the row of the pattern without its last
# element, and `FLOOR` is that row's `END`.
OWNER, END, ENDS_START, ENDS_STOP, KEYS_START, ABOVE, FLOOR = range(7)

_PAST_ALL_KEYS = NOWHERE << HALF  # ends a node's keys, since it is above every cut
_DISCARD = 0  # the slot of every code that is no candidate. What is written to that holder is never read
_SPARE_ROOM = 1 << 18


class Node(NamedTuple):
    """Where a node's rows start, and where its part of each stack ends."""

    row_start: int
    row_stop: int
    end_stop: int
    key_stop: int
    holder_stop: int
    candidate_stop: int


ABOVE_THE_ROOT = Node(0, 0, 0, 0, _DISCARD + 1, 0)  # the stacks when they are empty


class Stacks(NamedTuple):
    """The nodes on the current path, one after another."""

    rows: Int64s
    ends: Int32s
    keys: Int64s
    holders: Int64s  # for each candidate, its entries above their rows
    codes: Int32s  # this and the next two are by candidate
    counts: Int64s
    holder_starts: Int64s

    @classmethod
    def root(cls, table: Table, items: int) -> "Stacks":
        """The empty pattern, which every item extends."""
        origins = table.origins[:-1]
        rows = np.zeros((len(origins), FLOOR + 1), np.int64)
        rows[:, OWNER] = rows[:, ENDS_START] = np.arange(len(origins))
        rows[:, ENDS_STOP] = rows[:, ENDS_START] + 1
        rows[:, END], rows[:, KEYS_START] = origins, table.cuts[table.horizons[origins]]
        entries, their_items = np.arange(len(table.entries)), table.entries[:, ITEM].astype(np.int64)
        by_item = np.sort(their_items << HALF | entries) & LOW_HALF
        counts = np.bincount(their_items, minlength=items)
        return cls(
            rows,
            ends=origins.astype(np.int32),
            keys=np.append(entries << HALF | 2 * their_items, _PAST_ALL_KEYS),
            holders=by_item << HALF | table.entries[by_item, SEQUENCE],
            codes=2 * np.arange(items, dtype=np.int32),
            counts=counts,
            holder_starts=bounds_of(counts),
        )

    @classmethod
    def sized(cls, table: Table, room: int) -> "Stacks":
        rows, ends, keys = (
            room * (4 * size + _SPARE_ROOM)
            for size in (len(table.origins), len(table.cuts), len(table.entries))
        )
        return cls(
            rows=np.empty((rows, FLOOR + 1), np.int64),
            ends=np.empty(ends, np.int32),
            keys=np.empty(keys, np.int64),
            holders=np.empty(keys, np.int64),
            codes=np.empty(keys, np.int32),
            counts=np.empty(keys, np.int64),
            holder_starts=np.empty(keys, np.int64),
        )


class Tally(NamedTuple):
    """Counts of rows by code. Between uses, `counts` are zero and `slots` are `_DISCARD`."""

    counts: Int64s
    touched: Int32s  # the codes whose count is not zero, in order of first appearance
    stamps: Int64s  # when each code was last counted. The last place is the clock
    slots: Int64s  # where each code's next holder goes

    @classmethod
    def for_items(cls, items: int) -> "Tally":
        counts, stamps, slots = np.zeros((3, 2 * items + 1), np.int64)
        return cls(counts, np.empty(len(counts), np.int32), stamps, slots)


class Counted(NamedTuple):
    """How many codes a tally has touched, and its highest count."""

    codes: int
    highest: int


@step
def start_row(tally: Tally) -> None:
    tally.stamps[-1] += 1


@step
def is_new_in_row(tally: Tally, code: int) -> bool:
    stamp, tally.stamps[at(code)] = tally.stamps[at(code)], tally.stamps[-1]
    return stamp != tally.stamps[-1]  # type: ignore[no-any-return]


@step
def count_code(tally: Tally, code: int, counted: Counted) -> Counted:
    count = tally.counts[at(code)] + 1
    tally.counts[at(code)], tally.touched[at(counted.codes)] = count, code
    return Counted(counted.codes + (count == 1), max(counted.highest, count))


@step
def clear(tally: Tally, counted: Counted) -> None:
    for code in tally.touched[: counted.codes]:
        tally.counts[at(code)] = 0


@step
def has_room(table: Table, stacks: Stacks, base: Node) -> bool:
    """Whether the largest possible node fits. Each entry can give two keys."""
    return (
        base.row_stop + len(table.origins) <= len(stacks.rows)
        and base.end_stop + len(table.cuts) <= len(stacks.ends)
        and max(base.key_stop, base.holder_stop) + 2 * len(table.entries) < len(stacks.keys)
    )


@step
def may_join(table: Table, item: int) -> bool:
    return table.has_sets and table.last_partners[at(item)] > item


@step
def add_row(
    table: Table, parent: Stacks, holder: int, how: tuple[int, bool], stacks: Stacks, to: tuple[int, int]
) -> int:
    """Writes the row of a holder and its ends at `to`. Returns where the ends stop.

    `how` is whether the item joins the last element, and whether ends after the first can matter.
    """
    joins, all_ends = how
    entry, above, (row, start) = holder >> HALF, holder & LOW_HALF, to
    old, new = parent.rows[at(above)], stacks.rows[at(row)]
    new[OWNER], new[KEYS_START] = old[OWNER], old[KEYS_START]
    new[ABOVE], new[FLOOR] = (old[ABOVE], old[FLOOR]) if joins else (above, old[END])
    if joins or (all_ends and (table.gapped or has_sets_in(table, old[OWNER]))):
        old_ends = parent.ends[at(old[ENDS_START]) : at(old[ENDS_STOP])]
        stop = _follow(table, entry, old_ends, joins, stacks.ends, start)
    else:
        # No later end can lead anywhere that the first does not.
        stacks.ends[at(start)], stop = next_position(table, entry, old[END]), start + 1
    new[END], new[ENDS_START], new[ENDS_STOP] = stacks.ends[at(start)], start, stop
    return stop


@step
def _follow(table: Table, entry: int, old_ends: Int32s, joins: int, ends: Int32s, filled: int) -> int:
    """Lists the entry's positions at the old ends if it joins their element, else those within reach."""
    position = 0
    for end in old_ends:
        nearest, farthest = (end, end) if joins else (end + 1, table.horizons[at(end)])
        while position <= farthest:
            ends[at(filled)] = position
            filled += position >= nearest
            position = next_position(table, entry, max(position, nearest - 1))
    return filled


@step
def fetch_keys(
    table: Table, parent: Stacks, stacks: Stacks, node: Node, last_item: int, tally: Tally, least: int
) -> tuple[int, Counted]:
    """Lists and counts each row's extensions, until none can reach `least`. Returns where the keys stop."""
    filled, counted = node.key_stop, Counted(0, 0)
    for row in range(node.row_start, node.row_stop):
        if counted.highest + node.row_stop - row < least:
            break
        fields = stacks.rows[at(row)]
        place, fields[KEYS_START] = fields[KEYS_START], filled
        if table.gapped or may_join(table, last_item):
            ends = stacks.ends[at(fields[ENDS_START]) : at(fields[ENDS_STOP])]
            filled, counted = _fetch_near(table, ends, last_item, stacks.keys, tally, (filled, counted))
        if not table.gapped:
            cut, key = np.int64(table.cuts[at(fields[END])]) << HALF, parent.keys[at(place)]
            while key < cut:
                stacks.keys[at(filled)] = key
                counted = count_code(tally, key & LOW_HALF, counted)
                filled, place = filled + 1, place + 1
                key = parent.keys[at(place)]
    return filled, counted


@step
def _fetch_near(
    table: Table, ends: Int32s, last_item: int, keys: Int64s, tally: Tally, so_far: tuple[int, Counted]
) -> tuple[int, Counted]:
    """Reads extensions from the elements themselves: those at the ends, and under a gap, those in reach."""
    filled, counted = so_far
    start_row(tally)
    read, last_partner = 0, table.last_partners[at(last_item)]
    for end in ends:
        start, stop = table.bounds[at(end)], table.bounds[at(end + 1)]
        while start < stop and table.items[at(start)] <= last_item:
            start += 1
        for joins in range(1, -1 if table.gapped else 0, -1):
            if not joins:
                start, stop = max(stop, read), table.bounds[at(table.horizons[at(end)] + 1)]
                read = stop
            for spot in range(start, stop):
                if joins and table.items[at(spot)] > last_partner:
                    break
                code = 2 * table.items[at(spot)] + joins
                if is_new_in_row(tally, code):
                    keys[at(filled)] = np.int64(table.entry_at[at(spot)]) << HALF | code
                    filled, counted = filled + 1, count_code(tally, code, counted)
    return filled, counted


@step
def choose_candidates(stacks: Stacks, stop: int, tally: Tally, counted: Counted, least: int) -> int:
    """Empties the tally, adding the frequent extensions to the candidates. Returns where those now stop."""
    for code in tally.touched[: counted.codes]:
        count, tally.counts[at(code)] = tally.counts[at(code)], 0
        stacks.codes[at(stop)], stacks.counts[at(stop)] = code, count
        stop += count >= least
    return stop


@step
def index(stacks: Stacks, node: Node, fetched_stop: int, candidate_stop: int, slots: Int64s) -> Node:
    """Lists each candidate's holders by a counting sort, and keeps the keys that children will read."""
    candidates = range(node.candidate_stop, candidate_stop)
    holder_stop = _open_slots(stacks, candidates, node.holder_stop, slots)
    kept = node.key_stop
    stacks.rows[at(node.row_stop), KEYS_START] = fetched_stop  # so that the last row's keys end as all do
    for row in range(node.row_start, node.row_stop):
        start, stacks.rows[at(row), KEYS_START] = stacks.rows[at(row), KEYS_START], kept
        for place in range(start, stacks.rows[at(row + 1), KEYS_START]):
            # A key is written to both lists, and each moves on only if it wants it. That takes no branch.
            stacks.keys[at(kept)] = key = stacks.keys[at(place)]
            kept += _deal(stacks.holders, slots, key, row) & _opens_an_element(key)
    stacks.keys[at(kept)] = _PAST_ALL_KEYS
    for candidate in candidates:
        slots[at(stacks.codes[at(candidate)])] = _DISCARD
    return Node(node.row_start, node.row_stop, node.end_stop, kept + 1, holder_stop, candidate_stop)


@step
def _open_slots(stacks: Stacks, candidates: range, holder_stop: int, slots: Int64s) -> int:
    """Gives each candidate room for its holders. Returns where the last one's stop."""
    for candidate in candidates:
        slots[at(stacks.codes[at(candidate)])] = stacks.holder_starts[at(candidate)] = holder_stop
        holder_stop += stacks.counts[at(candidate)]
    return holder_stop


@step
def _deal(holders: Int64s, slots: Int64s, key: int, row: int) -> bool:
    """Adds the row to the holders of the key's code. Returns whether that is a candidate."""
    slot = slots[at(key & LOW_HALF)]
    holders[at(slot)] = key & ~LOW_HALF | row
    slots[at(key & LOW_HALF)] = slot + (slot != _DISCARD)
    return slot != _DISCARD  # type: ignore[no-any-return]


@step
def _opens_an_element(key: int) -> int:
    return ~key & 1
