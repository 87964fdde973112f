"""Decodes a batch of JSON records into columns, and says what is wrong with the others."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from miner.arrays import Bools, Int64s
from miner.errors import InvalidInput
from miner.store.baskets import number_items
from miner.store.columns import Columns, sequence_hashes, transactions
from miner.times import parse_time, parse_times
from schemas.limits import MAX_BASKET_ITEMS, MAX_ITEM_BYTES
from worker.decoding.fields import KEY, Fields, steps_of
from worker.decoding.items import Shape, read_items
from worker.decoding.paths import Leaves, attribute, follow, paths_in, record_type

Reason = Literal["tombstone", "malformed", "missing_items", "invalid_field", "too_large"]

_MOST_PATHS_SHOWN = 30
_EXPLAINED = 20


class Rejection(NamedTuple):
    index: int  # type: ignore[assignment]
    reason: Reason
    message: str


class Decoded(NamedTuple):
    """`columns.offsets` are the indexes of the accepted values. `timed` says which had their own time."""

    columns: Columns
    timed: Bools
    rejected: list[Rejection]


class Decoder:
    def __init__(self, fields: Fields) -> None:
        self.fields = fields
        self.needs_keys = KEY in (fields.items, fields.timestamp, fields.sequence)
        leaves = {
            fields.items: (msgspec.Raw, msgspec.Raw()),
            fields.timestamp: (str | int | float | None, None),
            fields.sequence: (str | int | None, None),
        }
        self._record = record_type(
            {tuple(steps_of(path)): leaf for path, leaf in leaves.items() if path != KEY}
        )
        self._plain = fields.items == Fields.items
        in_a_list = msgspec.Raw if self._plain else self._record
        self._decode = msgspec.json.Decoder(self._record | list[in_a_list]).decode  # type: ignore[valid-type]

    def decode(self, values: Sequence[bytes | None], keys: Sequence[bytes | None] | None = None) -> Decoded:
        batch = _Batch(values, keys or [None] * len(values) * self.needs_keys)
        self._parse(batch)
        columns = self._items(batch)
        timed = np.zeros(len(values), np.bool_)
        if len((leaves := self._first_values(batch, self.fields.timestamp)).values):
            timed[leaves.owners] = True
            columns.times[leaves.owners] = self._times(batch, leaves)
        if len((leaves := self._first_values(batch, self.fields.sequence)).values):
            ids, places = number_items(leaves.values, "A sequence id")
            columns.sequences[leaves.owners] = sequence_hashes(ids)[places]
        if batch.rejected:
            accepted = np.delete(columns.offsets, list(batch.rejected))
            columns, timed = columns.take(accepted), timed[accepted]
        return Decoded(columns, timed, sorted(batch.rejected.values()))

    def _parse(self, batch: "_Batch") -> None:
        records, remaining = batch.records, iter(batch.values)
        while len(records) < len(batch.values):
            try:
                records.extend(map(self._decode, remaining))  # type: ignore[arg-type]
            except (msgspec.DecodeError, UnicodeError, RecursionError, TypeError) as error:
                batch.reject(len(records), *_diagnose(batch.values[len(records)], error))
                records.append(self._record())
        batch.flat = list not in set(map(type, records))
        if self._plain and not batch.flat:
            name = attribute(Fields.items)
            for index, (record, value) in enumerate(zip(records, batch.values, strict=True)):
                if type(record) is list and value:
                    records[index] = self._record(**{name: msgspec.Raw(value.lstrip())})
            batch.flat = True

    def _items(self, batch: "_Batch") -> Columns:
        path, count = self.fields.items, len(batch.values)
        leaves = batch.follow(path)
        if path == KEY:
            leaves = leaves._replace(values=list(map(msgspec.json.encode, leaves.values)))
        shapes, sizes, items, names = read_items(leaves.values)
        if not np.array_equal(leaves.owners, np.arange(count)):
            sizes = np.bincount(leaves.owners, sizes, count).astype(np.int64)
            shapes, of_leaves = np.zeros(count, np.int64), shapes
            shapes[leaves.emptied] = Shape.LIST
            np.maximum.at(shapes, leaves.owners, of_leaves)
        # A lone value is a basket of one in a field that the user chose. In `items` it is more likely "a,b".
        fine = (shapes == Shape.LIST) | ((shapes == Shape.SINGLE) & (not self._plain))
        for index in np.flatnonzero(~fine | (sizes > MAX_BASKET_ITEMS)).tolist():
            batch.reject(index, *self._fault(batch, index, shapes[index], sizes[index]))
        return transactions(sizes, items, names)

    def _fault(self, batch: "_Batch", index: int, shape: int, size: int) -> tuple[Reason, str]:
        path = self.fields.items
        if shape == Shape.ABSENT:
            message = f"There is no field {path!r}."
            if index not in batch.rejected and len(batch.rejected) < _EXPLAINED:
                with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
                    found = paths_in(msgspec.json.decode(batch.values[index] or b""))[:_MOST_PATHS_SHOWN]
                    listed = ", ".join(f"{name!r:.80}" for name in found) or "none"
                    message += f" The record's fields are: {listed}. Name the right one with --items-field."
            return "missing_items", message
        if shape == Shape.TOO_LONG:
            return "too_large", f"An item is longer than the limit of {MAX_ITEM_BYTES} bytes."
        if size > MAX_BASKET_ITEMS:
            return "too_large", f"The basket has {size} items, and the limit is {MAX_BASKET_ITEMS}."
        return "invalid_field", (
            f"{path!r} must be a list of UTF-8 strings or integers. "
            "If it holds objects, add the name of their item field to --items-field, after a dot."
        )

    def _first_values(self, batch: "_Batch", path: str) -> Leaves:
        """For each record that has any, the first value at the path."""
        values, owners, emptied = batch.follow(path)
        if (absent := values.count(None)) == len(values):
            return Leaves([], owners[:0], emptied)
        if absent or not np.diff(owners).all():
            present = np.flatnonzero([value is not None for value in values])
            firsts = present[np.diff(owners[present], prepend=-1) > 0]
            values, owners = [values[place] for place in firsts.tolist()], owners[firsts]
        return Leaves(values, owners, emptied)

    def _times(self, batch: "_Batch", leaves: Leaves) -> Int64s:
        with suppress(InvalidInput):
            return parse_times(leaves.values)
        times = np.zeros(len(leaves.values), np.int64)
        for place, value in enumerate(leaves.values):
            try:
                times[place] = parse_time(value)
            except InvalidInput as error:
                batch.reject(
                    int(leaves.owners[place]), "invalid_field", f"{self.fields.timestamp!r}: {error}"
                )
        return times


class _Batch:
    def __init__(self, values: Sequence[bytes | None], keys: Sequence[bytes | None]) -> None:
        self.values = values
        self.keys = keys
        self.records: list[Any] = []
        self.flat = True
        self.rejected: dict[int, Rejection] = {}

    def reject(self, index: int, reason: Reason, message: str) -> None:
        self.rejected.setdefault(index, Rejection(index, reason, message))

    def follow(self, path: str) -> Leaves:
        if path != KEY:
            return follow(self.records, steps_of(path), self.flat)
        texts = [None if key is None else key.decode(errors="backslashreplace") for key in self.keys]
        return Leaves(texts, np.arange(len(texts)), np.empty(0, np.int64))


def _diagnose(value: bytes | None, error: Exception) -> tuple[Reason, str]:
    if value is None:
        return "tombstone", "The record has no value."
    if isinstance(error, RecursionError):
        return "too_large", "The JSON is nested too deeply."
    if isinstance(error, msgspec.ValidationError):
        return "invalid_field", f"{error}."
    if value.startswith(b"\0"):
        return "malformed", "This is not JSON. If it is in Confluent's wire format, pass --schema-registry."
    return "malformed", f"This is not valid JSON: {error}."
