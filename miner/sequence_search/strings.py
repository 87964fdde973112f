"""The search where each element is one item, of not too many: clicks, words, the residues of a protein.

A sequence is then a string, and a node's row is one number: the position at which the pattern first ends.
Each position has a bit mask of the items that still come after it in its sequence:

    position   0    1    2    3    4    5    6
    letters    ·    a    b    a    ·    b    b        · is the origin of a sequence
    ahead      ab   ab   a    -    b    b    -

So a node counts all its extensions by adding up its rows' masks, bit by bit, and finds a child's rows by
looking for the next such letter. Items are numbered by frequency and a mask has a word for each 64 of them.
Deep nodes have only common items left, and read only the first words.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from miner.arrays import Int32s, Int64s, bounds_of
from miner.intrinsics import LETTERS, letters_equal, lowest_bit
from miner.jit import at, kernel, step
from miner.search.goal import NO_LIMIT, Goal
from miner.search.ordering import sort_by_count
from miner.search.sink import Sink, admits, halted, next_task, out_of_room, threshold
from miner.sequence_search.shape import Elements
from miner.sequence_search.tokens import report
from miner.store.columns import Columns

MOST_ITEMS = 1024

_ORIGIN = 0xFFFF
_LOW_BITS = 0x0101010101010101
_BYTE = 255
_BATCH = 224  # the most masks that fill whole vectors and cannot overflow a byte
_SPARE_ROOM = 1 << 16

# The fields of a frame: a node's next candidate, and where its candidates and their holders stop.
_NEXT, _CANDIDATE_STOP, _HOLDER_STOP = range(3)


class Branches(NamedTuple):
    """Candidate c adds `items[c]`. The rows that hold it are `holders[starts[c]:][:counts[c]]`."""

    items: Int32s
    counts: Int64s
    starts: Int64s
    holders: Int32s


class Strings(NamedTuple):
    letters: NDArray[np.uint16]
    ahead: Int64s  # by word and position
    root: Branches
    longest: int

    @classmethod
    def of(cls, columns: Columns, elements: Elements, ids: Int64s, counts: Int64s) -> "Strings | None":
        """Letter i is item `ids[i]`, which `counts[i]` sequences have. None if two share an element."""
        numbers = np.full(columns.names.size, _ORIGIN, np.uint16)
        numbers[ids] = np.arange(len(ids))
        letters = np.empty(len(elements.members) + elements.sequences + LETTERS, np.uint16)
        origins = np.empty(elements.sequences + 1, np.int64)
        if not _spell(elements, columns.bounds, columns.items, numbers, letters, origins):
            return None
        starts = bounds_of(counts)
        root = Branches(np.arange(len(ids), dtype=np.int32), counts, starts, np.empty(starts[-1], np.int32))
        ahead = np.empty((-(-len(ids) // 64), origins[-1]), np.int64)
        _look_ahead(letters, ahead, origins[:-1], starts.copy(), root.holders)
        return cls(letters, ahead, root, int(np.diff(origins).max()))

    def search(self, sink: Sink, goal: Goal, room: int) -> None:
        items, rows = len(self.root.items), int(self.root.counts[0])
        size = room * (2 * len(self.root.holders) + _SPARE_ROOM)
        candidates = room * (64 * items + _SPARE_ROOM)
        counts, starts = np.empty((2, candidates), np.int64)
        stacks = Branches(np.empty(candidates, np.int32), counts, starts, np.empty(size, np.int32))
        mine = _Workspace(
            stacks,
            frames=np.zeros((min(self.longest, candidates) + 1, _HOLDER_STOP + 1), np.int64),
            live=np.empty((min(self.longest, candidates) + 1, len(self.ahead)), np.int64),
            path=np.empty(self.longest, np.int32),
            rows=np.empty(rows, np.int32),
            masks=np.empty((len(self.ahead), rows), np.int64),
            tally=np.zeros(64 * len(self.ahead), np.int64),
            lanes=np.empty(8, np.int64),
        )
        mine.live[0] = -1
        _search(sink, goal, self, mine)


class _Workspace(NamedTuple):
    stacks: Branches
    frames: Int64s
    live: Int64s  # by depth and word: the node's candidates, beyond which no child has any
    path: Int32s
    # The rest describes the node in hand.
    rows: Int32s
    masks: Int64s
    tally: Int64s  # by item: a count, and then where its next holder goes
    lanes: Int64s


@kernel
def _spell(
    elements: Elements,
    bounds: Int64s,
    items: Int32s,
    numbers: NDArray[np.uint16],
    letters: NDArray[np.uint16],
    origins: Int64s,
) -> bool:
    filled = 0
    for sequence in range(len(origins) - 1):
        origins[sequence], letters[at(filled)] = filled, _ORIGIN
        filled += 1
        for column in elements.members[elements.bounds[sequence] : elements.bounds[sequence + 1]]:
            start = filled
            for place in range(bounds[at(column)], bounds[at(column + 1)]):
                letters[at(filled)] = letter = numbers[at(items[at(place)])]
                filled += letter != _ORIGIN
                if filled > start + 1:
                    return False
    origins[-1] = filled
    return True


@kernel
def _look_ahead(
    letters: NDArray[np.uint16], ahead: Int64s, origins: Int64s, slots: Int64s, holders: Int32s
) -> None:
    """Fills in the masks, and the root's holders."""
    for word in range(len(ahead)):
        masks, mask = ahead[word], np.int64(0)
        for position in range(len(masks) - 1, -1, -1):
            letter, masks[at(position)] = np.int64(letters[at(position)]), mask
            mask = (mask | np.int64(letter >> 6 == word) << (letter & 63)) * (letter != _ORIGIN)
        for origin in origins:
            _deal(origin, masks[at(origin)], slots[64 * word :], holders)


