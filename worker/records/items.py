"""Numbers the items that the walk found. msgspec reads those distinct ones that are more than plain ASCII."""

from typing import NamedTuple

import msgspec
import numpy as np

from miner.arrays import Int32s, Int64s, row_numbers, run_bounds, sizes_of
from miner.store.names import Names
from schemas.limits import MAX_ITEM_BYTES
from worker.records.scalars import BACKSLASH
from worker.records.walk import Found, Shape


class Baskets(NamedTuple):
    """For each record, its shape and its number of items."""

    shapes: Int64s
    sizes: Int64s
    items: Int32s
    names: Names


def read_items(found: Found) -> Baskets:
    names, items = found.items.distinct()
    faults = np.zeros(names.size, np.int64)
    if len(unusual := _unusual(names)):
        names, ids, faults = _unescape(names, unusual)
        items = ids[items]
    faults[names.lengths > MAX_ITEM_BYTES] = Shape.TOO_LONG
    if faults.any():
        np.maximum.at(found.shapes, row_numbers(found.bounds), faults[items])
    return Baskets(found.shapes, sizes_of(found.bounds), items, names)


def _unusual(names: Names) -> Int64s:
    marks = np.flatnonzero((names.text == BACKSLASH) | (names.text > 127))
    owners = np.searchsorted(names.stops, marks, side="right")
    return owners[run_bounds(owners)[:-1]]


def _unescape(names: Names, unusual: Int64s) -> tuple[Names, Int32s, Int64s]:
    """The distinct names once read, each old name's place among them, and their faults."""
    spans = map(slice, names.starts[unusual].tolist(), names.stops[unusual].tolist())
    spelled = _read_strings(list(map(names.text.tobytes().__getitem__, spans)))
    sizes = np.fromiter(map(len, spelled), np.int64, len(spelled))
    places = np.arange(names.size)
    places[unusual] = names.size + np.arange(len(unusual))
    both = names.extended(Names.end_to_end(np.frombuffer(bytearray().join(spelled), np.uint8), sizes))
    distinct, ids = both.take(places).distinct()
    faults = np.zeros(distinct.size, np.int64)
    faults[np.searchsorted(distinct.stops, np.flatnonzero(distinct.text == 0xFF), side="right")] = (
        Shape.INVALID
    )
    return distinct, ids, faults


def _read_strings(spellings: list[bytes]) -> list[bytes]:
    """JSON strings without their quotes, as UTF-8. A bad one becomes a byte that no valid name has."""
    try:
        return list(map(str.encode, msgspec.json.decode(b'["%b"]' % b'","'.join(spellings))))
    except (msgspec.DecodeError, UnicodeError):
        if len(spellings) == 1:
            return [b"\xff"]
        half = len(spellings) // 2
        return _read_strings(spellings[:half]) + _read_strings(spellings[half:])
