"""Numbers the items in JSON arrays without making a Python object for each, which would halve ingest.

msgspec has already checked the arrays' syntax. A kernel only finds where their items lie, and msgspec
reads those distinct items that are more than plain ASCII.
"""

from enum import IntEnum
from typing import NamedTuple

import msgspec
import numpy as np

from miner.arrays import Bytes, Int32s, Int64s, bounds_of, row_numbers
from miner.jit import at, kernel, step
from miner.machine import load_word, lowest_bit
from miner.store.names import Names
from schemas.limits import MAX_ITEM_BYTES

_QUOTE, _BACKSLASH, _MINUS, _ZERO, _NINE, _COMMA, _SPACE, _OPEN, _CLOSE, _NULL = b'"\\-09, []n'
_END = 0  # valid JSON has no NUL byte
_PADDING = bytes(8)
_EVERY_BYTE = 0x0101010101010101


class Shape(IntEnum):
    ABSENT = 0
    SINGLE = 1
    LIST = 2
    INVALID = 3
    TOO_LONG = 4


class Baskets(NamedTuple):
    """For each JSON value, its shape and its number of items."""

    shapes: Int64s
    sizes: Int64s
    items: Int32s
    names: Names


def read_items(values: list[msgspec.Raw]) -> Baskets:
    text = np.frombuffer(bytearray(1).join([*values, _PADDING]), np.uint8)
    shapes, sizes = np.empty((2, len(values)), np.int64)
    starts, stops = (np.empty(len(text) // 2, np.int64) for _ in range(2))
    count = _split(text, starts, stops, shapes, sizes)
    names, items = Names(text, starts[:count], stops[:count]).distinct()
    faults = np.zeros(names.size, np.int64)
    if len(unusual := _unusual(names)):
        names, ids, faults = _unescape(names, unusual)
        items = ids[items]
    faults[names.lengths > MAX_ITEM_BYTES] = Shape.TOO_LONG
    if faults.any():
        np.maximum.at(shapes, row_numbers(bounds_of(sizes)), faults[items])
    return Baskets(shapes, sizes, items, names)


def _unusual(names: Names) -> Int64s:
    marks = np.flatnonzero((names.text == _BACKSLASH) | (names.text > 127))
    return np.unique(np.searchsorted(names.stops, marks, side="right")) if len(marks) else marks


def _unescape(names: Names, unusual: Int64s) -> tuple[Names, Int32s, Int64s]:
    """The distinct names once read, each old name's place among them, and their faults."""
    text, spelled = names.text.tobytes(), []
    for start, stop in zip(names.starts[unusual].tolist(), names.stops[unusual].tolist(), strict=True):
        try:
            spelled.append(msgspec.json.decode(b'"%b"' % text[start:stop]).encode())
        except (msgspec.DecodeError, UnicodeError):
            spelled.append(b"\xff")  # no valid name has this byte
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


@kernel
def _split(text: Bytes, starts: Int64s, stops: Int64s, shapes: Int64s, sizes: Int64s) -> int:
    """Finds the strings and integers in values that each end with a NUL. Returns how many there are."""
    position = count = 0
    for value in range(len(shapes)):
        first, opening = count, text[at(position)]
        shape = Shape.LIST if opening == _OPEN else Shape.SINGLE
        position += opening == _OPEN
        while text[at(position)] != _END:
            byte = text[at(position)]
            if byte == _QUOTE:
                starts[at(count)] = position + 1
                stops[at(count)] = position = _closing_quote(text, position + 1)
                position += text[at(position + 1)] == _COMMA
                count += 1
            elif byte == _MINUS or _ZERO <= byte <= _NINE:
                starts[at(count)] = position
                while _ZERO <= text[at(position + 1)] <= _NINE:
                    position += 1
                stops[at(count)] = position + 1
                count += 1
            elif byte > _SPACE and byte != _COMMA and byte != _CLOSE:
                shape = Shape.INVALID
            position += 1
        position += 1
        shapes[value] = Shape.ABSENT.value if opening in (_END, _NULL) else shape.value
        sizes[value] = count - first
    return count


@step
def _closing_quote(text: Bytes, position: int) -> int:
    """Looks at eight bytes at a time."""
    while True:
        word = load_word(text, position)
        marks = _first_match(word, _QUOTE) | _first_match(word, _BACKSLASH)
        if marks == 0:
            position += 8
            continue
        position += lowest_bit(marks) >> 3
        if text[at(position)] == _QUOTE:
            return position
        position += 2


@step
def _first_match(word: int, byte: int) -> int:
    """Its lowest set bit is in the first byte of the word that equals `byte`."""
    others = word ^ byte * _EVERY_BYTE
    return (others - _EVERY_BYTE) & ~others & _EVERY_BYTE << 7
