"""Arrays of integers in few bits.

A value becomes a token of one byte, which tells its size and first three bits, and the rest of its bits.
Tokens are skewed, so zstd's entropy coder shrinks them. The rest is as good as random, and stays as it is.

    value 0 to 15      token 0 to 15       no more bits
    1xx??  (16 to 31)  token 16 + xx       2 more bits
    1xx??? (32 to 63)  token 20 + xx       3 more bits, and so on
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from miner.arrays import Bytes, Int32s, Int64s
from miner.errors import Damaged
from miner.intrinsics import highest_bit, load_word, store_word
from miner.jit import at, kernel, step

_WIDTHS = np.array([(token - 8) // 4 if token >= 16 else 0 for token in range(256)])
_LEADS = np.array([(4 + t % 4) << min((t - 8) // 4, 60) if t >= 16 else t for t in range(256)])
_MASKS = (1 << _WIDTHS) - 1
_PADDING = bytes(16)
_TOO_SHORT_FOR_ZSTD = 24
_ZSTD = {level: pa.Codec("zstd", level) for level in (1, 3)}


class Coded(NamedTuple):
    """Value i is `base + unit * coded[i]`. An array of equal values has unit 0, and no tokens."""

    size: int
    base: int
    unit: int
    tokens: bytes
    rest: bytes

    @classmethod
    def of(cls, values: Int64s, scaled: bool = True) -> "Coded":
        """Without `scaled`, the base is 0 and the unit 1, which makes decoding a third quicker."""
        tokens, rest = np.empty(len(values), np.uint8), np.empty(8 * len(values) + len(_PADDING), np.uint8)
        base, unit = _scale(values) if scaled else (0, 1)
        used = _encode(values, base, unit, tokens, rest) if unit else 0
        return cls(len(values), base, unit, shrink(tokens, level=1) if unit else b"", rest[:used].tobytes())

    @property
    def nbytes(self) -> int:
        return len(self.tokens) + len(self.rest)

    def decode(self) -> Int64s:
        if not self.unit:
            return np.full(self.size, self.base) if self.base else np.zeros(self.size, np.int64)
        values = np.empty(self.size, np.int64)
        _decode(self._tokens(), self.rest + _PADDING, self.base, self.unit, values)
        return values

    def decode_sets(self, bounds: Int64s, ids: Int32s, items: Int32s) -> None:
        """For unscaled gaps between ascending ranks, set by set: `ids[rank]` for each, within the bounds.

        Every question spends time here, so it checks nothing. Bytes from outside must pass `check_sets`.
        """
        _decode_sets(self._tokens(), self.rest + _PADDING, bounds, ids, items)

    def check_sets(self, bounds: Int64s, ranks: int) -> None:
        """Raises unless the bits are all there, and each set's ranks ascend and stay below this."""
        is_unscaled = (self.base, self.unit) == (0, 1)
        if not (is_unscaled and _are_sets(self._tokens(), self.rest + _PADDING, bounds, ranks)):
            raise Damaged("an item has no name")

    def _tokens(self) -> bytes:
        return expand(self.tokens, self.size) if self.unit else bytes(self.size)


class Steps(NamedTuple):
    """Values that mostly rise a little: the size of each step between them, and whether it is down."""

    first: int
    sizes: Coded
    downs: Coded

    @classmethod
    def of(cls, values: Int64s) -> "Steps":
        steps = values[1:] - values[:-1]
        first = int(values[0]) if len(values) else 0
        return cls(first, Coded.of(np.abs(steps)), Coded.of((steps < 0).astype(np.int64)))

    @property
    def nbytes(self) -> int:
        return self.sizes.nbytes + self.downs.nbytes

    def has_size(self, size: int) -> bool:
        return self.sizes.size == self.downs.size == max(size - 1, 0) and abs(self.first) < 1 << 63

    def decode(self, size: int) -> Int64s:
        if not self.sizes.unit and not self.sizes.base:
            return np.full(size, self.first) if self.first else np.zeros(size, np.int64)
        steps = self.sizes.decode()
        if self.downs.unit or self.downs.base:
            steps *= 1 - 2 * self.downs.decode()
        return np.concatenate(([self.first], steps)).cumsum()[:size]


def shrink(data: Bytes, level: int) -> bytes:
    """With zstd, unless that saves nothing."""
    if len(data) > _TOO_SHORT_FOR_ZSTD and len(shrunk := _ZSTD[level].compress(data, asbytes=True)) < len(
        data
    ):
        return shrunk  # type: ignore[no-any-return]
    return data.tobytes()


