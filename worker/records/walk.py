"""Finds the fields of many JSON records at once, without making a Python object for each.

The walk vouches for what is plain: all of JSON but exponents, surrogate pairs and oddly written keys.
About any other record it has a doubt, which msgspec settles.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from miner.arrays import Bytes, Int64s
from miner.host import Names
from miner.intrinsics import CHUNK, bytes_equal, load_word
from miner.jit import at, kernel, step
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

# What a record has at a path. It may have several of these, so each is a bit.
TEXT = 1 << 0  # a string or an integer
FRACTION = 1 << 1  # any other number
BOOLEAN = 1 << 2
NULL = 1 << 3
LIST = 1 << 4
NESTED = 1 << 5  # an object, or a list in a list
HOLLOW = 1 << 6  # the path passes through a list, and that is empty or leads to null
BLOCKED = 1 << 7  # the path runs into a value that has no fields

_COMMA, _COLON, _LIST, _OBJECT, _NULL, _MINUS, _ZERO, _NINE = b",:[{n-09"
_TO_CLOSE = ord("]") - _LIST  # as from { to }
_OFF_PATH = -1
_FIRST_ROOM = 1 << 21  # values of all paths together. What is never written takes no memory.


class Found(NamedTuple):
    """At path p, record i has the values `bounds[p, i]` to `bounds[p, i + 1]`, still spelled as in JSON."""

    text: Bytes
    doubts: Int64s
    kinds: Int64s  # by path and record
    bounds: Int64s
    starts: Int64s  # by path and value. A string's quotes are left out.
    stops: Int64s

    def spellings(self, path: int) -> Names:
        count = self.bounds[path, -1]
        return Names(self.text, self.starts[path, :count], self.stops[path, :count])


class _Walk(NamedTuple):
    text: Bytes
    tree: Tree
    found: Found
    stack: Int64s  # for each open bracket, its position and its node
    met: Int64s  # for each edge, where its key was last met
    counts: Int64s  # for each path, its values so far


def walk(values: Sequence[bytes | None], tree: Tree) -> Found:
    text, count, paths = _text_of(values), len(values), tree.passing.shape[1]
    room = min(len(text) // 2, _FIRST_ROOM // max(paths, 1)) + 1
    while True:
        found = Found(
            text,
            doubts=np.zeros(count, np.int64),
            kinds=np.zeros((paths, count), np.int64),
            bounds=np.zeros((paths, count + 1), np.int64),
            starts=np.empty((paths, room), np.int64),
            stops=np.empty((paths, room), np.int64),
        )
        stack, met = np.empty((MAX_NESTING, 2), np.int64), np.zeros(len(tree.targets), np.int64)
        _walk(_Walk(text, tree, found, stack, met, np.zeros(paths, np.int64)))
        if (most := int(found.bounds[:, -1].max(initial=0))) < room:
            return found
        room = most + 1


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
    for record in range(len(found.doubts)):
        stop = _record(walk, record, past_spaces(text, start))
        if stop == BROKEN or text[at(stop)] != END:
            found.doubts[record], stop = Doubt.BROKEN.value, start
            for path in range(len(walk.counts)):
                walk.counts[path], found.kinds[path, record] = found.bounds[path, record], 0
            while text[at(stop)] != END:
                stop += 1
        for path in range(len(walk.counts)):
            found.bounds[path, record + 1] = walk.counts[path]
        start = stop + 1


@step
def _record(walk: _Walk, record: int, position: int) -> int:
    """Returns where the JSON ends. Each round begins at a value."""
    text, stack = walk.text, walk.stack
    node = walk.tree.bare if text[at(position)] != _OBJECT else 0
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
            if byte == _LIST and node != _OFF_PATH:
                _note_passing(walk, record, node, HOLLOW)
        else:
            position = past_scalar(text, position, walk.found.doubts[record:])
        while position != BROKEN:  # a value has ended, and with it maybe the brackets around it
            if node != _OFF_PATH:
                _take(walk, record, node, (start, position), bracket == _LIST, depth)
            position = past_spaces(text, position)
            if depth == 0:
                return position
            if text[at(position)] == _COMMA:
                position = past_spaces(text, position + 1)
                if bracket == _OBJECT:
                    node, position = _key(walk, record, position, depth)
                break
            position = position + 1 if text[at(position)] == bracket + _TO_CLOSE else BROKEN
            depth -= 1
            start, node = stack[at(depth), 0], stack[at(depth), 1]
            bracket = text[at(stack[at(depth - 1), 0])] if depth else 0
    return BROKEN


@step
def _take(walk: _Walk, record: int, node: int, span: tuple[int, int], in_list: bool, depth: int) -> None:
    """Notes a value that lies on a path."""
    (start, stop), text, found = span, walk.text, walk.found
    byte, path = text[at(start)], walk.tree.ends[at(node)]
    if path < 0:
        if byte not in (_OBJECT, _LIST, _NULL):
            _note_passing(walk, record, node, BLOCKED)
        return
    if byte == QUOTE:
        kind, start, stop = TEXT, start + 1, stop - 1
    elif byte <= _NINE:
        kind = TEXT if is_integer(text, start, stop) else FRACTION
        start += byte == _MINUS and stop - start == 2 and text[at(start + 1)] == _ZERO  # -0 is 0
    elif byte in (_LIST, _OBJECT):
        kind = LIST if byte == _LIST and not in_list else NESTED
    else:
        kind = NULL | HOLLOW * _is_in_any_list(walk, depth) if byte == _NULL else BOOLEAN
    found.kinds[at(path), at(record)] |= kind
    if kind <= BOOLEAN:
        place = min(walk.counts[at(path)], found.starts.shape[1] - 1)  # past the room, they are only counted
        found.starts[at(path), at(place)], found.stops[at(path), at(place)] = start, stop
        walk.counts[at(path)] += 1


@step
def _is_in_any_list(walk: _Walk, depth: int) -> bool:
    while depth > 0 and walk.text[at(walk.stack[at(depth - 1), 0])] != _LIST:
        depth -= 1
    return depth > 0


@step
def _note_passing(walk: _Walk, record: int, node: int, kind: int) -> None:
    for path in range(len(walk.counts)):
        walk.found.kinds[path, at(record)] |= kind * walk.tree.passing[at(node), path]


@step
def _key(walk: _Walk, record: int, start: int, depth: int) -> tuple[int, int]:
    """The node that a key of the innermost object leads to, and where the key's value begins."""
    text, tree = walk.text, walk.tree
    stop = past_string(text, start, walk.found.doubts[record:]) if text[at(start)] == QUOTE else BROKEN
    colon = past_spaces(text, max(stop, start))
    if stop == BROKEN or text[at(colon)] != _COLON:
        return _OFF_PATH, BROKEN
    opened, parent = walk.stack[at(depth - 1), 0], walk.stack[at(depth - 1), 1]
    value = past_spaces(text, colon + 1)
    if parent == _OFF_PATH:
        return _OFF_PATH, value
    # A head without an escape tells most keys apart, and settles a short one.
    size = min(stop - start, 8)
    head = load_word(text, start) & ~(-1 << 4 * size << 4 * size)
    is_plain = bytes_equal(text, start, BACKSLASH) & ((1 << size) - 1) == 0
    for edge in range(tree.edge_bounds[at(parent)], tree.edge_bounds[at(parent + 1)]):
        if is_plain and head != tree.heads[at(edge)]:
            continue
        position = stop if is_plain and stop - start == size else _past_match(walk, start, stop, edge)
        if position == stop:
            _doubt_keys(walk, record, walk.met[at(edge)] > opened)
            walk.met[at(edge)] = start
            return tree.targets[at(edge)], value
        _doubt_keys(walk, record, text[at(position)] == BACKSLASH and code_of(text, position) < 0)
    return _OFF_PATH, value


@step
def _past_match(walk: _Walk, position: int, stop: int, edge: int) -> int:
    """How far a string in the text agrees with the edge's key."""
    text, keys, expected = walk.text, walk.tree.keys, walk.tree.keys.starts[at(edge)]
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
def _doubt_keys(walk: _Walk, record: int, doubtful: bool) -> None:
    if doubtful:
        walk.found.doubts[at(record)] = Doubt.KEYS.value
