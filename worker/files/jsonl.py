"""JSON Lines: each line is a record as it would be on a topic, and is checked by the same decoder."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from miner.store.columns import NO_SEQUENCE, Columns, join
from schemas.limits import MAX_RECORD_BYTES
from worker.errors import UsageError
from worker.files.transactions import Record
from worker.files.wording import counted
from worker.records.decoder import Decoded, Decoder, Rejection
from worker.records.fields import KEY, Fields

_BATCH = 1 << 16


@dataclass(frozen=True)
class JsonLines:
    values: list[bytes]
    decoded: Decoded
    fields: Fields
    notes: list[str]

    @property
    def has_times(self) -> bool:
        return bool(self.decoded.timed.any())

    def __len__(self) -> int:
        return len(self.values)

    def columns(self) -> Columns:
        return self.decoded.columns

    def records(self) -> Iterator[Record]:
        hashes, firsts, places = np.unique(self.columns().sequences, return_index=True, return_inverse=True)
        named = [self.values[first] for first in firsts[hashes != NO_SEQUENCE].tolist()]
        keys: list[bytes | None] = [None] * (len(hashes) - len(named))  # NO_SEQUENCE sorts first
        ids = Decoder(self.fields).values_at(self.fields.sequence, named)
        keys += map(str.encode, ids.names.decode(ids.ids[ids.bounds[:-1]]))
        return zip(map(keys.__getitem__, places.tolist()), self.values, strict=True)


def read_jsonl(text: str, fields: Fields, progress: Callable[[float], object]) -> JsonLines:
    """`progress` is told the share read."""
    if any(path == KEY for _, path in fields.paths):
        raise UsageError(f"The lines of a file have no {KEY}. Name a field of the JSON instead.")
    lines = text.encode(errors="replace").split(b"\n")
    values = list(filter(bytes.strip, lines))
    if max(map(len, values), default=0) > MAX_RECORD_BYTES:
        raise UsageError(
            f"Line {lines.index(max(values, key=len)) + 1} is longer than {MAX_RECORD_BYTES:,} bytes, the "
            "limit for a record. Give each transaction its own line."
        )
    decoded = _decode(values, lines, Decoder(fields), progress)
    notes = ["Read as JSON Lines: a transaction per line."]
    if decoded.timed.any() and not decoded.timed.all():
        notes.append(
            f"Found no {fields.timestamp!r} in {counted(int((~decoded.timed).sum()), 'line')}. "
            "Their time is that of sending, or 1970 in a query of the file."
        )
    return JsonLines(values, decoded, fields, notes)


def _decode(
    values: list[bytes], lines: list[bytes], decoder: Decoder, progress: Callable[[float], object]
) -> Decoded:
    parts, timed = [], np.zeros(len(values), np.bool_)
    for start in range(0, len(values), _BATCH):
        batch = decoder.decode(values[start : start + _BATCH])
        if batch.rejected:
            raise UsageError(_complaint(batch.rejected[0], start, lines))
        parts.append(batch.columns.take(batch.columns.offsets))
        timed[start : start + _BATCH] = batch.timed
        progress(start / len(values))
    return Decoded(join(parts)._replace(offsets=np.arange(len(values))), timed, [])


def _complaint(rejection: Rejection, start: int, lines: list[bytes]) -> str:
    numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
    index, message = start + rejection.index, rejection.message
    if not message.isprintable():
        message = repr(message)
    if index == 0 and (rejection.reason == "malformed" or len(numbers) == 1):
        message += " JSON Lines has one whole transaction on each line: jq -c '.[]' makes that from an array."
    return f"Line {numbers[index]}: {message}"
