"""Compression (VIFCI §4.3): each pair of neighbouring columns becomes one that carries both weights.

The paper's rules and rule `random` pair columns by offset. At level k, a column then stands for one aligned
group of 2^k offsets, and a block is the same by whatever route it reached its range and level. Rule
`balanced` looks at all the columns that it halves, so there a block follows from those that it was made of.

Records with a basket id are not paired. A basket is kept or dropped whole, by its id, as a sequence is.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from miner.arrays import Bools, Int64s, bounds_of, row_numbers
from miner.choices import Rule
from miner.jit import at, kernel, mix
from miner.store.balancing import UNBALANCED, Balance, halve
from miner.store.block import Block, Expiry, columns_in, losses_of
from miner.store.columns import NO_BASKET, NO_SEQUENCE, Columns
from miner.store.dense import DenseColumns
from miner.store.ids import basket_lots, survives
from miner.store.spans import Span, spans_of_times, summarise

DEEPEST_ID_LEVEL = 40  # no id is left by then, and counts must fit 64 bits
_DEEPEST_PAIRING = 62


def compress(blocks: Sequence[Block], level: int, rule: Rule, compressions: int) -> Block:
    """Merges consecutive blocks into one sealed block at `level`. Those already at it lose nothing."""
    columns = columns_in(blocks)
    balance = reduce(Balance.plus, (block.balance for block in blocks))
    if any(block.level < level for block in blocks):
        columns, added = _halved(blocks, columns, level, rule)
        balance = balance.plus(added)
    expiries = [block.expiry for block in blocks if block.expiry]
    return Block(
        *(blocks[0].partition, blocks[0].start, blocks[-1].stop, level, True, compressions),
        spans=_spans(blocks, level),
        losses=losses_of(blocks),
        columns=DenseColumns.of(columns),
        rejected=summarise([span for block in blocks for span in block.rejected]),
        balance=balance,
        generation=max(block.generation for block in blocks),
        expiry=Expiry(sum(e.records for e in expiries), max(e.before_us for e in expiries))
        if expiries
        else None,
    )


def _halved(blocks: Sequence[Block], columns: Columns, level: int, rule: Rule) -> tuple[Columns, Balance]:
    partition, start = blocks[0].partition, blocks[0].start
    in_basket = columns.baskets != NO_BASKET
    weights, victors = columns.weights * ~in_basket, np.arange(columns.size)
    balance = Balance() if rule == "balanced" and not in_basket.any() else UNBALANCED
    if rule == "balanced":
        levels = np.repeat([block.level for block in blocks], [block.columns.size for block in blocks])
        for reached in range(min(block.level for block in blocks), level):
            members = np.flatnonzero((weights > 0) & (levels <= reached))
            balance = balance.plus(halve(columns, weights, members, reached, seed=partition << 32 | reached))
    else:
        choice = rule == "random", rule == "odd"
        for pairing in range(1, min(level, _DEEPEST_PAIRING) + 1):
            _pair(columns.offsets, weights, victors, (partition, start, pairing), choice)
    weights[survives(basket_lots(columns.baskets), level)] = 1 << min(level, DEEPEST_ID_LEVEL)
    for_sequences = survives(columns.sequences, level)
    if rule in ("and", "or"):
        return _combine(columns, weights, victors, for_sequences, rule), balance
    return columns._replace(weights=weights).select(np.flatnonzero((weights > 0) | for_sequences)), balance


def _spans(blocks: Sequence[Block], level: int) -> tuple[Span, ...]:
    """A block with a column for each record needs only one, since its columns tell the rest."""
    told = [not block.level and block.transactions == block.columns.size for block in blocks]
    if not level and all(told):
        return summarise([span for block in blocks for span in block.spans], most=1)
    parts = (
        spans_of_times(block.columns.unpack_times()) if by_columns else block.spans
        for block, by_columns in zip(blocks, told, strict=True)
    )
    return summarise([span for spans in parts for span in spans])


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
    """Rules `and` and `or` make up new columns, so those of kept sequences and baskets stay beside them."""
    in_basket = columns.baskets != NO_BASKET
    members, heirs = (columns.weights > 0) & ~in_basket, victors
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
        weights=np.concatenate((weights * in_basket, weights)),
        bounds=bounds_of(np.concatenate((columns.lengths, made_lengths))),
        items=np.concatenate((columns.items, columns.items[entries])),
        names=columns.names,
        baskets=np.tile(columns.baskets, 2),
    )
    chosen = np.flatnonzero(
        np.concatenate((for_sequences | (weights > 0) & in_basket, (weights > 0) & ~in_basket))
    )
    return both.take(chosen[np.argsort(both.offsets[chosen], kind="stable")])
