"""Hashes of sequence and basket ids: numbering them, sampling them, and storing them."""

from typing import NamedTuple

import numpy as np

from miner.arrays import Bools, Int32s, Int64s
from miner.errors import Damaged
from miner.intrinsics import prefetch
from miner.jit import at, kernel, mix
from miner.store.integers import Coded, Steps

_AHEAD = 12
_LOW = (1 << 62) - 1


def survives(hashes: Int64s, level: int) -> Bools:
    """The 1-in-2^level test of an id. Whatever passes a level passes every lower one. 0 is no id."""
    return (hashes != 0) & (hashes & ((1 << min(level, 63)) - 1) == 0)  # type: ignore[no-any-return]


def basket_lots(baskets: Int64s) -> Int64s:
    """What is tested of a basket's id. The id itself may just count up."""
    return np.where(baskets, combined(baskets, np.zeros(len(baskets), np.int64)) & _LOW | _LOW + 1, 0)


def number_keys(keys: Int64s) -> tuple[Int64s, Int64s]:
    """Numbers the keys in order of first appearance. Returns each one's number, and where each first is."""
    numbers, firsts = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    count = _number(keys, np.zeros(1 << (3 * len(keys) // 2).bit_length(), np.int32), numbers, firsts)
    return numbers, firsts[:count]


def combined(one: Int64s, other: Int64s) -> Int64s:
    """A key for each pair of keys. It counts up where the second does. Checkpoints depend on it."""
    keys = np.empty(len(one), np.int64)
    _combine(one, other, keys)
    return keys


def basket_keys(baskets: Int64s, within: Int64s | None = None) -> Int64s:
    """Keys that are equal for columns of one basket that agree in `within`. One without an id is alone."""
    keys = baskets if baskets.all() else np.where(baskets, baskets, ~np.arange(len(baskets)))
    return keys if within is None else combined(keys, within)


class CodedIds(NamedTuple):
    """The distinct ids in order of first appearance, and for each column, how far back among them its own is.

    0 is a new id. So ids that come in runs, or never repeat, cost next to nothing beside the list.
    """

    known: int
    distinct: Steps
    ages: Coded

    @classmethod
    def of(cls, hashes: Int64s) -> "CodedIds":
        if not hashes.any():
            return cls(0, Steps.of(hashes[:0]), Coded.of(hashes))
        numbers, firsts = number_keys(hashes)
        ages = np.maximum.accumulate(numbers) - numbers + 1
        ages[firsts] = 0
        return cls(len(firsts), Steps.of(hashes[firsts]), Coded.of(ages))

    @property
    def nbytes(self) -> int:
        return self.distinct.nbytes + self.ages.nbytes

    def decode(self) -> Int64s:
        if not self.known:
            return np.zeros(self.ages.size, np.int64)
        ages = self.ages.decode()
        try:
            return self.distinct.decode(self.known)[np.cumsum(ages == 0) - np.maximum(ages, 1)]  # type: ignore[no-any-return]
        except IndexError:
            raise Damaged("an id is missing") from None


@kernel
def _number(keys: Int64s, table: Int32s, numbers: Int64s, firsts: Int64s) -> int:
    """A slot of the table holds the place of a key's first appearance, counted from 1."""
    count, last_slot = 0, len(table) - 1
    for place, key in enumerate(keys):
        prefetch(table, mix(keys[at(min(place + _AHEAD, len(keys) - 1))]) & last_slot)
        slot = mix(key) & last_slot
        while table[at(slot)] and keys[at(table[at(slot)] - 1)] != key:
            slot = (slot + 1) & last_slot
        if table[at(slot)]:
            numbers[place] = numbers[at(table[at(slot)] - 1)]
        else:
            table[at(slot)], numbers[place], firsts[at(count)] = place + 1, count, place
            count += 1
    return count


@kernel
def _combine(one: Int64s, other: Int64s, keys: Int64s) -> None:
    for place in range(len(keys)):
        keys[place] = mix(one[place]) + other[place]