@kernel
def _search(sink: Sink, goal: Goal, strings: Strings, mine: _Workspace) -> None:
    depth = 0
    while not halted(sink):
        frame, parent = mine.frames[depth], mine.stacks if depth else strings.root
        candidate = frame[_NEXT] if depth else next_task(sink)
        if candidate >= (frame[_CANDIDATE_STOP] if depth else len(parent.items)):
            if depth == 0:
                return
            depth -= 1
            continue
        frame[_NEXT] = candidate + 1
        item, count, length = parent.items[at(candidate)], parent.counts[at(candidate)], depth + 1
        mine.path[depth] = ~item if depth else item
        if length >= goal.min_length and admits(sink, count, length):
            report(sink, mine.path[:length], count)
        if length == goal.max_length or not admits(sink, count, length + 1):
            continue
        if not _has_room(strings, mine.stacks, frame):
            out_of_room(sink)
            return
        _advance(strings, parent.holders[parent.starts[at(candidate)] :][:count], item, mine.rows)
        first = frame[_CANDIDATE_STOP]
        stop = _choose_candidates(strings, mine, count, depth, threshold(sink))
        if stop > first:
            if goal.limit < NO_LIMIT:
                sort_by_count(mine.stacks.items[first:], mine.stacks.counts[first:], stop - first)
            depth += 1
            child = mine.frames[depth]
            child[_NEXT], child[_CANDIDATE_STOP] = first, stop
            child[_HOLDER_STOP] = _list_holders(mine, count, depth, frame[_HOLDER_STOP])


@step
def _has_room(strings: Strings, stacks: Branches, frame: Int64s) -> bool:
    fits = frame[_CANDIDATE_STOP] + len(strings.root.items) < len(stacks.items)
    return fits and frame[_HOLDER_STOP] + len(strings.root.holders) <= len(stacks.holders)  # type: ignore[no-any-return]


@step
def _advance(strings: Strings, holders: Int32s, item: int, rows: Int32s) -> None:
    """Moves each holder on to the item, which its sequence is known to have ahead."""
    for row, position in enumerate(holders):
        start, found = position + 1 - LETTERS, 0
        while not found:
            start += LETTERS
            found = letters_equal(strings.letters, start, item)
        rows[row] = start + lowest_bit(found)


@step
def _choose_candidates(strings: Strings, mine: _Workspace, rows: int, depth: int, least: int) -> int:
    """Counts the parent's candidates in the rows, and stacks the frequent ones. Returns where those stop."""
    stop = mine.frames[depth, _CANDIDATE_STOP]
    for word in range(len(strings.ahead)):
        inherited, frequent = mine.live[depth, word], np.int64(0)
        if inherited:
            ahead, masks, tally = strings.ahead[word], mine.masks[word], mine.tally[64 * word :]
            for row in range(rows):
                masks[row] = ahead[at(mine.rows[row])]
            _count_bits(masks[:rows], inherited, mine.lanes, tally)
            while inherited:
                bit, inherited = lowest_bit(inherited), inherited & (inherited - 1)
                count = tally[at(bit)]
                mine.stacks.items[at(stop)], mine.stacks.counts[at(stop)] = 64 * word + bit, count
                stop, frequent = stop + (count >= least), frequent | np.int64(count >= least) << bit
        mine.live[depth + 1, word] = frequent
    return stop  # type: ignore[no-any-return]


@step
def _count_bits(masks: Int64s, wanted: int, lanes: Int64s, counts: Int64s) -> None:
    """For each wanted bit, how many masks have it.

    Byte b of lane k counts bit 8b + k, so one addition serves eight counts, until a byte could overflow.
    """
    for start in range(0, len(masks), _BATCH):
        chunk = masks[start : start + _BATCH]
        for lane in range(8):
            total = 0
            for row in range(len(chunk)):
                total += chunk[row] >> lane & _LOW_BITS
            lanes[lane] = total
        left = wanted
        while left:
            bit, left = lowest_bit(left), left & (left - 1)
            counts[at(bit)] = counts[at(bit)] * (start > 0) + (lanes[at(bit & 7)] >> (bit & 56) & _BYTE)


@step
def _list_holders(mine: _Workspace, rows: int, depth: int, filled: int) -> int:
    """Deals the rows out to the node's candidates, by a counting sort. Returns where the holders stop."""
    stacks, frame = mine.stacks, mine.frames[depth]
    for candidate in range(frame[_NEXT], frame[_CANDIDATE_STOP]):
        stacks.starts[at(candidate)] = mine.tally[at(stacks.items[at(candidate)])] = filled
        filled += stacks.counts[at(candidate)]
    for word, frequent in enumerate(mine.live[depth]):
        masks, slots = mine.masks[word], mine.tally[64 * word :]
        for row in range(rows if frequent else 0):
            _deal(mine.rows[row], masks[row] & frequent, slots, stacks.holders)
    return filled


@step
def _deal(position: int, mask: int, slots: Int64s, holders: Int32s) -> None:
    while mask:
        bit, mask = at(lowest_bit(mask)), mask & (mask - 1)
        holders[at(slots[bit])] = position
        slots[bit] += 1
