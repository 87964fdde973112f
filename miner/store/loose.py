"""The columns of the open tail. They are cut and merged all the time, so packing must be quick, not dense."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from miner.arrays import Int32s, Int64s, bounds_of
from miner.store.columns import EVERYTHING, Columns, Parts
from miner.store.fields import Present, fields_in
from miner.store.names import Names

_NO_NAMES = Names.of([])
_NO_RISES = np.empty(0, np.uint8)


class Narrow(NamedTuple):
    """Value i is `base + rises[i]`, in the fewest whole bytes that hold all. Equal values have no rises."""

    base: int
    rises: NDArray[Any]

    @classmethod
    def of(cls, values: Int64s) -> "Narrow":
        if not len(values):
            return cls(0, _NO_RISES)
        base, top = int(values.min()), int(values.max())
        if top == base:
            return cls(base, _NO_RISES)
        return cls(
            base, (values - base).astype(np.min_scalar_type(top - base) if top - base < 1 << 32 else int)
        )

    def unpack(self, size: int) -> Int64s:
        return np.add(self.rises, self.base, dtype=np.int64) if len(self.rises) else np.full(size, self.base)


@dataclass(frozen=True, eq=False)
class LooseColumns:
    """It reads like `DenseColumns`. Offsets are stored less the column's number."""

    size: int
    offsets: Narrow
    times: Narrow
    sequences: Narrow
    baskets: Narrow
    weights: Narrow
    lengths: Narrow
    items: NDArray[Any]
    name_count: int
    name_lengths: Narrow
    text: NDArray[np.uint8]
    fields: tuple[Present, ...]

    @classmethod
    def of(cls, columns: Columns) -> "LooseColumns":
        """The columns must be canonical."""
        offsets, names = columns.offsets - np.arange(columns.size), columns.names
        arrays = offsets, columns.times, columns.sequences, columns.baskets, columns.weights, columns.lengths
        items = columns.items.astype(np.min_scalar_type(names.size))
        words = names.size, Narrow.of(names.lengths), names.text
        return cls(columns.size, *map(Narrow.of, arrays), items, *words, fields_in(columns))  # type: ignore[call-arg,arg-type]

    @property
    def entries(self) -> int:
        return len(self.items)

    @property
    def name_bytes(self) -> int:
        return len(self.text)

    @property
    def has_sequences(self) -> bool:
        return bool(self.sequences.base or len(self.sequences.rises))

    @property
    def has_baskets(self) -> bool:
        return bool(self.baskets.base or len(self.baskets.rises))

    @property
    def nbytes(self) -> int:
        arrays = self.offsets, self.times, self.sequences, self.baskets, self.weights, self.lengths
        return (
            sum(one.rises.nbytes for one in (*arrays, self.name_lengths)) + self.items.nbytes + len(self.text)
        )

    def names(self) -> Names:
        return Names.end_to_end(self.text, self.name_lengths.unpack(self.name_count))

    def unpack(self, parts: Parts = EVERYTHING, known: tuple[Names, Int32s] | None = None) -> Columns:
        size, unread = self.size, np.zeros(self.size, np.int64)
        if Parts.ITEMS in parts:
            names, bounds = known[0] if known else self.names(), bounds_of(self.lengths.unpack(size))
            items = known[1].take(self.items) if known else self.items.astype(np.int32)
        else:
            names, bounds, items = _NO_NAMES, np.zeros(size + 1, np.int64), np.empty(0, np.int32)
        return Columns(
            offsets=self.offsets.unpack(size) + np.arange(size) if Parts.OFFSETS in parts else unread,
            times=self.times.unpack(size),
            sequences=self.sequences.unpack(size) if Parts.SEQUENCES in parts else unread,
            weights=self.weights.unpack(size),
            bounds=bounds,
            items=items,
            names=names,
            baskets=self.baskets.unpack(size) if Parts.BASKETS in parts else unread,
        )
