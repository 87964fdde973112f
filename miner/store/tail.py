"""Where an overflowing tail is cut into the ranges that get sealed."""

from collections.abc import Sequence

import numpy as np

from miner.store.block import Block, aligned_stop, columns_in, losses_of, rejected_of
from miner.store.budget import Budget


def split_tail(tail: Sequence[Block], budget: Budget, everything: bool) -> tuple[list[Block], list[Block]]:
    """The pieces that are due, and the rest as one piece, if there is any.

    While the rest overflows, the widest aligned range at its start that would not is due.
    """
    columns, marks = columns_in(tail), (losses_of(tail), rejected_of(tail))
    start, end = tail[0].start, tail[-1].stop

    def fitting(stop: int, anyway: bool = False) -> Block | None:
        first, last = np.searchsorted(columns.offsets, (start, stop)).tolist()
        entries = int(columns.bounds[last] - columns.bounds[first])
        if not (anyway or budget.may_fit_tail(last - first, entries)):
            return None
        taken = columns if last - first == columns.size else columns.take(np.arange(first, last))
        piece = Block.piece(tail[0].partition, (start, stop), taken, *marks)
        return piece if anyway or budget.tail_load(piece) <= 1 else None

    due: list[Block] = []
    while start < end:
        if not everything and (rest := fitting(end)):
            return due, [rest]
        stop = aligned_stop(start, end)
        while not (piece := fitting(stop, anyway=stop == start + 1)):
            stop = (start + stop) // 2
        due.append(piece)
        start = stop
    return due, []
