"""A reply as a table, under one line that says how far to trust it."""

import shutil
import sys
from collections.abc import Callable
from typing import Any

import typer

from worker.output.facts import what_is_missing, what_was_counted
from worker.output.pictures import history_lines, series_lines
from worker.text import counted, format_size, printable

Row = dict[str, Any]
Columns = dict[str, Callable[[Row], str]]

SHOWN_ROWS = 20

_BAR = 20


def print_table(reply: dict[str, Any], total: int) -> None:
    """The reply holds the first of `total` results."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    results, width = reply["results"], min(shutil.get_terminal_size().columns, 120)
    if reply["type"] == "status":
        unit = "records" if reply.get("has_baskets") else "transactions"
        typer.echo("\n".join(history_lines(results, unit, width)))
        if reply.get("fields"):
            print()
            _print_rows(_FIELD_COLUMNS, reply["fields"])
    else:
        word, colour = ("exact", "green") if reply["exact"] else ("estimate", "yellow")
        typer.echo(f"{typer.style(word, colour, bold=True)} · {_summary(reply, total)}")
        _print_rows(_columns(reply), results)
    if total > len(results):
        typer.secho(
            f"… and {total - len(results):,} more. Show more with --limit N, or use --format csv.", dim=True
        )
    for result in results:
        if result.get("series"):
            typer.secho(f"\n{_pattern(result)}", bold=True)
            print("\n".join(series_lines(result["series"], width)))
    for note in reply.get("notes", ()):
        typer.echo(f"{typer.style('Note:', 'cyan')} {printable(note)}")


def print_update(update: dict[str, Any]) -> None:
    """A watch's update: a line about it, and one for each change."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    heading = printable(f"{update['tick']} {update['watch']}")
    if update["status"] == "error":
        typer.secho(f"{heading} fails: {printable(update['error']['message'])}", fg="red")
        return
    typer.secho(f"{heading} · {_summary(update, len(update['results']))}", bold=True)
    for sign, name, colour in (("+", "added", "green"), ("-", "removed", "red")):
        for pattern in update[name]:
            typer.secho(f"  {sign} {_pattern(pattern)}", fg=colour)


def _summary(reply: dict[str, Any], count: int) -> str:
    results = counted(count, "result") + " (the limit cut more)" * reply["truncated"]
    facts = [results, *what_was_counted(reply)]
    if reply.get("min_count"):
        facts.append(f"min count {reply['min_count']:,}")
    return " · ".join([*facts, *what_is_missing(reply), f"{reply['elapsed_ms']:,} ms"])


def _columns(reply: dict[str, Any]) -> Columns:
    """The pattern comes last, where its width cannot push the figures about."""
    columns: Columns = {"count": lambda row: f"{row['count']:,}"}
    if not reply["exact"]:
        columns["95% bounds"] = lambda row: f"{row['count_low']:,} to {row['count_high']:,}"
    support: Columns = {"support": lambda row: f"{row['support']:.2%}"}
    strength: Columns = {"confidence": _confidence, "lift": lambda row: f"{row['lift']:.2f}"}
    match reply["type"]:
        case "sequences":
            return columns | support | {"sequence": _pattern}
        case "rules":
            return columns | support | strength | {
                "leverage": lambda row: f"{row['leverage']:.4f}",
                "conviction": lambda row: _ratio(row["conviction"], "∞"),
                "rule": _pattern,
            }  # fmt: skip
        case "recommend":
            return columns | strength | {"item": _recommendation}
        case "funnel":
            columns |= support | {
                "conversion": lambda row: "" if row["conversion"] is None else f"{row['conversion']:.1%}",
                "median time": lambda row: _duration(row["median_seconds"]),
                "": lambda row: _bar(row["count"] / max(reply["results"][0]["count"], 1)),
            }
            return columns | {"step": _pattern}
        case "compare":
            support |= {
                "baseline": lambda row: f"{row['baseline_support']:.2%}",
                "growth": lambda row: _ratio(row["growth"], "new"),
                "z": lambda row: f"{row['z']:+.1f}",
            }
    return columns | support | {"items": _pattern}


def _print_rows(columns: Columns, rows: list[Row]) -> None:
    if rows:
        *figures, patterns = ([title, *map(cell, rows)] for title, cell in columns.items())
        template = "".join(f"{{:>{max(map(len, cells))}}}  " for cells in figures) + "{}"
        header, *lines = map(template.format, *figures, patterns)
        typer.secho(header, bold=True)
        print("\n".join(lines))


def _pattern(row: Row) -> str:
    if "elements" in row:
        return " → ".join(map(_items, row["elements"]))
    if "antecedent" in row:
        return f"{_items(row['antecedent'])} ⇒ {_items(row['consequent'])}"
    return _items([row["item"]] if "item" in row else row["items"])


def _recommendation(row: Row) -> str:
    return f"{_pattern(row)}  (because of {_items(row['because'])})" if row["because"] else _pattern(row)


def _items(items: list[str]) -> str:
    text = ", ".join(items)
    if text.count(",") >= len(items):
        text = ", ".join(f'"{item}"' if "," in item else item for item in items)
    return printable(text)


def _confidence(row: Row) -> str:
    bounds = (
        f" ({row['confidence_low']:.0%} to {row['confidence_high']:.0%})" if "confidence_low" in row else ""
    )
    return f"{row['confidence']:.1%}{bounds}"


def _ratio(value: float | None, otherwise: str) -> str:
    return otherwise if value is None else f"{value:.2f}"


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.1f} s"


def _bar(share: float) -> str:
    return ("█" * round(share * _BAR)).ljust(_BAR)


def _commonest(field: Row) -> str:
    return ", ".join(f"{_items([one['value'][:30]])} ({one['count']:,})" for one in field["commonest"][:3])


_FIELD_COLUMNS: Columns = {
    "field": lambda field: printable(field["name"]),
    "values": lambda field: f"{field['values']:,}",
    "size": lambda field: format_size(field["bytes"]) if field["from"] else "catalog",
    "commonest": _commonest,
}
