"""pbv query"""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from schemas.request import QUERIES
from worker.cli.options import FieldOptions, FileFlags, KafkaOptions, flag, refuse_without_file
from worker.cli.request_flags import RequestFlags, command_line, in_flag_names, read_flags
from worker.output.printing import Format, check_destination, print_answer, print_reply
from worker.output.table import SHOWN_ROWS

EXAMPLE = """\
  pbv query itemsets --min-support 1% --last 1h
  pbv query rules --file baskets.csv --min-support 0.5% --consequent milk --format csv
  pbv query sequences --limit 20 --min-length 2 --max-gap 7d
  pbv query support --itemsets milk,bread --step 1d
  pbv query compare --last 7d --baseline-from 2026-04-01 --baseline-to 2026-05-01
  pbv query compare --where level=ERROR --last 1h
  pbv query recommend --basket pasta,beef
  pbv query funnel --steps view,cart,buy --within 1h
  pbv query status"""

Type: Any = Literal[tuple(QUERIES)]


def query(
    request: RequestFlags,
    layout: FileFlags,
    fields: FieldOptions,
    kafka: KafkaOptions,
    type: Annotated[Type, typer.Argument(help="What to ask.")] = "itemsets",
    format: Annotated[
        Format,
        flag(
            "--format", "json is the reply. csv is for programs, spreadsheet for people. html has a picture."
        ),
    ] = "table",
    file: Annotated[Path | None, flag("--file", "Answer from this file, with no broker.", "FILE")] = None,
) -> None:
    """Send a request and print the answer."""
    asked = read_flags(request, type)
    check_destination(format)
    most_rows = SHOWN_ROWS if "limit" in QUERIES[type].__struct_fields__ and "limit" not in asked else None
    command = command_line(["--file", file.name] if file else [], {"type": type, **asked})
    with in_flag_names():
        if file:
            from worker.cli.offline import answer_from_file

            answer = answer_from_file(file, layout.options(fields.fields()), {"type": type, **asked})
            print_answer(answer, format, most_rows, command)
        else:
            refuse_without_file(layout, fields)
            with kafka.client() as client:
                reply = client.query(type, **asked)
            print_reply(reply, format, most_rows, command)
