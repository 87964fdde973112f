"""Closed and maximal patterns of adjacent elements.

A longer path contains a pattern only if it has it in one piece, and it is then no more frequent. So, as
without a gap, it is enough to try one more item: in one of its elements, or in a new one just before it.
An occurrence is known by its end, since its elements lie at the positions that lead up to that.
"""

from miner.arrays import Int32s
from miner.jit import at, step
from miner.sequence_search.nodes import (
    ENDS_START,
    ENDS_STOP,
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
from miner.sequence_search.tokens import has_item, last_element


@step
def takes_neighbour(
    table: Table, stacks: Stacks, node: Node, pattern: Int32s, tally: Tally, needed: int
) -> bool:
    """Whether `needed` rows hold the pattern with the same item put in an element, or before the first."""
    left, back = (len(pattern), 0) if table.has_sets else (0, len(pattern))
    while True:
        element = pattern[last_element(pattern, left)] if left else pattern[:0]
        row, counted = node.row_start, Counted(0, 0)
        while counted.highest < needed <= counted.highest + node.row_stop - row:
            start_row(tally)
            for end in stacks.ends[stacks.rows[at(row), ENDS_START] : stacks.rows[at(row), ENDS_STOP]]:
                if left or _leads_on(table, end - back):
                    for item in table.items[spots_at(table, end - back)]:
                        if not has_item(element, item) and is_new_in_row(tally, 2 * item):
                            counted = count_code(tally, 2 * item, counted)
            row += 1
        clear(tally, counted)
        if counted.highest >= needed or not left:
            return counted.highest >= needed
        left, back = left - len(element), back + 1


@step
def always_follows(table: Table, stacks: Stacks, node: Node, pattern: Int32s) -> bool:
    """Whether every occurrence has one more item before its last element. Then so has every extension's."""
    ends = stacks.ends[stacks.rows[at(node.row_start), ENDS_START] : node.end_stop]
    left, back = (last_element(pattern, len(pattern)).start, 1) if table.has_sets else (0, len(pattern))
    while True:
        element = pattern[last_element(pattern, left)] if left else pattern[:0]
        for item in table.items[spots_at(table, ends[0] - back)]:
            if not has_item(element, item):
                for end in ends:
                    if not (
                        _leads_on(table, end - back)
                        and has_item(table.items[spots_at(table, end - back)], item)
                    ):
                        break
                else:
                    return True
        if not left:
            return False
        left, back = left - len(element), back + 1


@step
def _leads_on(table: Table, position: int) -> bool:
    return table.horizons[at(position)] > position  # type: ignore[no-any-return]
