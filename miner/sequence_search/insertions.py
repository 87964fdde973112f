"""Can one more item be put into a pattern? The backward checks of Wang and Han's BIDE, for sets of items.

Without a gap, a pattern that has a supersequence of some count has one that is a single item longer. In
one sequence, what can go in or before an element lies between the earliest end of the elements before it
and the latest start of those after it.
"""

from miner.arrays import Int32s, Int64s
from miner.jit import at, step
from miner.sequence_search.nodes import (
    ABOVE,
    END,
    ENDS_START,
    FLOOR,
    OWNER,
    Counted,
    Node,
    Stacks,
    Tally,
    clear,
    count_code,
    is_new_in_row,
    start_row,
)
from miner.sequence_search.table import Table, spots_at
from miner.sequence_search.tokens import has_item, is_subset, item_of, last_element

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
        row, counted = 0, Counted(0, 0)
        while counted.highest < needed <= counted.highest + rows - row:
            cursor = cursors[at(row)]
            if row == started:
                fields = stacks.rows[at(node.row_start + row)]
                cursor[_LEFT], cursor[_ROW] = len(pattern), node.row_start + row
                cursor[_CEILING] = fields[END] + 1 if pinned else table.origins[at(fields[OWNER] + 1)]
                started += 1
            floor = 0
            while cursor[_LEFT] >= left:
                floor = _retreat(table, stacks, pattern[last_element(pattern, cursor[_LEFT])], cursor)
            start_row(tally)
            counted = _count_before(table, (floor, cursor[_CEILING]), tally, counted)
            if may_join:
                counted = _count_beside(table, element, (floor, cursor[_CEILING]), tally, counted)
            row += 1
        clear(tally, counted)
        if counted.highest >= needed:
            return True
        left -= len(element)
    return False


@step
def _retreat(table: Table, stacks: Stacks, element: Int32s, cursor: Int64s) -> int:
    """Matches one more element, as late as it can be. Returns the earliest end of those before it."""
    position, item = cursor[_CEILING], item_of(element[-1])
    while True:
        spot = table.bounds[at(position)] - 1
        while table.items[at(spot)] != item:
            spot -= 1
        while table.bounds[at(position)] > spot:
            position -= 1
        if len(element) == 1 or is_subset(element, table.items[spots_at(table, position)]):
            break
    fields = stacks.rows[at(cursor[_ROW])]
    cursor[_LEFT], cursor[_CEILING], cursor[_ROW] = cursor[_LEFT] - len(element), position, fields[ABOVE]
    return fields[FLOOR]  # type: ignore[no-any-return]


@step
def _count_before(table: Table, period: tuple[int, int], tally: Tally, counted: Counted) -> Counted:
    """Counts the items that one row has strictly between two positions."""
    for spot in range(table.bounds[at(period[0] + 1)], table.bounds[at(period[1])]):
        code = 2 * table.items[at(spot)]
        if is_new_in_row(tally, code):
            counted = count_code(tally, code, counted)
    return counted


@step
def _count_beside(
    table: Table, element: Int32s, period: tuple[int, int], tally: Tally, counted: Counted
) -> Counted:
    """Counts the other items wherever one row has the element, after one position and up to another."""
    for position in range(period[0] + 1, period[1] + 1):
        items = table.items[spots_at(table, position)]
        if is_subset(element, items):
            for item in items:
                if not has_item(element, item) and is_new_in_row(tally, 2 * item + 1):
                    counted = count_code(tally, 2 * item + 1, counted)
    return counted
