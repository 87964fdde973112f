"""The search where too many items matter for masks: a row is a list of items.

Each node renumbers its items: the candidates first, most frequent first, then the passed ones. It copies
its rows without the other items, and lists for each candidate the rows that hold it.
"""

from typing import NamedTuple

import numpy as np

from miner.arrays import Int32s, Int64s
from miner.jit import at, step
from miner.lcm.masks import Fetched, Masks, fits_masks, load
from miner.lcm.path import Path, report, shortest
from miner.machine import CHUNK, copy_chunk, fill_chunk, prefetch
from miner.search.goal import FREQUENT, MAXIMAL, Goal
from miner.search.ordering import sort_by_count
from miner.search.sink import Sink, out_of_room, threshold

LEFT_OUT = -1  # the label of an item that the search must not see
_DROPPED = -1


class Rows(NamedTuple):
    bounds: Int64s
    weights: Int64s
    items: Int32s


class Node(NamedTuple):
    """The sizes at a node, and where its part of each stack in `Lists` ends: at 0 if it is in masks."""

    chosen: int
    perfect: int
    candidates: int
    items: int
    rows: int
    item_stop: int
    row_stop: int
    entry_stop: int
    holder_stop: int


class Lists(NamedTuple):
    """Stacks that hold the nodes on the current path, one after another."""

    rows: Rows
    holders: Int32s  # for each candidate, the rows that hold it
    holder_bounds: Int64s  # this and the next two are by item; a node has two spare places after its own
    counts: Int64s
    labels: Int32s
    # The rest is scratch. Between nodes, `tally` is all zero and `renumbered` all `_DROPPED`.
    owners: Int32s
    tally: Int64s
    frequent: Int32s
    frequent_counts: Int64s
    renumbered: Int32s

    @classmethod
    def sized(cls, rows: int, entries: int, items: int, room: int) -> "Lists":
        row_room, entry_room, item_room = (room * (size + 64) for size in (rows, entries, items))
        return cls(
            Rows(np.empty(row_room, np.int64), np.empty(row_room, np.int64), np.empty(entry_room, np.int32)),
            holders=np.empty(entry_room, np.int32),
            holder_bounds=np.empty(item_room, np.int64),
            counts=np.empty(item_room, np.int64),
            labels=np.empty(item_room, np.int32),
            owners=np.empty(entry_room, np.int32),
            tally=np.zeros(items, np.int64),
            frequent=np.empty(items + 1, np.int32),
            frequent_counts=np.empty(items + 1, np.int64),
            renumbered=np.full(items, _DROPPED, np.int32),
        )


class Projection(NamedTuple):
    """The rows of a parent that hold one more item. The parent's items below `item` stay candidates."""

    rows: Rows
    holders: Int32s
    labels: Int32s
    item: int
    weight: int


@step
def descend(
    sink: Sink, goal: Goal, path: Path, source: Projection, base: Node, to: tuple[Lists, Masks]
) -> Node:
    """Makes and reports the node of a projection. `base` has the path so far and the tops of the stacks.

    The node's rows go to the masks if they can. It has no candidates if the search ends here.
    """
    lists, masks = to
    dead_end = Node(0, 0, 0, 0, 0, 0, 0, 0, 0)
    entries = _fetch(source, lists, base)
    if entries < 0 or base.item_stop + len(source.labels) + 2 > len(lists.counts):
        out_of_room(sink)
        return dead_end
    fetched = Fetched(
        lists.rows.items[base.entry_stop : base.entry_stop + entries],
        lists.owners[:entries],
        lists.rows.weights[base.row_stop : base.row_stop + len(source.holders)],
    )
    min_count = goal.min_count if goal.kind == MAXIMAL else threshold(sink)
    frequent = _count(fetched, lists, len(source.labels), min_count)
    candidates, items, perfect = _sort_out(goal, path, source, lists, base, frequent)
    if perfect < 0:
        return dead_end
    if goal.kind != MAXIMAL or items == 0:
        report(sink, goal, path, source.weight, base.chosen, perfect)
    if (
        candidates == 0
        or shortest(goal, base.chosen, perfect) >= goal.max_length
        or base.chosen + perfect + candidates < goal.min_length
    ):
        return dead_end
    labels, counts = lists.labels[base.item_stop :], lists.counts[base.item_stop :]
    for item in range(items):
        labels[item] = source.labels[at(lists.frequent[item])]
    entries = _renumber(fetched, lists, items)
    kept = Fetched(fetched.items[:entries], fetched.owners[:entries], fetched.weights)
    if fits_masks(candidates, items):
        rows = load(goal, masks, kept, labels[:items], counts[:candidates])
        return Node(base.chosen, perfect, candidates, items, rows, 0, 0, 0, 0)
    _index(kept, lists, base, candidates)
    rows, holder_stop = len(source.holders), lists.holder_bounds[base.item_stop + candidates]
    stops = base.item_stop + items + 2, base.row_stop + rows + 1, base.entry_stop + entries, holder_stop
    return Node(base.chosen, perfect, candidates, items, rows, *stops)


