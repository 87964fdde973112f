"""Seeded synthetic data in the manner of IBM Quest (Agrawal and Srikant, 1994 and 1995).

A pool of planted patterns is drawn first. Each basket or sequence is then filled with patterns from the
pool, picked by weight, each with some of its items left out. The data has Quest's shape, not its bytes.
"""

from typing import NamedTuple

import numpy as np

_BATCH = 100_000
_SHARED = 0.5  # the mean share of a planted itemset that comes from the one before it


class Shape(NamedTuple):
    """Quest's parameters for sequences. All but the first and the last three are means."""

    customers: int  # D
    elements: float  # C, in a sequence
    element_size: float  # T
    pattern_elements: float  # S, in a planted sequence
    pattern_size: float  # I, of a planted itemset
    items: int  # N
    planted_sequences: int = 500
    planted_itemsets: int = 2500


# The SMBR paper's shapes, each with its supports. The paper does not give N. These values are ours,
# chosen so that its supports find patterns.
D3KC6T5S5I5 = Shape(3000, 6, 5, 5, 5, items=100)
D10KC15T10S10I10 = Shape(10_000, 15, 10, 10, 10, items=100)
D8KC10T10S10I8 = Shape(8000, 10, 10, 10, 8, items=500)
SMBR_PAPER = {
    "D3KC6T5S5I5": (D3KC6T5S5I5, (0.05, 0.1, 0.15, 0.2, 0.25)),
    "D10KC15T10S10I10": (D10KC15T10S10I10, (0.65, 0.7, 0.75, 0.8, 0.85)),
    "D8KC10T10S10I8": (D8KC10T10S10I8, (0.05, 0.1, 0.15, 0.2, 0.25)),
}


class _Pool(NamedTuple):
    """Pattern i is `members[bounds[i]:bounds[i + 1]]`. A use of it keeps each with chance `fidelity[i]`."""

    bounds: np.ndarray
    members: np.ndarray
    chances: np.ndarray
    fidelity: np.ndarray

    @classmethod
    def of(cls, rng, patterns):
        sizes, weights = np.array([len(pattern) for pattern in patterns]), rng.exponential(size=len(patterns))
        fidelity = rng.normal(0.75, 0.1, len(patterns)).clip(0.1, 1)
        return cls(np.append(0, sizes.cumsum()), np.concatenate(patterns), weights / weights.sum(), fidelity)

    def pick(self, rng, count):
        return rng.choice(len(self.chances), count, p=self.chances)

    def use(self, rng, picks):
        """The members that the picks keep, in order, and the place in `picks` of each."""
        sizes = np.diff(self.bounds)[picks]
        uses = np.repeat(np.arange(len(picks)), sizes)
        places = np.arange(len(uses)) + (self.bounds[picks] - sizes.cumsum() + sizes)[uses]
        kept = rng.random(len(uses)) < self.fidelity[picks][uses]
        return self.members[places[kept]], uses[kept]


def baskets(count=100_000, *, size=10, pattern_size=4, items=1000, planted=2000, seed=0):
    """Lists of items from 1 to `items`. The defaults are T10I4D100K: `size` is T, and `pattern_size` is I."""
    rng = np.random.default_rng(seed)
    pool, made = _itemsets(rng, planted, pattern_size, items), []
    for first in range(0, count, _BATCH):
        targets = _sizes(rng, size, min(_BATCH, count - first))
        members, owners = _fill(targets, lambda uses: pool.use(rng, pool.pick(rng, uses)))
        made += _lists(owners, members, len(targets), items)
    return made


def sequences(shape, *, seed=0):
    """Lists of elements, which are lists of items from 1 to `shape.items`. No element is empty."""
    rng = np.random.default_rng(seed)
    itemsets = _itemsets(rng, shape.planted_itemsets, shape.pattern_size, shape.items)
    lengths = _sizes(rng, shape.pattern_elements, shape.planted_sequences)
    pool, made = _Pool.of(rng, [itemsets.pick(rng, length) for length in lengths]), []

    def draw(count):
        """Each item comes with how far through its sequence it lies. A use's elements keep their order."""
        elements, uses = pool.use(rng, pool.pick(rng, count))
        moments = np.sort(uses + rng.random(len(uses))) - uses
        members, owners = itemsets.use(rng, elements)
        return np.column_stack((members, moments[owners])), uses[owners]

    for first in range(0, shape.customers, _BATCH // 10):
        lengths = _sizes(rng, shape.elements, min(_BATCH // 10, shape.customers - first))
        members, owners = _fill(lengths * shape.element_size, draw)
        # Dealing a sequence's items out in order of their moments gives elements of about the wanted size.
        by_moment = np.lexsort((members[:, 1], owners))
        totals = np.bincount(owners, minlength=len(lengths))
        ranks = np.arange(len(owners)) - (totals.cumsum() - totals)[owners]
        stops = lengths.cumsum()
        slots = (stops - lengths)[owners] + ranks * lengths[owners] // totals[owners]
        elements = _lists(slots, members[by_moment, 0].astype(np.int64), stops[-1], shape.items)
        made += [list(filter(None, elements[a:b])) for a, b in zip(stops - lengths, stops, strict=True)]
    return made


def _sizes(rng, mean, count):
    return 1 + rng.poisson(mean - 1, count)


def _itemsets(rng, count, size, items):
    popularity, patterns = rng.exponential(size=items), [np.empty(0, np.int64)]
    for wanted in _sizes(rng, size, count).clip(max=items):
        shared = rng.permutation(patterns[-1])[: round(wanted * min(rng.exponential(_SHARED), 1))]
        chances = popularity.copy()
        chances[shared] = 0
        fresh = rng.choice(items, wanted - len(shared), replace=False, p=chances / (chances.sum() or 1))
        patterns.append(np.append(shared, fresh))
    return _Pool.of(rng, patterns[1:])


def _fill(targets, draw):
    """Cuts a stream of uses into rows near the target sizes. Every row gets a use, and no use is split."""
    count = len(targets)
    while True:
        members, uses = draw(count)
        starts = np.flatnonzero(np.diff(uses, prepend=-1))
        sizes = np.diff(starts, append=len(uses))
        rows = np.arange(len(targets))
        stops = np.searchsorted(starts + sizes / 2, targets.cumsum())
        stops = np.maximum.accumulate(np.maximum(stops - rows, 1)) + rows
        if stops[-1] < len(starts):
            row_sizes = np.diff(starts[stops], prepend=0)
            return members[: starts[stops[-1]]], np.repeat(rows, row_sizes)
        count *= 2


def _lists(owners, members, count, items):
    """Each owner's distinct members, ascending and numbered from 1."""
    keys = np.sort(owners * items + members)
    keys = keys[np.diff(keys, prepend=-1) != 0]
    flat = np.arange(1, items + 1).astype(object)[keys % items].tolist()  # one Python integer an item
    edges = np.searchsorted(keys, np.arange(count + 1) * items).tolist()
    return list(map(flat.__getitem__, map(slice, edges, edges[1:])))
