"""The slow, obvious twin of the sequence miner. A sequence is a list of (time, set of items)."""

from collections import defaultdict

from tests.naive import columns_in


def stored(window):
    """The sequences that a window holds whole, and the weight of each."""
    columns, weight = columns_in(window), 2**window.deepest_level
    names, found = columns.names.decode(columns.items), defaultdict(list)
    for column in sorted(range(columns.size), key=columns.times.__getitem__):
        owner = int(columns.sequences[column])
        if owner and owner % weight == 0:
            items = names[columns.bounds[column] : columns.bounds[column + 1]]
            found[owner].append((int(columns.times[column]) / 1e6, set(items)))
    return list(found.values()), weight


def elements_of(sequence, exclude=(), collapse_repeats=False):
    """(first time, last time, items) of each element."""
    elements = []
    for time, items in sequence:
        left = set(items) - set(exclude)
        if items and not left:
            continue
        first = elements.pop()[0] if collapse_repeats and elements and elements[-1][2] == left else time
        elements.append((first, time, left))
    return elements


def holds(elements, pattern, max_gap=None, adjacent=False):
    def follows(p, q):
        near = max_gap is None or elements[q][0] - elements[p][1] <= max_gap
        return near and (p + 1 == q if adjacent else p < q)

    ends = None
    for element in pattern:
        ends = [
            place
            for place, (_, _, items) in enumerate(elements)
            if items.issuperset(element) and (ends is None or any(follows(end, place) for end in ends))
        ]
    return bool(ends)


def contains(longer, pattern, adjacent):
    if adjacent:
        return holds([(0, 0, set(element)) for element in longer], pattern, adjacent=True)
    rest = iter(longer)
    return all(any(set(element) <= set(other) for other in rest) for element in pattern)


def length(pattern):
    return sum(map(len, pattern))


def frequent(database, min_count, max_gap=None, exclude=(), weight=1, adjacent=False, collapse_repeats=False):
    database = [elements_of(sequence, exclude, collapse_repeats) for sequence in database]
    alphabet = sorted({item for sequence in database for *_, items in sequence for item in items})
    found, prefixes = {}, [((), database)]
    for prefix, holders in prefixes:
        longer = [(*prefix, (item,)) for item in alphabet]
        longer += [
            (*prefix[:-1], (*prefix[-1], item)) for item in alphabet if prefix and item > prefix[-1][-1]
        ]
        for pattern in longer:
            holding = [sequence for sequence in holders if holds(sequence, pattern, max_gap, adjacent)]
            if len(holding) * weight >= min_count:
                found[pattern] = len(holding) * weight
                prefixes.append((pattern, holding))
    return found


def sequences(
    database,
    min_count,
    kind="frequent",
    min_length=1,
    max_length=10**6,
    include=(),
    starts_with=(),
    ends_with=(),
    **mining,
):
    """(elements, count) in the documented order."""
    counts = frequent(database, min_count, **mining)
    of_kind = {}
    for pattern in sorted(counts, key=length, reverse=True):
        rivals = (other for other, n in of_kind.items() if kind == "maximal" or n == counts[pattern])
        if kind == "frequent" or not any(
            contains(other, pattern, mining.get("adjacent")) for other in rivals
        ):
            of_kind[pattern] = counts[pattern]
    found = [
        (pattern, n)
        for pattern, n in of_kind.items()
        if min_length <= length(pattern) <= max_length
        and set(include) <= set().union(*pattern)
        and set(starts_with) <= set(pattern[0])
        and set(ends_with) <= set(pattern[-1])
    ]
    return sorted(found, key=lambda pair: (-pair[1], length(pair[0]), pair[0]))
