"""Finds the fields of many JSON records at once, without making a Python object for each.

msgspec has already checked the syntax, so the walk only has to tell where things lie. It also leaves two
rare cases to msgspec, by calling the record doubtful: a key on a path that is escaped, or is repeated.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from miner.arrays import Bools, Bytes, Int64s
from miner.jit import at, kernel, step
from miner.machine import load_word, lowest_bit
from miner.store.names import Names
from worker.decoding.paths import Tree

_QUOTE, _BACKSLASH, _MINUS, _ZERO, _NINE, _COMMA, _COLON, _SPACE, _NULL = b'"\\-09,: n'
_OPEN_LIST, _CLOSE_LIST, _OPEN_OBJECT, _CLOSE_OBJECT = b"[]{}"
_END = 0  # valid JSON has no NUL byte
_PADDING = bytes(8)
_EVERY_BYTE = 0x0101010101010101

# For each node of the tree: where its object opened, where its key was last met, and whether a list is open.
_OPENED, _MET, _IN_LIST = range(3)


class Shape(IntEnum):
    """What a record has for items. Where a path has several ends, the highest counts."""

    ABSENT = 0
    SINGLE = 1
    LIST = 2
    INVALID = 3
    TOO_LONG = 4
    BLOCKED = 5  # some path runs into a value that has no fields


class Found(NamedTuple):
    """Record i has the items `bounds[i]` to `bounds[i + 1]`, still spelled as in JSON."""

    shapes: Int64s
    doubtful: Bools
    bounds: Int64s
    items: Names
    spans: Int64s  # by field, start or stop, and record: its first value that is not null, or 0 and 0


def walk(values: Sequence[bytes], tree: Tree) -> Found:
    text, count = np.frombuffer(bytearray(1).join([*values, _PADDING]), np.uint8), len(values)
    starts, stops = (np.empty(len(text) // 2, np.int64) for _ in range(2))
    found = Found(
        shapes=np.zeros(count, np.int64),
        doubtful=np.zeros(count, np.bool_),
        bounds=np.zeros(count + 1, np.int64),
        items=Names(text, starts, stops),
        spans=np.zeros((tree.spanned, 2, count), np.int64),
    )
    _walk(text, tree, np.zeros((len(tree.parents), 3), np.int64), found)
    return found._replace(items=Names(text, starts[: found.bounds[-1]], stops[: found.bounds[-1]]))


@kernel
def _walk(text: Bytes, tree: Tree, visits: Int64s, found: Found) -> None:
    position = 0
    for record in range(len(found.shapes)):
        found.bounds[record + 1] = found.bounds[record]
        position = _past_spaces(text, position)
        if tree.bare_items and text[at(position)] != _OPEN_OBJECT:
            position = _items(text, position, found, record)
        position = _record(text, position, tree, visits, found, record) + 1


@step
def _record(text: Bytes, position: int, tree: Tree, visits: Int64s, found: Found, record: int) -> int:
    """The walk is always at one node: among the keys of its object, or else where such an object is due."""
    node, in_object = 0, False
    while text[at(position)] != _END:
        byte, in_list = text[at(position)], visits[at(node), _IN_LIST]
        if byte == _COMMA or byte <= _SPACE:
            position += 1
        elif byte == _QUOTE and in_object:
            child, position = _key(text, position + 1, tree, visits, node, found.doubtful[record:])
            if child < 0:
                position = _past_value(text, position)
            elif child == tree.items:
                position = _items(text, position, found, record)
            elif tree.fields[at(child)] >= 0:
                position = _span(text, position, found.spans[at(tree.fields[at(child)])], record)
            else:
                node, in_object = child, False
        elif byte == _OPEN_OBJECT:
            visits[at(node), _OPENED], in_object = position, True
            position += 1
        elif byte == _OPEN_LIST and not in_list:
            visits[at(node), _IN_LIST], position = True, _past_spaces(text, position + 1)
            if text[at(position)] == _CLOSE_LIST and node < tree.items:
                _note(found, record, Shape.LIST.value)
        else:
            if byte in (_CLOSE_OBJECT, _CLOSE_LIST):
                position += 1
            else:
                _note(found, record, Shape.BLOCKED.value * (byte != _NULL or in_list))
                position = _past_value(text, position)
            in_object = byte == _CLOSE_LIST or not in_list
            if in_object:
                visits[at(node), _IN_LIST], node = False, tree.parents[at(node)]
    return position


@step
def _key(text: Bytes, start: int, tree: Tree, visits: Int64s, node: int, doubtful: Bools) -> tuple[int, int]:
    """The node's child with this key, or -1, and where the key's value begins."""
    keys = tree.keys
    for child in range(node + 1, len(tree.parents)):
        if tree.parents[at(child)] != node:
            continue
        position, expected = start, keys.starts[at(child)]
        while expected < keys.stops[at(child)] and text[at(position)] == keys.text[at(expected)]:
            position, expected = position + 1, expected + 1
        if expected == keys.stops[at(child)]:
            doubtful[0] |= visits[at(child), _MET] > visits[at(node), _OPENED]
            visits[at(child), _MET] = position
            return child, _past_spaces(text, position)
        doubtful[0] |= text[at(position)] == _BACKSLASH
    return -1, _past_spaces(text, _closing_quote(text, start) + 1)


@step
def _items(text: Bytes, start: int, found: Found, record: int) -> int:
    """Adds the strings and integers of a list, or a lone one, to the record's items."""
    is_list, count = text[at(start)] == _OPEN_LIST, found.bounds[record + 1]
    position = start + is_list
    while True:
        byte = text[at(position)]
        if byte == _QUOTE:
            found.items.starts[at(count)] = position + 1
            found.items.stops[at(count)] = position = _closing_quote(text, position + 1)
            position += is_list & (text[at(position + 1)] == _COMMA)
            count += 1
        elif byte == _MINUS or _ZERO <= byte <= _NINE:
            found.items.starts[at(count)] = position
            while _ZERO <= text[at(position + 1)] <= _NINE:
                position += 1
            found.items.stops[at(count)] = position + 1
            count += 1
        elif not (_END < byte <= _SPACE or (byte == _COMMA and is_list)):
            break
        position += 1
    found.bounds[record + 1] = count
    if byte in (_CLOSE_LIST, _CLOSE_OBJECT, _COMMA, _END):
        _note(found, record, Shape.LIST.value if is_list else Shape.SINGLE.value)
        return position + is_list  # type: ignore[no-any-return]
    _note(found, record, Shape.INVALID.value * (text[at(start)] != _NULL))
    return _past_value(text, start)


@step
def _span(text: Bytes, start: int, spans: Int64s, record: int) -> int:
    stop = _past_value(text, start)
    if spans[1, record] == 0 and text[at(start)] != _NULL:
        spans[0, record], spans[1, record] = start, stop
    return stop


@step
def _note(found: Found, record: int, shape: int) -> None:
    found.shapes[record] = max(found.shapes[record], shape)


@step
def _past_spaces(text: Bytes, position: int) -> int:
    """A key's colon counts as a space."""
    while _END < text[at(position)] <= _SPACE or text[at(position)] == _COLON:
        position += 1
    return position


@step
def _past_value(text: Bytes, position: int) -> int:
    """The comma, bracket or end that follows the value."""
    depth = 0
    while True:
        byte = text[at(position)]
        closes = (byte == _CLOSE_LIST) | (byte == _CLOSE_OBJECT)
        if byte == _QUOTE:
            position = _closing_quote(text, position + 1)
        elif depth == 0 and (closes or byte in (_COMMA, _END)):
            return position
        depth += np.int64((byte == _OPEN_LIST) | (byte == _OPEN_OBJECT)) - np.int64(closes)  # type: ignore[assignment]
        position += 1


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
