"""A block as bytes: `_Stored` as MessagePack. This is what checkpoint format 2 and `PBV.to_bytes` hold.

Kernels check no bounds, so nothing read from outside reaches one before all of it has been checked.
"""

from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from miner.errors import Damaged
from miner.store.balancing import Balance
from miner.store.block import Block, Expiry, Range
from miner.store.columns import Columns
from miner.store.dense import DenseColumns
from miner.store.fields import MARK, fields_in
from miner.store.spans import Span

_FARTHEST_TIME = 1 << 59
_HIGHEST_COUNT = 1 << 42

Number = Annotated[int, msgspec.Meta(ge=0, le=1 << 62)]
Partition = Annotated[int, msgspec.Meta(ge=0, lt=1 << 31)]
Level = Annotated[int, msgspec.Meta(ge=0, le=1000)]


class _Stored(NamedTuple):
    partition: Partition
    start: Number
    stop: Number
    level: Level
    sealed: bool
    compressions: Number
    spans: tuple[Span, ...]
    losses: tuple[Range, ...]
    columns: DenseColumns
    rejected: tuple[Span, ...]
    balance: Balance
    generation: Number
    expiry: Expiry | None


def to_bytes(block: Block) -> bytes:
    stored, columns = _Stored(*(getattr(block, name) for name in _Stored._fields)), block.columns
    dense = (
        columns.standing_alone() if isinstance(columns, DenseColumns) else DenseColumns.of(columns.unpack())
    )
    return msgspec.msgpack.encode(stored._replace(columns=dense))


def from_bytes(data: bytes) -> Block:
    try:
        stored = msgspec.msgpack.decode(data, type=_Stored)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Damaged(str(error)) from None
    stored.columns.check()
    block, columns = Block(*stored), stored.columns.unpack()
    check(block, columns)
    if stored.columns.fields != fields_in(columns):
        raise Damaged("its list of fields is wrong")
    return block


def check(block: Block, columns: Columns) -> None:
    """Raises unless the block agrees with itself, and with these columns of its own."""
    offsets = np.concatenate(([block.start - 1], columns.offsets, [block.stop]))
    ranges = [*block.losses, *((span.first, span.last + 1) for span in block.rejected)]
    spans, weights = block.spans, columns.weights
    if not (
        (offsets[1:-2] <= offsets[2:-1]).all()
        and offsets[0] < offsets[1]
        and offsets[-2] < offsets[-1]
        and all(block.start <= start < stop <= block.stop for start, stop in ranges)
        and all(-_FARTHEST_TIME < span.first <= span.last < _FARTHEST_TIME for span in spans)
        and all(0 < span.transactions < _HIGHEST_COUNT for span in (*spans, *block.rejected))
        and (not columns.size or (spans and _holds(spans, columns)))
        and weights.min(initial=1) >= (block.level == 0)
        and weights.max(initial=1) <= min(1 << block.level, _HIGHEST_COUNT)
        and min(columns.sequences.min(initial=0), columns.baskets.min(initial=0)) >= 0
        and all(number >= 0 for number in block.balance)
        and (block.sealed or not block.level)
        and (not block.expiry or all(abs(number) < _FARTHEST_TIME for number in block.expiry))
    ):
        raise Damaged("its fields contradict each other")
    if not _are_names(columns):
        raise Damaged("its names are not distinct text")


def _holds(spans: tuple[Span, ...], columns: Columns) -> bool:
    return bool(spans[0].first <= columns.times.min() and columns.times.max() <= spans[-1].last)


def _are_names(columns: Columns) -> bool:
    """Whether each is UTF-8, or a field's name and value in UTF-8, and none comes twice."""
    names, marks = columns.names, np.flatnonzero(columns.names.text == MARK)
    owners = np.searchsorted(names.stops, marks, side="right")
    if (
        len(marks) % 2
        or (owners[::2] != owners[1::2]).any()
        or (names.starts[owners[::2]] != marks[::2]).any()
    ):
        return False
    try:
        names.text.tobytes().replace(bytes([MARK]), b" ").decode()
    except UnicodeError:
        return False
    splits_a_letter = names.text[names.starts[names.lengths > 0]] & 0xC0 == 0x80
    return not splits_a_letter.any() and names.distinct()[0].size == names.size
