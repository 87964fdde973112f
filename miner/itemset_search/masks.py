"""The search where at most 64 candidates are left: a row is one bit mask, and equal rows merge.

Bit 0 is the most frequent candidate, so a child's candidates are among the bits below its own. Rows merge
when they agree on the candidates. Their passed items are then intersected, which is all that the closure
test needs; kind maximal must count passed items, so there they have to agree too.

Passed items that don't fit the mask spill into further words, which are read only to test a node.
"""

from typing import NamedTuple

import numpy as np

from miner.arrays import Int32s, Int64s
from miner.intrinsics import highest_bit, lowest_bit, popcount
from miner.itemset_search.path import Path, report, shortest, worth_visiting
from miner.jit import at, step
from miner.search.goal import FREQUENT, MAXIMAL, Goal
from miner.search.sink import Sink, halted, out_of_room, threshold

WIDTH = 64
_SPILLS = 3
_FEW_ROWS = 64
_FEW_CANDIDATES = 3  # so little is left to search that merging would not pay
GOLDEN = -0x61C8864680B583EB  # Fibonacci hashing

# The fields of a level of the stack. Its rows are [_START, _STOP).
_START, _STOP, _CANDIDATES, _TO_TRY, _CHOSEN, _PERFECT, _SPILLED = range(7)


class Fetched(NamedTuple):
    """Rows as one run of entries: each entry's item and row, and each row's weight."""

    items: Int32s
    owners: Int32s
    weights: Int64s


class Masks(NamedTuple):
    words: Int64s  # by word and row: the masks, then the spills
    rows: Int64s  # `words[0]`
    weights: Int64s
    table: Int32s  # for merging
    labels: Int32s  # the item id of each bit
    counts: Int64s  # by level and bit
    levels: Int64s

    def copy_top(self, other: "Masks", rows: int) -> None:
        self.words[:, :rows], self.weights[:rows] = other.words[:, :rows], other.weights[:rows]
        self.labels[:], self.counts[0], self.levels[0] = other.labels, other.counts[0], other.levels[0]

    @classmethod
    def for_rows(cls, rows: int, room: int) -> "Masks":
        words = np.empty((1 + _SPILLS, room * (rows + 1001)), np.int64)
        return cls(
            words=words,
            rows=words[0],
            weights=np.empty_like(words[0]),
            table=np.empty(4 * rows + 4, np.int32),
            labels=np.empty(WIDTH, np.int32),
            counts=np.empty((WIDTH + 2, WIDTH), np.int64),
            levels=np.empty((WIDTH + 2, 8), np.int64),
        )


@step
def low_bits(count: int) -> int:
    return -1 if count == WIDTH else (1 << count) - 1


@step
def fits_masks(candidates: int, items: int) -> bool:
    return candidates <= WIDTH and items <= WIDTH * (1 + _SPILLS)


