"""Compression (VIFCI §4.3): each pair of neighbouring columns becomes one that carries both weights.

At level k, a column stands for the transactions of one aligned group of 2^k offsets. Which one is kept
depends on that group alone, so a block is the same by whatever route it reached its range and level.
"""

from collections.abc import Sequence

import numpy as np

from miner.arrays import Bools, Int64s, bounds_of, row_numbers, run_bounds, sizes_of
from miner.choices import Rule
from miner.jit import at, kernel, mix
from miner.store.block import Block, losses_of
from miner.store.columns import NO_SEQUENCE, Columns, sequence_survives
from miner.store.joining import join
from miner.store.packing import PackedColumns
from miner.store.spans import summarise

_DEEPEST_PAIRING = 62


def compress(blocks: Sequence[Block], level: int, rule: Rule, compressions: int) -> Block:
    """Merges consecutive blocks into one sealed block at `level`, which is at least 1."""
    partition, start = blocks[0].partition, blocks[0].start
    columns = join([block.columns for block in blocks])
    weights, victors = _pair_up(columns, partition, start, level, rule)
    for_sequences = sequence_survives(columns.sequences, level)
    if rule in ("and", "or"):
        kept = _combine(columns, weights, victors, for_sequences, rule)
    else:
        kept = columns._replace(weights=weights).take(np.flatnonzero((weights > 0) | for_sequences))
    spans = summarise(np.concatenate([_span_rows(block) for block in blocks]))
    packed = PackedColumns.of(kept)
    return Block(
        partition, start, blocks[-1].stop, level, True, compressions, spans, losses_of(blocks), packed
    )


def _span_rows(block: Block) -> Int64s:
    if block.level:
        return np.array(block.spans, np.int64).reshape(-1, 3)
    times = block.columns.times.unpack()
    runs = run_bounds(times)
    return np.column_stack((times[runs[:-1]], times[runs[:-1]], sizes_of(runs)))


def _pair_up(columns: Columns, partition: int, start: int, level: int, rule: Rule) -> tuple[Int64s, Int64s]:
    """Each column's new weight, and the column that it lost to, or itself."""
    weights, victors = columns.weights.copy(), np.arange(columns.size)
    choice = rule == "random", rule == "odd"
    for pairing in range(1, min(level, _DEEPEST_PAIRING) + 1):
        _pair(columns.offsets, weights, victors, (partition, start, pairing), choice)
    return weights, victors


@kernel
def _pair(
    offsets: Int64s, weights: Int64s, victors: Int64s, where: tuple[int, int, int], choice: tuple[bool, bool]
) -> None:
    """Leaves one column with weight in each group of 2^pairing offsets, which so far has two at most.

    A random pick is in proportion to weight, which keeps estimates unbiased where offsets have gaps.
    """
    (partition, start, pairing), (at_random, keep_odd) = where, choice
    seed = mix(partition * 64 + pairing + 1)
    odd = last_group = -1  # the paper counts from 1
    for even in range(len(offsets)):
        if weights[even] == 0:
            continue
        group = (offsets[even] - start) >> pairing
        if group == last_group:
            both = weights[at(odd)] + weights[even]
            if at_random:
                draw = mix(seed + group + (start >> pairing)) & 0x7FFFFFFFFFFFFFFF
                keep_odd = draw % both < weights[at(odd)]
            winner, loser = (odd, even) if keep_odd else (even, odd)
            weights[at(winner)], weights[at(loser)], victors[at(loser)] = both, 0, winner
        odd, last_group = even, group


def _combine(columns: Columns, weights: Int64s, victors: Int64s, for_sequences: Bools, rule: Rule) -> Columns:
    """Rules `and` and `or` make up new columns, so the columns of kept sequences stay beside them."""
    members, heirs = columns.weights > 0, victors
    while not np.array_equal(heirs, further := heirs[heirs]):
        heirs = further
    owners = row_numbers(columns.bounds)
    entries = np.flatnonzero(members[owners])
    bits = heirs[owners[entries]] * columns.names.size + columns.items[entries]
    _, firsts, votes = np.unique(bits, return_index=True, return_counts=True)
    if rule == "and":
        voters = np.bincount(heirs[members], minlength=columns.size)
        firsts = firsts[votes == voters[heirs[owners[entries[firsts]]]]]
    entries = entries[np.sort(firsts)]
    made_lengths = np.bincount(heirs[owners[entries]], minlength=columns.size)
    both = Columns(
        offsets=np.tile(columns.offsets, 2),
        times=np.tile(columns.times, 2),
        sequences=np.concatenate((columns.sequences, np.full(columns.size, NO_SEQUENCE))),
        weights=np.concatenate((np.zeros_like(weights), weights)),
        bounds=bounds_of(np.concatenate((columns.lengths, made_lengths))),
        items=np.concatenate((columns.items, columns.items[entries])),
        names=columns.names,
        baskets=np.tile(columns.baskets, 2),
    )
    chosen = np.flatnonzero(np.concatenate((for_sequences, weights > 0)))
    return both.take(chosen[np.argsort(both.offsets[chosen], kind="stable")])