def expand(data: bytes, size: int) -> bytes:
    try:
        return data if len(data) == size else _ZSTD[1].decompress(data, size, asbytes=True)
    except (OSError, pa.ArrowException) as error:
        raise Damaged(str(error)) from None


@kernel
def _scale(values: Int64s) -> tuple[int, int]:
    """The greatest base and unit."""
    base = values[0] if len(values) else 0
    for value in values:
        base = min(base, value)
    unit = 0
    for value in values:
        unit = _gcd(unit, value - base)
        if unit == 1:
            break
    return base, unit


@kernel
def _encode(values: Int64s, base: int, unit: int, tokens: Bytes, rest: Bytes) -> int:
    """Returns how many bytes of `rest` are used."""
    filled = pending = bits = 0  # `pending` holds the last `bits` bits, which do not fill a byte
    for index in range(len(values)):
        value = values[index] - base if unit == 1 else (values[index] - base) // unit
        width = (highest_bit(value | 1) - 2) * (value >= 16)
        tokens[index] = (value >> width) + (4 * width + 4) * (value >= 16)
        if width > 32:
            filled, pending, bits = _write(rest, (filled, pending, bits), value, 32)
            value, width = value >> 32, width - 32
        filled, pending, bits = _write(rest, (filled, pending, bits), value, width)
    return filled + (bits > 0)


@step
def _gcd(one: int, other: int) -> int:
    divisor, rest = np.int64(other), np.int64(one)
    while rest:
        divisor, rest = rest, divisor % rest
    return divisor  # type: ignore[return-value]


@step
def _write(rest: Bytes, state: tuple[int, int, int], value: int, width: int) -> tuple[int, int, int]:
    filled, pending, bits = state
    pending |= (value & ((1 << width) - 1)) << bits
    store_word(rest, filled, pending)
    bits += width
    return filled + (bits >> 3), pending >> (bits & ~7), bits & 7


@step
def _read(rest: bytes, bit: int, width: int) -> int:
    """Up to 56 bits. It stays inside `rest` wherever damaged tokens point."""
    word = load_word(rest, min(bit >> 3, len(rest) - 8))
    return word >> (bit & 7) & ((1 << width) - 1)  # type: ignore[no-any-return]


@kernel
def _decode(tokens: bytes, rest: bytes, base: int, unit: int, values: Int64s) -> None:
    bit = 0
    for index in range(len(values)):
        width = _WIDTHS[at(tokens[index])]
        value = _LEADS[at(tokens[index])] | _read(rest, bit, min(width, 32))
        if width > 32:
            value |= _read(rest, bit + 32, width - 32) << 32
        values[index], bit = base + unit * value, bit + width


@step
def _gap(token: int, rest: bytes, bit: int) -> int:
    return _LEADS[at(token)] + (load_word(rest, bit >> 3) >> (bit & 7) & _MASKS[at(token)])  # type: ignore[no-any-return]


@kernel
def _are_sets(tokens: bytes, rest: bytes, bounds: Int64s, ranks: int) -> bool:
    bit = 0
    for place in range(len(bounds) - 1):
        least = 0
        for entry in range(bounds[place], bounds[place + 1]):
            if bit >> 3 > len(rest) - 8:
                return False
            gap = _gap(tokens[at(entry)], rest, bit)
            if not 0 <= gap < ranks - least:
                return False
            least, bit = least + gap + 1, bit + _WIDTHS[at(tokens[at(entry)])]
    return True


@kernel
def _decode_sets(tokens: bytes, rest: bytes, bounds: Int64s, ids: Int32s, items: Int32s) -> None:
    bit, first = 0, bounds[0]
    for entry in range(first):
        bit += _WIDTHS[at(tokens[entry])]
    # One flat loop mispredicts no set's end. Until an entry is written, it says whether a set goes on there.
    for entry in range(len(items)):
        items[entry] = -1
    for start in bounds:
        if start - first < len(items):
            items[at(start - first)] = 0
    least = 0
    for entry in range(len(items)):
        token = tokens[at(first + entry)]
        rank, bit = (least & items[entry]) + _gap(token, rest, bit), bit + _WIDTHS[at(token)]
        items[entry], least = ids[at(rank)], rank + 1
