"""Generated sequences in shapes that Quest's generator lacks: long ones over few items, and text."""

import numpy as np


def _draw(sequences, mean_length, items, skew, stickiness, seed=0):
    """Items follow Zipf's law. With probability `stickiness` an event is the successor of the one before."""
    draw = np.random.default_rng(seed)
    lengths = 1 + draw.negative_binomial(4, 4 / (3 + mean_length), sequences)
    odds = 1 / np.arange(1, items + 1) ** skew
    events = draw.choice(items, lengths.sum(), p=odds / odds.sum())
    successors = np.arange(items) ^ draw.integers(4, size=items)
    for place in np.flatnonzero(draw.random(len(events)) < stickiness):
        events[place] = min(successors[events[place - 1]], items - 1)
    return [one[:, None].tolist() for one in np.split(events, lengths.cumsum()[:-1])]


# By name: how to make it, and the thresholds.
SHAPES = {
    "Proteins": (lambda: _draw(3000, 300, 20, 0.3, 0), (2960,)),
    "Page types": (lambda: _draw(30_000, 13, 17, 0.9, 0.4), (1500, 300)),
    "Long visits": (lambda: _draw(20_000, 35, 3000, 1.0, 0.5), (4000, 2000)),
    "Text": (lambda: _draw(36_000, 22, 14_000, 1.05, 0.1), (3600, 720)),
}
