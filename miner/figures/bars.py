"""Figures with a line for each result. Its name stands above it, so long names fit a narrow window."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from miner.figures.parts import (
    FALLING,
    HIDDEN_AXIS,
    MAIN,
    MUTED,
    RISING,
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
    support_bounds,
    together,
)

Bounds = Sequence[tuple[float, float]]

_MOST_LINES = 10
_LINE_PX, _ROOMY_LINE_PX = 43, 62
_NAME_LENGTH = 52
_ESTIMATED = " These are estimates, and the whiskers are their 95% bounds."


def counts(rows: Rows, exact: bool) -> Figure:
    shown = rows[:_MOST_LINES]
    names = [together(row["items"]) if "items" in row else together(row["elements"][0]) for row in shown]
    details = [f"{percent(row['support'])} · {count_text(row, exact)}" for row in shown]
    supports = [row["support"] for row in shown]
    bar = _bars(names, details, supports, exact) | _whiskers(supports, list(map(support_bounds, shown)))
    return _lines(
        names,
        list(map(percent, supports)),
        [bar],
        "The share that holds each." + first_of(len(shown), rows),
        exact,
    )


def rules(rows: Rows, exact: bool) -> Figure:
    names = [f"{together(row['antecedent'])} → {together(row['consequent'])}" for row in rows[:_MOST_LINES]]
    caption = (
        "Grey is how often the item after the arrow occurs in general. Blue is how often with the others."
    )
    return _chances(rows, names, caption, exact)


def recommendations(rows: Rows, exact: bool) -> Figure:
    caption = "Grey is how often an item occurs in general. Blue is how often with these items."
    return _chances(rows, [row["item"] for row in rows[:_MOST_LINES]], caption, exact)


def changes(rows: Rows, exact: bool) -> Figure:
    shown = rows[:_MOST_LINES]
    names = [together(row["items"]) for row in shown]
    before, after = ([row[name] for row in shown] for name in ("baseline_support", "support"))
    details = [
        f"from {percent(row['baseline_support'])} to {percent(row['support'])} · {count_text(row, exact)}"
        for row in shown
    ]
    colours = [RISING if new >= old else FALLING for old, new in zip(before, after, strict=True)]
    start, end = _dots(names, details, before, MUTED, exact), _dots(names, details, after, colours, exact)
    start |= _whiskers(before, [support_bounds(row, "baseline_") for row in shown])
    end |= _whiskers(after, list(map(support_bounds, shown)))
    caption = "Grey is the share in the baseline. Green has risen from there, and orange has fallen."
    traces = [_spans(before, after, colours), start, end]
    values = [f"{percent(old)} → {percent(new)}" for old, new in zip(before, after, strict=True)]
    return _lines(names, values, traces, caption + first_of(len(shown), rows), exact)


def funnel(rows: Rows, exact: bool) -> Figure:
    names = [f"{number}. {together(row['items'])}" for number, row in enumerate(rows, 1)]
    first = max(rows[0]["count"], 1)
    reached = [row["count"] / first for row in rows]
    details = [
        f"{count_text(row, exact)} · {percent(share)} of the first step"
        for row, share in zip(rows, reached, strict=True)
    ]
    bar = _bars(names, details, reached, exact)
    if not exact:
        later = [(row["count_low"] / first, min(row["count_high"] / first, 1)) for row in rows[1:]]
        bar |= _whiskers(reached, [(reached[0], reached[0]), *later])
    lost = _spans(reached, [reached[0], *reached[:-1]], [FALLING] * len(rows), width=0.34)
    caption = "Blue is who got this far, of those who began. Orange is who dropped out just before."
    return _lines(names, list(map(percent, reached)), [lost, bar], caption, exact)


def levels(partitions: Rows, _exact: bool) -> Figure:
    held: Counter[int] = Counter()
    for partition in partitions:
        for level in partition["levels"]:
            held[level["level"]] += level["transactions"]
    numbers = sorted(held)
    names = [f"1 in {1 << number:,} kept" if number else "All kept" for number in numbers]
    details = [f"{held[number]:,} transactions" for number in numbers]
    bar = _bars(names, details, [held[number] / max(held.total(), 1) for number in numbers], exact=True)
    return _lines(names, details, [bar], "The share of history that is stored at each level.", exact=True)


def _chances(rows: Rows, names: list[str], caption: str, exact: bool) -> Figure:
    shown = rows[: len(names)]
    given = [row["confidence"] for row in shown]
    usual = [row["confidence"] / row["lift"] if row["lift"] else 0 for row in shown]
    details = [
        f"{percent(row['confidence'])} of the time, {row['lift']:.3g} times the usual {percent(share)}"
        for row, share in zip(shown, usual, strict=True)
    ]
    end = _dots(names, details, given, MAIN, exact) | _whiskers(given, list(map(_confidence_bounds, shown)))
    traces = [_spans(usual, given, [MAIN] * len(shown)), _dots(names, details, usual, MUTED, exact), end]
    return _lines(names, list(map(percent, given)), traces, caption + first_of(len(shown), rows), exact)


def _confidence_bounds(row: Row) -> tuple[float, float]:
    if row.get("confidence_low") is None:
        return row["confidence"], row["confidence"]
    return row["confidence_low"], row["confidence_high"]


def _lines(names: list[str], values: list[str], traces: list[Trace], caption: str, exact: bool) -> Figure:
    titles = {
        "type": "scatter",
        "mode": "text",
        "x": [0] * len(names),
        "y": [line - 0.36 for line in range(len(names))],
        "text": [
            f"{label(name, _NAME_LENGTH)}  <b>{value}</b>" for name, value in zip(names, values, strict=True)
        ],
        "textposition": "middle right",
        "cliponaxis": False,
        "hoverinfo": "skip",
    }
    return figure(
        [*traces, titles],
        caption + _ESTIMATED * (not exact),
        height=len(names) * (_LINE_PX if len(names) > 5 else _ROOMY_LINE_PX) + 44,
        barmode="overlay",
        margin={"l": 14, "r": 18, "t": 4, "b": 8},
        xaxis=axis(tickformat=".3~%", rangemode="nonnegative", zeroline=False, nticks=6, side="top"),
        yaxis=HIDDEN_AXIS | {"range": [len(names) - 0.6, -0.75]},
    )


def _placed(names: list[str], details: list[str], shares: list[float]) -> Trace:
    texts = (f"<b>{label(name)}</b><br>{detail}" for name, detail in zip(names, details, strict=True))
    return {"x": shares, "y": list(range(len(shares))), **hovering(texts, range(len(shares)))}


def _bars(names: list[str], details: list[str], shares: list[float], exact: bool) -> Trace:
    hatching = {"shape": "" if exact else "/", "fgcolor": MAIN, "bgcolor": faint(MAIN, 0.35), "size": 6}
    marker = {"color": MAIN, "cornerradius": 3, "pattern": hatching}
    return {
        "type": "bar",
        "orientation": "h",
        "width": 0.34,
        "marker": marker,
        **_placed(names, details, shares),
    }


def _dots(names: list[str], details: list[str], shares: list[float], colour: Any, exact: bool) -> Trace:
    marker = {"color": colour, "size": 11, "symbol": "circle" if exact else "circle-open"}
    marker["line"] = {"width": 0 if exact else 2.5}
    placed = _placed(names, details, shares)
    return {"type": "scatter", "mode": "markers", "marker": marker, "cliponaxis": False, **placed}


def _spans(starts: list[float], ends: list[float], colours: list[str], width: float = 0.11) -> Trace:
    return {
        "type": "bar",
        "orientation": "h",
        "base": starts,
        "x": [end - start for start, end in zip(starts, ends, strict=True)],
        "y": list(range(len(starts))),
        "width": width,
        "marker": {"color": [faint(colour, 0.3) for colour in colours], "cornerradius": 3},
        "hoverinfo": "skip",
    }


def _whiskers(shares: list[float], bounds: Bounds) -> Trace:
    if all(low == high for low, high in bounds):
        return {}
    pairs = list(zip(shares, bounds, strict=True))
    lengths = {
        "array": [high - share for share, (_, high) in pairs],
        "arrayminus": [share - low for share, (low, _) in pairs],
    }
    return {"error_x": {**lengths, "color": MUTED, "thickness": 1.2, "width": 4}}
