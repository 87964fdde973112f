"""What a question about a window takes in memory.

The scan uses up to half of `Control.memory_bytes`, and the search the rest. Less memory means more passes.
"""

from collections.abc import Sequence

from miner.scan.vocabulary import name_memory
from miner.search.control import BYTES_A_THREAD
from miner.store.block import Block
from miner.store.window import Window

# By entry and by column. A chunk exists twice while it is put together.
_UNPACKED, _GROUPED, _SEQUENCE_TABLE = (8, 112), (12, 240), (100, 150)
_FOR_RESULTS = 4 << 20


def held_bytes(blocks: Sequence[Block], grouped: bool, copies: int = 1) -> int:
    """With all of the blocks unpacked at once. Each stored name may stand for `copies` items."""
    return _cost(blocks, _GROUPED if grouped else _UNPACKED) + _cost(blocks, (4 * copies - 4, 0))


def sequence_search_bytes(blocks: Sequence[Block], copies: int = 1) -> int:
    return held_bytes(blocks, True, copies) + copies * _cost(blocks, _SEQUENCE_TABLE)


def memory_wanted(window: Window, threads: int = 2, sequences: bool = False) -> int:
    """With this much, a question needs no more passes than it would without a limit."""
    blocks = window.blocks
    names = name_memory(sum(b.columns.name_count for b in blocks), sum(b.columns.name_bytes for b in blocks))
    data = (
        2 * sequence_search_bytes(blocks)
        if sequences
        else max(2 * held_bytes(blocks, True), _cost(blocks, (120, 300)))
    )
    return max(data, 4 * names) + min(data, threads * BYTES_A_THREAD) + _FOR_RESULTS


def _cost(blocks: Sequence[Block], rates: tuple[int, int]) -> int:
    return sum(rates[0] * block.columns.entries + rates[1] * block.columns.size for block in blocks)
