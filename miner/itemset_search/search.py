"""Runs the itemset search: the root on one thread, then its children on whichever thread is free."""

from functools import partial
from typing import NamedTuple

import numpy as np

from miner.arrays import Int32s, Int64s
from miner.itemset_search.lists import LEFT_OUT, Lists, Node, Projection, descend
from miner.itemset_search.masks import Fetched, Masks, explore, low_bits
from miner.itemset_search.path import Path, shortest, worth_visiting
from miner.itemset_search.rows import copy_row, fetch
from miner.jit import at, kernel, step
from miner.search.goal import Goal, Query
from miner.search.lowering import from_the_top
from miner.search.sink import Found, Sink, collect, halted, next_task, out_of_room
from miner.store.columns import Columns

_FEW_ENTRIES = 3000
_QUICK_ROOT_ENTRIES = 2_000_000  # about 10 ms, which the calling thread can spare
_NEXT_ITEM = len(Node._fields)


class Workspace(NamedTuple):
    path: Path
    lists: Lists
    masks: Masks
    stack: Int64s  # for each depth, the fields of a `Node`, then the next candidate to try

    @classmethod
    def sized(cls, rows: int, entries: int, items: int, room: int) -> "Workspace":
        stack = np.empty((items + 2, _NEXT_ITEM + 1), np.int64)
        return cls(
            Path.for_items(items), Lists.sized(rows, entries, items, room), Masks.for_rows(rows, room), stack
        )


class _Everything(NamedTuple):
    """The columns, of which those without weight are left out, and their total weight."""

    bounds: Int64s
    weights: Int64s
    items: Int32s
    labels: Int32s
    weight: int


def find_itemsets(columns: Columns, query: Query, goal: Goal) -> list[Found]:
    """The itemsets that meet the goal, and maybe some past its limit. Tokens are ids in `columns.names`."""
    included = columns.names.find(query.include) if query.include.size else np.empty(0, np.int32)
    weights = columns.weights * columns.holding(included) if len(included) else columns.weights
    count = int(weights.sum())
    if count < goal.min_count:
        return []
    labels = np.arange(columns.names.size, dtype=np.int32)
    labels[included] = LEFT_OUT
    if query.exclude.size:
        excluded = columns.names.find(query.exclude)
        labels[excluded[excluded >= 0]] = LEFT_OUT
    everything = _Everything(columns.bounds, weights, columns.items, labels, count)
    search = partial(_find, everything, included, query)
    if len(columns.items) < _FEW_ENTRIES:
        return search(goal)
    return from_the_top(search, goal, query, lambda: columns.item_counts(weights))


def _find(everything: _Everything, included: Int32s, query: Query, goal: Goal) -> list[Found]:
    entries = len(everything.items)
    root = Workspace.sized(len(everything.weights), entries, len(everything.labels), room=1)
    root.path.chosen[: len(included)] = included
    base, brief = Node(len(included), 0, 0, 0, 0, 0, 0, 0), entries < _QUICK_ROOT_ENTRIES
    found = collect(lambda sink, _: _plant(sink, goal, everything, base, root), goal, 1, query.control, brief)
    top = Node(*root.stack[0, :_NEXT_ITEM].tolist())
    if not top.candidates:
        return found

    def search(sink: Sink, room: int) -> None:
        mine = Workspace.sized(top.rows, top.row_stop, top.items + top.chosen + top.perfect, 4 * room)
        mine.path.chosen[: top.chosen] = root.path.chosen[: top.chosen]
        mine.path.perfect[: top.perfect] = root.path.perfect[: top.perfect]
        if not top.row_stop:
            mine.masks.copy_top(root.masks, top.rows)
        _search(sink, goal, top, root.lists, mine)

    threads = min(query.threads, top.candidates)
    return found + collect(search, goal, threads, query.control, small=entries < _FEW_ENTRIES)


@kernel
def _plant(sink: Sink, goal: Goal, everything: _Everything, base: Node, root: Workspace) -> None:
    lists, rows, entries = root.lists, 0, 0
    room = Fetched(lists.rows, lists.owners, lists.weights)
    for column, weight in enumerate(everything.weights):
        if weight:
            extent = everything.bounds[at(column)], everything.bounds[at(column + 1)]
            entries, room.weights[at(rows)] = copy_row(everything.items, extent, room, entries, rows), weight
            rows += 1
    fetched = Fetched(room.items[:entries], room.owners[:entries], room.weights[:rows])
    source = Projection(fetched, everything.labels, len(everything.labels), everything.weight)
    _push(root.stack, 0, descend(sink, goal, root.path, source, base, (lists, root.masks)))


@kernel
def _search(sink: Sink, goal: Goal, top: Node, root: Lists, mine: Workspace) -> None:
    depth = 0
    while not halted(sink):
        node = _node_at(mine.stack, depth) if depth else top
        item = mine.stack[depth, _NEXT_ITEM] if depth else next_task(sink)
        mine.stack[depth, _NEXT_ITEM] = item + 1
        if item >= node.candidates:
            if depth == 0:
                return
            depth -= 1
            continue
        to_try = -1
        if not node.row_stop:
            to_try = 1 << item  # only the root is on the stack with masks
        else:
            node = _extend(sink, goal, mine, mine.lists if depth else root, node, item, depth == 0)
        if node.row_stop:
            depth += 1
            _push(mine.stack, depth, node)
        elif node.candidates:
            bits = low_bits(node.candidates)
            explore(
                sink,
                goal,
                mine.path,
                mine.masks,
                (node.rows, bits, bits & to_try),
                (node.chosen, node.perfect),
            )


@step
def _extend(
    sink: Sink, goal: Goal, mine: Workspace, lists: Lists, node: Node, item: int, at_root: bool
) -> Node:
    """The child of a node in `lists` by one candidate."""
    first, dead_end = node.item_stop - node.items - 1, Node(0, 0, 0, 0, 0, 0, 0, 0)
    count, chosen = lists.counts[at(first + item)], node.chosen + 1
    if not worth_visiting(sink, goal, count, shortest(goal, chosen, node.perfect)):
        return dead_end
    labels: Int32s = lists.labels[first : first + node.items]
    mine.path.chosen[at(node.chosen)] = labels[item]
    holders = lists.holders[lists.holder_bounds[at(first + item)] : lists.holder_bounds[at(first + item + 1)]]
    tops = (0, 0, 0) if at_root else (node.item_stop, node.row_stop, node.holder_stop)
    base = Node(chosen, node.perfect, 0, 0, 0, *tops)
    room = Fetched(mine.lists.rows[base.row_stop :], mine.lists.owners, mine.lists.weights[: len(holders)])
    entries = fetch(lists.rows, holders, room)
    if entries < 0 or base.item_stop + node.items + 1 > len(mine.lists.counts):
        out_of_room(sink)
        return dead_end
    source = Projection(
        Fetched(room.items[:entries], room.owners[:entries], room.weights), labels, item, count
    )
    return descend(sink, goal, mine.path, source, base, (mine.lists, mine.masks))


@step
def _push(stack: Int64s, depth: int, node: Node) -> None:
    for field in range(_NEXT_ITEM):
        stack[depth, field] = node[field]
    stack[depth, _NEXT_ITEM] = 0


@step
def _node_at(stack: Int64s, depth: int) -> Node:
    row = stack[depth]
    return Node(row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7])
