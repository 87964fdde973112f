"""A figure that stands alone, with no page around it to give it a background and a caption."""

import textwrap

import plotly.graph_objects as go

from miner.figures import draw
from miner.figures.parts import MUTED, Rows

_KINDS_BY_ROW = {
    "Itemset": "itemsets",
    "AssociationRule": "rules",
    "Change": "compare",
    "Support": "support",
    "SequentialPattern": "sequences",
    "Step": "funnel",
    "Recommendation": "recommend",
}
_CAPTION_LETTERS = 100
_CAPTION_PX = 76


def plot(row_name: str, rows: Rows, exact: bool) -> go.Figure:
    figure = go.Figure(draw(_KINDS_BY_ROW[row_name], rows, exact))
    caption = "<br>".join(textwrap.wrap(figure.layout.meta["caption"], _CAPTION_LETTERS))
    return figure.update_layout(
        title={"text": caption, "font": {"size": 12, "color": MUTED}, "x": 0.01, "y": 1, "yanchor": "top"},
        title_pad_t=16,
        margin_t=_CAPTION_PX,
        height=figure.layout.height + _CAPTION_PX,
        paper_bgcolor="#ffffff",
    )