@step
def load(goal: Goal, masks: Masks, fetched: Fetched, labels: Int32s, counts: Int64s) -> int:
    """Makes masks of the rows, and then does as `make_top`."""
    for word in range((len(labels) - 1) // WIDTH + 1):
        for row in range(len(fetched.weights)):
            masks.words[word, row] = 0
    for row, weight in enumerate(fetched.weights):
        masks.weights[row] = weight
    for entry, item in enumerate(fetched.items):
        masks.words[at(item >> 6), at(fetched.owners[entry])] |= 1 << (item & 63)
    return make_top(goal, masks, len(fetched.weights), labels, counts)


@step
def make_top(goal: Goal, masks: Masks, rows: int, labels: Int32s, counts: Int64s) -> int:
    """Makes the first rows the top level, with these items and candidates' counts. Returns its rows."""
    for bit, count in enumerate(counts):
        masks.labels[bit], masks.counts[0, bit] = labels[bit], count
    spilled = masks.levels[0, _SPILLED] = (len(labels) - 1) // WIDTH
    candidates = low_bits(len(counts))
    return _merge(goal, masks, (0, rows), (candidates, ~candidates), spilled)


@step
def explore(
    sink: Sink, goal: Goal, path: Path, masks: Masks, top: tuple[int, int, int], sizes: tuple[int, int]
) -> None:
    """Searches below a node. `top` is its number of rows, its candidates, and those of them to try.

    Its rows come first in `masks`, with its counts at level 0. `sizes` are those of the path's stacks.
    """
    levels = masks.levels
    _push(levels, 0, (0, top[0], top[1], top[2], sizes[0], sizes[1], levels[0, _SPILLED]))
    depth = 0
    while depth >= 0 and not halted(sink):
        level = at(depth)
        to_try = levels[level, _TO_TRY]
        if to_try == 0:
            depth -= 1
            continue
        levels[level, _TO_TRY] = to_try & (to_try - 1)
        if 2 * levels[level, _STOP] - levels[level, _START] >= len(masks.rows):
            out_of_room(sink)
        elif _visit(sink, goal, path, masks, depth, lowest_bit(to_try)):
            depth += 1


@step
def _visit(sink: Sink, goal: Goal, path: Path, masks: Masks, depth: int, bit: int) -> bool:
    """Extends the node at `depth` by one candidate. Returns whether that pushed a level."""
    level = masks.levels[at(depth)]
    count, chosen, perfect = masks.counts[at(depth), at(bit)], level[_CHOSEN] + 1, level[_PERFECT]
    below = level[_CANDIDATES] & ((1 << bit) - 1)
    if not worth_visiting(sink, goal, count, shortest(goal, chosen, perfect)):
        return False
    if chosen + perfect + popcount(below) < goal.min_length:
        return False
    start = level[_STOP]
    stop, common = _select(masks, level[_START], start, 1 << bit)
    passed = 0 if goal.kind == FREQUENT else ~(below | 1 << bit)
    if common & passed:
        return False
    spilled = _select_spills(masks, level[_START], start, 1 << bit, level[_SPILLED])
    if spilled < 0:
        return False
    path.chosen[at(chosen - 1)] = masks.labels[at(bit)]
    perfect = _append(path.perfect, perfect, masks.labels, common & below)
    candidates = below & ~common
    may_grow = goal.kind == MAXIMAL or shortest(goal, chosen, perfect) < goal.max_length
    least = goal.min_count if goal.kind == MAXIMAL else threshold(sink)
    candidates = _frequent(masks, depth + 1, start, stop, candidates, least) if may_grow else 0
    if goal.kind != MAXIMAL:
        report(sink, goal, path, count, chosen, perfect)
    else:
        whole = _weight_with(masks, start, stop, candidates)
        if whole >= least:
            # The pattern with all its candidates is frequent, so nothing else here can be maximal.
            if not _takes_a_passed_item(masks, (start, stop), (candidates, passed), spilled, least):
                report(
                    sink, goal, path, whole, chosen, _append(path.perfect, perfect, masks.labels, candidates)
                )
            return False
        if stop - start > _FEW_ROWS:  # dropping the infrequent ones lets more rows merge
            passed = _frequent(masks, depth + 1, start, stop, passed & _union(masks, start, stop), least)
    if candidates == 0:
        return False
    stop = _merge(goal, masks, (start, stop), (candidates, passed), spilled)
    _push(masks.levels, depth + 1, (start, stop, candidates, candidates, chosen, perfect, spilled))
    return True


class _Key(NamedTuple):
    """Rows are twins if they agree in these bits of the mask, and in so many spills."""

    bits: int
    spills: int
    slot_bits: int


@step
def _merge(goal: Goal, masks: Masks, extent: tuple[int, int], bits: tuple[int, int], spilled: int) -> int:
    """Keeps the given bits of the rows, and merges twins. Returns the new stop.

        start            filled            row               stop
          │ distinct rows  │ the newcomer   │ yet to be read   │

    Whether a row has a twin cannot be predicted. So each is written at `filled` with weight 0, and then added
    to its twin, which may be itself. Only in that case does `filled` move on.
    """
    (start, stop), (candidates, passed) = extent, bits
    if popcount(candidates) <= _FEW_CANDIDATES:
        for row in range(start, stop):
            masks.rows[at(row)] &= candidates | passed
        return stop
    key_bits, key_spills = (candidates | passed, spilled) if goal.kind == MAXIMAL else (candidates, 0)
    key = _Key(
        key_bits, key_spills, min(highest_bit(stop - start | 1), popcount(key_bits) + WIDTH * key_spills) + 2
    )
    for slot in range(1 << key.slot_bits):
        masks.table[slot] = stop
    filled = start
    for row in range(start, stop):
        weight = masks.weights[at(row)]
        its_hash = _write_newcomer(masks, row, filled, bits, spilled, key)
        twin = _enter_newcomer(masks, filled, its_hash, key)
        _add_to_twin(masks, twin, filled, weight, spilled)
        filled += twin == filled
    return filled


@step
def _write_newcomer(
    masks: Masks, row: int, newcomer: int, bits: tuple[int, int], spilled: int, key: _Key
) -> int:
    """Returns its hash. Rows without a candidate are blanked, so that they all end up as one."""
    candidates, passed = bits
    all_or_none = -np.int64(masks.rows[at(row)] & candidates != 0)
    masks.rows[at(newcomer)] = mask = masks.rows[at(row)] & (candidates | passed) & all_or_none
    masks.weights[at(newcomer)], its_hash = 0, (mask & key.bits) * GOLDEN
    for word in range(1, spilled + 1):
        masks.words[word, at(newcomer)] = spill = masks.words[word, at(row)] & all_or_none
        its_hash = (its_hash + spill) * GOLDEN if key.spills else its_hash
    return its_hash  # type: ignore[no-any-return]


@step
def _enter_newcomer(masks: Masks, newcomer: int, its_hash: int, key: _Key) -> int:
    """Returns its twin. An empty slot holds a row past all others, so `min` makes it the newcomer itself."""
    last_slot = (1 << key.slot_bits) - 1
    slot = its_hash >> (WIDTH - key.slot_bits) & last_slot
    while _differ(masks, min(masks.table[at(slot)], newcomer), newcomer, key.bits, key.spills):
        slot = (slot + 1) & last_slot
    masks.table[at(slot)] = twin = min(masks.table[at(slot)], newcomer)
    return twin


@step
def _add_to_twin(masks: Masks, twin: int, newcomer: int, weight: int, spilled: int) -> None:
    masks.rows[at(twin)] &= masks.rows[at(newcomer)]
    masks.weights[at(twin)] += weight
    for word in range(1, spilled + 1):
        masks.words[word, at(twin)] &= masks.words[word, at(newcomer)]


@step
def _differ(masks: Masks, one: int, other: int, bits: int, spilled: int) -> bool:
    difference = (masks.rows[at(one)] ^ masks.rows[at(other)]) & bits
    for word in range(1, spilled + 1):
        difference |= masks.words[word, at(one)] ^ masks.words[word, at(other)]
    return difference != 0  # type: ignore[no-any-return]


@step
def _takes_a_passed_item(
    masks: Masks, extent: tuple[int, int], bits: tuple[int, int], spilled: int, least: int
) -> bool:
    """Whether a passed item is frequent among the rows that hold all the candidates."""
    (start, stop), (candidates, passed) = extent, bits
    for word in range(spilled + 1):
        # An item is frequent only if it is in one of the first rows, which leave less than `least` behind.
        suspects, left = 0, _weight_with(masks, start, stop, candidates)
        for row in range(start, stop):
            if left >= least and masks.rows[at(row)] & candidates == candidates:
                suspects |= masks.words[word, at(row)]
                left -= masks.weights[at(row)]
        suspects &= -1 if word else passed
        while suspects:
            bit, total = suspects & -suspects, 0
            for row in range(start, stop):
                holds = (masks.rows[at(row)] & candidates == candidates) & (
                    masks.words[word, at(row)] & bit != 0
                )
                total += masks.weights[at(row)] * holds
            if total >= least:
                return True
            suspects ^= bit
    return False


@step
def _select(masks: Masks, start: int, stop: int, bit: int) -> tuple[int, int]:
    """Copies the rows that hold the bit to `stop`. Returns their end and their intersection."""
    common, filled = -1, stop
    for row in range(start, stop):
        mask = masks.rows[at(row)]
        masks.rows[at(filled)], masks.weights[at(filled)] = mask, masks.weights[at(row)]
        holds = np.int64(mask & bit != 0)
        common &= mask | (holds - 1)
        filled += holds  # type: ignore[assignment]
    return filled, common


@step
def _select_spills(masks: Masks, start: int, stop: int, bit: int, spilled: int) -> int:
    """`_select` for the spills. Returns how many are still in use, or -1 if an item is in all the rows."""
    in_use = 0
    for word in range(1, spilled + 1):
        common, union, filled = -1, 0, stop
        for row in range(start, stop):
            spill = masks.words[in_use + 1, at(filled)] = masks.words[word, at(row)]
            holds = np.int64(masks.rows[at(row)] & bit != 0)
            common &= spill | (holds - 1)
            union |= spill & -holds
            filled += holds  # type: ignore[assignment]
        if common:
            return -1
        in_use += union != 0
    return in_use


@step
def _frequent(masks: Masks, depth: int, start: int, stop: int, bits: int, min_count: int) -> int:
    """Counts each of the bits into level `depth`, and returns those that reach `min_count`."""
    frequent = 0
    while bits:
        bit = bits & -bits
        count = masks.counts[at(depth), at(lowest_bit(bits))] = _weight_with(masks, start, stop, bit)
        frequent |= bit * (count >= min_count)
        bits ^= bit
    return frequent


@step
def _weight_with(masks: Masks, start: int, stop: int, bits: int) -> int:
    total = 0
    for row in range(start, stop):
        total += masks.weights[at(row)] * (masks.rows[at(row)] & bits == bits)
    return total


@step
def _union(masks: Masks, start: int, stop: int) -> int:
    union = 0
    for row in range(start, stop):
        union |= masks.rows[at(row)]
    return union


@step
def _append(stack: Int32s, size: int, labels: Int32s, bits: int) -> int:
    while bits:
        stack[at(size)] = labels[at(lowest_bit(bits))]
        bits &= bits - 1
        size += 1
    return size


@step
def _push(levels: Int64s, depth: int, fields: tuple[int, ...]) -> None:
    for field in range(len(fields)):
        levels[at(depth), field] = fields[field]
