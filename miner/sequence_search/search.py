"""Runs the sequence search. Each thread takes the next first item, and walks its subtree."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from miner.arrays import Int32s, Int64s
from miner.errors import TooManyPatterns
from miner.jit import at, kernel, step
from miner.search.goal import CLOSED, FREQUENT, LONGEST, MAXIMAL, NO_LIMIT, Goal, Query
from miner.search.lowering import from_the_top
from miner.search.ordering import sort_by_count
from miner.search.sink import Found, Sink, admits, collect, halted, next_task, out_of_room, threshold
from miner.sequence_search.containment import is_echo, new_memo, remember, state_of, uncontained
from miner.sequence_search.filters import Filters, can_qualify, items_to_anchor, list_missing
from miner.sequence_search.insertions import CURSOR_FIELDS, skips_an_element, skips_an_item, takes_insertion
from miner.sequence_search.neighbours import always_follows, takes_neighbour
from miner.sequence_search.nodes import (
    ABOVE_THE_ROOT,
    Counted,
    Node,
    Stacks,
    Tally,
    add_row,
    choose_candidates,
    fetch_keys,
    has_room,
    index,
    may_join,
)
from miner.sequence_search.shape import Elements, Shape
from miner.sequence_search.strings import MOST_ITEMS, Strings
from miner.sequence_search.table import Table
from miner.sequence_search.tokens import item_of, last_element, report
from miner.store.columns import Columns
from miner.store.names import Names

_FEW_SPOTS = 500
_FEW_ITEMS = 500
_FEW_WORDS = 6
_SHORT = 3  # a higher `min_length` is worth the table, which drops the rows that cannot reach it
_WIDE_MASKS_BYTES = 64 << 20
_HIGH_SUPPORT = 0.2
_MOST_ROOM = 256  # a path takes room for its length times its rows, which must not exhaust the memory
_NEXT_CANDIDATE = len(Node._fields)


class _Source(NamedTuple):
    columns: Columns
    elements: Elements
    shape: Shape
    ids: Int64s  # the items, most frequent first. A token is a place here
    counts: Int64s
    wanted: list[Int64s]  # the tokens to include, to start with and to end with


class Workspace(NamedTuple):
    stacks: Stacks
    frames: Int64s  # for each depth, the fields of a `Node`, then the next candidate to try
    path: Int32s  # the tokens of the pattern
    missing: Int64s  # the places in `Filters.included` of those that the pattern lacks
    tally: Tally
    cursors: Int64s
    memo: Int64s

    @classmethod
    def sized(cls, table: Table, items: int, room: int) -> "Workspace":
        longest = int(np.diff(table.bounds[table.origins]).max())
        return cls(
            Stacks.sized(table, room),
            frames=np.empty((longest + 1, _NEXT_CANDIDATE + 1), np.int64),
            path=np.empty(longest, np.int32),
            missing=np.empty(items, np.int64),
            tally=Tally.for_items(items),
            cursors=np.empty((len(table.origins), CURSOR_FIELDS), np.int64),
            memo=new_memo(len(table.items) * (table.gapped and not table.adjacent)),
        )


def find_sequences(columns: Columns, query: Query, goal: Goal, shape: Shape) -> tuple[list[Found], Names]:
    """The patterns that meet the goal, maybe some past its limit, and the names that their tokens stand for.

    The columns are sorted by sequence and then by time. Every sequence counts once.
    """
    included, opening, ending, left_out = (
        columns.names.find(names) if names.size else np.empty(0, np.int32)
        for names in (query.include, shape.starts_with, shape.ends_with, query.exclude)
    )
    excluded = np.zeros(columns.names.size, np.bool_)
    excluded[left_out[left_out >= 0]] = True
    elements = Elements.of(columns, shape, excluded)
    for together in filter(len, (*included[:, None], opening, ending)):
        elements = elements.holding(columns, together)
    counts = elements.item_counts(columns) * ~excluded
    ids = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= goal.min_count)]
    if not len(ids):
        return [], columns.names
    wanted = [
        np.flatnonzero(np.isin(ids, some)) if len(some) else ids[:0] for some in (included, opening, ending)
    ]
    search = partial(_find, _Source(columns, elements, shape, ids, counts[ids], wanted), query)
    is_sifted = goal.kind != FREQUENT and shape.gap_us is not None and not shape.adjacent
    if is_sifted or len(columns.items) < _FEW_SPOTS:
        return search(goal), columns.names.take(ids)
    return from_the_top(search, goal, query, counts, steep=True), columns.names.take(ids)


def _find(source: _Source, query: Query, goal: Goal) -> list[Found]:
    """Lays out the items that are frequent for this goal, in the form that suits them, and searches it."""
    columns, elements, shape = source.columns, source.elements, source.shape
    ids = source.ids[: np.count_nonzero(source.counts >= goal.min_count)]
    if not len(ids):
        return []
    is_plain = goal.kind == FREQUENT and shape.gap_us is None and not shape.adjacent
    is_plain &= goal.min_length <= _SHORT and not any(map(len, source.wanted))
    if is_plain and _masks_fit(elements, len(ids), query):
        strings = Strings.of(columns, elements, ids, source.counts[: len(ids)])
        if strings:
            return _run(strings.search, len(ids), strings.ahead.shape[1], query, goal)
    table = Table.of(columns, elements, ids, shape)
    return _mine(table, Filters.of(table, *source.wanted), query, goal)


def _masks_fit(elements: Elements, items: int, query: Query) -> bool:
    """Masks of a few words take less room than the table would. Wider ones must be small beside the limit."""
    words = -(-items // 64)
    room = min(query.control.memory_bytes // 4, _WIDE_MASKS_BYTES)
    return items <= MOST_ITEMS and (words <= _FEW_WORDS or 8 * words * len(elements.members) <= room)


def _run(
    search: Callable[[Sink, Goal, int], None], items: int, spots: int, query: Query, goal: Goal
) -> list[Found]:
    def with_room(sink: Sink, room: int) -> None:
        if room > _MOST_ROOM:
            raise TooManyPatterns(
                "The sequences share patterns that are too long to search. "
                "Raise min_support, set max_length, or ask about a shorter interval."
            )
        search(sink, goal, room)

    return collect(with_room, goal, min(query.threads, items), query.control, spots < _FEW_SPOTS)


def _mine(table: Table, filters: Filters, query: Query, goal: Goal) -> list[Found]:
    items = len(table.last_partners)
    root = Stacks.root(table, items)

    def run(goal: Goal, filters: Filters = filters) -> list[Found]:
        def search(sink: Sink, goal: Goal, room: int) -> None:
            _search(sink, goal, table, filters, root, Workspace.sized(table, items, room))

        return _run(search, items, len(table.items), query, goal)

    # Co-occurrence pruning. Where items are few and frequent, a search for pairs costs little.
    if table.has_sets and items <= _FEW_ITEMS and goal.min_count >= _HIGH_SUPPORT * len(root.rows):
        unfiltered = Filters.of(table, *np.empty((3, 0), np.int64))
        _narrow_partners(table, run(Goal(FREQUENT, goal.min_count, 1, 2, NO_LIMIT), unfiltered))
    if goal.kind == FREQUENT or table.adjacent or not table.gapped:
        return run(goal)
    for min_count in _thresholds(goal, int(root.counts[0])):
        unbounded = goal._replace(min_count=min_count, max_length=LONGEST, limit=NO_LIMIT)
        sifted = uncontained(run(unbounded, filters.unanchored(table)), goal, filters, query)
        if len(sifted.counts) > goal.limit:
            break
    return [sifted]


def _narrow_partners(table: Table, pairs: list[Found]) -> None:
    table.last_partners[:] = 0
    for found in pairs:
        starts = found.bounds[:-1][np.diff(found.bounds) == 2]
        # A second item that opens an element has a negative token, which changes no maximum.
        np.maximum.at(table.last_partners, found.tokens[starts], found.tokens[starts + 1])


def _thresholds(goal: Goal, highest: int) -> list[int]:
    """Patterns that are still to be sifted cannot raise the bar, so a limit lowers the threshold in steps.

    Whether a pattern is closed does not depend on the threshold. Whether it is maximal does.
    """
    steps = []
    while goal.kind == CLOSED and goal.limit < NO_LIMIT and highest > goal.min_count:
        steps.append(highest)
        highest = highest * 3 // 4
    return [*steps, goal.min_count]


@kernel
def _search(sink: Sink, goal: Goal, table: Table, filters: Filters, root: Stacks, mine: Workspace) -> None:
    depth = 0
    while not halted(sink):
        frame = mine.frames[depth]
        base, candidate = ABOVE_THE_ROOT, frame[_NEXT_CANDIDATE]
        if depth == 0:
            candidate = next_task(sink)
            if candidate >= len(root.codes):
                return
        else:
            base = Node(frame[0], frame[1], frame[2], frame[3], frame[4], frame[5])
            if candidate == base.candidate_stop:
                depth -= 1
                continue
            frame[_NEXT_CANDIDATE] = candidate + 1
        if not has_room(table, mine.stacks, base):
            out_of_room(sink)
            return
        parent = mine.stacks if depth else root
        code = parent.codes[at(candidate)]
        mine.path[depth] = code >> 1 if code & 1 or depth == 0 else ~(code >> 1)
        pattern = mine.path[: depth + 1]
        node, qualifies = _project(sink, goal, table, filters, mine, parent, (base, candidate), pattern)
        if node.row_stop > node.row_start and not _is_redundant(sink, goal, table, mine, node, pattern):
            node = _visit(sink, goal, table, mine, parent, node, pattern, qualifies)
        if node.candidate_stop > base.candidate_stop:
            depth += 1
            for field in range(_NEXT_CANDIDATE):
                mine.frames[depth, field] = node[field]
            mine.frames[depth, _NEXT_CANDIDATE] = base.candidate_stop


@step
def _project(
    sink: Sink,
    goal: Goal,
    table: Table,
    filters: Filters,
    mine: Workspace,
    parent: Stacks,
    origin: tuple[Node, int],
    pattern: Int32s,
) -> tuple[Node, bool]:
    """The child of a node by one candidate, and whether it passes the filters.

    It has only the rows that can hold a pattern that does, and none if those are too few.
    """
    base, candidate = origin
    count, joins = parent.counts[at(candidate)], parent.codes[at(candidate)] & 1
    # The tests for closed and maximal read every end.
    all_ends = (
        table.gapped or may_join(table, item_of(pattern[-1])) or (table.has_sets and goal.kind != FREQUENT)
    )
    missing = mine.missing[: list_missing(filters, pattern, mine.missing)]
    shortest = max(len(pattern) + max(len(missing), items_to_anchor(filters, pattern)), goal.min_length)
    qualifies, row, end_stop = shortest == len(pattern), base.row_stop, base.end_stop
    if shortest <= goal.max_length and admits(sink, count, shortest):
        for holder in parent.holders[parent.holder_starts[at(candidate)] :][:count]:
            stop = add_row(table, parent, holder, (joins, all_ends), mine.stacks, (row, end_stop))
            if qualifies or can_qualify(
                table, mine.stacks.rows[at(row)], pattern, shortest, filters, missing
            ):
                row, end_stop = row + 1, stop
    if not admits(sink, row - base.row_stop, shortest):
        row = base.row_stop
    return Node(base.row_stop, row, end_stop, base.key_stop, base.holder_stop, base.candidate_stop), qualifies


@step
def _is_redundant(sink: Sink, goal: Goal, table: Table, mine: Workspace, node: Node, pattern: Int32s) -> bool:
    """Whether the pattern, and all that extend it, have supersequences of the same count."""
    if goal.kind == FREQUENT:
        return False
    stacks, count = mine.stacks, node.row_stop - node.row_start
    if table.gapped and not table.adjacent:
        return is_echo(mine.memo, state_of(stacks, node, pattern), pattern, sink.tokens)
    if skips_an_item(table, stacks, node, pattern[last_element(pattern, len(pattern))]):
        return True
    if table.adjacent:
        return always_follows(table, stacks, node, pattern)
    return skips_an_element(table, stacks, node) or takes_insertion(
        table, stacks, node, pattern, (mine.tally, mine.cursors), count, True
    )


@step
def _visit(
    sink: Sink,
    goal: Goal,
    table: Table,
    mine: Workspace,
    parent: Stacks,
    node: Node,
    pattern: Int32s,
    qualifies: bool,
) -> Node:
    """Reports the pattern if it is of the goal's kind, and gives the node its candidates."""
    stacks, tally, count = mine.stacks, mine.tally, node.row_stop - node.row_start
    # A frequent supersequence makes a pattern not maximal, however far `limit` has raised the bar.
    least, needed = (goal.min_count, goal.min_count) if goal.kind == MAXIMAL else (threshold(sink), count)
    may_grow = len(pattern) < goal.max_length and admits(sink, count, len(pattern) + 1)
    key_stop, counted = 0, Counted(0, 0)
    if may_grow or goal.kind != FREQUENT:
        key_stop, counted = fetch_keys(table, parent, stacks, node, item_of(pattern[-1]), tally, least)
    first = node.candidate_stop
    stop = choose_candidates(stacks, first, tally, counted, least)
    if qualifies and goal.kind != FREQUENT:
        qualifies = counted.highest < needed and not _takes_one_more(table, mine, node, pattern, needed)
    # The memo points into the sink, so a pattern that does not qualify goes there too, with count 0.
    to_sift = table.gapped and not table.adjacent and goal.kind != FREQUENT
    start = report(sink, pattern, count * qualifies) if qualifies or to_sift else -1
    if to_sift and start >= 0:
        remember(mine.memo, state_of(stacks, node, pattern), start, start + len(pattern))
    if stop == first or not may_grow:
        return node
    if goal.limit < NO_LIMIT:
        sort_by_count(stacks.codes[first:], stacks.counts[first:], stop - first)
    return index(stacks, node, key_stop, stop, tally.slots)


@step
def _takes_one_more(table: Table, mine: Workspace, node: Node, pattern: Int32s, needed: int) -> bool:
    """Whether `needed` rows hold the pattern with an item put in. Under a gap, only sifting can tell."""
    if table.adjacent:
        return takes_neighbour(table, mine.stacks, node, pattern, mine.tally, needed)
    scratch = mine.tally, mine.cursors
    return not table.gapped and takes_insertion(table, mine.stacks, node, pattern, scratch, needed, False)
