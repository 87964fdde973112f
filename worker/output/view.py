"""A reply made ready for a web page: a figure, a table and the facts, in words for someone new to mining.

Every string is plain text, except inside the figure, where users' text is already escaped for Plotly.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec import Struct

from miner.figures import Row, draw, percent
from worker.output.facts import what_is_missing, what_was_counted
from worker.text import counted


class Heading(Struct):
    title: str
    meaning: str


class Cell(Struct, omit_defaults=True):
    """order is what the column sorts by, and null sorts as the highest."""

    text: str
    order: float | None
    bounds: str = ""


class Line(Struct):
    """pattern holds groups of items, each of which leads to the next."""

    pattern: list[list[str]]
    cells: list[Cell]


class View(Struct):
    """threshold is the support that was applied. The first heading is that of the patterns."""

    exact: bool
    truncated: bool
    threshold: float | None
    facts: list[str]
    notes: list[str]
    figure: dict[str, Any]
    headings: list[Heading]
    lines: list[Line]


class _Column(NamedTuple):
    field: str
    title: str
    meaning: str
    spell: Callable[[Any], str]
    missing: str = ""


class _Design(NamedTuple):
    title: str
    meaning: str
    pattern: Callable[[Row], list[list[str]]]
    columns: list[_Column]


def _times(ratio: float) -> str:
    return f"{ratio:,.0f}\N{MULTIPLICATION SIGN}" if ratio >= 100 else f"{ratio:.3g}\N{MULTIPLICATION SIGN}"


def _span(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def _items(row: Row) -> list[list[str]]:
    return [row["items"]]


_WHOLE = "{:,}".format
_COUNT = _Column("count", "Count", "How many of those counted hold all of it.", _WHOLE)
_SUPPORT = _Column("support", "Support", "The count as a share of all that were counted.", percent)
_CHANCES = [
    _Column("confidence", "Confidence", "How often the item after the arrow comes with the others.", percent),
    _Column("lift", "Lift", "How many times likelier that is than usual. 1 means no connection.", _times),
    _COUNT,
]
_SETS = _Design("Items", "Items that are in one transaction together.", _items, [_COUNT, _SUPPORT])
_DESIGNS = {
    "itemsets": _SETS,
    "support": _SETS,
    "rules": _Design(
        "Rule",
        "Where the items before the arrow are, the one after it tends to be too. It need not be the cause.",
        lambda row: [row["antecedent"], row["consequent"]],
        _CHANCES,
    ),
    "recommend": _Design(
        "Because → suggestion",
        "The basket's items that give the reason, and the item that they suggest.",
        lambda row: [row["because"], [row["item"]]],
        _CHANCES,
    ),
    "compare": _SETS._replace(
        columns=[
            _Column("baseline_support", "Baseline", "The share that holds it in the baseline.", percent),
            _SUPPORT,
            _Column("growth", "Growth", "The support divided by the baseline's.", _times, "new"),
            _Column(
                "z", "Evidence", "The z score. Beyond ±4, chance is a poor explanation.", "{:+.1f}".format
            ),
        ]
    ),
    "sequences": _Design(
        "Path",
        "Steps that one customer or visitor took in this order. Items with no arrow between came together.",
        lambda row: row["elements"],
        [_COUNT._replace(meaning="How many customers, visitors or sessions took this path."), _SUPPORT],
    ),
    "funnel": _Design(
        "Step",
        "Each counts only after those above it.",
        _items,
        [
            _COUNT._replace(meaning="How many customers, visitors or sessions got this far."),
            _Column("conversion", "Conversion", "The share of the step before that got here.", percent),
            _Column(
                "median_seconds", "Median time", "Half got here within this, from the first step.", _span
            ),
        ],
    ),
    "status": _Design(
        "Partition",
        "A partition of the input topic.",
        lambda row: [[str(row["partition"])]],
        [
            _Column("transactions", "Transactions", "How many it has read.", _WHOLE),
            _Column("bytes", "Bytes", "The memory that its history takes.", _WHOLE),
            _Column("compressions", "Compressions", "How often older history was halved.", _WHOLE),
        ],
    ),
}


def view_of(reply: dict[str, Any]) -> View:
    design, rows = _DESIGNS[reply["type"]], reply["results"]
    base = reply.get("sequences") or reply["transactions"]
    return View(
        exact=reply["exact"],
        truncated=reply["truncated"],
        threshold=reply["min_count"] / base if reply.get("min_count") and base else None,
        facts=[counted(len(rows), "result"), *what_was_counted(reply), *what_is_missing(reply)],
        notes=reply.get("notes", []),
        figure=draw(reply["type"], rows, reply["exact"]),
        headings=[
            Heading(design.title, design.meaning),
            *(Heading(one.title, one.meaning) for one in design.columns),
        ],
        lines=[
            Line(design.pattern(row), [_cell(row, column, reply["exact"]) for column in design.columns])
            for row in rows
        ],
    )


def _cell(row: Row, column: _Column, exact: bool) -> Cell:
    if (value := row[column.field]) is None:
        return Cell(column.missing, None)
    # A support is as certain as its count, and one side of a comparison may be exact.
    bounded = column.field.replace("support", "count")
    low, high = row.get(f"{bounded}_low"), row.get(f"{bounded}_high")
    if exact or column.field == "z" or (low is not None and low == high):
        return Cell(column.spell(value), value)
    has_bounds = bounded == column.field and low is not None and high is not None
    return Cell(
        f"≈ {column.spell(value)}",
        value,
        f"{column.spell(low)} to {column.spell(high)}" if has_bounds else "",
    )
