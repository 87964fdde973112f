"""Shows what columns hold."""

from itertools import pairwise

import numpy as np

from miner.store.fields import Split


def named(columns):
    """Each column's items, and its values as field=value, sorted."""
    columns = columns.take(np.arange(columns.size))
    split = Split.of(columns.names)
    fields = [split.fields[place] for place in split.places[columns.items]]
    names = [
        value if field == "items" else f"{field}={value}"
        for field, value in zip(fields, split.values.decode(columns.items), strict=True)
    ]
    return [sorted(names[start:stop]) for start, stop in pairwise(columns.bounds.tolist())]
