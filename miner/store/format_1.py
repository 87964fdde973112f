"""Converts a block of checkpoint format 1, which is `_Payload` as MessagePack, as it is read."""

from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from miner.arrays import Int64s, bounds_of
from miner.errors import Damaged
from miner.store.balancing import UNBALANCED, Balance
from miner.store.block import Block, Range
from miner.store.columns import Columns
from miner.store.dense import DenseColumns
from miner.store.names import Names
from miner.store.spans import Span
from miner.store.stored import Level, Number, Partition, check

_MOST_FREE_VALUES = 1 << 21  # equal values take no bytes, so the bytes alone do not bound their number


class _Packed(NamedTuple):
    """Value i is `base + unit * data[i]`, where that has `width` bytes. Equal values have width 0."""

    size: int
    base: int
    unit: int
    width: int
    data: bytes

    def unpack(self, most: int) -> Int64s:
        fits = 0 <= self.size <= most and abs(self.base) < 1 << 63 and 0 < self.unit < 1 << 63
        if not (fits and self.width in (0, 1, 2, 4, 8) and len(self.data) == self.size * self.width):
            raise Damaged("an array's size is wrong")
        rises = np.frombuffer(self.data, f"<u{self.width}") if self.width else np.zeros(self.size)
        return rises.astype(np.int64) * self.unit + self.base


class _Payload(NamedTuple):
    origin: tuple[str, str]  # the topic's id, and the rule
    place: tuple[Partition, Number, Number, Level, bool]  # partition, start, stop, level, sealed
    compressions: Number
    spans: tuple[Span, ...]
    losses: tuple[Range, ...]
    # Offsets less the column's number, times, sequences, weights, lengths, names' lengths and text, items.
    columns: tuple[_Packed, _Packed, _Packed, _Packed, _Packed, _Packed, bytes, bytes]


def from_bytes(data: bytes) -> tuple[tuple[str, str], Block]:
    try:
        origin, place, compressions, spans, losses, (*packed, text, ids) = msgspec.msgpack.decode(
            data, type=_Payload
        )
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Damaged(str(error)) from None
    *by_column, name_lengths = (one.unpack(_MOST_FREE_VALUES + len(data)) for one in packed)
    offsets, times, sequences, weights, lengths = by_column
    width = 1 if len(name_lengths) <= 1 << 8 else 2 if len(name_lengths) <= 1 << 16 else 4
    if not (
        all(len(values) == len(offsets) for values in by_column)
        and all(
            0 <= sizes.min(initial=0) <= sizes.max(initial=0) <= len(data)
            for sizes in (lengths, name_lengths)
        )
        and (name_lengths.sum(), lengths.sum() * width) == (len(text), len(ids))
        and (not ids or np.frombuffer(ids, f"<u{width}").max() < len(name_lengths))
    ):
        raise Damaged("its arrays contradict each other")
    names = Names.end_to_end(np.frombuffer(bytearray(text), np.uint8), name_lengths)
    items, offsets = np.frombuffer(ids, f"<u{width}").astype(np.int32), offsets + np.arange(len(offsets))
    columns = Columns(
        offsets, times, sequences, weights, bounds_of(lengths), items, names, np.zeros_like(times)
    )
    block = Block(*place, compressions, spans, losses, None, balance=UNBALANCED if place[3] else Balance())  # type: ignore[arg-type]
    check(block, columns)
    return origin, replace(block, columns=DenseColumns.of(columns))
