"""Which blocks to compress next. A schedule looks at the sealed blocks and at nothing else.

So a PBV restored from any prefix of its checkpoints goes on exactly as the original did.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from miner.choices import Schedule
from miner.store.block import Block
from miner.store.budget import Budget


class Merge(NamedTuple):
    """Replace `blocks[first:stop]` with one block at `level`, in compression number `compressions`."""

    first: int
    stop: int
    level: int
    compressions: int


def compression_count(blocks: list[Block] | tuple[Block, ...]) -> int:
    return max((block.compressions for block in blocks), default=0)


def tilted(blocks: list[Block], budget: Budget) -> Merge | None:
    """Halves the oldest blocks of the level that takes the most room, so resolution falls as 1/age."""
    if _nothing_to_do(blocks, budget):
        return None
    number = compression_count(blocks) + 1
    room: Counter[int] = Counter()
    for block in filter(_can_shrink, blocks):
        room[block.level] += budget.size(block)
    if not room:
        return _fold(blocks, 0, number)
    level = max(room, key=lambda level: (room[level], level))
    oldest = next(i for i, block in enumerate(blocks) if block.level == level and _can_shrink(block))
    return _halve(blocks, oldest, budget, number)


def paper(blocks: list[Block], budget: Budget) -> Merge | None:
    """Halves everything whenever the budget is full (VIFCI §4.3), from the oldest block to the newest."""
    number = compression_count(blocks)
    if not blocks or blocks[-1].compressions == number:
        if _nothing_to_do(blocks, budget):
            return None
        number += 1
    index = max((i + 1 for i, block in enumerate(blocks) if block.compressions == number), default=0)
    if index + 1 < len(blocks) and not any(map(_can_shrink, blocks[index : index + 2])):
        return _fold(blocks, index, number)
    return _halve(blocks, index, budget, number)


SCHEDULES: dict[Schedule, Callable[[list[Block], Budget], Merge | None]] = {"tilted": tilted, "paper": paper}


def _can_shrink(block: Block) -> bool:
    return block.columns.size > 1


def _nothing_to_do(blocks: list[Block], budget: Budget) -> bool:
    return budget.fits(blocks) or (len(blocks) == 1 and not _can_shrink(blocks[0]))


def _halve(blocks: list[Block], index: int, budget: Budget, number: int) -> Merge:
    """Raises a block by one level, together with the neighbours that complete a wider aligned range.

    The range doubles at least once if it can, and further while the result stays small.
    """
    level = blocks[index].level
    starts = {block.start: i for i, block in enumerate(blocks)}
    stops = {block.stop: i + 1 for i, block in enumerate(blocks)}
    first, stop = index, index + 1
    while True:
        width = 1 << (blocks[stop - 1].stop - blocks[first].start).bit_length()
        start = blocks[first].start // width * width
        if start not in starts or stops.get(start + width, 0) < stop:
            break
        wider = blocks[starts[start] : stops[start + width]]
        if any(block.level > level + 1 or (block.level < level and _can_shrink(block)) for block in wider):
            break
        if stop - first > 1 and sum(map(budget.size, wider)) > 2 * budget.tail:
            break
        first, stop = starts[start], stops[start + width]
    return Merge(first, stop, level + 1, number)


def _fold(blocks: list[Block], index: int, number: int) -> Merge:
    """Makes one column of two blocks that are each down to one. Only here is a range not aligned."""
    older, newer = blocks[index : index + 2]
    level = max(older.level, newer.level, (newer.stop - older.start - 1).bit_length())
    return Merge(index, index + 2, level, number)
