"""The options that several commands share."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from worker.client import Client
from worker.errors import UsageError
from worker.files.options import FileOptions, InputFormat
from worker.kafka.connection import DEFAULT_SERVERS
from worker.records.fields import Fields, parse_bins, parse_stored, parse_window


def setting(flag: str, text: str, *aliases: str, **more: Any) -> Any:
    """An option that is also the environment variable PBV_ plus its name."""
    variable = "PBV_" + flag.removeprefix("--").replace("-", "_").upper()
    return typer.Option(flag, *aliases, help=text, envvar=variable, **more)


def flag(name: str, text: str, metavar: str | None = None, *aliases: str) -> Any:
    return typer.Option(name, *aliases, help=text, metavar=metavar)


@dataclass(frozen=True, repr=False)
class KafkaOptions:
    bootstrap_servers: Annotated[
        str | None,
        setting(
            "--bootstrap-servers", "Kafka's address.", "-b", metavar="HOSTS", show_default=DEFAULT_SERVERS
        ),
    ] = None
    topic: Annotated[str, setting("--topic", "The topic of transactions.")] = "transactions"
    name: Annotated[str, setting("--name", "Names the consumer groups and the worker's own topics.")] = "pbv"
    request_topic: Annotated[
        str, setting("--request-topic", "The topic of requests.", show_default="NAME.requests")
    ] = ""
    reply_topic: Annotated[
        str, setting("--reply-topic", "The topic of replies.", show_default="NAME.replies")
    ] = ""
    kafka_property: Annotated[
        list[str] | None,
        typer.Option("-X", help="A librdkafka property. Repeatable.", metavar="KEY=VALUE", envvar="PBV_X"),
    ] = None
    kafka_config: Annotated[
        Path | None,
        setting("--kafka-config", "A file of librdkafka properties, KEY=VALUE a line.", metavar="FILE"),
    ] = None

    def properties(self) -> dict[str, str]:
        found = read_properties(self.kafka_config) if self.kafka_config else {}
        given = enumerate(self.kafka_property or [], 1)
        return found | dict(_property(entry, f"-X number {number}") for number, entry in given)

    def client(self) -> Client:
        topics = {"request_topic": self.request_topic, "reply_topic": self.reply_topic}
        return Client(self.bootstrap_servers, self.topic, self.name, kafka=self.properties(), **topics)


@dataclass(frozen=True, repr=False)
class RegistryOptions:
    schema_registry: Annotated[
        str | None, setting("--schema-registry", "Read Avro, Protobuf and JSON Schema values.", metavar="URL")
    ] = None
    schema_registry_config: Annotated[
        Path | None, setting("--schema-registry-config", "The registry client's properties.", metavar="FILE")
    ] = None

    def properties(self) -> dict[str, str]:
        found = read_properties(self.schema_registry_config) if self.schema_registry_config else {}
        return found | ({"url": self.schema_registry} if self.schema_registry else {})


@dataclass(frozen=True)
class FieldOptions:
    items_field: Annotated[
        str | None,
        setting(
            "--items-field",
            "A JSON record's items: a dotted path, such as order.lines.sku. '' if it has only fields.",
            metavar="PATH",
            show_default=Fields.items,
        ),
    ] = None
    timestamp_field: Annotated[
        str | None,
        setting("--timestamp-field", "Its event time.", metavar="PATH", show_default=Fields.timestamp),
    ] = None
    sequence_field: Annotated[
        str | None,
        setting(
            "--sequence-field",
            "Its sequence id. @key is the record's key.",
            metavar="PATH",
            show_default=Fields.sequence,
        ),
    ] = None
    basket_field: Annotated[
        list[str] | None,
        setting(
            "--basket-field", "Records that agree in it form one transaction. Repeatable.", metavar="PATH"
        ),
    ] = None
    basket_window: Annotated[
        str | None,
        setting(
            "--basket-window",
            "Only records in one such window of the UTC clock do, as in 5m.",
            metavar="DURATION",
        ),
    ] = None
    field: Annotated[
        list[str] | None,
        setting(
            "--field", "Stores a field or column, to filter and mine. Repeatable.", metavar="[NAME=]PATH"
        ),
    ] = None
    bins: Annotated[
        list[str] | None,
        setting("--bins", "Sorts a field's numbers into ranges. Repeatable.", metavar="NAME=100,500"),
    ] = None
    catalog: Annotated[
        Path | None,
        setting("--catalog", "A table of items, whose other columns become fields.", metavar="FILE"),
    ] = None

    def fields(self) -> Fields:
        paths = {
            "items": self.items_field,
            "timestamp": self.timestamp_field,
            "sequence": self.sequence_field,
        }
        # An empty variable looks to the parser like none at all.
        if self.items_field is None and os.environ.get("PBV_ITEMS_FIELD") == "" and self.field:
            paths["items"] = ""
        given: dict[str, Any] = {name: path for name, path in paths.items() if path is not None}
        stored, bins = parse_stored(self.field or (), self.bins or ()), parse_bins(self.bins or ())
        for one in stored:
            bins.pop(one.name, None)
        if bins and not self.catalog:
            raise UsageError(f"--bins names {min(bins)!r:.80}, which needs a --field of that name.")
        return Fields(
            **given,
            catalog=self.catalog,
            catalog_bins=bins,
            baskets=tuple(dict.fromkeys(self.basket_field or ())),
            basket_window_us=parse_window(self.basket_window),
            stored=stored,
            given=frozenset(f"--{name}-field" for name in given),
        )


@dataclass(frozen=True)
class FileFlags:
    input_format: Annotated[
        InputFormat | None, flag("--input-format", "The file's layout, if it is not clear.")
    ] = None
    basket_column: Annotated[
        list[str] | None,
        flag("--basket-column", "Identifies a basket. Repeatable. '' makes each row one.", "NAME"),
    ] = None
    item_column: Annotated[
        str | None, flag("--item-column", "Holds the item. '' reads only fields.", "NAME")
    ] = None
    time_column: Annotated[str | None, flag("--time-column", "Holds the time. '' reads none.", "NAME")] = None
    sequence_column: Annotated[str | None, flag("--sequence-column", "Holds the sequence id.", "NAME")] = None
    time_format: Annotated[
        str | None,
        flag(
            "--time-format",
            "day-first, month-first, year-first, spreadsheet, epoch, or as for strptime.",
            "FORMAT",
        ),
    ] = None
    encoding: Annotated[str | None, flag("--encoding", "The file's encoding, if not UTF-8.", "NAME")] = None
    delimiter: Annotated[
        str | None, flag("--delimiter", "What separates cells, if it is not clear.", "TEXT")
    ] = None

    def options(self, fields: Fields) -> FileOptions:
        given = dict(vars(self))
        baskets = tuple(given.pop("basket_column") or ())
        return FileOptions(basket_columns=baskets, fields=fields, **given)


def refuse_without_file(layout: FileFlags, fields: FieldOptions) -> None:
    """A client cannot change how a worker reads its input. A variable may be meant for the worker."""
    if layout != FileFlags():
        raise UsageError("The flags that describe a file need --file.")
    for name in ("basket_field", "basket_window", "field", "bins", "catalog"):
        if getattr(fields, name) and f"PBV_{name.upper()}" not in os.environ:
            raise UsageError(f"--{name.replace('_', '-')} needs --file. For a topic, pass it to pbv run.")


def read_properties(path: Path) -> dict[str, str]:
    try:
        lines = enumerate(map(str.strip, path.read_text(encoding="utf-8-sig").splitlines()), 1)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", "it is not UTF-8")
        raise UsageError(f"Cannot read {path}: {reason}. Name a text file of KEY=VALUE lines.") from None
    return dict(
        _property(line, f"Line {n} of {path}") for n, line in lines if line and not line.startswith("#")
    )


def _property(entry: str, where: str) -> tuple[str, str]:
    key, equals, value = entry.partition("=")
    if not equals:
        raise UsageError(f"{where} is not KEY=VALUE.")  # the entry is not shown, since it may be a secret
    return key.strip(), value.strip()
