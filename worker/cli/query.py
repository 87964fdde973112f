"""pbv query"""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from schemas.request import QUERIES
from worker.cli.options import FieldOptions, FileFlags, KafkaOptions, flag
from worker.cli.request_flags import RequestFlags, read_flags, with_flag_names
from worker.errors import RequestError, UsageError
from worker.output.printing import Format, print_reply

EXAMPLE = """\
  pbv query itemsets --min-support 1% --last 1h
  pbv query rules --file baskets.csv --min-support 0.5% --consequent milk --format csv
  pbv query sequences --limit 20 --min-length 2 --max-gap 7d
  pbv query support --itemsets milk,bread --step 1d
  pbv query compare --last 7d --baseline-from 2026-04-01 --baseline-to 2026-05-01
  pbv query status"""

Type: Any = Literal[tuple(QUERIES)]


def query(
    request: RequestFlags,
    layout: FileFlags,
    fields: FieldOptions,
    kafka: KafkaOptions,
    type: Annotated[Type, typer.Argument(help="What to ask.")] = "itemsets",
    format: Annotated[Format, flag("--format", "json is the reply with its parts joined.")] = "table",
    file: Annotated[Path | None, flag("--file", "Answer from this file, with no broker.", "FILE")] = None,
) -> None:
    """Send a request and print the answer."""
    asked = read_flags(request, type)
    try:
        if file:
            from worker.cli.offline import answer_from_file
            from worker.engine.replies import to_dict

            reply = to_dict(answer_from_file(file, layout.options(fields.fields()), {"type": type, **asked}))
        elif layout != FileFlags():
            raise UsageError("The flags that describe a file need --file.")
        else:
            with kafka.client() as client:
                reply = client.query(type, **asked)
    except RequestError as error:
        raise RequestError(error.code, with_flag_names(error.message)) from None
    print_reply(reply, format)
