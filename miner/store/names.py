"""Item names as UTF-8 in one buffer, so that kernels can compare them and nothing is a Python object.

Checkpoints hold hashes of ids. So `_hash_all`, `_head`, `_with_tail` and `_split_numbers` must never change.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from miner.arrays import Bytes, Int32s, Int64s, bounds_of
from miner.errors import InvalidInput
from miner.intrinsics import load_word
from miner.jit import at, kernel, mix, step
from miner.ragged import take_rows

_HEAD_BYTES = 16
_MOST_DIGITS = 15
_ODD = 0x2545F4914F6CDD1D
_FIRST_TRY = 30_000  # most batches have few distinct names, and a small table stays in the cache


class Names(NamedTuple):
    """Name i is `text[starts[i]:stops[i]]`."""

    text: Bytes
    starts: Int64s
    stops: Int64s

    @classmethod
    def of(cls, names: Iterable[str]) -> "Names":
        try:
            encoded = list(map(str.encode, names))
        except UnicodeEncodeError as error:
            raise InvalidInput(f"{error.object!a:.80} is not valid Unicode.") from None
        sizes = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls.end_to_end(np.frombuffer(bytearray().join(encoded), np.uint8), sizes)

    @classmethod
    def end_to_end(cls, text: Bytes, sizes: Int64s) -> "Names":
        bounds = bounds_of(sizes)
        return cls(text, bounds[:-1], bounds[1:])

    @property
    def size(self) -> int:
        return len(self.starts)

    @property
    def lengths(self) -> Int64s:
        return self.stops - self.starts

    def take(self, ids: Int32s | Int64s) -> "Names":
        """The chosen names, copied end to end."""
        text, bounds = take_rows(self.text, self.starts, self.stops, np.ascontiguousarray(ids, np.int64))
        return Names(text, bounds[:-1], bounds[1:])

    def decode(self, ids: Int32s | Int64s) -> list[str]:
        return self.take(ids).to_arrow(pa.large_string()).to_pylist()  # type: ignore[no-any-return]

    def to_arrow(self, kind: pa.DataType) -> pa.Array:
        """As large strings or large binaries, without a copy. The names must lie end to end."""
        buffers = [None, pa.py_buffer(bounds_of(self.lengths)), pa.py_buffer(self.text)]
        return pa.Array.from_buffers(kind, self.size, buffers)

    @classmethod
    def joined(cls, parts: Sequence["Names"]) -> "Names":
        if len(parts) < 2:
            return parts[0] if parts else NO_NAMES
        shifts = list(accumulate([len(part.text) for part in parts], initial=0))
        return cls(
            np.concatenate([part.text for part in parts]),
            np.concatenate([part.starts + shift for part, shift in zip(parts, shifts, strict=False)]),
            np.concatenate([part.stops + shift for part, shift in zip(parts, shifts, strict=False)]),
        )

    def extended(self, more: "Names") -> "Names":
        return Names.joined([self, more])

    def prefixed(self, prefix: bytes) -> "Names":
        both = self.extended(Names.end_to_end(np.frombuffer(prefix, np.uint8), np.array([len(prefix)])))
        in_turn = both.take(np.column_stack((np.full(self.size, self.size), np.arange(self.size))).ravel())
        return Names(in_turn.text, in_turn.starts[::2].copy(), in_turn.stops[1::2].copy())

    def start_with(self, prefix: bytes) -> Int64s:
        """The ids of the names that do."""
        ids = np.flatnonzero(self.lengths >= len(prefix))
        for place, byte in enumerate(prefix):
            ids = ids[self.text[self.starts[ids] + place] == byte]
        return ids

    def distinct(self) -> tuple["Names", Int32s]:
        """The distinct names in order of first appearance, and each name's place among them."""
        ids, room = np.empty(self.size, np.int32), min(self.size, _FIRST_TRY)
        while True:
            known = np.empty((room, 4), np.int64)
            found = _number(self, np.full(1 << (2 * room).bit_length(), -1, np.int32), known, ids)
            if found >= 0:
                return self.take(known[:found, 3]), ids
            room = min(8 * room, self.size)

    def find(self, wanted: "Names") -> Int32s:
        """The id of each wanted name among these distinct names, or -1."""
        ids = self.extended(wanted).distinct()[1][self.size :]
        ids[ids >= self.size] = -1
        return ids

    def hashes(self) -> Int64s:
        hashes = np.empty(self.size, np.int64)
        _hash_all(self, hashes)
        return hashes

    def first_words(self) -> Int64s:
        """Each name's first eight bytes, as a little-endian integer."""
        words = np.empty(self.size, np.int64)
        _read_first_words(self, words)
        return words

    def serials(self) -> Int64s:
        """Hashes to which the number at a name's end is added, so that ids which count up store well."""
        stems, numbers = self._replace(stops=np.empty(self.size, np.int64)), np.empty(self.size, np.int64)
        _split_numbers(self, stems.stops, numbers)
        return stems.hashes() + numbers


