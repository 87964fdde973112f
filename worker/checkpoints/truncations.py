"""Offsets that were cut from the input after they had been read, as after an unclean leader election.

The blocks hold records that the input no longer has, and lack those that took their offsets. Blocks never
change, so each such range is a record of its own, and is added to the blocks' losses in every snapshot.

    key    pbv-truncated/PARTITION/START-STOP
"""

import re
from dataclasses import replace

from miner.store.block import Block, Range, merge_ranges

VALUE = b"truncated"

_KEY = re.compile(rb"pbv-truncated/(\d{1,9})/(\d{1,18})-(\d{1,18})")


def key_of(partition: int, extent: Range) -> bytes:
    return b"pbv-truncated/%d/%d-%d" % (partition, *extent)


def parse_key(key: bytes) -> tuple[int, Range] | None:
    match = _KEY.fullmatch(key)
    return (int(match[1]), (int(match[2]), int(match[3]))) if match else None


def marked(block: Block, truncated: tuple[Range, ...]) -> Block:
    inside = merge_ranges((max(start, block.start), min(stop, block.stop)) for start, stop in truncated)
    return replace(block, losses=merge_ranges(block.losses + inside)) if inside else block
