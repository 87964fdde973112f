"""Patterns as a sink holds them: a token is an item, or its complement where it opens a later element.

The items of an element ascend.
"""

from miner.arrays import Int32s
from miner.jit import at, step
from miner.search.sink import Sink, reserve


@step
def item_of(token: int) -> int:
    return token ^ (token >> 31)


@step
def last_element(tokens: Int32s, stop: int) -> slice:
    """Where the last element of `tokens[:stop]` is."""
    start = stop - 1
    while start > 0 and tokens[at(start)] >= 0:
        start -= 1
    return slice(start, stop)


@step
def has_item(tokens: Int32s, item: int) -> bool:
    found = False
    for token in tokens:
        found |= item_of(token) == item
    return found


@step
def is_subset(element: Int32s, other: Int32s) -> bool:
    matched = 0
    for token in other:
        matched += item_of(token) == item_of(element[at(matched)])
        if matched == len(element):
            return True
    return False


@step
def is_subsequence(pattern: Int32s, other: Int32s) -> bool:
    left, other_left = len(pattern), len(other)
    while 0 < left <= other_left:
        element, other_element = pattern[last_element(pattern, left)], other[last_element(other, other_left)]
        left -= len(element) * is_subset(element, other_element)
        other_left -= len(other_element)
    return left == 0


@step
def report(sink: Sink, pattern: Int32s, count: int) -> int:
    """Returns where in the sink's tokens the pattern starts, or -1 if the search must halt."""
    start = reserve(sink, count, len(pattern))
    if start >= 0:
        for place, token in enumerate(pattern):
            sink.tokens[at(start + place)] = token
    return start
