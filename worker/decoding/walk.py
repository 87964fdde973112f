"""Finds the fields of many JSON records at once, without making a Python object for each.

The walk vouches for what is plain: all of JSON but exponents, surrogate pairs and oddly written keys.
About any other record it has a doubt, which msgspec settles.
"""

from collections.abc import Sequence
from contextlib import suppress
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from miner.arrays import Bytes, Int64s
from miner.jit import at, kernel, step
from miner.machine import CHUNK, bytes_below, bytes_equal, load_32, lowest_bit
from miner.store.names import Names
from schemas.limits import MAX_NESTING
from worker.decoding.paths import Tree

_QUOTE, _BACKSLASH, _MINUS, _POINT, _ZERO, _NINE, _COMMA, _COLON = b'"\\-.09,:'
_LIST, _OBJECT, _PLUS, _A, _D, _E, _F, _N, _U = b"[{+adefnu"
_SHORT_ESCAPES = tuple(b'"\\/bfnrt')
_SPACE, _TAB, _RETURN, _NEWLINE = b" \t\r\n"
_TO_CLOSE = ord("]") - _LIST  # as from { to }
_NULL, _TRUE, _ALSE = (int.from_bytes(word, "little") for word in (b"null", b"true", b"alse"))
_END = 0  # follows each record, and stops every loop since JSON has no place for it
_BROKEN = _OFF_PATH = -1


class Shape(IntEnum):
    """What a record has for items. Where a path has several ends, the highest counts."""

    ABSENT = 0
    SINGLE = 1
    LIST = 2
    INVALID = 3
    TOO_LONG = 4
    BLOCKED = 5  # some path runs into a value that has no fields


class Doubt(IntEnum):
    NONE = 0
    SYNTAX = 1  # if it is JSON, it was read rightly
    KEYS = 2  # a key on a path is repeated, or may be spelled with escapes
    BROKEN = 3  # it is not JSON, or is nested too deeply


class Found(NamedTuple):
    """Record i has the items `bounds[i]` to `bounds[i + 1]`, still spelled as in JSON."""

    shapes: Int64s
    doubts: Int64s
    bounds: Int64s
    items: Names
    spans: Int64s  # by field, start or stop, and record: its first value that is not null, or 0 and 0


class _Walk(NamedTuple):
    text: Bytes
    tree: Tree
    found: Found
    stack: Int64s  # for each open bracket, its position and its node
    met: Int64s  # for each node, where its key was last met


