"""Walks the tree of itemsets: the root on one thread, then its children on whichever thread is free."""

from typing import NamedTuple

import numpy as np

from miner.arrays import Int32s, Int64s
from miner.itemset_search.lists import NO_NODE, Extension, Lists, Node, descend
from miner.itemset_search.masks import Fetched, Masks, explore, low_bits
from miner.itemset_search.path import Path, shortest, worth_visiting
from miner.itemset_search.root import Counted, make_root
from miner.itemset_search.rows import fetch
from miner.jit import at, kernel, step
from miner.search.goal import Goal, Query
from miner.search.sink import Found, Sink, collect, halted, next_task, out_of_room
from miner.store.columns import Columns

FEW_ENTRIES = 3000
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


def root_bytes(columns: Columns) -> int:
    """With one thread's work below it, whose node can be as large as the root."""
    return 8 * len(columns.items) + 28 * columns.size + _branch_bytes(columns.size, len(columns.items))


def search_whole(columns: Counted, labels: Int32s, chosen: Int32s, query: Query, goal: Goal) -> list[Found]:
    """Below the chosen items, which all the columns with weight hold. Tokens are their items' `labels`."""
    if columns.weight < goal.min_count:
        return []
    entries = len(columns.items)
    root = Workspace.sized(len(columns.weights), entries, len(labels) + len(chosen), room=1)
    root.path.chosen[: len(chosen)] = chosen

    def plant(sink: Sink, _room: int) -> None:
        _plant(sink, goal, (columns, labels), NO_NODE._replace(chosen=len(chosen)), root)

    found = collect(plant, goal, 1, query.control, small=entries < _QUICK_ROOT_ENTRIES)
    top = Node(*root.stack[0, :_NEXT_ITEM].tolist())
    if not top.candidates:
        return found
    holders = int(np.diff(root.lists.holder_bounds[: top.candidates + 1]).max()) if top.row_stop else top.rows
    largest = holders, min(top.row_stop, 2 * holders * (top.row_stop // top.rows + 1))
    return found + search_children(root, top, largest, query, goal, small=entries < FEW_ENTRIES)


def search_children(
    root: Workspace, top: Node, largest: tuple[int, int], query: Query, goal: Goal, small: bool = False
) -> list[Found]:
    """`largest` is the rows of the largest child, and about its entries. Each thread needs room for that."""

    def search(sink: Sink, room: int) -> None:
        mine = Workspace.sized(*largest, top.items + top.chosen + top.perfect, 4 * room)
        mine.path.chosen[: top.chosen] = root.path.chosen[: top.chosen]
        mine.path.perfect[: top.perfect] = root.path.perfect[: top.perfect]
        if not top.row_stop:
            mine.masks.copy_top(root.masks, top.rows)
        _search(sink, goal, top, root.lists, mine)

    affordable = query.control.memory_bytes // 3 // (_branch_bytes(*largest) + 100 * top.items)
    return collect(search, goal, max(min(query.threads, top.candidates, affordable), 1), query.control, small)


def _branch_bytes(rows: int, entries: int) -> int:
    return 20 * entries + 64 * rows


@kernel
def _plant(sink: Sink, goal: Goal, source: tuple[Counted, Int32s], base: Node, root: Workspace) -> None:
    _push(root.stack, 0, make_root(sink, goal, root.path, source, base, (root.lists, root.masks)))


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
    first = node.item_stop - node.items - 1
    count, chosen = lists.counts[at(first + item)], node.chosen + 1
    if not worth_visiting(sink, goal, count, shortest(goal, chosen, node.perfect)):
        return NO_NODE
    labels: Int32s = lists.labels[first : first + node.items]
    mine.path.chosen[at(node.chosen)] = labels[item]
    holders = lists.holders[lists.holder_bounds[at(first + item)] : lists.holder_bounds[at(first + item + 1)]]
    tops = (0, 0, 0) if at_root else (node.item_stop, node.row_stop, node.holder_stop)
    base = Node(chosen, node.perfect, 0, 0, 0, *tops)
    room = Fetched(mine.lists.rows[base.row_stop :], mine.lists.owners, mine.lists.weights[: len(holders)])
    entries = fetch(lists.rows, holders, room)
    if entries < 0 or base.item_stop + node.items + 1 > len(mine.lists.counts):
        out_of_room(sink)
        return NO_NODE
    source = (
        Fetched(room.items[:entries], room.owners[:entries], room.weights),
        Extension(labels, item, count),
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
