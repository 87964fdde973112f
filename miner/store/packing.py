"""Columns at rest: each array in the fewest whole bytes a value that it needs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from miner.arrays import Bytes, Int32s, Int64s
from miner.jit import at, kernel, step
from miner.machine import load_8, load_16, load_32, load_word, store_8, store_16, store_32, store_word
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
        data = np.empty(values.nbytes, np.uint8)
        base, unit, width = _pack(values, find_unit, data)
        return cls(len(values), base, unit, width, data[: len(values) * width].tobytes())

    def is_consistent(self) -> bool:
        in_range = 0 <= self.size < _LARGEST and abs(self.base) < 1 << 63 and 0 < self.unit < 1 << 63
        return in_range and self.width in (0, *_WIDTHS) and len(self.data) == self.size * self.width

    def part(self, first: int, stop: int, shift: int = 0) -> "Packed":
        data = self.data[first * self.width : stop * self.width]
        return Packed(stop - first, self.base + shift, self.unit, self.width, data)

    def unpack(self) -> Int64s:
        values = np.empty(self.size, np.int64)
        _unpack(self, values)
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

    def take(self, chosen: Int64s) -> "PackedColumns":
        """The chosen columns, which ascend. Those before the first and after the last are not unpacked."""
        first, stop = (int(chosen[0]), int(chosen[-1]) + 1) if len(chosen) else (0, 0)
        bounds, width = np.zeros(stop + 1, np.int64), _id_dtype(self.name_lengths.size).itemsize
        _unpack_bounds(self.lengths.part(0, stop), bounds)
        around = PackedColumns(
            self.offsets.part(first, stop, shift=first),
            self.times.part(first, stop),
            self.sequences.part(first, stop),
            self.weights.part(first, stop),
            self.lengths.part(first, stop),
            self.name_lengths,
            self.text,
            self.items[bounds[first] * width : bounds[stop] * width],
        )
        return PackedColumns.of(join([around]).take(chosen - first))

    def unpack_offsets(self) -> Int64s:
        return self.offsets.unpack() + np.arange(self.size)


def join(parts: Sequence[PackedColumns]) -> Columns:
    """Unpacks the parts end to end over one set of names. The result is canonical."""
    widths = [_id_dtype(part.name_lengths.size).itemsize for part in parts]
    size = sum(part.size for part in parts)
    names, ids = _join_names(parts)
    columns = Columns(
        offsets=np.empty(size, np.int64),
        times=np.empty(size, np.int64),
        sequences=np.empty(size, np.int64),
        weights=np.empty(size, np.int64),
        bounds=np.zeros(size + 1, np.int64),
        items=np.empty(
            sum(len(part.items) // width for part, width in zip(parts, widths, strict=True)), np.int32
        ),
        names=names,
    )
    first_name = first_column = 0
    for part, width in zip(parts, widths, strict=True):
        _unpack_part(part, width, ids[first_name:], columns, first_column)
        first_name += part.name_lengths.size
        first_column += part.size
    return columns


def _join_names(parts: Sequence[PackedColumns]) -> tuple[Names, Int32s]:
    """The distinct names, and the place among them of each part's each name."""
    bounds, first = np.zeros(sum(part.name_lengths.size for part in parts) + 1, np.int64), 0
    for part in parts:
        _unpack_bounds(part.name_lengths, bounds[first:])
        first += part.name_lengths.size
    text: Bytes = np.frombuffer(bytearray().join([part.text for part in parts]), np.uint8)
    names = Names(text, bounds[:-1], bounds[1:])
    return names.distinct() if len(parts) > 1 else (names, np.arange(names.size, dtype=np.int32))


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
def _unpack_part(part: PackedColumns, id_width: int, ids: Int32s, columns: Columns, first: int) -> None:
    _unpack(part.offsets, columns.offsets[first:])
    for column in range(part.offsets.size):
        columns.offsets[at(first + column)] += column
    _unpack(part.times, columns.times[first:])
    _unpack(part.sequences, columns.sequences[first:])
    _unpack(part.weights, columns.weights[first:])
    _unpack_bounds(part.lengths, columns.bounds[first:])
    items = columns.items[columns.bounds[first] :]
    for entry in range(len(part.items) // id_width):
        items[entry] = ids[at(_load(part.items, id_width, entry))]


@kernel
def _unpack(packed: Packed, values: Int64s) -> None:
    for index in range(packed.size):
        values[index] = value_at(packed, index)


@kernel
def _unpack_bounds(lengths: Packed, bounds: Int64s) -> None:
    """Goes on from `bounds[0]`."""
    total = bounds[0]
    for index in range(lengths.size):
        total += value_at(lengths, index)
        bounds[index + 1] = total


@step
def value_at(packed: Packed, index: int) -> int:
    return packed.base + packed.unit * _load(packed.data, packed.width, index)


@step
def _load(data: bytes, width: int, index: int) -> int:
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
