"""A reply as a table, under one line that says how far to trust it."""

import shutil
import sys
from collections.abc import Callable
from typing import Any

import typer

from worker.output.pictures import history_lines, series_lines
from worker.text import printable

Row = dict[str, Any]


def print_table(reply: dict[str, Any]) -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    results, width = reply["results"], min(shutil.get_terminal_size().columns, 120)
    if reply["type"] == "status":
        typer.echo("\n".join(history_lines(results, width)))
        return
    verdict = (
        typer.style("exact", "green", bold=True)
        if reply["exact"]
        else typer.style("estimate", "yellow", bold=True)
    )
    typer.echo(f"{verdict} · {_summary(reply)}")
    if results:
        header, *lines = _aligned(_columns(reply), results)
        typer.secho(header, bold=True)
        print("\n".join(lines))
    for result in results:
        if result.get("series"):
            typer.secho(f"\n{_items(result['items'])}", bold=True)
            print("\n".join(series_lines(result["series"], width)))


def _summary(reply: dict[str, Any]) -> str:
    count = len(reply["results"])
    facts = [f"{count:,} result{'s' * (count != 1)}{' (the limit cut more)' * reply['truncated']}"]
    facts.append(f"{reply['transactions']:,} transaction{'s' * (reply['transactions'] != 1)}")
    for name, text in (
        ("baseline_transactions", "{:,} in the baseline"),
        ("sequences", "{:,} sequences"),
        ("min_count", "min count {:,}"),
        ("lost_offsets", "{:,} records lost"),
        ("lag", "{:,} records not yet read"),
    ):
        if reply.get(name):
            facts.append(text.format(reply[name]))
    return " · ".join([*facts, f"{reply['elapsed_ms']:,} ms"])


def _columns(reply: dict[str, Any]) -> dict[str, Callable[[Row], str]]:
    """The pattern comes last, where its width cannot push the figures about."""
    columns: dict[str, Callable[[Row], str]] = {"count": lambda row: f"{row['count']:,}"}
    if not reply["exact"]:
        columns["95% bounds"] = lambda row: f"{row['count_low']:,} to {row['count_high']:,}"
    columns["support"] = lambda row: f"{row['support']:.2%}"
    if reply["type"] == "sequences":
        return columns | {"sequence": lambda row: " → ".join(map(_items, row["elements"]))}
    if reply["type"] == "rules":
        return columns | {
            "confidence": lambda row: f"{row['confidence']:.1%}",
            "lift": lambda row: f"{row['lift']:.2f}",
            "leverage": lambda row: f"{row['leverage']:.4f}",
            "conviction": lambda row: _ratio(row["conviction"], "∞"),
            "rule": lambda row: f"{_items(row['antecedent'])} ⇒ {_items(row['consequent'])}",
        }
    if reply["type"] == "compare":
        columns |= {
            "baseline": lambda row: f"{row['baseline_support']:.2%}",
            "growth": lambda row: _ratio(row["growth"], "new"),
            "z": lambda row: f"{row['z']:+.1f}",
        }
    return columns | {"items": lambda row: _items(row["items"])}


def _aligned(columns: dict[str, Callable[[Row], str]], rows: list[Row]) -> list[str]:
    *figures, patterns = ([title, *map(cell, rows)] for title, cell in columns.items())
    template = "".join(f"{{:>{max(map(len, cells))}}}  " for cells in figures) + "{}"
    return list(map(template.format, *figures, patterns))


def _items(items: list[str]) -> str:
    text = ", ".join(items)
    if text.count(",") >= len(items):
        text = ", ".join(f'"{item}"' if "," in item else item for item in items)
    return printable(text)


def _ratio(value: float | None, otherwise: str) -> str:
    return otherwise if value is None else f"{value:.2f}"
