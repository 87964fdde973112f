"""Decodes a batch of JSON records into columns, and says what is wrong with the others."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from miner.arrays import Bools, Int64s
from miner.errors import InvalidInput
from miner.store.columns import Columns, sequence_hashes, transactions
from miner.store.names import Names
from miner.times import parse_time, parse_times
from schemas.limits import MAX_BASKET_ITEMS, MAX_ITEM_BYTES
from worker.records.fields import KEY, Fields
from worker.records.items import read_items
from worker.records.paths import Tree, paths_in
from worker.records.scalars import Doubt
from worker.records.walk import Found, Shape, walk

Reason = Literal["tombstone", "malformed", "missing_items", "invalid_field", "too_large"]

_MOST_PATHS_SHOWN = 30
_EXPLAINED = 20
_TIME, _SEQUENCE = range(2)
_SINGLES = msgspec.json.Decoder(str | int | float).decode, msgspec.json.Decoder(str | int).decode
_LISTS = msgspec.json.Decoder(list[str | int | float]).decode, msgspec.json.Decoder(list[str | int]).decode
_JSON_ERRORS = (msgspec.DecodeError, UnicodeError, RecursionError)
_BARE = Tree.of(KEY, [], bare_items=True)
_check = msgspec.json.Decoder(msgspec.Raw).decode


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
        self._plain = fields.items == Fields.items
        self._tree = Tree.of(fields.items, [fields.timestamp, fields.sequence], bare_items=self._plain)

    def decode(self, values: Sequence[bytes | None], keys: Sequence[bytes | None] | None = None) -> Decoded:
        batch = _Batch(values, keys or [None] * len(values) * self.needs_keys, self._tree)
        columns = self._items(batch)
        timed = np.zeros(len(values), np.bool_)
        owners, times = batch.field(_TIME, self.fields.timestamp)
        if times:
            timed[owners], columns.times[owners] = True, self._times(batch, owners, times)
        owners, ids = batch.field(_SEQUENCE, self.fields.sequence)
        if ids:
            columns.sequences[owners] = sequence_hashes(Names.of(map(str, ids)))
        if batch.rejected:
            accepted = np.delete(columns.offsets, list(batch.rejected))
            columns, timed = columns.take(accepted), timed[accepted]
        return Decoded(columns, timed, sorted(batch.rejected.values()))

    def sequence_ids(self, values: Sequence[bytes]) -> list[str]:
        """Of accepted values that have one. Columns keep only its hash."""
        return list(map(str, _Batch(values, [], self._tree).field(_SEQUENCE, self.fields.sequence)[1]))

    def _items(self, batch: "_Batch") -> Columns:
        found = batch.found
        if self.fields.items == KEY:
            found = walk(list(map(msgspec.json.encode, batch.key_texts)), _BARE)
            found.shapes[batch.found.shapes == Shape.BLOCKED] = Shape.BLOCKED
        shapes, sizes, items, names = read_items(found)
        # A lone value is a basket of one in a field that the user chose. In `items` it is more likely "a,b".
        fine = (shapes == Shape.LIST) | ((shapes == Shape.SINGLE) & (not self._plain))
        for index in np.flatnonzero(~fine | (sizes > MAX_BASKET_ITEMS)).tolist():
            if index not in batch.rejected:
                batch.reject(index, *self._fault(batch, index, shapes[index], sizes[index]))
        return transactions(sizes, items, names)

    def _fault(self, batch: "_Batch", index: int, shape: int, size: int) -> tuple[Reason, str]:
        path = self.fields.items
        if shape == Shape.ABSENT:
            message = f"There is no field {path!r}."
            if len(batch.rejected) < _EXPLAINED:
                with suppress(*_JSON_ERRORS):
                    found = paths_in(msgspec.json.decode(batch.values[index]))[:_MOST_PATHS_SHOWN]
                    listed = ", ".join(f"{name!r:.80}" for name in found) or "none"
                    message += f" The record's fields are: {listed}. Name the right one with --items-field."
            return "missing_items", message
        if shape == Shape.BLOCKED:
            return "invalid_field", (
                f"Expected an object or a list of objects at each step on the way to {path!r}, "
                f"{self.fields.timestamp!r} and {self.fields.sequence!r}."
            )
        if shape == Shape.TOO_LONG:
            return "too_large", f"An item is longer than the limit of {MAX_ITEM_BYTES} bytes."
        if size > MAX_BASKET_ITEMS:
            return "too_large", f"The basket has {size} items, and the limit is {MAX_BASKET_ITEMS}."
        return "invalid_field", (
            f"{path!r} must be a list of UTF-8 strings or integers. "
            "If it holds objects, add the name of their item field to --items-field, after a dot."
        )

    def _times(self, batch: "_Batch", owners: Int64s, values: list[Any]) -> Int64s:
        with suppress(InvalidInput):
            return parse_times(values)
        times = np.zeros(len(values), np.int64)
        for place, value in enumerate(values):
            try:
                times[place] = parse_time(value)
            except InvalidInput as error:
                batch.reject(int(owners[place]), "invalid_field", f"{self.fields.timestamp!r}: {error}")
        return times


class _Batch:
    """The values, walked, and what is wrong with them."""

    def __init__(self, values: Sequence[bytes | None], keys: Sequence[bytes | None], tree: Tree) -> None:
        self.values: Sequence[Any] = values
        self.rejected: dict[int, Rejection] = {}
        self._keys = keys
        self.found: Found = walk(self.values, tree)
        if self.found.doubts.any() and (respelled := self._settle(self.found.doubts)):
            self.found = walk(list(map(respelled.get, range(len(values)), values)), tree)

    @cached_property
    def key_texts(self) -> list[str | None]:
        return [None if key is None else key.decode(errors="backslashreplace") for key in self._keys]

    def reject(self, index: int, reason: Reason, message: str) -> None:
        self.rejected.setdefault(index, Rejection(index, reason, message))

    def field(self, field: int, path: str) -> tuple[Int64s, list[Any]]:
        """The records that have a usable value at the path, and the first such value of each."""
        if path == KEY:
            owners = np.flatnonzero([text is not None for text in self.key_texts])
            return owners, [text for text in self.key_texts if text is not None]
        starts, stops = self.found.spans[field]
        if not len(owners := np.flatnonzero(stops)):
            return owners, []
        # Each is taken with the byte after it, which becomes the comma.
        spelled = Names(self.found.items.text, starts, stops + 1).take(owners)
        spelled.text[spelled.stops - 1] = ord(",")
        with suppress(*_JSON_ERRORS):
            return owners, _LISTS[field](b"[%b]" % spelled.text[:-1].tobytes())
        read = {}
        for owner in owners.tolist():
            value = self.found.items.text[starts[owner] : stops[owner]].tobytes()
            try:
                read[owner] = _SINGLES[field](value)
            except _JSON_ERRORS as error:
                reason, message = _diagnose(value, error)
                self.reject(owner, reason, f"{path!r}: {message}")
        return np.array(list(read), np.int64), list(read.values())

    def _settle(self, doubts: Int64s) -> dict[int, bytes]:
        """Rejects what is not JSON. Returns those with doubtful keys, written with plain ones, each once."""
        doubted, respelled = np.flatnonzero(doubts), {}
        for index, doubt in zip(doubted.tolist(), doubts[doubted].tolist(), strict=True):
            value = self.values[index]
            try:
                _check(value or b"")
                if doubt == Doubt.BROKEN:
                    raise RecursionError
                if doubt == Doubt.KEYS:
                    respelled[index] = msgspec.json.encode(msgspec.json.decode(value))
            except _JSON_ERRORS as error:
                self.reject(index, *_diagnose(value, error))
        return respelled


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
