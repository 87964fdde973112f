"""Itemsets as a graph: a dot for each item, and a line between two that are in one set."""

from itertools import combinations

import numpy as np

from miner.figures import bars
from miner.figures.parts import (
    COLOURS,
    HIDDEN_AXIS,
    MUTED,
    Figure,
    Rows,
    Trace,
    count_text,
    faint,
    figure,
    first_of,
    hovering,
    label,
    percent,
    shortened,
    together,
)
from miner.figures.placing import HEIGHT_PX, WIDTH_PX, groups, place

Links = dict[tuple[str, str], int]  # the first result that holds both items

_MOST_ITEMS = 30
_MOST_LINKS = 70
_NAME_LENGTH = 22
_THICKNESSES_PX = (1.2, 2.2, 3.5, 5.5)


def itemsets(rows: Rows, exact: bool) -> Figure:
    firsts, links, shown = _choose(rows)
    if not links:
        return bars.counts(rows, exact)
    names = list(firsts)
    ends = np.array([[names.index(item) for item in pair] for pair in links])
    counts = np.array([rows[number]["count"] for number in links.values()], float)
    weights = np.zeros((len(names), len(names)))
    weights[ends[:, 0], ends[:, 1]] = weights[ends[:, 1], ends[:, 0]] = counts / max(counts.max(), 1)
    points = place(weights, np.array([len(shortened(name, _NAME_LENGTH)) for name in names])).round(1)
    dots = {
        "type": "scatter",
        "mode": "markers+text",
        "x": points[:, 0].tolist(),
        "y": points[:, 1].tolist(),
        "text": [label(name, _NAME_LENGTH) for name in names],
        "textposition": "bottom center",
        "cliponaxis": False,
        "marker": {
            "size": (9 + 15 * np.sqrt(weights.sum(1) / weights.sum(1).max())).round(1).tolist(),
            "color": [COLOURS[group % len(COLOURS)] for group in groups(weights)],
            "opacity": 1,
            "line": {"width": 0},
        },
        **hovering((_described(rows, number, exact) for number in firsts.values()), firsts.values()),
    }
    middles = points[ends].mean(1)
    handles = {
        "type": "scatter",
        "mode": "markers",
        "x": middles[:, 0].tolist(),
        "y": middles[:, 1].tolist(),
        "marker": {"size": 14, "opacity": 0},
        **hovering((_described(rows, number, exact) for number in links.values()), links.values()),
    }
    caption = "A line joins items that occur together, and a thicker one means more often."
    caption += " Dashed lines are estimates." * (not exact)
    return figure(
        [*_lines(points[ends], counts, exact), handles, dots],
        caption + first_of(shown, rows),
        height=HEIGHT_PX + 16,
        xaxis=HIDDEN_AXIS | {"range": [0, WIDTH_PX]},
        yaxis=HIDDEN_AXIS | {"range": [0, HEIGHT_PX]},
    )


def _choose(rows: Rows) -> tuple[dict[str, int], Links, int]:
    """The first result that holds each item and each pair, for as many results as stay readable."""
    firsts: dict[str, int] = {}
    links: Links = {}
    for number, row in enumerate(rows):
        items = row["items"][:_MOST_ITEMS]
        if len(items) < 2:
            continue
        if len(firsts.keys() | items) > _MOST_ITEMS or len(links) >= _MOST_LINKS:
            return firsts, links, number
        for item in items:
            firsts.setdefault(item, number)
        for pair in combinations(items, 2):
            links.setdefault(pair, number)
    return firsts, links, len(rows)


def _lines(segments: np.ndarray, counts: np.ndarray, exact: bool) -> list[Trace]:
    """A trace has one thickness, so there is a trace for each."""
    grades = np.round((counts - counts.min()) / max(np.ptp(counts), 1) * (len(_THICKNESSES_PX) - 1))
    return [
        {
            "type": "scatter",
            "mode": "lines",
            "x": [x for ends in segments[grades == grade, :, 0].tolist() for x in (*ends, None)],
            "y": [y for ends in segments[grades == grade, :, 1].tolist() for y in (*ends, None)],
            "line": {"width": width, "color": faint(MUTED, 0.5), "dash": "solid" if exact else "7px,3px"},
            "hoverinfo": "skip",
        }
        for grade, width in enumerate(_THICKNESSES_PX)
    ]


def _described(rows: Rows, number: int, exact: bool) -> str:
    row = rows[number]
    return f"<b>{label(together(row['items']))}</b><br>{percent(row['support'])} · {count_text(row, exact)}"