def walk(values: Sequence[bytes | None], tree: Tree) -> Found:
    text, count = _text_of(values), len(values)
    starts, stops = (np.empty(len(text) // 2, np.int64) for _ in range(2))
    found = Found(
        shapes=np.zeros(count, np.int64),
        doubts=np.zeros(count, np.int64),
        bounds=np.zeros(count + 1, np.int64),
        items=Names(text, starts, stops),
        spans=np.zeros((tree.spanned, 2, count), np.int64),
    )
    scratch = np.empty((MAX_NESTING, 2), np.int64), np.zeros(len(tree.parents), np.int64)
    _walk(_Walk(text, tree, found, *scratch))
    return found._replace(items=Names(text, starts[: found.bounds[-1]], stops[: found.bounds[-1]]))


def _text_of(values: Sequence[Any]) -> Bytes:
    """The values, each with `_END` after it. One that is missing, or holds that byte, is left empty."""
    with suppress(TypeError):
        text = np.frombuffer(bytearray(1).join([*values, bytes(CHUNK)]), np.uint8)
        if len(text) - np.count_nonzero(text) == len(values) + CHUNK:
            return text
    return _text_of([b"" if value is None or _END in value else value for value in values])


@kernel
def _walk(walk: _Walk) -> None:
    text, found, start = walk.text, walk.found, 0
    for record in range(len(found.shapes)):
        stop, found.bounds[record + 1] = _record(walk, record, _past_spaces(text, start))
        if stop == _BROKEN or text[at(stop)] != _END:
            found.doubts[record], found.bounds[record + 1] = Doubt.BROKEN.value, found.bounds[record]
            for field in range(walk.tree.spanned):
                found.spans[field, 1, record] = 0
            stop = start
            while text[at(stop)] != _END:
                stop += 1
        start = stop + 1


@step
def _record(walk: _Walk, record: int, position: int) -> tuple[int, int]:
    """Returns where the JSON ends, and the number of items so far. Each round begins at a value."""
    text, tree, stack, count = walk.text, walk.tree, walk.stack, walk.found.bounds[record]
    node = tree.items if tree.bare_items and text[at(position)] != _OBJECT else 0
    depth = bracket = 0  # the innermost open one
    while position != _BROKEN:
        start, byte = position, text[at(position)]
        if byte in (_LIST, _OBJECT):
            if depth == len(stack):
                break
            position = _past_spaces(text, position + 1)
            if text[at(position)] != byte + _TO_CLOSE:
                stack[at(depth), 0], stack[at(depth), 1] = start, node
                depth, bracket = depth + 1, byte
                if bracket == _OBJECT:
                    node, position = _key(walk, record, position, depth)
                continue
            position += 1
            _note(walk.found.shapes, record, Shape.LIST.value * (byte == _LIST and 0 <= node < tree.items))
        else:
            position = _past_scalar(walk, record, position)
        while position != _BROKEN:  # a value has ended, and with it maybe the brackets around it
            if node != _OFF_PATH:
                count += _take(walk, record, node, (start, position), bracket == _LIST, count)
            position = _past_spaces(text, position)
            if depth == 0:
                return position, count
            if text[at(position)] == _COMMA:
                position = _past_spaces(text, position + 1)
                if bracket == _OBJECT:
                    node, position = _key(walk, record, position, depth)
                break
            position = position + 1 if text[at(position)] == bracket + _TO_CLOSE else _BROKEN
            depth -= 1
            start, node = stack[at(depth), 0], stack[at(depth), 1]
            bracket = text[at(stack[at(depth - 1), 0])] if depth else 0
    return _BROKEN, count


@step
def _take(walk: _Walk, record: int, node: int, span: tuple[int, int], in_list: bool, count: int) -> bool:
    """Notes a value that lies on a path. Returns whether it is an item, which gets the number `count`."""
    (start, stop), found = span, walk.found
    byte, field = walk.text[at(start)], walk.tree.fields[at(node)]
    if node == walk.tree.items and (byte == _QUOTE or _is_integer(walk.text, start, stop)):
        quoted = byte == _QUOTE
        found.items.starts[at(count)], found.items.stops[at(count)] = start + quoted, stop - quoted
        if not in_list:
            _note(found.shapes, record, Shape.SINGLE.value)
        return True
    if byte == _N and not in_list:
        return False
    is_outer_list = byte == _LIST and not in_list
    if node == walk.tree.items:
        _note(found.shapes, record, Shape.LIST.value if is_outer_list else Shape.INVALID.value)
    elif field < 0 or node == 0:
        _note(found.shapes, record, Shape.BLOCKED.value * (byte != _OBJECT and not is_outer_list))
    elif not in_list and found.spans[at(field), 1, record] == 0:
        found.spans[at(field), 0, record], found.spans[at(field), 1, record] = start, stop
    return False


@step
def _key(walk: _Walk, record: int, start: int, depth: int) -> tuple[int, int]:
    """The node that a key of the innermost object leads to, and where the key's value begins."""
    text, keys = walk.text, walk.tree.keys
    stop = _past_string(walk, record, start) if text[at(start)] == _QUOTE else _BROKEN
    colon = _past_spaces(text, max(stop, start))
    if stop == _BROKEN or text[at(colon)] != _COLON:
        return _OFF_PATH, _BROKEN
    opened, parent, value = (
        walk.stack[at(depth - 1), 0],
        walk.stack[at(depth - 1), 1],
        _past_spaces(text, colon + 1),
    )
    for node in range(parent + 1, len(walk.met) if parent != _OFF_PATH else 0):
        if walk.tree.parents[at(node)] != parent:
            continue
        position, expected = start, keys.starts[at(node)]
        while position < stop and text[at(position)] == keys.text[at(expected)]:
            position, expected = position + 1, expected + 1
        if position == stop:
            _note(walk.found.doubts, record, Doubt.KEYS.value * (walk.met[at(node)] > opened))
            walk.met[at(node)] = start
            return node, value
        _note(walk.found.doubts, record, Doubt.KEYS.value * (text[at(position)] == _BACKSLASH))
    return _OFF_PATH, value


@step
def _past_scalar(walk: _Walk, record: int, start: int) -> int:
    text, byte = walk.text, walk.text[at(start)]
    if byte == _QUOTE:
        return _past_string(walk, record, start)
    if byte > _NINE:
        word = load_32(text, start + (byte == _F))
        fine = word == _ALSE if byte == _F else word in (_NULL, _TRUE)
        return start + 4 + (byte == _F) if fine else _BROKEN
    start += byte == _MINUS
    stop = start + 1 if text[at(start)] == _ZERO else _past_digits(text, start)
    if stop != _BROKEN and text[at(stop)] == _POINT:
        stop = _past_digits(text, stop + 1)
    if stop != _BROKEN and text[at(stop)] | _SPACE == _E:
        _note(walk.found.doubts, record, Doubt.SYNTAX.value)
        stop = _past_digits(text, stop + 1 + (text[at(stop + 1)] in (_PLUS, _MINUS)))
    return stop


@step
def _past_string(walk: _Walk, record: int, start: int) -> int:
    text, position = walk.text, start + 1
    while True:
        marks = bytes_equal(text, position, _QUOTE) | bytes_equal(text, position, _BACKSLASH)
        marks |= bytes_below(text, position, _SPACE)
        if marks == 0:
            position += CHUNK
            continue
        position += lowest_bit(marks)
        if text[at(position)] == _QUOTE:
            return position + 1
        if text[at(position)] != _BACKSLASH or text[at(position + 1)] == _END:
            return _BROKEN
        _note(walk.found.doubts, record, Doubt.SYNTAX.value * (not _is_plain_escape(text, position + 1)))
        position += 2


@step
def _is_plain_escape(text: Bytes, start: int) -> bool:
    """Surrogates are not, and for brevity nothing from \\ud000 to \\udfff is."""
    if text[at(start)] != _U:
        return text[at(start)] in _SHORT_ESCAPES
    plain = text[at(start + 1)] | _SPACE != _D
    for position in range(start + 1, start + 5):
        plain &= _ZERO <= text[at(position)] <= _NINE or _A <= text[at(position)] | _SPACE <= _F
    return plain  # type: ignore[no-any-return]


@step
def _past_digits(text: Bytes, start: int) -> int:
    """There must be at least one."""
    position = start
    while _ZERO <= text[at(position)] <= _NINE:
        position += 1
    return position if position > start else _BROKEN


@step
def _is_integer(text: Bytes, start: int, stop: int) -> bool:
    return _past_digits(text, start + (text[at(start)] == _MINUS)) == stop


@step
def _past_spaces(text: Bytes, position: int) -> int:
    while text[at(position)] <= _SPACE and text[at(position)] in (_SPACE, _TAB, _RETURN, _NEWLINE):
        position += 1
    return position


@step
def _note(values: Int64s, record: int, value: int) -> None:
    if value > values[at(record)]:
        values[at(record)] = value
