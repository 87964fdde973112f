"""Prints a reply in one of the formats."""

import csv
import re
import sys
from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from schemas.reply import RESULTS

Format = Literal["table", "json", "csv"]

# JSON escapes the control characters below the space, but terminals obey these too.
_UNESCAPED_CONTROLS = re.compile("[\x7f-\x9f]")


def print_reply(reply: dict[str, Any], format: Format) -> None:
    if format == "table":
        from worker.output.table import print_table

        print_table(reply)
        return
    sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
    if format == "json":
        print(_json(reply))
        return
    rows = list(_flat_rows(reply["results"]))
    bounds = ("_low", "_high", "series")
    header = (
        list(rows[0])
        if rows
        else [n for n in RESULTS[reply["type"]].__struct_encode_fields__ if not n.endswith(bounds)]
    )
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(zip(*(_cells([row[name] for row in rows]) for name in header), strict=True))


def _flat_rows(results: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """A series becomes a row for each step."""
    for result in results:
        if "series" in result:
            yield from ({"items": result["items"], **point} for point in result["series"])
        else:
            yield result


def _cells(values: list[Any]) -> list[Any]:
    """Items stay a JSON list. That reads back exactly, and a cell that starts with `[` is no formula."""
    if not values or not isinstance(values[0], list):
        return values
    return _escape(msgspec.json.Encoder().encode_lines(values).decode()).split("\n")[:-1]


def _json(value: object) -> str:
    return _escape(msgspec.json.encode(value).decode())


def _escape(text: str) -> str:
    return _UNESCAPED_CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
