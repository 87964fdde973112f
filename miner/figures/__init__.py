"""A picture for each kind of answer, shared by notebooks, HTML reports and the explorer.

A figure is the plain data that Plotly draws, so making one does not import Plotly. Each mark's `customdata`
is the number of the result that it shows.
"""

from collections.abc import Callable

from miner.figures import bars, flows, network, trends
from miner.figures.parts import Figure, Row, Rows, figure, percent

__all__ = ["Row", "draw", "percent"]

_DRAWERS: dict[str, Callable[[Rows, bool], Figure]] = {
    "itemsets": network.itemsets,
    "rules": bars.rules,
    "compare": bars.changes,
    "support": trends.supports,
    "sequences": flows.sequences,
    "funnel": bars.funnel,
    "recommend": bars.recommendations,
    "status": bars.levels,
}


def draw(kind: str, rows: Rows, exact: bool) -> Figure:
    """`kind` is a request's type, and `rows` are the results with the fields that a reply gives them."""
    return _DRAWERS[kind](rows, exact) if rows else figure([], "There are no results.", height=120)
