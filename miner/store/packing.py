"""Columns at rest: each array in the fewest whole bytes a value that it needs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from miner.arrays import Bytes, Int32s, Int64s, bounds_of
from miner.jit import at, kernel
from miner.store.columns import Columns
from miner.store.names import Names

_LARGEST = 1 << 26
_WIDTHS = (1, 2, 4, 8)
_DTYPES = {width: np.dtype(f"<u{width}") for width in _WIDTHS}


class Packed(NamedTuple):
    """Value i is `base + unit * data[i]`. An array of equal values has width 0 and no data."""

    size: int
    base: int
    unit: int
    width: int
    data: bytes

    @classmethod
    def of(cls, values: Int64s, find_unit: bool = False) -> "Packed":
        base, top = (int(values.min()), int(values.max())) if len(values) else (0, 0)
        if base == top:
            return cls(len(values), base, 1, 0, b"")
        rises = values - base
        unit = int(np.gcd.reduce(rises)) if find_unit else 1
        width = _width((top - base) // unit)
        data = (rises // unit if unit > 1 else rises).astype(_DTYPES[width])
        return cls(len(values), base, unit, width, data.tobytes())

    def is_consistent(self) -> bool:
        in_range = 0 <= self.size < _LARGEST and abs(self.base) < 1 << 63 and 0 < self.unit < 1 << 63
        return in_range and self.width in (0, *_WIDTHS) and len(self.data) == self.size * self.width

    def unpack(self) -> Int64s:
        return _unpack([self])


class PackedColumns(NamedTuple):
    """Canonical `Columns`. Offsets are stored less the column's number, which is constant without gaps."""

    offsets: Packed
    times: Packed
    sequences: Packed
    weights: Packed
    lengths: Packed
    name_lengths: Packed
    text: bytes
    items: bytes

    @classmethod
    def of(cls, columns: Columns) -> "PackedColumns":
        return cls(
            Packed.of(columns.offsets - np.arange(columns.size)),
            Packed.of(columns.times, find_unit=True),
            Packed.of(columns.sequences),
            Packed.of(columns.weights),
            Packed.of(columns.lengths),
            Packed.of(columns.names.lengths),
            columns.names.text.tobytes(),
            columns.items.astype(_id_dtype(columns.names.size)).tobytes(),
        )

    @property
    def size(self) -> int:
        return self.offsets.size

    @property
    def nbytes(self) -> int:
        return sum(len(field.data if isinstance(field, Packed) else field) for field in self)

    def is_consistent(self) -> bool:
        """Whether kernels, which check no bounds, can safely read what was decoded from outside."""
        arrays = self.offsets, self.times, self.sequences, self.weights, self.lengths, self.name_lengths
        if any(array.size != self.size for array in arrays[:-1]) or not all(
            map(Packed.is_consistent, arrays)
        ):
            return False
        lengths, name_lengths, dtype = (
            self.lengths.unpack(),
            self.name_lengths.unpack(),
            _id_dtype(self.name_lengths.size),
        )
        return bool(
            all(
                sizes.min(initial=0) >= 0 and sizes.max(initial=0) < _LARGEST
                for sizes in (lengths, name_lengths)
            )
            and name_lengths.sum() == len(self.text)
            and lengths.sum() * dtype.itemsize == len(self.items)
            and (not self.items or np.frombuffer(self.items, dtype).max() < len(name_lengths))
        )

    def unpack_offsets(self) -> Int64s:
        return self.offsets.unpack() + np.arange(self.size)


def join(parts: Sequence[PackedColumns]) -> Columns:
    """Unpacks the parts end to end over one set of names. The result is canonical."""
    text: Bytes = np.frombuffer(bytearray().join(part.text for part in parts), np.uint8)
    names = Names.end_to_end(text, _unpack([part.name_lengths for part in parts]))
    names, ids = names.distinct() if len(parts) > 1 else (names, np.arange(names.size, dtype=np.int32))
    bounds = bounds_of(_unpack([part.lengths for part in parts]))
    items = np.empty(bounds[-1], np.int32)
    offsets = _unpack([part.offsets for part in parts])
    first_name = first_item = first_column = 0
    for part in parts:
        local_ids = np.frombuffer(part.items, _id_dtype(part.name_lengths.size))
        _translate(local_ids, ids[first_name:], items[first_item:])
        offsets[first_column : first_column + part.size] += np.arange(part.size)
        first_name += part.name_lengths.size
        first_item += len(local_ids)
        first_column += part.size
    times = _unpack([part.times for part in parts])
    sequences = _unpack([part.sequences for part in parts])
    return Columns(offsets, times, sequences, _unpack([part.weights for part in parts]), bounds, items, names)


def _width(top: int) -> int:
    return next(width for width in _WIDTHS if top < 1 << 8 * width)


def _id_dtype(names: int) -> np.dtype[Any]:
    return _DTYPES[_width(names - 1)]


def _unpack(arrays: Sequence[Packed]) -> Int64s:
    values = np.empty(sum(array.size for array in arrays), np.int64)
    filled = 0
    for size, base, unit, width, data in arrays:
        part = values[filled : filled + size]
        part[:] = np.frombuffer(data, _DTYPES[width]) if width else base
        if unit > 1:
            part *= unit
        if width and base:
            part += base
        filled += size
    return values


@kernel
def _translate(local_ids: NDArray[Any], ids: Int32s, items: Int32s) -> None:
    for entry in range(len(local_ids)):
        items[entry] = ids[at(local_ids[entry])]
