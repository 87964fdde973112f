"""The search where too many items matter for masks: a row is a list of items.

Each node renumbers its items: the candidates first, most frequent first, then the passed ones. It copies
its rows without the other items, and lists for each candidate the rows that hold it.
"""

from typing import NamedTuple

import numpy as np

from miner.arrays import Int32s, Int64s
from miner.errors import InvalidInput
from miner.intrinsics import fill_chunk
from miner.itemset_search.masks import Fetched, Masks, fits_masks, load
from miner.itemset_search.path import Path, report, shortest
from miner.itemset_search.rows import HEAD, Places, lay_out
from miner.jit import at, step
from miner.search.goal import FREQUENT, MAXIMAL, Goal
from miner.search.ordering import sort_by_count
from miner.search.sink import Sink, threshold

LEFT_OUT = -1  # the label of an item that the search must not see
_DROPPED = -1
_GROUP = 4
_MOST_PLACES = 1 << 32


class Node(NamedTuple):
    """The sizes at a node, and where its part of each stack in `Lists` ends: at 0 if it is in masks."""

    chosen: int
    perfect: int
    candidates: int
    items: int
    rows: int
    item_stop: int
    row_stop: int
    holder_stop: int


NO_NODE = Node(*[0] * len(Node._fields))  # it has no candidates, so the search ends at it


class Lists(NamedTuple):
    """Stacks that hold the nodes on the current path, one after another."""

    rows: Int32s
    holders: Places  # for each candidate, the rows that hold it
    holder_bounds: Int64s  # this and the next two are by item; a node has one spare place after its own
    counts: Int64s
    labels: Int32s
    # The rest is scratch. Between nodes, an item's `tally` is zero and `renumbered` is `_DROPPED`.
    owners: Int32s
    weights: Int64s
    starts: Places
    tally: Int64s
    frequent: Int32s
    frequent_counts: Int64s
    renumbered: Int32s

    @classmethod
    def sized(cls, rows: int, entries: int, items: int, room: int) -> "Lists":
        if (places := entries + HEAD * rows + 64) > _MOST_PLACES:
            raise InvalidInput(
                f"The interval holds {entries:,} items, too many to search. Ask about a shorter one."
            )
        row_room, item_room = room * places, room * (items + 64)
        return cls(
            rows=np.empty(min(row_room, _MOST_PLACES), np.int32),
            holders=np.empty(row_room, np.uint32),
            holder_bounds=np.empty(item_room, np.int64),
            counts=np.empty(item_room, np.int64),
            labels=np.empty(item_room, np.int32),
            owners=np.empty(row_room, np.int32),
            weights=np.empty(rows, np.int64),
            starts=np.empty(rows + 1, np.uint32),
            tally=np.zeros(items + 1, np.int64),
            frequent=np.empty(items + 1, np.int32),
            frequent_counts=np.empty(items + 1, np.int64),
            renumbered=np.full(items, _DROPPED, np.int32),
        )


class Extension(NamedTuple):
    """A parent's rows that hold one more item have this weight. Its items below `item` stay candidates."""

    labels: Int32s
    item: int
    weight: int


@step
def descend(
    sink: Sink, goal: Goal, path: Path, source: tuple[Fetched, Extension], base: Node, to: tuple[Lists, Masks]
) -> Node:
    """Makes and reports the node of these rows. `base` has the path so far and the tops of the stacks.

    The node's rows go to the masks if they can.
    """
    (fetched, extension), (lists, masks) = source, to
    frequent = _count(fetched, extension, lists, base.row_stop, least_count(sink, goal))
    node = open_node(sink, goal, path, extension, lists, base, frequent)
    if not node.candidates:
        return node
    first, candidates, items = base.item_stop, node.candidates, node.items
    entries = _renumber(fetched, lists, items)
    kept = Fetched(fetched.items[:entries], fetched.owners[:entries], fetched.weights)
    if fits_masks(candidates, items):
        rows = load(
            goal, masks, kept, lists.labels[first : first + items], lists.counts[first : first + candidates]
        )
        return Node(node.chosen, node.perfect, candidates, items, rows, 0, 0, 0)
    bounds = lists.holder_bounds[first : first + items + 1]
    row_stop = lay_out(
        kept, lists.rows, lists.holders, bounds, lists.starts, (candidates, base.row_stop, base.holder_stop)
    )
    stops = first + items + 1, row_stop, bounds[candidates]
    return Node(node.chosen, node.perfect, candidates, items, len(kept.weights), *stops)


@step
def least_count(sink: Sink, goal: Goal) -> int:
    return goal.min_count if goal.kind == MAXIMAL else threshold(sink)


