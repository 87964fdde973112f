"""Puts found patterns in the documented order: by count, highest first, then by length, then by items."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from miner.arrays import Bools, Int32s, Int64s, sizes_of
from miner.intrinsics import lowest_bit, prefetch
from miner.jit import at, kernel, step
from miner.ragged import take_rows
from miner.search.control import Control
from miner.search.sink import Found
from miner.store.names import Names

_SAMPLE = 1000
_ALONE = 20_000  # below this many patterns, threads cost more than they save


class Patterns(NamedTuple):
    """Patterns in flat arrays. A token is a place in `names`, which is sorted by code point.

    In a sequence, an item that continues an element has `len(names)` added. So tokens compare as the
    lists of items, or of elements, that they spell.
    """

    counts: Int64s
    bounds: Int64s
    tokens: Int32s
    names: list[str]

    @property
    def size(self) -> int:
        return len(self.counts)

    def take(self, chosen: Int64s) -> "Patterns":
        tokens, bounds = take_rows(self.tokens, self.bounds[:-1], self.bounds[1:], chosen)
        return Patterns(self.counts[chosen], bounds, tokens, self.names)


def gather(parts: Sequence[Found], names: Names, control: Control, sequences: bool = False) -> Patterns:
    """Joins the threads' patterns, in no order, and sorts the items of each set or element.

    A search's token is an id in `names`, or the id's complement (~id) where it opens a later element
    of a sequence.
    """
    used = np.zeros(names.size, np.bool_)
    brief = sum(len(part.counts) for part in parts) < _ALONE
    control.run(lambda index: _mark(parts[index].tokens, used), len(parts), brief)
    ids = used.nonzero()[0]
    words = names.decode(ids)
    by_word = sorted(range(len(words)), key=words.__getitem__)
    places = np.empty(names.size, np.int32)
    places[ids[by_word]] = np.arange(len(words))
    firsts = list(accumulate([len(part.counts) for part in parts], initial=0))
    starts = list(accumulate([len(part.tokens) for part in parts], initial=0))
    counts, bounds = np.empty(firsts[-1], np.int64), np.zeros(firsts[-1] + 1, np.int64)
    tokens = np.empty(starts[-1], np.int32)

    def spell(index: int) -> None:
        part, first, stop = parts[index], firsts[index], firsts[index + 1]
        counts[first:stop] = part.counts
        np.add(part.bounds[1:], starts[index], out=bounds[first + 1 : stop + 1])
        scratch = np.zeros(len(words) // 64 + 1, np.int64)
        _spell(part, places, len(words) * sequences, scratch, tokens[starts[index] :])

    control.run(spell, len(parts), brief)
    return Patterns(counts, bounds, tokens, [words[place] for place in by_word])


def united(parts: Sequence[Patterns], control: Control) -> Patterns:
    """The itemsets of all the parts, in turn, over one list of names."""
    names, ids = Names.of([name for part in parts for name in part.names]).distinct()
    firsts = accumulate([len(part.names) for part in parts], initial=0)
    found = [
        Found(part.counts, part.bounds, ids[first:][part.tokens])
        for part, first in zip(parts, firsts, strict=False)
    ]
    return gather(found, names, control)


def renumbered(patterns: Patterns, places: Int32s) -> Int32s:
    """The itemsets' tokens, each replaced by its place in another order and sorted again."""
    tokens = np.empty_like(patterns.tokens)
    found = Found(patterns.counts, patterns.bounds, patterns.tokens)
    _spell(found, places, 0, np.zeros(len(places) // 64 + 1, np.int64), tokens)
    return tokens


def order(patterns: Patterns, control: Control, threads: int) -> Int64s:
    """The permutation that sorts the patterns."""
    lengths = sizes_of(patterns.bounds)
    below_top = patterns.counts.max(initial=0) - patterns.counts
    standings = below_top * (int(lengths.max(initial=0)) + 1) + lengths
    return order_by(standings, patterns, control, threads)


def order_by(standings: Int64s, patterns: Patterns, control: Control, threads: int) -> Int64s:
    """The permutation that sorts the patterns by their standings, then by their tokens."""
    if int(standings.max(initial=0)).bit_length() + patterns.size.bit_length() > 63:
        standings = np.unique(standings, return_inverse=True)[1]
    if patterns.size < _ALONE:
        return _sorted(np.arange(patterns.size), standings, patterns)
    # Each thread takes a range of standings, so the sorted ranges only need joining.
    sample = np.sort(standings[:: patterns.size // _SAMPLE])
    edges = [0, *sample[len(sample) * np.arange(1, threads) // threads], int(standings.max()) + 1]

    def sort_range(thread: int) -> Int64s:
        chosen = np.flatnonzero((standings >= edges[thread]) & (standings < edges[thread + 1]))
        return _sorted(chosen, standings, patterns)

    return np.concatenate(control.run(sort_range, threads))


def _sorted(chosen: Int64s, standings: Int64s, patterns: Patterns) -> Int64s:
    """Sorts `chosen` in place.

    Each round packs a pattern's standing so far, its next few tokens and its index into one integer,
    because numpy sorts plain integers several times faster than anything compares rows.
    """
    index_bits = patterns.size.bit_length()
    token_bits = max(int(patterns.tokens.max(initial=0)), 1).bit_length()
    tied, depth = _Tied(np.arange(len(chosen)), standings[chosen]), 0
    while len(tied.places):
        width = (63 - index_bits - int(tied.standings.max()).bit_length()) // token_bits
        keys = np.empty(len(tied.places), np.int64)
        _pack(patterns.bounds, patterns.tokens, chosen, tied, (depth, width, token_bits, index_bits), keys)
        keys.sort()
        depth += width
        left = _unpack(keys, index_bits, patterns.bounds, depth, chosen, tied)
        tied = _Tied(tied.places[:left], tied.standings[:left])
    return chosen


class _Tied(NamedTuple):
    """The places in the result that are not settled, and how their patterns rank so far."""

    places: Int64s
    standings: Int64s


@kernel
def _pack(
    bounds: Int64s,
    tokens: Int32s,
    result: Int64s,
    tied: _Tied,
    layout: tuple[int, int, int, int],
    keys: Int64s,
) -> None:
    depth, width, token_bits, index_bits = layout
    for i in range(len(keys)):
        far, near = tied.places[at(min(i + 16, len(keys) - 1))], tied.places[at(min(i + 8, len(keys) - 1))]
        prefetch(bounds, result[at(far)])
        prefetch(tokens, bounds[at(result[at(near)])] + depth)
        pattern = result[at(tied.places[i])]
        start = bounds[at(pattern)] + depth
        taken = min(width, bounds[at(pattern + 1)] - start)
        key = tied.standings[i]
        for token in range(start, start + taken):
            key = key << token_bits | tokens[at(token)]
        keys[i] = key << (token_bits * (width - taken) + index_bits) | pattern


@kernel
def _unpack(keys: Int64s, index_bits: int, bounds: Int64s, depth: int, result: Int64s, tied: _Tied) -> int:
    """Writes the sorted patterns to their places, and moves those still tied to the front of `tied`."""
    left, standing = 0, -1
    for i, key in enumerate(keys):
        pattern, place = key & ((1 << index_bits) - 1), tied.places[i]
        result[at(place)] = pattern
        as_previous = i > 0 and (keys[i - 1] ^ key) >> index_bits == 0
        as_next = i + 1 < len(keys) and (keys[i + 1] ^ key) >> index_bits == 0
        if (as_previous or as_next) and bounds[at(pattern + 1)] - bounds[at(pattern)] > depth:
            standing += not as_previous
            tied.places[left], tied.standings[left] = place, standing
            left += 1
    return left


@kernel
def _mark(tokens: Int32s, used: Bools) -> None:
    for token in tokens:
        if not used[at(token ^ (token >> 31))]:  # writing only once keeps the threads off each other's cache
            used[at(token ^ (token >> 31))] = True


@kernel
def _spell(found: Found, places: Int32s, continuing: int, scratch: Int64s, tokens: Int32s) -> None:
    for pattern in range(len(found.counts)):
        start, stop = found.bounds[pattern], found.bounds[pattern + 1]
        while start < stop:
            opening = found.tokens[at(start)]
            tokens[at(start)] = places[at(opening ^ (opening >> 31))]
            end = start + 1
            while end < stop and found.tokens[at(end)] >= 0:
                tokens[at(end)] = places[at(found.tokens[at(end)])]
                end += 1
            if end - start > 1:
                _sort(tokens, start, end, scratch)
                for entry in range(start + 1, end if continuing else start):
                    tokens[at(entry)] += continuing
            start = end


@step
def _sort(tokens: Int32s, start: int, stop: int, scratch: Int64s) -> None:
    """Sorts distinct tokens: through a bit set where that is short beside them, else by insertion."""
    if len(scratch) <= (stop - start) * (stop - start) // 8 + 1:
        for entry in range(start, stop):
            scratch[at(tokens[at(entry)] >> 6)] |= 1 << (tokens[at(entry)] & 63)
        for word in range(len(scratch)):
            bits, scratch[word] = scratch[word], 0
            while bits:
                tokens[at(start)] = word * 64 + lowest_bit(bits)
                bits &= bits - 1
                start += 1
        return
    for entry in range(start + 1, stop):
        token = tokens[at(entry)]
        while entry > start and tokens[at(entry - 1)] > token:
            tokens[at(entry)] = tokens[at(entry - 1)]
            entry -= 1
        tokens[at(entry)] = token


@step
def sort_by_count(items: Int32s, counts: Int64s, size: int) -> None:
    """Shell sort, highest count first."""
    gap = size
    while gap > 1:
        gap = gap // 3 + 1 if gap > 8 else 1
        for place in range(gap, size):
            item, count = items[at(place)], counts[at(place)]
            while place >= gap and counts[at(place - gap)] < count:
                items[at(place)], counts[at(place)] = items[at(place - gap)], counts[at(place - gap)]
                place -= gap
            items[at(place)], counts[at(place)] = item, count
