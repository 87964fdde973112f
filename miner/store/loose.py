"""The columns of the open tail. They are cut and merged all the time, so packing must be quick, not dense."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from miner.arrays import Bytes, Int32s, Int64s, bounds_of, run_bounds, sizes_of
from miner.intrinsics import load_8, load_16, load_32
from miner.jit import at, kernel
from miner.store.columns import EVERYTHING, Columns, Known, Parts, room_for
from miner.store.fields import Present, fields_in
from miner.store.names import NO_NAMES, Names

# In a tail with no more names than this, an item takes two bytes, as a length does.
MOST_NAMES, NARROW_BYTES = (1 << 16) - 1, 2

_RUN_BYTES = 10
_SAME = np.empty(0, np.int32)
_NOTHING = np.empty(0, np.uint8)


class Narrow(NamedTuple):
    """Value i is `base + rises[i]`, in the fewest whole bytes that hold all. Equal values have no rises.

    Values that come in runs, as an order's lines do, have a rise for each run, and its length in `repeats`.
    """

    base: int
    rises: NDArray[Any] = _NOTHING
    repeats: NDArray[Any] = _NOTHING

    @classmethod
    def of(cls, values: Int64s, in_runs: bool = False) -> "Narrow":
        """With `in_runs`, it uses them if that is smaller."""
        base, top = (int(values.min()), int(values.max())) if len(values) else (0, 0)
        if top == base:
            return cls(base)
        rises = _narrowed(values - base, top - base)
        if in_runs and (rises.itemsize + 1) * len(runs := run_bounds(rises)) < rises.nbytes:
            return cls(base, rises[runs[:-1]], _narrowed(sizes_of(runs)))
        return cls(base, rises)

    @property
    def nbytes(self) -> int:
        return self.rises.nbytes + self.repeats.nbytes

    def unpack(self, size: int, some: slice = slice(None)) -> Int64s:
        """`size` is how many values `some` selects."""
        if not len(self.rises):
            return np.full(size, self.base)
        rises = self.rises.repeat(self.repeats) if len(self.repeats) else self.rises
        return np.add(rises[some], self.base, dtype=np.int64)  # type: ignore[no-any-return]

    def sum_before(self, place: int) -> int:
        return self.base * place + int(self.rises[:place].sum())


def _narrowed(values: Int64s, top: int | None = None) -> NDArray[Any]:
    top = top or int(values.max())
    return values.astype(np.min_scalar_type(top)) if top < 1 << 32 else values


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
    most_bytes: int

    @classmethod
    def of(cls, columns: Columns) -> "LooseColumns":
        """The columns must be canonical."""
        names = columns.names
        offsets, times, sequences, baskets = (Narrow.of(one, in_runs=True) for one in _in_runs(columns))
        return cls(
            size=columns.size,
            offsets=offsets,
            times=times,
            sequences=sequences,
            baskets=baskets,
            weights=Narrow.of(columns.weights),
            lengths=Narrow.of(columns.lengths),
            items=columns.items.astype(np.min_scalar_type(names.size).newbyteorder("<")),
            name_count=names.size,
            name_lengths=Narrow.of(names.lengths),
            text=names.text,
            fields=fields_in(columns),
            most_bytes=most_bytes(columns),
        )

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
        return sum(one.nbytes for one in (*arrays, self.name_lengths)) + self.items.nbytes + len(self.text)

    def names(self) -> Names:
        return Names.end_to_end(self.text, self.name_lengths.unpack(self.name_count))

    def unpack_times(self) -> Int64s:
        return self.times.unpack(self.size)

    def unpack(
        self,
        parts: Parts = EVERYTHING,
        known: Known | None = None,
        some: slice = slice(None),
        room: Int32s | None = None,
    ) -> Columns:
        start, stop, _ = some.indices(self.size)
        size, unread = stop - start, np.zeros(stop - start, np.int64)
        if Parts.ITEMS in parts:
            names, bounds = known[0] if known else self.names(), bounds_of(self.lengths.unpack(size, some))
            own = self.items[self.lengths.sum_before(start) if start else 0 :][: bounds[-1]]
            items = room_for(len(own), room)
            _translate(own.view(np.uint8), own.itemsize, known[1] if known else _SAME, items)
        else:
            names, bounds, items = NO_NAMES, np.zeros(size + 1, np.int64), np.empty(0, np.int32)
        return Columns(
            offsets=self.offsets.unpack(size, some) + np.arange(start, stop)
            if Parts.OFFSETS in parts
            else unread,
            times=self.times.unpack(size, some),
            sequences=self.sequences.unpack(size, some) if Parts.SEQUENCES in parts else unread,
            weights=self.weights.unpack(size, some),
            bounds=bounds,
            items=items,
            names=names,
            baskets=self.baskets.unpack(size, some) if Parts.BASKETS in parts else unread,
        )


def most_bytes(columns: Columns) -> int:
    """At least what canonical columns take as `LooseColumns`, even once they are joined with others."""
    runs = sum(np.count_nonzero(values[1:] != values[:-1]) + 1 for values in _in_runs(columns))
    narrow = columns.size + len(columns.items) + columns.names.size
    return _RUN_BYTES * int(runs) + NARROW_BYTES * narrow + len(columns.names.text) if columns.size else 0


def _in_runs(columns: Columns) -> tuple[Int64s, ...]:
    return columns.offsets - np.arange(columns.size), columns.times, columns.sequences, columns.baskets


@kernel
def _translate(own: Bytes, width: int, ids: Int32s, items: Int32s) -> None:
    """Without `ids`, the items keep their own."""
    for entry in range(len(items)):
        item = (
            load_8(own, entry)
            if width == 1
            else load_16(own, 2 * entry)
            if width == 2
            else load_32(own, 4 * entry)
        )
        items[entry] = ids[at(item)] if len(ids) else item
