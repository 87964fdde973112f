"""Prints an answer in one of the formats. A reply that is printed as a table or as JSON needs no Arrow."""

import sys
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from worker.errors import UsageError
from worker.output.table import print_table
from worker.text import json_text, printable

if TYPE_CHECKING:
    from worker.engine.answer import Answer

Format = Literal["table", "json", "csv", "spreadsheet", "parquet", "html"]


def check_destination(format: Format) -> None:
    if format == "parquet" and sys.stdout.isatty():
        raise UsageError("Parquet is not text. Send it to a file, as with > results.parquet.")
    if format == "html" and sys.stdout.isatty():
        raise UsageError("A report is a web page. Send it to a file, as with > report.html.")


def print_reply(reply: dict[str, Any], format: Format, most_rows: int | None = None, asked: str = "") -> None:
    """`most_rows` applies to a table. `asked` is the question, which a report repeats."""
    if format == "table":
        print_table(reply | {"results": reply["results"][:most_rows]}, len(reply["results"]))
    elif format == "json":
        print_json(reply)
    elif format == "html":
        from worker.output.report import report

        sys.stdout.buffer.write(report(reply, asked).encode())
    else:
        from worker.engine.answer import Answer

        print_answer(Answer.of_reply(reply), format)


def print_answer(answer: "Answer", format: Format, most_rows: int | None = None, asked: str = "") -> None:
    from worker.engine import replies

    if format == "table":
        print_table(replies.to_dict(answer.head(most_rows)), answer.table.num_rows)
    elif format == "json":
        print_json(msgspec.Raw(replies.to_json(answer)))
    elif format == "html":
        print_reply(replies.to_dict(answer), format, asked=asked)
    else:
        from worker.output import sheets

        for note in answer.facts.get("notes", ()):
            print(f"Note: {printable(note)}", file=sys.stderr)
        sys.stdout.flush()
        sys.stdout.buffer.writelines(
            [sheets.to_parquet(answer)]
            if format == "parquet"
            else sheets.csv_pieces(answer, format == "spreadsheet")
        )
        sys.stdout.buffer.flush()


def print_json(value: object) -> None:
    sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
    print(json_text(value), flush=True)
