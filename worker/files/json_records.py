"""JSON Lines, or one JSON array. Each value is a record as on a topic, and meets the same decoder."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from schemas.limits import MAX_RECORD_BYTES
from worker.errors import UsageError
from worker.files.options import TWINS, FileOptions
from worker.files.transactions import JsonRecords
from worker.records.decoder import Decoder
from worker.records.fields import KEY, Fields
from worker.text import counted, printable

_SAMPLE = 1000
_ARRAY_OF_RECORDS = re.compile(rb"\s*\[\s*[\[{]")


def json_values(text: str) -> tuple[list[bytes], Callable[[int], str]]:
    """The records, and the function that says where one of them stands."""
    data = text.encode(errors="replace")
    if _ARRAY_OF_RECORDS.match(data):
        try:
            elements = msgspec.json.decode(data, type=list[msgspec.Raw])
            return list(map(bytes, elements)), lambda index: f"Record {index + 1} of the array"
        except (msgspec.DecodeError, RecursionError) as error:
            place = re.search(r"\(byte (\d+)\)", str(error))
            line = data.count(b"\n", 0, int(place[1]) if place else len(data) - 1) + 1
            raise UsageError(f"Line {line}: The array is not valid JSON: {error}.") from None
    lines = data.split(b"\n")
    numbers = (number for number, line in enumerate(lines, 1) if line.strip())
    return list(filter(bytes.strip, lines)), lambda index: f"Line {list(numbers)[index]}"


def read_json(text: str, options: FileOptions, notes: list[str]) -> JsonRecords:
    decoder, (values, where) = Decoder(fields := _paths(options)), json_values(text)
    if decoder.needs_keys:
        raise UsageError(f"The records in a file have no {KEY}. Name a field of the JSON instead.")
    _check_sizes(values, where)
    columns, timed, rejected = decoder.decode(values)
    for index, reason, message in rejected[:1]:
        hint = " Give each record one line, or put them all in one array." * (reason == "malformed")
        raise UsageError(f"{where(index)}: {printable(message)}{hint}")
    untimed = int((~timed).sum())
    notes.append(f"Read as JSON: {counted(len(values), 'record' if fields.groups else 'transaction')}.")
    if values and decoder.survey(values[:_SAMPLE]).missing and (survey := decoder.survey(values)).missing:
        raise UsageError(survey.complaint())
    if fields.basket_window_us and untimed == len(values):
        raise UsageError("--basket-window needs times. Name their --timestamp-field.")
    if 0 < untimed < len(values):
        notes.append(
            f"Found no {fields.timestamp!r} in {counted(untimed, 'line')}. "
            "Their time is that of sending, or 1970 in a query of the file."
        )
    return JsonRecords(values, columns, notes, untimed < len(values), fields)


def _paths(options: FileOptions) -> Fields:
    """The flags for columns name paths too."""
    columns = {name: getattr(options, flag) for flag, name in TWINS.items()}
    given: dict[str, Any] = {name: path for name, path in columns.items() if path is not None}
    baskets = (*options.fields.baskets, *filter(None, options.basket_columns))
    return replace(options.fields, **given, baskets=tuple(dict.fromkeys(baskets)))


def _check_sizes(values: Sequence[bytes], where: Callable[[int], str]) -> None:
    if len(longest := max(values, key=len, default=b"")) > MAX_RECORD_BYTES:
        raise UsageError(
            f"{where(values.index(longest))} is longer than {MAX_RECORD_BYTES:,} bytes, the limit for a "
            "record. Give each transaction its own line."
        )
