"""What `include`, `starts_with`, `ends_with` and `min_length` still ask of a pattern.

A pattern that fails them is only a way to longer ones, so its node keeps just the rows that can hold those.
"""

from typing import NamedTuple

import numpy as np

from miner.arrays import Bools, Int32s, Int64s, row_numbers
from miner.jit import at, step
from miner.search.goal import LONGEST
from miner.search.sink import Found
from miner.sequence_search.nodes import END, OWNER
from miner.sequence_search.table import SEQUENCE, Table
from miner.sequence_search.tokens import has_item, item_of, last_element

_NEVER = LONGEST + 1


class Filters(NamedTuple):
    included: Int64s  # items of the table, as are the next two
    opening: Int64s
    ending: Int64s
    last_spots: Int64s  # by sequence and included item
    last_endings: Int64s  # by sequence: the last position that has all of `ending`

    @classmethod
    def of(cls, table: Table, included: Int64s, opening: Int64s, ending: Int64s) -> "Filters":
        last_spots = np.zeros((len(table.origins) - 1, len(included)), np.int64)
        for place, item in enumerate(included):
            spots = np.flatnonzero(table.items == item)
            np.maximum.at(last_spots[:, place], table.entries[table.entry_at[spots], SEQUENCE], spots)
        last_endings = table.origins[1:] - 1
        if len(ending):
            positions = row_numbers(table.bounds)[np.isin(table.items, ending)]
            endings = np.flatnonzero(np.bincount(positions) == len(ending))
            last_endings = endings[np.searchsorted(endings, table.origins[1:]) - 1]
        return cls(included, opening, ending, last_spots, last_endings)

    def unanchored(self, table: Table) -> "Filters":
        """Filters that whatever contains a passing pattern passes too."""
        anywhere = np.unique(np.concatenate((self.included, self.opening, self.ending)))
        return Filters.of(table, anywhere, anywhere[:0], anywhere[:0])

    def anchored(self, found: Found) -> Bools:
        """Which patterns start and end as they must."""
        owners, elements = row_numbers(found.bounds), np.cumsum(found.tokens < 0)
        items, passes = np.maximum(found.tokens, ~found.tokens), np.ones(len(found.counts), np.bool_)
        for wanted, edge in ((self.opening, found.bounds[:-1]), (self.ending, found.bounds[1:] - 1)):
            hits = np.isin(items, wanted) & (elements == elements[edge][owners])
            passes &= np.bincount(owners[hits], minlength=len(passes)) == len(wanted)
        return passes


@step
def list_missing(filters: Filters, pattern: Int32s, places: Int64s) -> int:
    """Lists the places in `filters.included` of the items that the pattern lacks. Returns how many."""
    size = 0
    for place, item in enumerate(filters.included):
        places[at(size)] = place
        size += not has_item(pattern, item)
    return size


@step
def items_to_anchor(filters: Filters, pattern: Int32s) -> int:
    """The fewest items that the pattern needs to start and end as it must: too many, if it is too late."""
    to_open = to_end = 0
    if len(filters.opening):
        size = 1
        while size < len(pattern) and pattern[at(size)] >= 0:
            size += 1
        for item in filters.opening:
            if not has_item(pattern[:size], item):
                to_open += 1 if size == len(pattern) and item > pattern[-1] else _NEVER
    for item in filters.ending:
        to_end += not has_item(pattern[last_element(pattern, len(pattern))], item)
    return max(to_open, to_end)


@step
def can_qualify(
    table: Table, row: Int64s, pattern: Int32s, shortest: int, filters: Filters, missing: Int64s
) -> bool:
    """Whether the rest of the row's sequence has the items that are still asked for."""
    spot = table.bounds[at(row[END])]
    while table.items[at(spot)] != item_of(pattern[-1]):
        spot += 1
    possible = len(pattern) + table.bounds[at(table.origins[at(row[OWNER] + 1)])] - spot > shortest
    possible &= filters.last_endings[at(row[OWNER])] >= row[END]
    for place in missing:
        possible &= filters.last_spots[at(row[OWNER]), at(place)] > spot
    return possible  # type: ignore[no-any-return]
