"""pbv inspect"""

import re
import sys
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from worker.cli.options import FileFlags, KafkaOptions, RegistryOptions
from worker.errors import UsageError
from worker.kafka.connection import Connection, clear_errors
from worker.kafka.topics import Topics
from worker.records.fields import Fields

EXAMPLE = """\
  pbv inspect -b kafka:9092 --topic orders
  pbv inspect orders.csv"""


def inspect(
    layout: FileFlags,
    kafka: KafkaOptions,
    registry: RegistryOptions,
    file: Annotated[Path | None, typer.Argument(help="A file to look at, in place of the topic.")] = None,
    also_file: Annotated[Path | None, typer.Option("--file", hidden=True)] = None,
) -> None:
    """Show the fields in a sample of records, and the command that probably fits. It changes nothing."""
    from worker.inspection.inspector import inspect_file, inspect_topic

    options = layout.options(Fields())
    if options.named_columns or (file and also_file):
        raise UsageError("pbv inspect takes one file, and finds its columns itself. Leave out their flags.")
    to_topic = _flags(
        bootstrap_servers=kafka.bootstrap_servers,
        kafka_config=kafka.kafka_config,
        topic=kafka.topic,
        name=kafka.name != KafkaOptions.name and kafka.name,
    )
    if path := file or also_file:
        lines = inspect_file(path, options, _flags(**vars(layout)), to_topic)
    elif layout != FileFlags():
        raise UsageError("The flags that describe a file need a file.")
    else:
        # What may be a secret is not printed.
        url = registry.schema_registry and re.sub(r"//[^/]*@", "//", registry.schema_registry)
        to_topic += _flags(schema_registry=url, schema_registry_config=registry.schema_registry_config)
        connection = Connection(kafka.bootstrap_servers, kafka.properties())
        lines = inspect_topic(connection, Topics(kafka.topic, kafka.name), registry.properties(), to_topic)
        if kafka.kafka_property or url != registry.schema_registry:
            lines = chain(lines, ["Add your -X properties and passwords to it."])
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with clear_errors():
        for line in lines:
            print(line)


def _flags(**values: object) -> list[tuple[str, str]]:
    return [(f"--{name.replace('_', '-')}", str(value)) for name, value in values.items() if value]