@step
def _fetch(source: Projection, lists: Lists, base: Node) -> int:
    """Copies the rows to the top of the stacks. Returns their number of entries, or -1 if there is no room.

    Copying whole chunks, past a row's end, avoids a mispredicted branch on every row. Later passes run
    over all entries at once for the same reason.
    """
    old, new = source.rows, lists.rows
    if base.row_stop + len(source.holders) + 1 > len(new.bounds):
        return -1
    items, weights = new.items[base.entry_stop :], new.weights[base.row_stop :]
    entries, last = 0, len(source.holders) - 1
    for place, row in enumerate(source.holders):
        _prefetch_rows(
            old, source.holders[at(min(place + 16, last))], source.holders[at(min(place + 8, last))]
        )
        start, stop = old.bounds[at(row)], old.bounds[at(row + 1)]
        if entries + stop - start + CHUNK > len(items):
            return -1
        weights[place] = old.weights[at(row)]
        if stop + CHUNK > len(old.items):
            for entry in range(start, stop):
                items[entries], lists.owners[entries] = old.items[entry], place
                entries += 1
            continue
        end = entries + stop - start
        while entries < end:
            copy_chunk(items, entries, old.items, start)
            fill_chunk(lists.owners, entries, place)
            entries, start = entries + CHUNK, start + CHUNK
        entries = end
    return entries


@step
def _prefetch_rows(rows: Rows, far: int, near: int) -> None:
    prefetch(rows.bounds, far)
    prefetch(rows.weights, far)
    prefetch(rows.items, rows.bounds[at(near)])
    prefetch(rows.items, rows.bounds[at(near)] + CHUNK - 1)


@step
def _count(fetched: Fetched, lists: Lists, items: int, min_count: int) -> int:
    """Lists the frequent items in `lists.frequent` with their counts in `lists.tally`. Returns how many."""
    tally, frequent = lists.tally, 0
    for entry, item in enumerate(fetched.items):
        tally[at(item)] += fetched.weights[at(fetched.owners[entry])]
    if len(fetched.items) >= items:
        for item in range(items):
            frequent = _collect(lists, item, frequent, min_count)
    else:
        for item in fetched.items:
            frequent = _collect(lists, item, frequent, min_count)
    return frequent


@step
def _collect(lists: Lists, item: int, frequent: int, min_count: int) -> int:
    count, lists.tally[at(item)] = lists.tally[at(item)], 0
    lists.frequent[at(frequent)], lists.frequent_counts[at(frequent)] = item, count
    return frequent + (count >= min_count)  # type: ignore[no-any-return]


@step
def _sort_out(
    goal: Goal, path: Path, source: Projection, lists: Lists, base: Node, frequent: int
) -> tuple[int, int, int]:
    """Leaves the candidates, then the passed items, in `lists.frequent`, with their counts in `lists.counts`.

    Returns the number of candidates, of both, and of perfect items, which is -1 if a passed item is perfect.
    """
    kept, counts = lists.frequent, lists.counts[base.item_stop :]
    candidates = items = 0
    perfect = base.perfect
    for place in range(frequent):
        item, count = kept[place], lists.frequent_counts[place]
        is_passed = item > source.item
        if (
            item == source.item
            or (is_passed and goal.kind == FREQUENT)
            or source.labels[at(item)] == LEFT_OUT
        ):
            continue
        if count == source.weight:
            if is_passed:
                return 0, 0, -1
            path.perfect[at(perfect)] = source.labels[at(item)]
            perfect += 1
            continue
        slot = items if is_passed else candidates
        kept[at(items)], counts[at(items)] = kept[at(slot)], counts[at(slot)]
        kept[at(slot)], counts[at(slot)] = item, count
        candidates += not is_passed
        items += 1
    sort_by_count(kept, counts, candidates)
    return candidates, items, perfect


@step
def _renumber(fetched: Fetched, lists: Lists, items: int) -> int:
    """Keeps the entries of the first `items` in `lists.frequent`, by their place there. Returns how many."""
    for item in range(items):
        lists.renumbered[at(lists.frequent[item])] = item
    kept = 0
    for entry, old in enumerate(fetched.items):
        item = lists.renumbered[at(old)]
        fetched.items[at(kept)], fetched.owners[at(kept)] = item, fetched.owners[entry]
        kept += item != _DROPPED
    for item in range(items):
        lists.renumbered[at(lists.frequent[item])] = _DROPPED
    return kept


@step
def _index(kept: Fetched, lists: Lists, base: Node, candidates: int) -> None:
    """Finds the rows' bounds, and lists the holders of each candidate by a counting sort.

    Passed items all count as one more candidate, whose list is written over itself.
    """
    bounds, stops = lists.rows.bounds[base.row_stop :], lists.holder_bounds[base.item_stop + 1 :]
    for row in range(len(kept.weights) + 1):
        bounds[row] = base.entry_stop
    for item in range(candidates + 1):
        stops[item] = 0
    for entry, item in enumerate(kept.items):
        bounds[at(kept.owners[entry] + 1)] = base.entry_stop + entry + 1
        stops[at(min(item, candidates))] += 1
    for row in range(len(kept.weights)):
        bounds[row + 1] = max(bounds[row], bounds[row + 1])
    filled = lists.holder_bounds[base.item_stop] = base.holder_stop
    for item in range(candidates + 1):
        stops[item], filled = filled, filled + stops[item]
    for entry, item in enumerate(kept.items):
        list_number = at(min(item, candidates))
        lists.holders[at(stops[list_number])] = base.row_stop + kept.owners[entry]
        stops[list_number] += item < candidates
