"""Columns at rest: each array in the fewest whole bytes a value that it needs."""

from typing import Any, NamedTuple

import numpy as np

from miner.arrays import Bytes, Int64s
from miner.intrinsics import load_8, load_16, load_32, load_word, store_8, store_16, store_32, store_word
from miner.jit import kernel, step
from miner.store.columns import Columns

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
        data = np.empty(values.nbytes, np.uint8)
        base, unit, width = _pack(values, find_unit, data)
        return cls(len(values), base, unit, width, data[: len(values) * width].tobytes())

    def is_consistent(self) -> bool:
        in_range = 0 <= self.size < _LARGEST and abs(self.base) < 1 << 63 and 0 < self.unit < 1 << 63
        return in_range and self.width in (0, *_WIDTHS) and len(self.data) == self.size * self.width

    def unpack(self) -> Int64s:
        values = np.empty(self.size, np.int64)
        unpack_values(self, values)
        return values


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
    def id_width(self) -> int:
        return _id_dtype(self.name_lengths.size).itemsize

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


def _id_dtype(names: int) -> np.dtype[Any]:
    return _DTYPES[_width(max(names - 1, 1))]


@kernel
def _width(top: int) -> int:
    """The bytes that values from 0 to `top` need."""
    return 0 if top == 0 else 1 if top < 1 << 8 else 2 if top < 1 << 16 else 4 if top < 1 << 32 else 8


@kernel
def _pack(values: Int64s, find_unit: bool, data: Bytes) -> tuple[int, int, int]:
    """Returns the base, the unit and the width."""
    base = top = values[0] if len(values) else 0
    for index in range(len(values)):
        base, top = min(base, values[index]), max(top, values[index])
    unit = _common_step(values) if find_unit and top > base else 1
    width = _width((top - base) // unit)
    for index in range(len(values) if width else 0):
        rise = values[index] - base
        _store(data, width, index, rise if unit == 1 else rise // unit)
    return base, unit, width


@step
def _common_step(values: Int64s) -> int:
    """The greatest common divisor of the differences."""
    unit = 0
    for index in range(1, len(values)):
        rest = abs(values[index] - values[index - 1])
        while rest and unit != 1:
            unit, rest = (unit, rest % unit) if 0 < unit <= rest else (rest, unit)
    return unit


@kernel
def unpack_values(packed: Packed, values: Int64s) -> None:
    for index in range(packed.size):
        values[index] = value_at(packed, index)


@kernel
def unpack_bounds(lengths: Packed, bounds: Int64s) -> None:
    """Goes on from `bounds[0]`."""
    total = bounds[0]
    for index in range(lengths.size):
        total += value_at(lengths, index)
        bounds[index + 1] = total


@step
def value_at(packed: Packed, index: int) -> int:
    return packed.base + packed.unit * load_unsigned(packed.data, packed.width, index)


@step
def load_unsigned(data: bytes, width: int, index: int) -> int:
    """LLVM takes the choice of width out of the caller's loop."""
    if width == 0:
        return 0
    if width <= 2:
        return load_8(data, index) if width == 1 else load_16(data, 2 * index)  # type: ignore[no-any-return]
    return load_32(data, 4 * index) if width == 4 else load_word(data, 8 * index)  # type: ignore[no-any-return]


@step
def _store(data: Bytes, width: int, index: int, value: int) -> None:
    if width == 1:
        store_8(data, index, value)
    elif width == 2:
        store_16(data, 2 * index, value)
    elif width == 4:
        store_32(data, 4 * index, value)
    else:
        store_word(data, 8 * index, value)
