"""JSON Lines: each line is a record as it would be on a topic, and is checked by the same decoder."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass

import msgspec
import numpy as np

from miner.store.columns import NO_SEQUENCE, Columns
from schemas.limits import MAX_RECORD_BYTES
from worker.decoding.decoder import Decoded, Decoder
from worker.decoding.fields import KEY, Fields, steps_of
from worker.decoding.paths import follow, record_type
from worker.errors import UsageError
from worker.files.transactions import Record
from worker.files.wording import counted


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
        steps = steps_of(self.fields.sequence)
        record = record_type({tuple(steps): (str | int | None, None)})
        decode = msgspec.json.Decoder(record | list[record]).decode  # type: ignore[valid-type]
        keys = [
            None if one == NO_SEQUENCE else _key(decode(self.values[first]), steps)
            for one, first in zip(hashes.tolist(), firsts.tolist(), strict=True)
        ]
        return zip(map(keys.__getitem__, places.tolist()), self.values, strict=True)


def read_jsonl(text: str, fields: Fields) -> JsonLines:
    if KEY in astuple(fields):
        raise UsageError(f"The lines of a file have no {KEY}. Name a field of the JSON instead.")
    lines = text.encode(errors="replace").split(b"\n")
    values = list(filter(bytes.strip, lines))
    if max(map(len, values), default=0) > MAX_RECORD_BYTES:
        raise UsageError(
            f"Line {lines.index(max(values, key=len)) + 1} is longer than {MAX_RECORD_BYTES:,} bytes, the "
            "limit for a record. Give each transaction its own line."
        )
    decoded = Decoder(fields).decode(values)
    if decoded.rejected:
        raise UsageError(_complaint(decoded, lines, values))
    notes = ["Read as JSON Lines: a transaction per line."]
    if decoded.timed.any() and not decoded.timed.all():
        notes.append(
            f"Found no {fields.timestamp!r} in {counted(int((~decoded.timed).sum()), 'line')}. "
            "Their time is that of sending, or 1970 in a query of the file."
        )
    return JsonLines(values, decoded, fields, notes)


def _complaint(decoded: Decoded, lines: list[bytes], values: list[bytes]) -> str:
    index, reason, message = decoded.rejected[0]
    if not message.isprintable():
        message = repr(message)
    if index == 0 and (reason == "malformed" or (len(values) == 1 and values[0].startswith(b"["))):
        message += " JSON Lines has one whole transaction on each line: jq -c '.[]' makes that from an array."
    others = f" {len(decoded.rejected):,} lines are bad in all." if len(decoded.rejected) > 1 else ""
    return f"Line {lines.index(values[index]) + 1}: {message}{others}"


def _key(record: object, steps: list[str]) -> bytes:
    """The decoder keeps only a hash of the sequence id."""
    return str(next(one for one in follow([record], steps, flat=False).values if one is not None)).encode()
