"""The root of a search. One thread makes it while the others wait, so it reads the columns only once.

That is possible because its items are counted beforehand, and all the frequent ones are candidates.
"""

from typing import NamedTuple

import numpy as np

from miner.arrays import Int32s, Int64s
from miner.intrinsics import CHUNK, prefetch_to_write
from miner.itemset_search.lists import (
    NO_NODE,
    Extension,
    Lists,
    Node,
    least_count,
    list_if_frequent,
    open_node,
)
from miner.itemset_search.masks import WIDTH, Masks, fits_masks, make_top
from miner.itemset_search.path import Path
from miner.itemset_search.rows import HEAD, write_head
from miner.jit import at, step
from miner.search.goal import Goal
from miner.search.sink import Sink
from miner.store.columns import Columns


class Counted(NamedTuple):
    """Columns, of which those without weight are left out. By item: its count, and how many hold it."""

    bounds: Int64s
    items: Int32s
    weights: Int64s
    weight: int
    counts: Int64s
    holders: Int64s

    @classmethod
    def of(cls, columns: Columns) -> "Counted":
        weights = columns.weights
        weight, counts = int(weights.sum()), columns.item_counts(weights)
        is_plain = weight == np.count_nonzero(weights)
        holders = counts if is_plain else columns.item_counts(np.sign(weights))
        return cls(columns.bounds, columns.items, weights, weight, counts, holders)


@step
def make_root(
    sink: Sink, goal: Goal, path: Path, source: tuple[Counted, Int32s], base: Node, to: tuple[Lists, Masks]
) -> Node:
    """As `descend` does, for columns and their items' labels."""
    (columns, labels), (lists, masks), frequent = source, to, 0
    for item in range(len(labels)):
        frequent = list_if_frequent(lists, item, columns.counts[item], frequent, least_count(sink, goal))
    node = open_node(sink, goal, path, Extension(labels, len(labels), columns.weight), lists, base, frequent)
    items = node.items
    if not items:
        return NO_NODE
    if fits_masks(items, items):
        rows = _as_masks(columns, lists.renumbered, masks)
        rows = make_top(goal, masks, rows, lists.labels[:items], lists.counts[:items])
        return Node(node.chosen, node.perfect, items, items, rows, 0, 0, 0)
    rows, row_stop = _as_lists(columns, lists, items)
    stops = items + 1, row_stop, lists.holder_bounds[items]
    return Node(node.chosen, node.perfect, items, items, rows, *stops)


@step
def _as_masks(columns: Counted, renumbered: Int32s, masks: Masks) -> int:
    rows = 0
    for column, weight in enumerate(columns.weights):
        if weight:
            mask = 0
            for entry in range(columns.bounds[column], columns.bounds[column + 1]):
                bit = renumbered[at(columns.items[at(entry)])]
                mask |= np.int64(bit >= 0) << (bit & (WIDTH - 1))
            masks.rows[at(rows)], masks.weights[at(rows)] = mask, weight
            rows += 1
    return rows


@step
def _as_lists(columns: Counted, lists: Lists, items: int) -> tuple[int, int]:
    """Returns the number of rows, and where they end.

    An item's next holder goes to its cursor. A dropped item's stays on a spare place after all the lists,
    which spares a branch.
    """
    bounds, cursors, rows, filled = lists.holder_bounds, lists.tally, 0, 0
    bounds[0] = 0
    for item in range(items):
        bounds[item + 1] = bounds[item] + columns.holders[at(lists.frequent[item])]
    for old, item in enumerate(lists.renumbered):
        cursors[old] = bounds[item if item >= 0 else items]
    for column, weight in enumerate(columns.weights):
        if weight:
            row, filled = filled, filled + HEAD
            for entry in range(columns.bounds[column], columns.bounds[column + 1]):
                old = at(columns.items[at(entry)])
                item, place = lists.renumbered[old], cursors[old]
                lists.rows[at(filled)], lists.holders[at(place)] = item, row
                prefetch_to_write(lists.holders, place + CHUNK)
                cursors[old], filled = place + (item >= 0), filled + (item >= 0)
            write_head(lists.rows, row, filled, weight)
            prefetch_to_write(lists.rows, filled + 16 * CHUNK)
            rows += 1
    return rows, filled
