"""pbv send"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from worker.cli.options import FieldOptions, FileFlags, KafkaOptions, flag
from worker.cli.progress import note, progress_bar, read_with_progress
from worker.text import counted

EXAMPLE = """\
  pbv send baskets.csv
  pbv send orders.xlsx --basket-column InvoiceNo --item-column Description --time-column InvoiceDate
  pbv send lines.csv --each-row --field store"""


def send(
    file: Annotated[Path, typer.Argument(help="The file, or - for standard input.", metavar="FILE")],
    layout: FileFlags,
    fields: FieldOptions,
    kafka: KafkaOptions,
    each_row: Annotated[bool, flag("--each-row", "Send each row as a record, not each basket.")] = False,
) -> None:
    """Produce a file's transactions. Nothing is sent unless the whole file can be read."""
    from worker.files.sending import records_of

    with kafka.client() as client:
        records = records_of(read_with_progress(file, layout.options(fields.fields())), each_row)
        with progress_bar("Sending") as progress:
            sent = client.send_records(records.pairs, lambda done: progress(done, records.size))
    noun = "record" if records.fields.groups else "transaction"
    print(f"Sent {counted(sent, noun)} to {kafka.topic}.")
    if flags := [word for pair in records.fields.flags() for word in pair]:
        note(f"A worker reads them with: {shlex.join(flags)}")
    if fields.catalog:
        note("The catalog was not sent. Pass it to pbv run.")
