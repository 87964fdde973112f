"""How a question sees stored names: which of its items each becomes, and which conditions each meets.

This is the one place where `over`, `where` and the catalog apply to names.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from miner.arrays import Int32s, Int64s
from miner.lazy import lazy
from miner.scan.selection import Condition
from miner.scan.vocabulary import Vocabulary
from miner.store.catalog import Catalog
from miner.store.fields import ITEMS, Split, field_values
from miner.store.names import Names


class _Values(NamedTuple):
    """Stored name `owners[i]` gives a field the value `names[i]`."""

    owners: Int64s
    names: Names


class Lens:
    """Stored name i becomes the items `items[i]`, of which -1 is none. Bit j of `marks[i]` is condition j."""

    def __init__(
        self,
        stored: Vocabulary,
        catalog: Catalog | None,
        over: Sequence[str],
        conditions: Sequence[Condition],
    ) -> None:
        self._stored, self._split, self._catalog = stored, Split.of(stored.names), catalog
        self.uses_catalog = bool(
            catalog and catalog.fields.keys() & {*over, *(one.field for one in conditions)}
        )
        self.is_plain = tuple(over) == (ITEMS,) and len(self._split.fields) == 1 and not stored.rare
        self.names, self.items = self._map(over)
        self.marks = np.zeros(stored.names.size, np.int64)
        for bit, (field, values, _) in enumerate(conditions):
            for owners, names in self._values(field):
                self.marks[owners[Names.of(values).find(names) >= 0]] |= 1 << bit

    @property
    def uncatalogued(self) -> int:
        return int(np.count_nonzero(self._catalog_rows < 0))

    def _map(self, over: Sequence[str]) -> tuple[Names, Int32s]:
        size = self._stored.names.size
        if self.is_plain:
            return self._stored.names, np.arange(size, dtype=np.int32).reshape(-1, 1)
        sources = [(field, *values) for field in over for values in self._values(field)]
        shown = [names if len(over) == 1 else _labelled(field, names) for field, _, names in sources]
        names, ids = Names.joined(shown).distinct()
        # A name is the value of one stored field, and an item may have one more for each of the catalog's.
        items, taken, first = np.full((size, len(sources)), -1, np.int32), np.zeros(size, np.int64), 0
        for _, owners, _ in sources:
            items[owners, taken[owners]] = ids[first : (first := first + len(owners))]
            taken[owners] += 1
        return names, np.ascontiguousarray(items[:, : taken.max(initial=1)])

    def _values(self, field: str) -> list[_Values]:
        owners = self._items if field == ITEMS else self._split.members(field)
        values = self._split.values
        found = [_Values(owners, Names(values.text, values.starts[owners], values.stops[owners]))]
        if self._catalog and (column := self._catalog.fields.get(field)) is not None:
            listed = np.flatnonzero(self._catalog_rows >= 0)
            listed = listed[column.lengths[self._catalog_rows[listed]] > 0]
            found.append(_Values(self._items[listed], column.take(self._catalog_rows[listed])))
        return found

    @lazy
    def _items(self) -> Int64s:
        members = self._split.members(ITEMS)
        return members[:-1] if self._stored.rare else members

    @lazy
    def _catalog_rows(self) -> Int32s:
        assert self._catalog
        return self._catalog.items.find(self._stored.names.take(self._items))


def stored_names(shown: Names, over: Sequence[str], conditions: Sequence[Condition]) -> Names:
    """All the stored names that may be behind these items of a question, or in its conditions."""
    texts = shown.decode(np.arange(shown.size))
    values = Names.of([*texts, *(text.partition("=")[2] for text in texts if "=" in text)])
    tested = [field_values(field, Names.of(its_values)) for field, its_values, _ in conditions]
    return Names.joined([*(field_values(field, values) for field in over), *tested])


def _labelled(field: str, values: Names) -> Names:
    """`field=value`. Items stay bare, unless they hold a `=` and so could pass for a field's value."""
    label = f"{field}=".encode()
    if field != ITEMS:
        return values.prefixed(label)
    values = values.take(np.arange(values.size))
    ambiguous = np.unique(
        np.searchsorted(values.stops, np.flatnonzero(values.text == ord("=")), side="right")
    )
    places = np.arange(values.size)
    places[ambiguous] = values.size + np.arange(len(ambiguous))
    return values.extended(values.take(ambiguous).prefixed(label)).take(places)
