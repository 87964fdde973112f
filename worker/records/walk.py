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
from miner.intrinsics import CHUNK
from miner.jit import at, kernel, step
from miner.store.names import Names
from schemas.limits import MAX_NESTING
from worker.records.paths import Tree
from worker.records.scalars import (
    BACKSLASH,
    BROKEN,
    END,
    QUOTE,
    Doubt,
    code_of,
    is_integer,
    past_scalar,
    past_spaces,
    past_string,
)

_COMMA, _COLON, _LIST, _OBJECT, _NULL = b",:[{n"
_TO_CLOSE = ord("]") - _LIST  # as from { to }
_OFF_PATH = -1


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
    """The values, each with `END` after it. One that is missing, or holds that byte, is left empty."""
    with suppress(TypeError):
        text = np.frombuffer(bytearray(1).join([*values, bytes(CHUNK)]), np.uint8)
        if len(text) - np.count_nonzero(text) == len(values) + CHUNK:
            return text
    return _text_of([b"" if value is None or END in value else value for value in values])


@kernel
def _walk(walk: _Walk) -> None:
    text, found, start = walk.text, walk.found, 0
    for record in range(len(found.shapes)):
        stop, found.bounds[record + 1] = _record(walk, record, past_spaces(text, start))
        if stop == BROKEN or text[at(stop)] != END:
            found.doubts[record], found.bounds[record + 1] = Doubt.BROKEN.value, found.bounds[record]
            for field in range(walk.tree.spanned):
                found.spans[field, 1, record] = 0
            stop = start
            while text[at(stop)] != END:
                stop += 1
        start = stop + 1


@step
def _record(walk: _Walk, record: int, position: int) -> tuple[int, int]:
    """Returns where the JSON ends, and the number of items so far. Each round begins at a value."""
    text, tree, stack, count = walk.text, walk.tree, walk.stack, walk.found.bounds[record]
    node = tree.items if tree.bare_items and text[at(position)] != _OBJECT else 0
    depth = bracket = 0  # the innermost open one
    while position != BROKEN:
        start, byte = position, text[at(position)]
        if byte in (_LIST, _OBJECT):
            if depth == len(stack):
                break
            position = past_spaces(text, position + 1)
            if text[at(position)] != byte + _TO_CLOSE:
                stack[at(depth), 0], stack[at(depth), 1] = start, node
                depth, bracket = depth + 1, byte
                if bracket == _OBJECT:
                    node, position = _key(walk, record, position, depth)
                continue
            position += 1
            _note(walk.found.shapes, record, Shape.LIST.value * (byte == _LIST and 0 <= node < tree.items))
        else:
            position = past_scalar(text, position, walk.found.doubts[record:])
        while position != BROKEN:  # a value has ended, and with it maybe the brackets around it
            if node != _OFF_PATH:
                count += _take(walk, record, node, (start, position), bracket == _LIST, count)
            position = past_spaces(text, position)
            if depth == 0:
                return position, count
            if text[at(position)] == _COMMA:
                position = past_spaces(text, position + 1)
                if bracket == _OBJECT:
                    node, position = _key(walk, record, position, depth)
                break
            position = position + 1 if text[at(position)] == bracket + _TO_CLOSE else BROKEN
            depth -= 1
            start, node = stack[at(depth), 0], stack[at(depth), 1]
            bracket = text[at(stack[at(depth - 1), 0])] if depth else 0
    return BROKEN, count


@step
def _take(walk: _Walk, record: int, node: int, span: tuple[int, int], in_list: bool, count: int) -> bool:
    """Notes a value that lies on a path. Returns whether it is an item, which gets the number `count`."""
    (start, stop), found = span, walk.found
    byte, field = walk.text[at(start)], walk.tree.fields[at(node)]
    if node == walk.tree.items and (byte == QUOTE or is_integer(walk.text, start, stop)):
        quoted = byte == QUOTE
        found.items.starts[at(count)], found.items.stops[at(count)] = start + quoted, stop - quoted
        if not in_list:
            _note(found.shapes, record, Shape.SINGLE.value)
        return True
    if byte == _NULL and not in_list:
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
    text = walk.text
    stop = past_string(text, start, walk.found.doubts[record:]) if text[at(start)] == QUOTE else BROKEN
    colon = past_spaces(text, max(stop, start))
    if stop == BROKEN or text[at(colon)] != _COLON:
        return _OFF_PATH, BROKEN
    opened, parent = walk.stack[at(depth - 1), 0], walk.stack[at(depth - 1), 1]
    value = past_spaces(text, colon + 1)
    for node in range(parent + 1, len(walk.met) if parent != _OFF_PATH else 0):
        if walk.tree.parents[at(node)] != parent:
            continue
        position = _past_match(walk, start, stop, node)
        if position == stop:
            _note(walk.found.doubts, record, Doubt.KEYS.value * (walk.met[at(node)] > opened))
            walk.met[at(node)] = start
            return node, value
        if text[at(position)] == BACKSLASH and code_of(text, position) < 0:
            _note(walk.found.doubts, record, Doubt.KEYS.value)
    return _OFF_PATH, value


@step
def _past_match(walk: _Walk, position: int, stop: int, node: int) -> int:
    """How far a string in the text agrees with the node's key."""
    text, keys, expected = walk.text, walk.tree.keys, walk.tree.keys.starts[at(node)]
    while position < stop:
        code = walk.tree.codes[at(expected)]
        if text[at(position)] == keys.text[at(expected)]:
            position, expected = position + 1, expected + 1
        elif text[at(position)] == BACKSLASH and code != QUOTE and code_of(text, position) == code:
            position, expected = position + 6, expected + 1 + (code > 0x7F) + (code > 0x7FF)
        else:
            break
    return position


@step
def _note(values: Int64s, record: int, value: int) -> None:
    if value > values[at(record)]:
        values[at(record)] = value