NO_NAMES = Names.of([])


@step
def _first(word: int, count: int) -> int:
    """The first `count` bytes. It shifts twice, since a shift by all 64 bits is undefined."""
    return word & ~(-1 << 4 * count << 4 * count)


@step
def _word(text: Bytes, start: int, stop: int) -> int:
    """The bytes from `start`, up to eight or up to `stop`, as one integer."""
    if start + 8 <= len(text):
        return _first(load_word(text, start), max(min(stop - start, 8), 0))
    word = 0
    for position in range(start, stop):
        word |= np.int64(text[at(position)]) << 8 * (position - start)  # type: ignore[assignment]
    return word


@step
def _head(names: Names, name: int) -> tuple[int, int, int]:
    """A name's length and first 16 bytes. Most names are no longer, so they take no loop and no branch."""
    text, start, stop = names.text, names.starts[at(name)], names.stops[at(name)]
    if start + _HEAD_BYTES > len(text):
        return stop - start, _word(text, start, stop), _word(text, start + 8, stop)
    low = min(stop - start, 8)
    high = min(stop - start, _HEAD_BYTES) - low
    return stop - start, _first(load_word(text, start), low), _first(load_word(text, start + 8), high)


@step
def _with_tail(value: int, names: Names, name: int) -> int:
    """Goes on hashing with what follows the name's head."""
    position, stop = names.starts[at(name)] + _HEAD_BYTES, names.stops[at(name)]
    while position < stop:
        value = mix(value ^ _word(names.text, position, stop))
        position += 8
    return value


@step
def _equal_tails(names: Names, one: int, other: int) -> bool:
    position, stop = names.starts[at(one)] + _HEAD_BYTES, names.stops[at(one)]
    while position < stop:
        shift = names.stops[at(other)] - stop
        if _word(names.text, position, stop) != _word(names.text, position + shift, stop + shift):
            return False
        position += 8
    return True


@kernel
def _number(names: Names, table: Int32s, known: Int64s, ids: Int32s) -> int:
    """Returns how many names are distinct, or -1 if they would crowd the table.

    A slot holds an id, or -1. `known[id]` is that name's head, then where it first appeared.
    """
    last_slot = len(table) - 1
    found = 0
    for name in range(len(ids)):
        length, low, high = _head(names, name)
        slot = _with_tail(mix(low + high * _ODD), names, name) & last_slot
        while True:
            row = table[at(slot)]
            if row < 0:
                if found == len(known):
                    return -1
                row = table[at(slot)] = found
                known[at(row), 0], known[at(row), 1], known[at(row), 2] = length, low, high
                known[at(row), 3] = name
                found += 1
                break
            differs = (known[at(row), 0] ^ length) | (known[at(row), 1] ^ low) | (known[at(row), 2] ^ high)
            if not differs and (length <= _HEAD_BYTES or _equal_tails(names, name, known[at(row), 3])):
                break
            slot = (slot + 1) & last_slot
        ids[name] = row
    return found


@kernel
def _hash_all(names: Names, hashes: Int64s) -> None:
    for name in range(len(hashes)):
        length, low, high = _head(names, name)
        hashes[name] = _with_tail(mix(mix(length * _ODD + low) ^ high), names, name)


@kernel
def _read_first_words(names: Names, words: Int64s) -> None:
    for name in range(len(words)):
        words[name] = _word(names.text, names.starts[name], names.stops[name])


@kernel
def _split_numbers(names: Names, stem_stops: Int64s, numbers: Int64s) -> None:
    """Zeros before a number stay with the stem, so no two names have the same stem and number."""
    for name in range(len(numbers)):
        position = stem_stop = names.stops[name]
        number, unit, first = 0, 1, max(names.starts[name], position - _MOST_DIGITS)
        while position > first and 48 <= names.text[at(position - 1)] <= 57:
            position -= 1
            digit = names.text[at(position)] & 15
            number, unit, stem_stop = number + digit * unit, unit * 10, position if digit else stem_stop
        stem_stops[name], numbers[name] = stem_stop, number
