"""pbv send"""

from pathlib import Path
from typing import Annotated

import typer

from worker.cli.options import FieldOptions, FileFlags, KafkaOptions
from worker.cli.progress import progress_bar, read_with_progress

EXAMPLE = """\
  pbv send baskets.csv
  pbv send orders.xlsx --basket-column InvoiceNo --item-column Description --time-column InvoiceDate"""


def send(
    file: Annotated[Path, typer.Argument(help="The file, or - for standard input.", metavar="FILE")],
    layout: FileFlags,
    fields: FieldOptions,
    kafka: KafkaOptions,
) -> None:
    """Produce a file's transactions. Nothing is sent unless the whole file can be read."""
    with kafka.client() as client:
        transactions = read_with_progress(file, layout.options(fields.fields()))
        with progress_bar("Sending") as progress:
            sent = client.send_records(transactions.records(), lambda done: progress(done, len(transactions)))
    print(f"Sent {sent:,} transaction{'s' * (sent != 1)} to {kafka.topic}.")
