"""What all figures share: colours, the frame, and users' text made safe for Plotly."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Row = Mapping[str, Any]
Rows = Sequence[Row]
Trace = dict[str, Any]
Figure = dict[str, Any]

# Each reads on a white page and on a dark one.
COLOURS = ("#5b6cf0", "#12a594", "#e8833a", "#d6569b", "#3b9edb", "#8fae2f", "#9b6ade", "#d4a017")
MAIN, RISING, FALLING = COLOURS[:3]
MUTED = "#8b93a7"
HIDDEN_AXIS = {"visible": False, "fixedrange": True}

_FONT = "Inter, system-ui, -apple-system, 'Segoe UI', sans-serif"
# Plotly reads tags and entities in any text, %{...} as a template, and $...$ as TeX.
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "{": "&#123;", "$": "&#36;"})


def figure(traces: list[Trace], caption: str, *, height: int, **layout: Any) -> Figure:
    """`caption` says how to read the figure. A page shows it beside the picture."""
    frame = {
        "template": {},
        "height": height,
        "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "font": {"family": _FONT, "size": 12.5, "color": "#3c4257"},
        "hoverlabel": {"bgcolor": "#20243a", "bordercolor": "#20243a", "font": {"color": "#ffffff"}},
        "hovermode": "closest",
        "dragmode": False,
        "showlegend": False,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "xaxis": HIDDEN_AXIS,
        "yaxis": HIDDEN_AXIS,
        "meta": {"caption": caption},
    }
    return {"data": traces, "layout": frame | layout}


def axis(**settings: Any) -> dict[str, Any]:
    lines = {"gridcolor": faint(MUTED, 0.18), "zerolinecolor": faint(MUTED, 0.4)}
    return {"fixedrange": True, "automargin": True, "tickfont": {"size": 11.5}, **lines, **settings}


def hovering(texts: Iterable[str], results: Iterable[int]) -> Trace:
    return {"hovertext": list(texts), "hoverinfo": "text", "customdata": list(results)}


def faint(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def shortened(text: str, most: int) -> str:
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[: most + 1])
    return text if len(text) <= most else text[: most - 1] + "…"


def label(text: str, most: int = 90) -> str:
    """Users' text, which Plotly then shows letter for letter."""
    return shortened(text, most).translate(_ESCAPES)


def together(items: Iterable[str]) -> str:
    return " + ".join(items)


def percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.01 or not share else f"{share * 100:.2g}%"


def count_text(row: Row, exact: bool) -> str:
    if exact:
        return f"{row['count']:,}"
    return f"about {row['count']:,} ({row['count_low']:,} to {row['count_high']:,})"


def support_bounds(row: Row, prefix: str = "") -> tuple[float, float]:
    """The bounds of a count, as supports."""
    count, support = row[f"{prefix}count"], row[f"{prefix}support"]
    if not count or row.get(f"{prefix}count_low") is None:
        return support, support
    return row[f"{prefix}count_low"] * support / count, min(row[f"{prefix}count_high"] * support / count, 1)


def first_of(shown: int, rows: Rows) -> str:
    return f" The picture has the first {shown:,} results." if shown < len(rows) else ""
