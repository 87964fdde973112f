"""Supports over time, with their bounds as a band."""

from miner.figures import bars
from miner.figures.parts import (
    COLOURS,
    Figure,
    Row,
    Rows,
    Trace,
    axis,
    count_text,
    faint,
    figure,
    first_of,
    hovering,
    label,
    percent,
    together,
)

_MOST_MARKERS = 45


def supports(rows: Rows, exact: bool) -> Figure:
    if not any(row.get("series") for row in rows):
        return bars.counts(rows, exact)
    shown = list(zip(rows, COLOURS, strict=False))
    bands = [_band(row["series"], colour) for row, colour in shown if not exact]
    lines = [line for number, (row, colour) in enumerate(shown) for line in _lines(row, number, colour)]
    caption = "The share that holds it, step by step, in UTC."
    caption += " A dotted line is an estimate, and the band is its 95% bounds." * (not exact)
    return figure(
        bands + lines,
        caption + first_of(len(shown), rows),
        height=380,
        showlegend=len(shown) > 1,
        xaxis=axis(type="date", showgrid=False),
        yaxis=axis(tickformat=".3~%", rangemode="tozero"),
    )


def _lines(row: Row, number: int, colour: str) -> list[Trace]:
    """A dotted line through all steps, and a solid one over the exact ones. An empty step has no share."""
    series, name = row["series"], together(row["items"])
    texts = [
        f"<b>{label(name)}</b><br>{percent(point['support'])} · {count_text(point, point['exact'])} of "
        f"{point['transactions']:,}<br>from {str(point['from'])[:19].replace('T', ' ')}"
        for point in series
    ]
    shares = [point["support"] if point["transactions"] else None for point in series]
    common: Trace = {"type": "scatter", "x": [point["from"] for point in series], "legendgroup": str(number)}
    common |= {"name": label(name, 40), "cliponaxis": False}
    dotted = {
        "y": shares,
        "mode": "lines+markers",
        "line": {"color": colour, "width": 1.8, "dash": "dot"},
        "marker": {
            "size": 5.5 if len(series) <= _MOST_MARKERS else 2.5,
            "symbol": ["circle" if point["exact"] else "circle-open" for point in series],
        },
        "showlegend": False,
        **hovering(texts, [number] * len(series)),
    }
    solid = {
        "y": [share if point["exact"] else None for share, point in zip(shares, series, strict=True)],
        "mode": "lines",
        "line": {"color": colour, "width": 2.2},
        "hoverinfo": "skip",
    }
    if not any(point["exact"] for point in series):
        return [common | dotted | {"showlegend": True}]
    return [common | dotted, common | solid]


def _band(series: Rows, colour: str) -> Trace:
    points = [point for point in series if point["transactions"]]
    times = [point["from"] for point in points]
    low, high = (
        [min(point["count" if point["exact"] else end] / point["transactions"], 1) for point in points]
        for end in ("count_low", "count_high")
    )
    return {
        "type": "scatter",
        "x": times + times[::-1],
        "y": high + low[::-1],
        "mode": "none",
        "fill": "toself",
        "fillcolor": faint(colour, 0.16),
        "hoverinfo": "skip",
        "showlegend": False,
    }
