"""How to group records that do not fit in memory at once. Each round gathers all the records of some ids.

Most baskets last minutes. So the blocks are put in order of time and cut into batches that fit, and a round
for each batch takes the ids that no other has. The ids that span batches come last, a share at a time.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from miner.arrays import Bools, Int64s
from miner.store.block import Block

_BATCH_BITS = 16
_BYTES_AN_ID = 24


class Round(NamedTuple):
    blocks: Sequence[int]
    takes: Callable[[Int64s], Bools] | None = None  # of ids; without it, all


def plan(
    blocks: Sequence[Block], costs: Sequence[int], ids_of: Callable[[int], Int64s], room: int
) -> list[Round]:
    """`ids_of` gives a block's well-mixed ids, of which 0 is none. `costs` are in bytes of memory."""
    batches = _batches(blocks, costs, room)
    passes = _BYTES_AN_ID * sum(block.columns.size for block in blocks) // room + 1
    spanning = np.sort(np.concatenate([_spanning(batches, ids_of, share, passes) for share in range(passes)]))
    portions = [
        float(_is_among(spanning, ids_of(index)).sum()) / max(b.columns.size, 1)
        for index, b in enumerate(blocks)
    ]
    rounds = []
    for batch in batches:
        shares = int(sum(costs[index] * (1 - portions[index]) for index in batch) // room) + 1
        rounds += [Round(batch, partial(_takes, spanning, False, share, shares)) for share in range(shares)]
    if holding := [index for index, portion in enumerate(portions) if portion]:
        shares = int(np.dot(costs, portions) // room) + 1
        rounds += [Round(holding, partial(_takes, spanning, True, share, shares)) for share in range(shares)]
    return rounds


def _batches(blocks: Sequence[Block], costs: Sequence[int], room: int) -> list[list[int]]:
    """Within a batch the blocks keep their order, which decides between records of equal time."""
    batches: list[list[int]] = [[]]
    filled = 0
    for index in sorted(range(len(blocks)), key=lambda index: blocks[index].spans[0].first):
        if batches[-1] and filled + costs[index] >= room and len(batches) < 1 << _BATCH_BITS:
            batches.append([])
            filled = 0
        batches[-1].append(index)
        filled += costs[index]
    return list(map(sorted, batches))


def _spanning(batches: list[list[int]], ids_of: Callable[[int], Int64s], share: int, shares: int) -> Int64s:
    """The leading bits of the ids that are in several batches. Others that share them do no harm."""
    parts = []
    for number, batch in enumerate(batches):
        for index in batch:
            leads = ids_of(index) >> _BATCH_BITS
            parts.append(leads[(leads != 0) & (leads % shares == share)] << _BATCH_BITS | number)
    keys = np.sort(np.concatenate(parts))
    leads = keys >> _BATCH_BITS
    return leads[1:][(leads[1:] == leads[:-1]) & (keys[1:] != keys[:-1])]  # type: ignore[no-any-return]


def _is_among(spanning: Int64s, ids: Int64s) -> Bools:
    if not len(spanning):
        return np.zeros(len(ids), np.bool_)
    leads = ids >> _BATCH_BITS
    return spanning.take(np.searchsorted(spanning, leads), mode="clip") == leads  # type: ignore[no-any-return]


def _takes(spanning: Int64s, if_spanning: bool, share: int, shares: int, ids: Int64s) -> Bools:
    taken = _is_among(spanning, ids) == if_spanning
    if shares > 1:
        taken &= np.where(ids, ids >> 40, np.arange(len(ids))) % shares == share
    return taken  # type: ignore[no-any-return]
