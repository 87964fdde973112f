"""Format 2: a block as records.

    key    pbv2/PARTITION/START-STOP/LEVEL/GENERATION/CHECKSUM/PART-PARTS    a piece of tail has LEVEL `tail`
    value  that part of the payload, whose CRC-32 is CHECKSUM

The payload is MessagePack: the `Origin`, and the block as miner/store/stored.py writes it. The checksum is in
the key so that two writers' different blocks can never mix their parts. Format 1's keys have no generation.

Every later release must open this format: tests/worker/checkpoints keeps a sample.
"""

import re
import zlib
from typing import NamedTuple

import msgspec

from miner.host import Block, Damaged, format_1, stored
from schemas.limits import MAX_RECORD_BYTES
from worker.errors import START_AFRESH, Incompatible
from worker.kafka.cluster import same_topic

VERSION = 2

_VERSIONED = re.compile(rb"pbv(\d{1,9})/")
_KEY = re.compile(
    rb"pbv([12])/(\d{1,9})/(\d{1,19})-(\d{1,19})/(\d{1,9}|tail)(?:/(\d{1,9}))?/([0-9a-f]{8})/(\d{1,6})-(\d{1,6})"
)
_UNBIASED = {"balanced", "random"}  # these rules can take over from each other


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
    generation: int
    checksum: int
    parts: int
    version: int = VERSION

    def keys(self) -> list[bytes]:
        level = self.level if self.sealed else "tail"
        rank = f"{level}/{self.generation}" if self.version > 1 else level
        prefix = f"pbv{self.version}/{self.partition}/{self.start}-{self.stop}/{rank}/{self.checksum:08x}"
        return [f"{prefix}/{part}-{self.parts}".encode() for part in range(1, self.parts + 1)]


def encode(block: Block, origin: Origin, part_bytes: int = MAX_RECORD_BYTES) -> tuple[BlockId, list[bytes]]:
    """The block's id, and the value for each of the id's keys."""
    payload = msgspec.msgpack.encode((origin, stored.to_bytes(block)))
    values = [payload[start : start + part_bytes] for start in range(0, len(payload), part_bytes)]
    return BlockId(*_place(block), zlib.crc32(payload), len(values)), values


def parse_key(key: bytes) -> tuple[BlockId, int] | None:
    """The block and the number of the part, or None for a key that is not ours."""
    if (versioned := _VERSIONED.match(key)) and int(versioned[1]) > VERSION:
        raise Incompatible(
            f"The checkpoint has format {int(versioned[1])}, and this release reads up to {VERSION}. "
            "Upgrade pbv-worker."
        )
    if not (match := _KEY.fullmatch(key)):
        return None
    version, partition, start, stop, level, generation, checksum, part, parts = match.groups()
    sealed = level != b"tail"
    place = int(partition), int(start), int(stop), int(level) if sealed else 0, sealed, int(generation or 0)
    block_id = BlockId(*place, int(checksum, 16), int(parts), int(version))
    is_sound = 1 <= int(part) <= block_id.parts and block_id.start < block_id.stop
    return (block_id, int(part)) if is_sound and (generation is None) == (version == b"1") else None


def decode(block_id: BlockId, values: list[bytes], origin: Origin) -> Block:
    """Raises unless a worker of this origin can use the block."""
    payload = b"".join(values)
    if zlib.crc32(payload) != block_id.checksum:
        raise Damaged("its checksum is wrong")
    if block_id.version == 1:
        (topic_id, rule), block = format_1.from_bytes(payload)
    else:
        try:
            (topic_id, rule), data = msgspec.msgpack.decode(payload, type=tuple[Origin, bytes])
        except (msgspec.DecodeError, UnicodeError) as error:
            raise Damaged(str(error)) from None
        block = stored.from_bytes(data)
    if _place(block) != block_id[:6]:
        raise Damaged("its key is another block's")
    if not same_topic(topic_id, origin.topic_id):
        raise Incompatible(
            "The checkpoint was made from another input topic, or from one that has since been deleted and "
            f"created again. Check --topic. {START_AFRESH}"
        )
    if rule != origin.rule and {rule, origin.rule} != _UNBIASED:
        raise Incompatible(
            f"The checkpoint was made with rule {rule!r:.20}, not {origin.rule!r}. "
            f"Pass that as --rule. {START_AFRESH}"
        )
    return block


def _place(block: Block) -> tuple[int, int, int, int, bool, int]:
    return block.partition, block.start, block.stop, block.level, block.sealed, block.generation
