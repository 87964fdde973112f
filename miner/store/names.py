"""Item names as UTF-8 in one buffer, so that kernels can compare them and nothing is a Python object."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from miner.arrays import Bytes, Int32s, Int64s, bounds_of
from miner.errors import InvalidInput
from miner.jit import at, kernel, mix, step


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
        chosen = Names(self.text, self.starts[ids], self.stops[ids])
        lengths = chosen.lengths
        text = np.empty(lengths.sum(), np.uint8)
        _copy_text(chosen, text)
        return Names.end_to_end(text, lengths)

    def decode(self, ids: Int32s | Int64s) -> list[str]:
        text = self.text.data
        spans = zip(self.starts[ids].tolist(), self.stops[ids].tolist(), strict=True)
        return [str(text[start:stop], "utf-8") for start, stop in spans]

    def extended(self, more: "Names") -> "Names":
        shift = len(self.text)
        return Names(
            np.concatenate((self.text, more.text)),
            np.concatenate((self.starts, more.starts + shift)),
            np.concatenate((self.stops, more.stops + shift)),
        )

    def distinct(self) -> tuple["Names", Int32s]:
        """The distinct names in order of first appearance, and each name's place among them."""
        ids, firsts = np.empty(self.size, np.int32), np.empty(self.size, np.int32)
        slots = 1 << min(2 * self.size, 1 << 14).bit_length()
        while (found := _number(self, np.zeros(slots, np.int64), ids, firsts)) < 0:
            slots = min(16 * slots, 1 << (2 * self.size).bit_length())
        return self.take(firsts[:found]), ids

    def find(self, wanted: "Names") -> Int32s:
        """The id of each wanted name among these distinct names, or -1."""
        ids = self.extended(wanted).distinct()[1][self.size :]
        ids[ids >= self.size] = -1
        return ids

    def hashes(self) -> Int64s:
        hashes = np.empty(self.size, np.int64)
        _hash_all(self, hashes)
        return hashes


@step
def _hash(text: Bytes, start: int, stop: int) -> int:
    """FNV-1a, scrambled. Checkpoints hold these hashes of sequence ids: never change it."""
    value = -0x340D631B7BDDDCDB
    for position in range(start, stop):
        value = (value ^ text[at(position)]) * 0x100000001B3
    return mix(value)


@step
def _equal(names: Names, one: int, other: int) -> bool:
    start, other_start = names.starts[at(one)], names.starts[at(other)]
    length = names.stops[at(one)] - start
    if length != names.stops[at(other)] - other_start:
        return False
    difference = 0
    for position in range(length):
        difference |= names.text[at(start + position)] ^ names.text[at(other_start + position)]
    return difference == 0


@kernel
def _number(names: Names, table: Int64s, ids: Int32s, firsts: Int32s) -> int:
    """Returns how many names are distinct, or -1 if they would fill half of the table.

    A slot holds the top half of a name's hash above its id plus one.
    """
    last_slot = len(table) - 1
    found = 0
    for name in range(len(ids)):
        value = _hash(names.text, names.starts[name], names.stops[name])
        slot = value & last_slot
        while True:
            entry = table[at(slot)]
            same_hash = (entry ^ value) >> 32 == 0
            if entry == 0 or (same_hash and _equal(names, name, firsts[at((entry & 0xFFFFFFFF) - 1)])):
                break
            slot = (slot + 1) & last_slot
        if entry == 0:
            if 2 * found > last_slot:
                return -1
            firsts[found] = name
            found += 1
            entry = table[at(slot)] = (value >> 32 << 32) | found
        ids[name] = (entry & 0xFFFFFFFF) - 1
    return found


@kernel
def _hash_all(names: Names, hashes: Int64s) -> None:
    for name in range(len(hashes)):
        hashes[name] = _hash(names.text, names.starts[name], names.stops[name])


@kernel
def _copy_text(names: Names, text: Bytes) -> None:
    filled = 0
    for name in range(len(names.starts)):
        for position in range(names.starts[name], names.stops[name]):
            text[at(filled)] = names.text[at(position)]
            filled += 1
