"""Compression (VIFCI §4.3): each pair of neighbouring columns becomes one that carries both weights.

At level k, a column stands for the transactions of one aligned group of 2^k offsets. Which one is kept
depends on that group alone, so a block is the same by whatever route it reached its range and level.
"""

from collections.abc import Sequence

import numpy as np

from miner.arrays import Bools, Int64s, bounds_of, row_numbers
from miner.choices import Rule
from miner.jit import kernel, mix
from miner.store.block import Block, losses_of
from miner.store.columns import NO_SEQUENCE, Columns, sequence_survives
from miner.store.packing import PackedColumns, join
from miner.store.spans import summarise

_DEEPEST_PAIRING = 62


def compress(blocks: Sequence[Block], level: int, rule: Rule, compressions: int) -> Block:
    """Merges consecutive blocks into one sealed block at `level`, which is at least 1."""
    partition, start = blocks[0].partition, blocks[0].start
    columns = join([block.columns for block in blocks])
    weights, heirs = _pair_up(columns, partition, start, level, rule)
    for_sequences = sequence_survives(columns.sequences, level)
    if rule in ("and", "or"):
        kept = _combine(columns, weights, heirs, for_sequences, rule)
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
    return np.column_stack((times, times, np.ones_like(times)))


def _pair_up(columns: Columns, partition: int, start: int, level: int, rule: Rule) -> tuple[Int64s, Int64s]:
    """Each column's new weight, and the column that now carries its old one."""
    weights, heirs = columns.weights.copy(), np.arange(columns.size)
    for pairing in range(1, min(level, _DEEPEST_PAIRING) + 1):
        alive = np.flatnonzero(weights)
        groups = (columns.offsets[alive] - start) >> pairing
        pairs = np.flatnonzero(groups[1:] == groups[:-1])
        if not len(pairs):
            continue
        odd, even = alive[pairs], alive[pairs + 1]  # the paper counts from 1
        keep_odd = np.full(len(pairs), rule == "odd")
        if rule == "random":
            numbers = groups[pairs] + (start >> pairing)
            _draw(partition * 64 + pairing, numbers, weights[odd], weights[even], keep_odd)
        winners, losers = np.where(keep_odd, odd, even), np.where(keep_odd, even, odd)
        weights[winners] += weights[losers]
        weights[losers] = 0
        successors = np.arange(columns.size)
        successors[losers] = winners
        heirs = successors[heirs]
    return weights, heirs


@kernel
def _draw(seed: int, numbers: Int64s, odd_weights: Int64s, even_weights: Int64s, keep_odd: Bools) -> None:
    """Picks in proportion to weight, which keeps estimates unbiased where offsets have gaps."""
    for pair, number in enumerate(numbers):
        draw = mix(mix(seed + 1) + number) & 0x7FFFFFFFFFFFFFFF
        keep_odd[pair] = draw % (odd_weights[pair] + even_weights[pair]) < odd_weights[pair]


def _combine(columns: Columns, weights: Int64s, heirs: Int64s, for_sequences: Bools, rule: Rule) -> Columns:
    """Rules `and` and `or` make up new columns, so the columns of kept sequences stay beside them."""
    members = columns.weights > 0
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
    )
    chosen = np.flatnonzero(np.concatenate((for_sequences, weights > 0)))
    return both.take(chosen[np.argsort(both.offsets[chosen], kind="stable")])
