"""Closed and maximal patterns under a gap.

An element put between two others can bridge a gap, so a supersequence may be more frequent than its
pattern, and may be frequent though none in between is. Only comparing patterns can tell. The search
therefore skips what it can prove redundant (`is_echo`), and `uncontained` sifts the rest.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from miner.arrays import Bools, Int32s, Int64s, bounds_of, row_numbers, sizes_of
from miner.jit import at, kernel, mix, step
from miner.search.goal import CLOSED, Goal, Query
from miner.search.ordering import Patterns
from miner.search.sink import Found
from miner.sequence_search.filters import Filters
from miner.sequence_search.nodes import ENDS_START, Node, Stacks
from miner.sequence_search.table import HALF, LOW_HALF
from miner.sequence_search.tokens import is_subsequence, item_of

# The fields of a place in the memo: a hash of a node's ends, and where the sink has its pattern.
_STATE, _START, _STOP = range(3)
_MEMO_PLACES = 1 << 18


class _Rivals(NamedTuple):
    """`postings[starts[t]:stops[t]]` are the patterns that have token t's item and could replace its own."""

    postings: Int64s
    starts: Int64s
    stops: Int64s
    signatures: Int64s  # by pattern: a bit for each item, modulo 64


def new_memo(table_size: int) -> Int64s:
    return np.zeros((min(1 << (16 * table_size).bit_length(), _MEMO_PLACES), _STOP + 1), np.int64)


@step
def state_of(stacks: Stacks, node: Node, pattern: Int32s) -> int:
    """A hash of all that decides how a node can be extended: its last item and its ends."""
    state = mix(item_of(pattern[-1]) + 1)
    for end in stacks.ends[stacks.rows[at(node.row_start), ENDS_START] : node.end_stop]:
        state = mix(state + end)
    return state


@step
def is_echo(memo: Int64s, state: int, pattern: Int32s, tokens: Int32s) -> bool:
    """Whether a supersequence was met in the same state, as in CloSpan. It has all the same extensions."""
    known = memo[at(state & (len(memo) - 1))]
    return known[_STATE] == state and is_subsequence(pattern, tokens[at(known[_START]) : at(known[_STOP])])


@step
def remember(memo: Int64s, state: int, start: int, stop: int) -> None:
    known = memo[at(state & (len(memo) - 1))]
    if known[_STATE] != state or known[_STOP] - known[_START] <= stop - start:
        known[_STATE], known[_START], known[_STOP] = state, start, stop


def uncontained(parts: Sequence[Found], goal: Goal, filters: Filters, query: Query) -> Found:
    """Those of the goal's kind that pass the filters. A count of 0 marks one that is only in the memo."""
    everything = Patterns(
        np.concatenate([part.counts for part in parts]),
        bounds_of(np.concatenate([sizes_of(part.bounds) for part in parts])),
        np.concatenate([part.tokens for part in parts]),
        names=[],
    )
    groups = everything.counts if goal.kind == CLOSED else np.sign(everything.counts)
    lengths = sizes_of(everything.bounds)
    ranking = np.lexsort((-lengths, groups))[np.count_nonzero(groups == 0) :]
    patterns, kept = everything.take(ranking), lengths[ranking] <= goal.max_length
    if patterns.size:
        rivals = _rivals(patterns, groups[ranking])
        found, threads, flag = Found(*patterns[:3]), query.threads, query.control.flag
        kept &= filters.anchored(found)
        query.control.run(lambda thread: _sift(found, rivals, (thread, threads), kept, flag), threads)
    return Found(*patterns.take(np.flatnonzero(kept))[:3])


def _rivals(patterns: Patterns, groups: Int64s) -> _Rivals:
    """The patterns are sorted by group, longest first. A rival is a longer pattern of the same group."""
    owners, lengths = row_numbers(patterns.bounds), sizes_of(patterns.bounds)
    items = np.maximum(patterns.tokens, ~patterns.tokens).astype(np.int64)
    postings = np.sort(items << HALF | owners)
    postings = postings[np.diff(postings, prepend=-1) != 0]
    standings = groups * (lengths.max() + 1) - lengths
    starts, stops = (
        np.searchsorted(postings, items << HALF | np.searchsorted(keys, keys)[owners])
        for keys in (groups, standings)
    )
    signatures = np.bitwise_or.reduceat(1 << (items & 63), patterns.bounds[:-1])
    return _Rivals(postings & LOW_HALF, starts, stops, signatures)


@kernel
def _sift(found: Found, rivals: _Rivals, share: tuple[int, int], kept: Bools, cancelled: Int64s) -> None:
    for pattern in range(share[0], len(kept), share[1]):
        if cancelled[0]:
            return
        if not kept[pattern]:
            continue
        start, stop = found.bounds[pattern], found.bounds[pattern + 1]
        rarest, signature = start, rivals.signatures[pattern]
        for token in range(start, stop):
            if rivals.stops[token] - rivals.starts[token] < rivals.stops[rarest] - rivals.starts[rarest]:
                rarest = token
        for rival in rivals.postings[rivals.starts[rarest] : rivals.stops[rarest]]:
            if signature & ~rivals.signatures[at(rival)] == 0 and is_subsequence(
                found.tokens[start:stop], found.tokens[found.bounds[rival] : found.bounds[rival + 1]]
            ):
                kept[pattern] = False
                break
