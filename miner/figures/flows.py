"""Sequences as a flow diagram: a column for each place in a pattern, and a ribbon for each step."""

import textwrap
from collections import Counter
from itertools import pairwise

from miner.figures import bars
from miner.figures.parts import (
    COLOURS,
    MUTED,
    Figure,
    Rows,
    count_text,
    faint,
    figure,
    first_of,
    label,
    shortened,
    together,
)

Stop = tuple[int, str]  # a place in a pattern, and the element there

_MOST_RIBBONS = 18
_MOST_PLACES = 4
_LETTERS_ACROSS = 64


def sequences(rows: Rows, exact: bool) -> Figure:
    ribbons, shown = _ribbons(rows)
    if not ribbons:
        return bars.counts(rows, exact)
    stops = list(dict.fromkeys(stop for ribbon in ribbons for stop in ribbon))
    colours = {name: COLOURS[n % len(COLOURS)] for n, name in enumerate(dict.fromkeys(n for _, n in stops))}
    columns = Counter(place for place, _ in stops)
    patterns = [rows[number] for number in ribbons.values()]
    flow = {
        "type": "sankey",
        "arrangement": "fixed",
        "valueformat": ",",
        "textfont": {"shadow": "none", "size": 12.5},
        "node": {
            "label": [_wrapped(name, place, len(columns)) for place, name in stops],
            "color": [colours[name] for _, name in stops],
            "customdata": [label(name) for _, name in stops],
            "hovertemplate": "%{customdata}<extra></extra>",
            "align": "left",
            "line": {"width": 0},
            "thickness": 10,
            "pad": 22,
        },
        "link": {
            "source": [stops.index(source) for source, _ in ribbons],
            "target": [stops.index(target) for _, target in ribbons],
            "value": [row["count"] for row in patterns],
            "color": [faint(colours[name], 0.3 if exact else 0.16) for (_, name), _ in ribbons],
            "line": {"color": faint(MUTED, 0.55), "width": 0 if exact else 0.7},
            "label": [
                f"<b>{label(' → '.join(map(together, row['elements'])))}</b><br>{count_text(row, exact)}"
                for row in patterns
            ],
            "hovertemplate": "%{label}<extra></extra>",
            "customdata": list(ribbons.values()),
        },
    }
    caption = "Read from left to right. A ribbon is as wide as the commonest path through it."
    caption += " Outlined ribbons are estimates." * (not exact)
    return figure([flow], caption + first_of(shown, rows), height=min(200 + 44 * max(columns.values()), 500))


def _wrapped(name: str, place: int, places: int) -> str:
    """The last column's names stand on its left, so they share a gap with those of the column before."""
    width = _LETTERS_ACROSS // (places - 1) // (2 if place >= places - 2 else 1)
    first, *rest = textwrap.wrap(shortened(name, 3 * width), width) or [""]
    return "<br>".join(label(line, width) for line in (first, " ".join(rest)) if line)


def _ribbons(rows: Rows) -> tuple[dict[tuple[Stop, Stop], int], int]:
    """The first result that takes each step, and how many results were looked at.

    One sequence can hold many patterns, so their counts cannot be added up.
    """
    ribbons: dict[tuple[Stop, Stop], int] = {}
    for number, row in enumerate(rows):
        if len(ribbons) >= _MOST_RIBBONS:
            return ribbons, number
        for step in pairwise(enumerate(map(together, row["elements"][:_MOST_PLACES]))):
            ribbons.setdefault(step, number)
    return ribbons, len(rows)
