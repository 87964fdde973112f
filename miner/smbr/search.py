"""Runs the sequence search. Each thread takes the next first item, and walks its subtree."""

from typing import NamedTuple

import numpy as np

from miner.arrays import Int32s, Int64s, row_numbers
from miner.jit import at, kernel, step
from miner.lcm.lists import _sort_by_count
from miner.search.goal import CLOSED, FREQUENT, LONGEST, MAXIMAL, NO_LIMIT, Goal, Query
from miner.search.sink import Found, Sink, admits, collect, halted, next_task, out_of_room, reserve, threshold
from miner.smbr.containment import is_echo, new_memo, remember, state_of, uncontained
from miner.smbr.insertions import CURSOR_FIELDS, skips_an_element, skips_an_item, takes_insertion
from miner.smbr.nodes import (
    END,
    OWNER,
    Node,
    Stacks,
    Tally,
    add_row,
    choose_candidates,
    fetch_keys,
    has_room,
    index,
)
from miner.smbr.table import SEQUENCE, Sequences, Table
from miner.smbr.tokens import has_item, item_of, last_element
from miner.store.columns import Columns
from miner.store.names import Names

_SPOTS_A_THREAD = 500
_NEXT_CANDIDATE = len(Node._fields)


class Included(NamedTuple):
    items: Int64s
    last_spots: Int64s  # by sequence and included item

    @classmethod
    def of(cls, table: Table, items: Int64s) -> "Included":
        last_spots = np.zeros((len(table.origins) - 1, len(items)), np.int64)
        for place, item in enumerate(items):
            spots = np.flatnonzero(table.items == item)
            np.maximum.at(last_spots[:, place], table.entries[table.entry_at[spots], SEQUENCE], spots)
        return cls(items, last_spots)


class Workspace(NamedTuple):
    stacks: Stacks
    frames: Int64s  # for each depth, the fields of a `Node`, then the next candidate to try
    path: Int32s  # the tokens of the pattern
    missing: Int64s  # the places in `Included.items` of those that the pattern lacks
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
            memo=new_memo(len(table.items) * table.gapped),
        )


