"""The records of the checkpoint topic that are not blocks. Each value is JSON.

pbv-fields                             the flags that the input is read with
pbv-shares                             how the partitions share the budget
pbv-truncated/PARTITION/START-STOP     offsets that were cut from the input after they had been read
"""

from dataclasses import replace
from typing import Annotated

import msgspec

from miner.host import Block, Range, merge_ranges

_Count = Annotated[int, msgspec.Meta(ge=0)]


class FieldFlags(msgspec.Struct, frozen=True):
    text: str


class Shares(msgspec.Struct, frozen=True, order=True):
    """The one with the highest number holds. Without weights, shares are equal."""

    number: _Count = 0
    weights: tuple[_Count, ...] = ()


class Truncation(msgspec.Struct, frozen=True):
    """The blocks hold records that the input no longer has, and lack those that took their offsets."""

    partition: _Count
    start: _Count
    stop: _Count


Note = FieldFlags | Shares | Truncation

_NAMES: dict[type[Note], bytes] = {
    FieldFlags: b"pbv-fields",
    Shares: b"pbv-shares",
    Truncation: b"pbv-truncated",
}


def encode_note(note: Note) -> tuple[bytes, bytes]:
    """Its key and its value."""
    key = _NAMES[type(note)]
    if isinstance(note, Truncation):
        key += b"/%d/%d-%d" % (note.partition, note.start, note.stop)
    return key, msgspec.json.encode(note)


def decode_note(key: bytes, value: bytes) -> Note | None:
    """None for anything else."""
    kind = next((kind for kind, name in _NAMES.items() if name == key.partition(b"/")[0]), None)
    try:
        return msgspec.json.decode(value, type=kind) if kind else None
    except (msgspec.DecodeError, UnicodeError):
        return None


def with_truncations(block: Block, truncated: tuple[Range, ...]) -> Block:
    """Stored blocks never change, so every snapshot adds these to their losses."""
    inside = merge_ranges((max(start, block.start), min(stop, block.stop)) for start, stop in truncated)
    return replace(block, losses=merge_ranges(block.losses + inside)) if inside else block
