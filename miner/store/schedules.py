"""Which blocks to compress next. A schedule looks at the sealed blocks and at nothing else.

So a PBV restored from any prefix of its checkpoints goes on exactly as the original did.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from miner.choices import Schedule
from miner.store.block import HEADER_BYTES, Block
from miner.store.budget import Budget
from miner.store.dense import DenseColumns

# A scan unpacks a block on each of its threads.
_MOST_UNPACKED_BYTES = 24 << 20
_WORTH_SAVING = 1 / 16


class Merge(NamedTuple):
    """Replace `blocks[first:stop]` with one block at `level`, in compression number `compressions`."""

    first: int
    stop: int
    level: int
    compressions: int


def compression_count(blocks: Sequence[Block]) -> int:
    return max((block.compressions for block in blocks), default=0)


def tilted(blocks: list[Block], budget: Budget) -> Merge | None:
    """Halves the oldest blocks of the level that takes the most room, so resolution falls as 1/age."""
    return _make_room(blocks, budget, lambda room: max(room, key=lambda level: (room[level], level)))


def uniform(blocks: list[Block], budget: Budget) -> Merge | None:
    """Halves the oldest blocks of the finest level, so that all of history stays at about one level.

    Together, finer levels may keep up to an eighth of the room, so that they are not halved in crumbs.
    """

    def finest(room: Counter[int]) -> int:
        crumb = room.total() / 8 / max(max(room), 1)
        return min((level for level in room if room[level] > crumb), default=max(room))

    return _make_room(blocks, budget, finest)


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


SCHEDULES: dict[Schedule, Callable[[list[Block], Budget], Merge | None]] = {
    "tilted": tilted,
    "uniform": uniform,
    "paper": paper,
}


def aligned_runs(blocks: Sequence[Block], may_merge: Callable[[Sequence[Block]], bool]) -> list[slice]:
    """The widest runs of several blocks that make up an aligned range, and that `may_merge`."""
    runs: list[slice] = []
    for index, block in enumerate(blocks):
        first = index
        while runs:
            start, middle = blocks[runs[-1].start].start, blocks[first].start
            are_halves = middle - start == block.stop - middle and start % (block.stop - start) == 0
            if not (are_halves and may_merge(blocks[runs[-1].start : index + 1])):
                break
            first = runs.pop().start
        runs.append(slice(first, index + 1))
    return [run for run in runs if run.stop - run.start > 1]


def _can_shrink(block: Block) -> bool:
    return block.columns.size > 1


def _nothing_to_do(blocks: list[Block], budget: Budget) -> bool:
    return budget.fits(blocks) or (len(blocks) == 1 and not _can_shrink(blocks[0]))


def _make_room(blocks: list[Block], budget: Budget, choose: Callable[[Counter[int]], int]) -> Merge | None:
    """`choose` picks the level to halve, from the room that each takes.

    Blocks are gathered as if they shared no names, since a scan and the checkpoint pay for each block's own.
    """
    if _nothing_to_do(blocks, replace(budget, sharers=1)):
        return None
    number = compression_count(blocks)
    room: Counter[int] = Counter()
    for block in filter(_can_shrink, blocks):
        room[block.level] += budget.size(block)
    if not budget.in_columns and (run := _run_to_gather(blocks, budget, room)):
        return Merge(run.start, run.stop, blocks[run.start].level, number)
    if budget.fits(blocks):
        return None
    if not room:
        return _fold(blocks, 0, number + 1)
    level = choose(room)
    oldest = next(i for i, block in enumerate(blocks) if block.level == level and _can_shrink(block))
    return _halve(blocks, oldest, budget, number + 1, _portion(level, room) if budget.wide else None)


def _portion(level: int, room: Counter[int]) -> float:
    """How much of a level is halved at once. More balances better, but the newest history stays exact."""
    return room[level] if level else room[level] / 2


def _fits_one_block(blocks: Sequence[Block], budget: Budget, portion: float) -> bool:
    return (
        sum(map(budget.size, blocks)) <= max(portion, 2 * budget.tail)
        and sum(block.unpacked_bytes for block in blocks) <= _MOST_UNPACKED_BYTES
    )


def _run_to_gather(blocks: list[Block], budget: Budget, room: Counter[int]) -> slice | None:
    """Blocks of one level that would save the most by sharing their names. That loses nothing."""

    def may_merge(run: Sequence[Block]) -> bool:
        level = run[0].level
        return level == run[-1].level and _fits_one_block(run, budget, _portion(level, room))

    def saving(run: slice) -> int:
        stored = (block.columns for block in blocks[run])
        repeated = [HEADER_BYTES + one.repeated_bytes for one in stored if isinstance(one, DenseColumns)]
        return sum(repeated) - max(repeated)

    # Once history is being compressed anyway, a small saving is not worth writing the blocks again.
    least = budget.limit / 128 if compression_count(blocks) else 0
    runs = aligned_runs(blocks, may_merge)
    worthwhile = [
        r for r in runs if saving(r) >= max(least, _WORTH_SAVING * sum(b.nbytes for b in blocks[r]))
    ]
    return max(worthwhile, key=saving, default=None)


def _halve(
    blocks: list[Block], index: int, budget: Budget, number: int, portion: float | None = None
) -> Merge:
    """Raises a block by one level, together with the neighbours that complete a wider aligned range.

    Given a portion, the range doubles while it fits that and one block. Otherwise it doubles at least once
    if it can, and further while the result stays small.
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
        if portion is not None and not _fits_one_block(wider, budget, portion):
            break
        if portion is None and stop - first > 1 and sum(map(budget.size, wider)) > 2 * budget.tail:
            break
        first, stop = starts[start], stops[start + width]
    return Merge(first, stop, level + 1, number)


def _fold(blocks: list[Block], index: int, number: int) -> Merge:
    """Makes one column of two blocks that are each down to one. Only here is a range not aligned."""
    older, newer = blocks[index : index + 2]
    level = max(older.level, newer.level, (newer.stop - older.start - 1).bit_length())
    return Merge(index, index + 2, level, number)
