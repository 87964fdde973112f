"""Fields. A field's value is an item in a namespace of its own, so it needs no storage of its own.

Its name is MARK, the field's name, MARK and the value. UTF-8 never holds that byte, so no item can pass
for a value.
"""

from typing import NamedTuple

import numpy as np

from miner.arrays import Int32s, Int64s
from miner.errors import InvalidInput
from miner.jit import at, kernel
from miner.store.columns import Columns
from miner.store.names import Names

ITEMS = "items"  # the field that the plain items count as
MARK = 0xFE

_NEVER = 1 << 62


def check_field_name(field: str) -> str:
    if not field or field == ITEMS or not field.isprintable() or field[-1] == "!" or set(field) & set("=,"):
        raise InvalidInput(
            f"{field!r:.80} cannot name a field. "
            f"A name has no = or comma, does not end in !, and is not {ITEMS}."
        )
    return field


def field_values(field: str, values: Names) -> Names:
    """The names under which these values of a field are stored."""
    if field == ITEMS:
        return values
    return values.prefixed(b"%c%b%c" % (MARK, field.encode(), MARK))


class Split(NamedTuple):
    """Name i is the value `values[i]` of the field `fields[places[i]]`. Field 0 is `ITEMS`."""

    fields: list[str]
    places: Int32s
    values: Names

    @classmethod
    def of(cls, names: Names) -> "Split":
        """The names must lie end to end."""
        places = np.zeros(names.size, np.int32)
        if not len(marks := np.flatnonzero(names.text == MARK)):
            return cls([ITEMS], places, names)
        opens, closes = marks[::2], marks[1::2].copy()
        owners = np.searchsorted(names.stops, opens, side="right")
        fields, ids = Names(names.text, opens + 1, closes).distinct()
        starts = names.starts.copy()
        places[owners], starts[owners] = ids + 1, closes + 1
        return cls([ITEMS, *fields.decode(np.arange(fields.size))], places, names._replace(starts=starts))

    def members(self, field: str) -> Int64s:
        """Which of the names are values of the field."""
        return np.flatnonzero(self.places == (self.fields.index(field) if field in self.fields else -1))


class Present(NamedTuple):
    """A field that a block has values of, and the time of the earliest."""

    name: str
    since_us: int


def fields_in(columns: Columns) -> tuple[Present, ...]:
    if not len(columns.items):
        return ()
    if len((split := Split.of(columns.names)).fields) == 1:
        return (Present(ITEMS, int(columns.times.min())),)
    earliest = np.full(len(split.fields), _NEVER)
    _find_earliest(columns, split.places, earliest)
    times = zip(split.fields, earliest.tolist(), strict=True)
    return tuple(sorted(Present(name, time) for name, time in times if time != _NEVER))


@kernel
def _find_earliest(columns: Columns, places: Int32s, earliest: Int64s) -> None:
    for column, time in enumerate(columns.times):
        for entry in range(columns.bounds[column], columns.bounds[column + 1]):
            field = at(places[at(columns.items[at(entry)])])
            if time < earliest[field]:
                earliest[field] = time
