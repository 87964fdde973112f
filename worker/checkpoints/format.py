"""Format 1: a block as records.

    key    pbv1/PARTITION/START-STOP/LEVEL/CHECKSUM/PART-PARTS      LEVEL is `tail` for a piece of tail
    value  that part of the payload, which is `_Payload` as MessagePack. CHECKSUM is the payload's CRC-32.

The checksum is in the key so that two writers' different blocks can never mix their parts.
Every later release must open this format: tests/worker/checkpoints keeps a sample.
"""

import re
import zlib
from typing import NamedTuple

import msgspec

from miner.store.block import Block, Range
from miner.store.packing import PackedColumns
from miner.store.spans import Span
from schemas.limits import MAX_RECORD_BYTES
from worker.errors import START_AFRESH, Incompatible

VERSION = 1

_VERSIONED = re.compile(rb"pbv(\d{1,9})/")
_KEY = re.compile(rb"pbv1/(\d{1,9})/(\d{1,19})-(\d{1,19})/(\d{1,9}|tail)/([0-9a-f]{8})/(\d{1,6})-(\d{1,6})")


class Damaged(Exception):
    """A block's bytes are not what was written."""


class Origin(NamedTuple):
    """What all blocks in a checkpoint topic must agree on."""

    topic_id: str
    rule: str


class BlockId(NamedTuple):
    partition: int
    start: int
    stop: int
    level: int
    sealed: bool
    checksum: int
    parts: int

    def keys(self) -> list[bytes]:
        level = self.level if self.sealed else "tail"
        prefix = f"pbv{VERSION}/{self.partition}/{self.start}-{self.stop}/{level}/{self.checksum:08x}"
        return [f"{prefix}/{part}-{self.parts}".encode() for part in range(1, self.parts + 1)]


class _Payload(NamedTuple):
    origin: Origin
    place: tuple[int, int, int, int, bool]  # partition, start, stop, level, sealed
    compressions: int
    spans: tuple[Span, ...]
    losses: tuple[Range, ...]
    columns: PackedColumns


def encode(block: Block, origin: Origin, part_bytes: int = MAX_RECORD_BYTES) -> tuple[BlockId, list[bytes]]:
    """The block's id, and the value for each of the id's keys."""
    place = block.partition, block.start, block.stop, block.level, block.sealed
    payload = msgspec.msgpack.encode(
        _Payload(origin, place, block.compressions, block.spans, block.losses, block.columns)
    )
    values = [payload[start : start + part_bytes] for start in range(0, len(payload), part_bytes)]
    return BlockId(*place, zlib.crc32(payload), len(values)), values


def parse_key(key: bytes) -> tuple[BlockId, int] | None:
    """The block and the number of the part, or None for a key that is not ours."""
    if (versioned := _VERSIONED.match(key)) and int(versioned[1]) > VERSION:
        raise Incompatible(
            f"The checkpoint has format {int(versioned[1])}, and this release reads up to {VERSION}. "
            "Upgrade pbv-worker."
        )
    if not (match := _KEY.fullmatch(key)):
        return None
    partition, start, stop, level, checksum, part, parts = match.groups()
    sealed = level != b"tail"
    place = int(partition), int(start), int(stop), int(level) if sealed else 0, sealed
    block_id = BlockId(*place, int(checksum, 16), int(parts))
    return (
        (block_id, int(part)) if 1 <= int(part) <= block_id.parts and block_id.start < block_id.stop else None
    )


def decode(block_id: BlockId, values: list[bytes], origin: Origin) -> Block:
    payload = b"".join(values)
    if zlib.crc32(payload) != block_id.checksum:
        raise Damaged("its checksum is wrong")
    try:
        stored = msgspec.msgpack.decode(payload, type=_Payload)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Damaged(str(error)) from None
    if stored.place != block_id[:5] or not stored.columns.is_consistent():
        raise Damaged("its fields contradict each other")
    if stored.origin.topic_id != origin.topic_id:
        raise Incompatible(
            "The checkpoint was made from another input topic, or from one that has since been deleted and "
            f"created again. Check --topic. {START_AFRESH}"
        )
    if stored.origin.rule != origin.rule:
        raise Incompatible(
            f"The checkpoint was made with rule {stored.origin.rule!r:.20}, not {origin.rule!r}. "
            f"Pass that as --rule. {START_AFRESH}"
        )
    return Block(*stored.place, stored.compressions, stored.spans, stored.losses, stored.columns)
