"""Inspects a topic or a file, and yields the lines to print."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from worker.errors import Unavailable, UsageError
from worker.files.json_records import json_values
from worker.files.layouts import choose_layout
from worker.files.options import FileOptions, InputFormat
from worker.files.reading import Content, read_content, transactions_of
from worker.files.transactions import Transactions
from worker.inspection.guessing import guess_fields
from worker.inspection.report import command, path_lines
from worker.inspection.sampling import SAMPLE_RECORDS, Sample, newest_messages, sample_grid, sample_json
from worker.kafka.connection import Connection
from worker.kafka.topics import Topics
from worker.records.fields import Fields
from worker.records.messages import MessageDecoder
from worker.text import printable

Flags = list[tuple[str, str]]

_NOTHING_FITS = (
    "Nothing here looks like items, or like a field with few values. Name them with --items-field or --field."
)


def inspect_topic(
    connection: Connection, topics: Topics, registry: dict[str, str], given: Flags
) -> Iterator[str]:
    """`given` are the flags that lead to the topic."""
    messages = newest_messages(connection, topics.input, topics.group("ingest"))

    def give_up() -> bool:
        raise Unavailable("The schema registry does not answer. Check --schema-registry and its properties.")

    decoder = MessageDecoder(Fields(), registry, topics.input, give_up)
    values, unreadable = decoder.values(messages)
    sample = sample_json(values, decoder.keys(messages))
    yield f"Sampled {len(messages):,} of the newest records in {topics.input}."
    if sample.unreadable:
        is_framed = any(value and value[0] == 0 for value in values)
        advice = " If they are Avro, Protobuf or JSON Schema, pass --schema-registry." * is_framed
        yield printable(
            f"{sample.unreadable:,} are not JSON.{advice} {next(iter(unreadable.values()), ('',))[-1]}"
        )
    if sample.size:
        fields = guess_fields(sample)
        yield from ("", *path_lines(sample, fields), "")
        if fields.items or fields.stored:
            yield from ("This probably fits:", command(["run"], [*given, *fields.flags()]))
        else:
            yield _NOTHING_FITS


def inspect_file(path: Path, options: FileOptions, given: Flags, kafka: Flags) -> Iterator[str]:
    """`given` are the flags that say how the file is written, and `kafka` those that lead to the topic."""
    notes: list[str] = []
    content, flags, question = read_content(path, options, notes), Flags(), "itemsets"
    found = _whole_baskets(content, options, notes)
    if found is None:
        sample = _sample(content)
        fields = guess_fields(sample, is_table=content.grid is not None)
        yield from (f"Sampled the first {sample.size:,} records.", "", *path_lines(sample, fields), "")
        if not fields.items and not fields.stored:
            yield _NOTHING_FITS
            return
        if content.grid:
            options, flags = _by_columns(fields, sample, options)
        else:
            options, flags = replace(options, fields=fields), fields.flags()
        try:
            found = transactions_of(content, options, notes)
        except UsageError as error:
            yield from (printable(f"The file cannot be read this way yet: {error}"), "")
    if found is not None:
        yield from (*map(printable, found.notes), "")
        columns = found.columns
        if columns.sequences.any() and not found.fields.groups and (columns.lengths <= 1).all():
            question = "sequences"
    # A name that starts with a dash would pass for a flag.
    name = f"./{path}" if str(path).startswith("-") and str(path) != "-" else str(path)
    yield from ("This probably fits:", command(["query", question, "--file", name], [*given, *flags]))
    send = ["send", name, "--each-row"] if flags and content.grid else ["send", name]
    yield from ("", "Or, through Kafka:", command(send, [*kafka, *given, *flags]))
    if found is not None:
        yield command(["run"], [*kafka, *(found.fields.flags() if flags else ())])


def _whole_baskets(content: Content, options: FileOptions, notes: list[str]) -> Transactions | None:
    """The transactions, if the file's cells are only items, so that it has no fields to show."""
    if content.format is InputFormat.jsonl:
        return None
    if content.grid is None or not content.grid.head or options.input_format not in (None, InputFormat.long):
        return transactions_of(content, options, notes)
    with suppress(UsageError):
        if choose_layout(content.grid.head, options, content.grid.list_places).items is None:
            return transactions_of(content, options, [*notes])
    return None


def _sample(content: Content) -> Sample:
    if content.grid:
        return sample_grid(content.grid)
    return sample_json(json_values(content.text)[0][:SAMPLE_RECORDS])


def _by_columns(fields: Fields, sample: Sample, options: FileOptions) -> tuple[FileOptions, Flags]:
    """Unlike a record's paths, columns that are not named would be inferred."""
    time, sequence = (path if path in sample.paths else None for path in (fields.timestamp, fields.sequence))
    baskets = fields.baskets or ("",) * bool(fields.items and not sample.paths[fields.items].is_list)
    named = [("--item-column", fields.items), *(("--basket-column", path) for path in baskets)]
    named += [
        (flag, path) for flag, path in (("--time-column", time), ("--sequence-column", sequence)) if path
    ]
    stored = Fields(stored=fields.stored)
    options = replace(options, item_column=fields.items, time_column=time, sequence_column=sequence)
    return replace(options, basket_columns=baskets, fields=stored), named + stored.flags()
