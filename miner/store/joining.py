"""Unpacks several packed parts, or some of their columns, over one set of names."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from miner.arrays import Bools, Bytes, Int32s, Int64s
from miner.jit import at, kernel
from miner.store.columns import Columns
from miner.store.names import Names
from miner.store.packing import PackedColumns, load_unsigned, unpack_bounds, unpack_values, value_at


class Excerpt(NamedTuple):
    """Some columns of a part, with the number of their entries and their names in order of first use."""

    part: PackedColumns
    chosen: Int64s
    bounds: Int64s  # of all the part's columns
    entries: int
    names: Int64s

    @classmethod
    def of(cls, part: PackedColumns, chosen: Int64s) -> "Excerpt":
        count = part.name_lengths.size
        bounds, names = np.empty(part.size + 1, np.int64), np.empty(count + 1, np.int64)
        entries, used = _survey(part, part.id_width, chosen, bounds, np.zeros(count, np.bool_), names)
        return cls(part, chosen, bounds, entries, names[:used])


def join(parts: Sequence[PackedColumns | Excerpt]) -> Columns:
    """The parts end to end. The result is canonical."""
    wholes = [part.part if isinstance(part, Excerpt) else part for part in parts]
    sizes = [
        (len(part.chosen), part.entries)
        if isinstance(part, Excerpt)
        else (part.size, len(part.items) // part.id_width)
        for part in parts
    ]
    size, entries = map(sum, zip((0, 0), *sizes, strict=True))
    names, ids = _join_names(parts, wholes)
    offsets, times, sequences, weights = np.empty((4, size), np.int64)
    bounds, items = np.zeros(size + 1, np.int64), np.empty(entries, np.int32)
    columns, first = (
        Columns(offsets, times, sequences, weights, bounds, items, names, np.zeros(size, np.int64)),
        0,
    )
    for part, whole, its_ids, (count, _) in zip(parts, wholes, ids, sizes, strict=True):
        if isinstance(part, Excerpt):
            _unpack_excerpt(part, whole.id_width, its_ids, columns, first)
        else:
            _unpack_whole(part, part.id_width, its_ids, columns, first)
        first += count
    return columns


def _join_names(
    parts: Sequence[PackedColumns | Excerpt], wholes: list[PackedColumns]
) -> tuple[Names, list[Int32s]]:
    """The distinct names in use, and for each part, the place among them of each of its own."""
    firsts = list(accumulate([whole.name_lengths.size for whole in wholes], initial=0))
    bounds = np.zeros(firsts[-1] + 1, np.int64)
    for whole, first in zip(wholes, firsts, strict=False):
        unpack_bounds(whole.name_lengths, bounds[first:])
    text: Bytes = np.frombuffer(bytearray().join([whole.text for whole in wholes]), np.uint8)
    names = Names(text, bounds[:-1], bounds[1:])
    if Excerpt in map(type, parts):
        used = np.concatenate(
            [
                part.names + first if isinstance(part, Excerpt) else np.arange(first, stop)
                for part, (first, stop) in zip(parts, pairwise(firsts), strict=True)
            ]
        )
        ids = np.empty(names.size, np.int32)
        names, ids[used] = Names(text, names.starts[used], names.stops[used]).distinct()
    elif len(parts) > 1:
        names, ids = names.distinct()
    else:
        ids = np.arange(names.size, dtype=np.int32)
    return names, [ids[first:] for first in firsts[:-1]]


@kernel
def _survey(
    part: PackedColumns, id_width: int, chosen: Int64s, bounds: Int64s, seen: Bools, names: Int64s
) -> tuple[int, int]:
    bounds[0] = entries = used = 0
    unpack_bounds(part.lengths, bounds)
    for column in chosen:
        entries += bounds[at(column + 1)] - bounds[at(column)]
        for entry in range(bounds[at(column)], bounds[at(column + 1)]):
            names[at(used)] = name = load_unsigned(part.items, id_width, entry)
            used += not seen[at(name)]
            seen[at(name)] = True
    return entries, used


@kernel
def _unpack_excerpt(excerpt: Excerpt, id_width: int, ids: Int32s, columns: Columns, first: int) -> None:
    part, filled = excerpt.part, columns.bounds[first]
    for index, column in enumerate(excerpt.chosen):
        place = at(first + index)
        columns.offsets[place] = value_at(part.offsets, column) + column
        columns.times[place] = value_at(part.times, column)
        columns.sequences[place] = value_at(part.sequences, column)
        columns.weights[place] = value_at(part.weights, column)
        for entry in range(excerpt.bounds[at(column)], excerpt.bounds[at(column + 1)]):
            columns.items[at(filled)] = ids[at(load_unsigned(part.items, id_width, entry))]
            filled += 1
        columns.bounds[at(first + index + 1)] = filled


@kernel
def _unpack_whole(part: PackedColumns, id_width: int, ids: Int32s, columns: Columns, first: int) -> None:
    unpack_values(part.offsets, columns.offsets[first:])
    for column in range(part.offsets.size):
        columns.offsets[at(first + column)] += column
    unpack_values(part.times, columns.times[first:])
    unpack_values(part.sequences, columns.sequences[first:])
    unpack_values(part.weights, columns.weights[first:])
    unpack_bounds(part.lengths, columns.bounds[first:])
    items = columns.items[columns.bounds[first] :]
    for entry in range(len(part.items) // id_width):
        items[entry] = ids[at(load_unsigned(part.items, id_width, entry))]