def find_sequences(
    columns: Columns, sequences: Sequences, query: Query, goal: Goal, gap_us: int | None
) -> tuple[list[Found], Names]:
    """The patterns that meet the goal, maybe some past its limit, and the names that their tokens stand for.

    Every sequence counts once.
    """
    included = columns.names.find(query.include) if query.include.size else np.empty(0, np.int32)
    for place in range(len(included)):
        holding = columns.holding(included[place : place + 1])[sequences.members]
        sequences = sequences.where(np.bincount(row_numbers(sequences.bounds), holding) > 0)
    counts = sequences.item_counts(columns)
    if query.exclude.size:
        excluded = columns.names.find(query.exclude)
        counts[excluded[excluded >= 0]] = 0
    ids = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= goal.min_count)]
    if not len(ids):
        return [], columns.names
    table = Table.of(columns, sequences, ids, gap_us)
    root, wanted = Stacks.root(table, len(ids)), Included.of(table, np.flatnonzero(np.isin(ids, included)))
    threads = min(query.threads, len(ids), len(table.items) // _SPOTS_A_THREAD + 1)

    def run(goal: Goal) -> list[Found]:
        def search(sink: Sink, room: int) -> None:
            _search(sink, goal, table, wanted, root, Workspace.sized(table, len(ids), room))

        return collect(search, goal, threads, query.control)

    if goal.kind == FREQUENT or not table.gapped:
        return run(goal), columns.names.take(ids)
    for min_count in _thresholds(goal, int(root.counts[0])):
        unbounded = goal._replace(min_count=min_count, max_length=LONGEST, limit=NO_LIMIT)
        found = uncontained(run(unbounded), goal, query)
        if len(found.counts) > goal.limit:
            break
    return [found], columns.names.take(ids)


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
def _search(sink: Sink, goal: Goal, table: Table, included: Included, root: Stacks, mine: Workspace) -> None:
    depth = 0
    while not halted(sink):
        frame = mine.frames[depth]
        base, candidate = Node(0, 0, 0, 0, 1, 0), frame[_NEXT_CANDIDATE]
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
        node = _visit(
            sink, goal, table, included, mine, mine.stacks if depth else root, base, candidate, depth
        )
        if node.candidate_stop > base.candidate_stop:
            depth += 1
            for field in range(_NEXT_CANDIDATE):
                mine.frames[depth, field] = node[field]
            mine.frames[depth, _NEXT_CANDIDATE] = base.candidate_stop


@step
def _visit(
    sink: Sink,
    goal: Goal,
    table: Table,
    included: Included,
    mine: Workspace,
    parent: Stacks,
    base: Node,
    candidate: int,
    depth: int,
) -> Node:
    """Makes and reports the child of `base` by one candidate. It has no candidates if the search ends here."""
    stacks, code, count = mine.stacks, parent.codes[at(candidate)], parent.counts[at(candidate)]
    item, joins, pattern = code >> 1, code & 1, mine.path[: depth + 1]
    pattern[depth] = item if joins or depth == 0 else ~item
    missing = mine.missing[: _list_missing(included.items, pattern, mine.missing)]
    shortest = max(len(pattern) + len(missing), goal.min_length)
    if shortest > goal.max_length or not admits(sink, count, shortest):
        return base
    qualifies, row, end_stop = shortest == len(pattern), base.row_stop, base.end_stop
    for holder in parent.holders[at(parent.holder_starts[at(candidate)]) :][:count]:
        stop = add_row(table, parent, holder, joins, stacks, (row, end_stop))
        if qualifies or _can_qualify(table, stacks.rows[at(row)], pattern, shortest, included, missing):
            row, end_stop = row + 1, stop
    node = Node(base.row_stop, row, end_stop, base.key_stop, base.holder_stop, base.candidate_stop)
    count = row - base.row_stop
    if not admits(sink, count, shortest):
        return base
    sifted, state = table.gapped and goal.kind != FREQUENT, 0
    if sifted:
        state = state_of(stacks.ends[base.end_stop : end_stop], item)
        if is_echo(mine.memo, state, pattern, sink.tokens):
            return base
    elif goal.kind != FREQUENT and (
        skips_an_element(table, stacks, node)
        or skips_an_item(table, stacks, node, pattern[last_element(pattern, len(pattern))])
        or takes_insertion(table, stacks, node, pattern, (mine.tally, mine.cursors), count, True)
    ):
        return base
    may_grow = len(pattern) < goal.max_length and admits(sink, count, len(pattern) + 1)
    fetched_stop = touched = 0
    if may_grow or goal.kind != FREQUENT:
        fetched_stop, touched = fetch_keys(table, parent, stacks, node, item, mine.tally)
    # A supersequence with this count disqualifies a pattern, however far `limit` has raised the bar.
    needed = goal.min_count if goal.kind == MAXIMAL else count
    least = goal.min_count if goal.kind == MAXIMAL else threshold(sink)
    stop, highest = choose_candidates(stacks, base.candidate_stop, mine.tally, touched, least)
    if qualifies and goal.kind != FREQUENT:
        qualifies = highest < needed and (
            sifted
            or not takes_insertion(table, stacks, node, pattern, (mine.tally, mine.cursors), needed, False)
        )
    if qualifies or sifted:
        start = _report(sink, pattern, count * qualifies)
        if sifted and start >= 0:
            remember(mine.memo, state, start, start + len(pattern))
    if stop == base.candidate_stop or not may_grow:
        return base
    if goal.limit < NO_LIMIT:
        first = base.candidate_stop
        _sort_by_count(stacks.codes[first:], stacks.counts[first:], stop - first)
    return index(stacks, node, fetched_stop, stop, mine.tally.slots)


@step
def _list_missing(included: Int64s, pattern: Int32s, places: Int64s) -> int:
    size = 0
    for place, item in enumerate(included):
        places[at(size)] = place
        size += not has_item(pattern, item)
    return size


@step
def _can_qualify(
    table: Table, row: Int64s, pattern: Int32s, shortest: int, included: Included, missing: Int64s
) -> bool:
    """Whether the rest of the row's sequence has the items that `min_length` and `include` still ask for."""
    spot = table.bounds[at(row[END])]
    while table.items[at(spot)] != item_of(pattern[-1]):
        spot += 1
    possible = len(pattern) + table.bounds[at(table.origins[at(row[OWNER] + 1)])] - spot > shortest
    for place in missing:
        possible &= included.last_spots[at(row[OWNER]), at(place)] > spot
    return possible  # type: ignore[no-any-return]


@step
def _report(sink: Sink, pattern: Int32s, count: int) -> int:
    start = reserve(sink, count, len(pattern))
    if start >= 0:
        for place, token in enumerate(pattern):
            sink.tokens[at(start + place)] = token
    return start
