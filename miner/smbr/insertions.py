"""Can one more item be put into a pattern? The backward checks of Wang and Han's BIDE, for sets of items.

Without a gap, a pattern that has a supersequence of some count has one that is a single item longer. In
one sequence, what can go in or before an element lies between the earliest end of the elements before it
and the latest start of those after it.
"""

from miner.arrays import Int32s, Int64s
from miner.jit import at, step
from miner.smbr.nodes import (
    ABOVE,
    END,
    ENDS_START,
    FLOOR,
    OWNER,
    Node,
    Stacks,
    Tally,
    count_code,
    is_new_in_row,
    start_row,
)
from miner.smbr.table import Table, spots_at
from miner.smbr.tokens import has_item, is_subset, item_of, last_element

# The fields of a cursor: how many tokens are not matched yet, where the rest start, and the former's row.
_LEFT, _CEILING, _ROW = range(3)
CURSOR_FIELDS = 3


@step
def skips_an_item(table: Table, stacks: Stacks, node: Node, element: Int32s) -> bool:
    """Whether the last element passed over an item that is at all of its ends."""
    ends = stacks.ends[stacks.rows[at(node.row_start), ENDS_START] : node.end_stop]
    for item in table.items[spots_at(table, ends[0])]:
        if item < item_of(element[-1]) and not has_item(element, item):
            for end in ends:
                if not has_item(table.items[spots_at(table, end)], item):
                    break
            else:
                return True
    return False


@step
def skips_an_element(table: Table, stacks: Stacks, node: Node) -> bool:
    """Whether in every row, the last element passed over the same item just before its first end.

    `takes_insertion` finds this too, but reads all that was passed over, and repetitive data has much of it.
    """
    item = table.items[table.bounds[at(stacks.rows[at(node.row_start), END])] - 1]
    for row in range(node.row_start, node.row_stop):
        before = stacks.rows[at(row), END] - 1
        if before == stacks.rows[at(row), FLOOR] or not has_item(table.items[spots_at(table, before)], item):
            return False
    return True


@step
def takes_insertion(
    table: Table,
    stacks: Stacks,
    node: Node,
    pattern: Int32s,
    scratch: tuple[Tally, Int64s],
    needed: int,
    pinned: bool,
) -> bool:
    """Whether `needed` rows hold the pattern with the same item put in, or before, one of its elements.

    If `pinned`, the last element must stay as it is and at its first end. Whatever extends the pattern
    then takes the same insertion (BackScan). Most elements are ruled out by a few rows, so a row's cursor
    moves only when the row is read.
    """
    tally, cursors = scratch
    rows, started, left = node.row_stop - node.row_start, 0, len(pattern)
    while left:
        element = pattern[last_element(pattern, left)]
        may_join = table.has_sets and not (pinned and left == len(pattern))
        row = touched = highest = 0
        while highest < needed <= highest + rows - row:
            cursor = cursors[at(row)]
            if row == started:
                fields = stacks.rows[at(node.row_start + row)]
                cursor[_LEFT], cursor[_ROW] = len(pattern), node.row_start + row
                cursor[_CEILING] = fields[END] + 1 if pinned else table.origins[at(fields[OWNER] + 1)]
                started += 1
            while cursor[_LEFT] > left:
                _retreat(table, stacks, pattern[last_element(pattern, cursor[_LEFT])], cursor)
            floor = stacks.rows[at(cursor[_ROW]), FLOOR]
            touched, most = _count_between(
                table, element, (floor, cursor[_CEILING]), may_join, tally, touched
            )
            row, highest = row + 1, max(highest, most)
        for code in tally.touched[:touched]:
            tally.counts[at(code)] = 0
        if highest >= needed:
            return True
        left -= len(element)
    return False


@step
def _retreat(table: Table, stacks: Stacks, element: Int32s, cursor: Int64s) -> None:
    """Matches one more element, as late as it can be."""
    position = cursor[_CEILING] - 1
    while not is_subset(element, table.items[spots_at(table, position)]):
        position -= 1
    cursor[_LEFT] -= len(element)
    cursor[_CEILING], cursor[_ROW] = position, stacks.rows[at(cursor[_ROW]), ABOVE]


@step
def _count_between(
    table: Table, element: Int32s, period: tuple[int, int], may_join: bool, tally: Tally, touched: int
) -> tuple[int, int]:
    """Counts what one row can put before the element or in it. Returns `touched` and the highest count."""
    floor, ceiling = period
    start_row(tally)
    highest, matched = 0, False
    for position in range(ceiling - 1, floor, -1):
        items = table.items[spots_at(table, position)]
        matches = (may_join or not matched) and is_subset(element, items)
        for joins in range(0 if matched else 1, 2 if matches and may_join else 1):
            for item in items:
                code = 2 * item + joins
                if not (joins and has_item(element, item)) and is_new_in_row(tally, code):
                    touched = count_code(tally, code, touched)
                    highest = max(highest, tally.counts[at(code)])
        matched |= matches
    return touched, highest