@step
def open_node(
    sink: Sink, goal: Goal, path: Path, extension: Extension, lists: Lists, base: Node, frequent: int
) -> Node:
    """Reports a node from its frequent items, and numbers those in `renumbered`. It has no rows yet.

    It has no candidates if the search ends here.
    """
    candidates, items, perfect = _sort_out(goal, path, extension, lists, base, frequent)
    if perfect < 0:
        return NO_NODE
    if goal.kind != MAXIMAL or items == 0:
        report(sink, goal, path, extension.weight, base.chosen, perfect)
    if (
        candidates == 0
        or shortest(goal, base.chosen, perfect) >= goal.max_length
        or base.chosen + perfect + candidates < goal.min_length
    ):
        return NO_NODE
    for item in range(items):
        lists.labels[at(base.item_stop + item)] = extension.labels[at(lists.frequent[item])]
        lists.renumbered[at(lists.frequent[item])] = item
    return Node(base.chosen, perfect, candidates, items, 0, 0, 0, 0)


@step
def _renumber(fetched: Fetched, lists: Lists, items: int) -> int:
    """Keeps the entries of the open node's items, by their new numbers. Returns how many."""
    kept = 0
    for entry in range(len(fetched.items)):
        item = lists.renumbered[at(fetched.items[entry])]
        fetched.items[at(kept)], fetched.owners[at(kept)] = item, fetched.owners[entry]
        kept += item > _DROPPED
    for item in range(items):
        lists.renumbered[at(lists.frequent[item])] = _DROPPED
    return kept


@step
def _count(fetched: Fetched, extension: Extension, lists: Lists, first: int, min_count: int) -> int:
    """Lists the frequent items in `lists.frequent`, with their counts. Returns how many.

    The entries begin at `lists.rows[first]`. They are padded to whole groups with a spare item.
    """
    padded, tally, frequent = lists.rows[first:], lists.tally, 0
    fill_chunk(padded, len(fetched.items), len(tally) - 1)
    fill_chunk(lists.owners, len(fetched.items), 0)
    if extension.weight == len(fetched.weights):
        for entry in range(0, len(fetched.items), _GROUP):
            for item in _group(padded, entry):
                tally[at(item)] += 1
    else:
        for entry in range(0, len(fetched.items), _GROUP):
            items, owners = _group(padded, entry), _group(lists.owners, entry)
            for place in range(_GROUP):
                tally[at(items[place])] += fetched.weights[at(owners[place])]
    if len(fetched.items) >= len(extension.labels):
        for item in range(len(extension.labels)):
            frequent = _collect(lists, item, frequent, min_count)
    else:
        for item in fetched.items:
            frequent = _collect(lists, item, frequent, min_count)
    return frequent


@step
def _group(values: Int32s, first: int) -> tuple[int, int, int, int]:
    """Reading several before writing any spares the processor guessing whether a write changes the next."""
    return values[at(first)], values[at(first + 1)], values[at(first + 2)], values[at(first + 3)]


@step
def _collect(lists: Lists, item: int, frequent: int, min_count: int) -> int:
    count, lists.tally[at(item)] = lists.tally[at(item)], 0
    return list_if_frequent(lists, item, count, frequent, min_count)


@step
def list_if_frequent(lists: Lists, item: int, count: int, frequent: int, min_count: int) -> int:
    """Returns how many are then listed."""
    if count < min_count:
        return frequent
    lists.frequent[at(frequent)], lists.frequent_counts[at(frequent)] = item, count
    return frequent + 1


@step
def _sort_out(
    goal: Goal, path: Path, extension: Extension, lists: Lists, base: Node, frequent: int
) -> tuple[int, int, int]:
    """Leaves the candidates, then the passed items, in `lists.frequent`, with their counts in `lists.counts`.

    Returns the number of candidates, of both, and of perfect items, which is -1 if a passed item is perfect.
    """
    kept, counts = lists.frequent, lists.counts[base.item_stop :]
    candidates = items = 0
    perfect = base.perfect
    for place in range(frequent):
        item, count = kept[place], lists.frequent_counts[place]
        is_passed = item > extension.item
        if (
            item == extension.item
            or (is_passed and goal.kind == FREQUENT)
            or extension.labels[at(item)] == LEFT_OUT
        ):
            continue
        if count == extension.weight:
            if is_passed:
                return 0, 0, -1
            path.perfect[at(perfect)] = extension.labels[at(item)]
            perfect += 1
            continue
        slot = items if is_passed else candidates
        kept[at(items)], counts[at(items)] = kept[at(slot)], counts[at(slot)]
        kept[at(slot)], counts[at(slot)] = item, count
        candidates += not is_passed
        items += 1
    sort_by_count(kept, counts, candidates)
    return candidates, items, perfect
