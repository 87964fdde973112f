"""Decodes a batch of JSON records into columns, and says what is wrong with the others."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from miner.arrays import Bools, Int64s, sizes_of
from miner.errors import InvalidInput
from miner.host import (
    ITEMS,
    NO_SEQUENCE,
    NO_TIME,
    Columns,
    Values,
    baskets_of,
    binned,
    columns_of_values,
    numbers_of,
    sequence_hashes,
    times_of_texts,
)
from miner.times import parse_time
from schemas.limits import MAX_BASKET_ITEMS, MAX_ITEM_BYTES
from worker.records.fields import KEY, Field, Fields, steps_of
from worker.records.paths import Tree, paths_in
from worker.records.scalars import QUOTE, Doubt
from worker.records.spellings import NOT_TEXT, holding, read_keys, read_values
from worker.records.survey import Survey, listed
from worker.records.walk import BLOCKED, BOOLEAN, FRACTION, HOLLOW, LIST, NESTED, NULL, TEXT, walk

Reason = Literal["tombstone", "malformed", "missing_items", "missing_basket", "invalid_field", "too_large"]
Raw = Sequence[bytes | None]

_EXPLAINED = 20
_SURVEYED_FOR_PATHS = 200
_JSON_ERRORS = (msgspec.DecodeError, UnicodeError, RecursionError)
_TOO_DEEP: tuple[Reason, str] = "too_large", "The JSON is nested too deeply."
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
        fields.check_paths()
        self.fields = fields
        self.needs_keys = any(path == KEY for _, path in fields.paths)
        self._plain = fields.items == Fields.items
        spelled = {path: ".".join(steps_of(path)) for _, path in fields.paths if path != KEY}
        distinct = list(dict.fromkeys(spelled.values()))
        self._places = {path: distinct.index(one) for path, one in spelled.items()}
        self._tree = Tree.of(distinct, bare=fields.items if self._plain else None)

    def decode(
        self, values: Raw, keys: Raw | None = None, default_times: Callable[[], Int64s] | None = None
    ) -> Decoded:
        """`default_times` gives every record's, and is called only if one has no time of its own."""
        fields, batch = self.fields, _Batch(values, keys, self._tree, self._places)
        stored = {ITEMS: self._items(batch)} | {one.name: _field(batch, one) for one in fields.stored}
        columns = columns_of_values(stored)
        for index in batch.unrejected(columns.lengths > MAX_BASKET_ITEMS):
            size = columns.bounds[index + 1] - columns.bounds[index]
            batch.reject(
                index, "too_large", f"The basket has {size} items, and the limit is {MAX_BASKET_ITEMS}."
            )
        times = _times(batch, fields.timestamp)
        if not (timed := times != NO_TIME).all():
            times = np.where(timed, times, default_times() if default_times else 0)
        columns = columns._replace(times=times)
        if batch.has(fields.sequence):
            batch.require(fields.sequence, TEXT, "a string or an integer")
            ids = batch.values(fields.sequence)
            columns = columns._replace(sequences=ids.firsts(sequence_hashes(ids.names), NO_SEQUENCE))
        if fields.groups:
            hashes = [_basket_ids(batch, path) for path in fields.baskets]
            columns = columns._replace(baskets=baskets_of(hashes, times, fields.basket_window_us))
        if batch.rejected:
            accepted = np.delete(columns.offsets, list(batch.rejected))
            columns, timed = columns.take(accepted), timed[accepted]
        return Decoded(columns, timed, sorted(batch.rejected.values()))

    def survey(self, values: Raw, keys: Raw | None = None) -> Survey:
        """A field that is there but null counts as present."""
        batch = _Batch(values, keys, self._tree, self._places)
        sound = np.delete(np.arange(len(values)), list(batch.rejected))
        missing = [one for one in self.fields.expected if not (batch.kinds(one[1])[sound] & ~BLOCKED).any()]
        examples = [values[index] for index in sound[:_SURVEYED_FOR_PATHS].tolist()] if missing else []
        return Survey(len(sound), missing, paths_in(examples))

    def values_at(self, path: str, values: Raw) -> Values:
        """The text at one of the paths. Columns keep only an id's hash."""
        return _Batch(values, None, self._tree, self._places).values(path)

    def _items(self, batch: "_Batch") -> Values:
        if not (path := self.fields.items):
            for index in batch.unrejected(batch.not_objects()):
                batch.reject(index, "invalid_field", "The record must be a JSON object.")
            return Values.none(batch.size)
        kinds = batch.kinds(path)
        advice = "If it holds objects, add the name of their item field to --items-field, after a dot"
        # A lone value is a basket of one in a field that the user chose. In `items` it is more likely "a,b".
        wanted = f"{'a list of strings or integers' if self._plain else 'strings or integers'}. {advice}"
        batch.require(
            path, TEXT | LIST, wanted, also=(kinds == TEXT) & (self._plain and not self.fields.groups)
        )
        # A line with a null item still belongs to its basket. A whole transaction of null is suspect.
        present = TEXT | LIST | HOLLOW | NULL * self.fields.groups
        for index in batch.unrejected(kinds & present == 0):
            batch.reject(index, "missing_items", batch.absence(index, path, "--items-field"))
        return batch.values(path, MAX_ITEM_BYTES)


class _Batch:
    """The records, walked, and what is wrong with them. A record's first fault is the one reported."""

    def __init__(self, values: Raw, keys: Raw | None, tree: Tree, places: dict[str, int]) -> None:
        self.size = len(values)
        self.rejected: dict[int, Rejection] = {}
        self._raw, self._keys, self._places = values, keys, places
        self._read: dict[str, Values] = {}
        self.found = walk(values, tree)
        if self.found.doubts.any() and (respelled := self._settle(self.found.doubts)):
            self.found = walk(list(map(respelled.get, range(len(values)), values)), tree)

    def reject(self, index: int, reason: Reason, message: str) -> None:
        self.rejected.setdefault(index, Rejection(index, reason, message))

    def unrejected(self, chosen: Bools) -> list[int]:
        return [index for index in np.flatnonzero(chosen).tolist() if index not in self.rejected]

    def has(self, path: str) -> bool:
        return bool(path and self.kinds(path).any())

    def kinds(self, path: str) -> Int64s:
        if path == KEY:
            return sizes_of(self.values(KEY).bounds) * TEXT
        return self.found.kinds[self._places[path]]  # type: ignore[no-any-return]

    def not_objects(self) -> Bools:
        ends = np.flatnonzero(self.found.text == 0)[: self.size]
        suspects = self.found.text[np.append(0, ends + 1)[:-1]] != ord("{")
        for index in self.unrejected(suspects):
            suspects[index] = not (self._raw[index] or b"").lstrip().startswith(b"{")
        return suspects  # type: ignore[no-any-return]

    def require(self, path: str, allowed: int, wanted: str, also: Bools | bool = False) -> None:
        """Rejects the records that have something else at the path, or cannot have anything there."""
        kinds = self.kinds(path)
        for index in self.unrejected((kinds & ~(allowed | NULL | HOLLOW | BLOCKED) != 0) | also):
            self.reject(index, "invalid_field", f"{path!r} must be {wanted}.")
        for index in self.unrejected(kinds == BLOCKED) if not allowed & BLOCKED else ():
            message = f"Expected an object or a list of objects at each step on the way to {path!r}."
            self.reject(index, "invalid_field", message)

    def spellings(self, path: str) -> Values:
        """A name for each value, as it stands in the record."""
        if path == KEY:
            return self.values(KEY)
        names = self.found.spellings(self._places[path])
        return Values(names, np.arange(names.size, dtype=np.int32), self.found.bounds[self._places[path]])

    def values(self, path: str, longest: int | None = None) -> Values:
        if path == KEY and KEY not in self._read:
            self._read[KEY] = read_keys(self._keys) if self._keys else Values.none(self.size)
        if path not in self._read:
            place = self._places[path]
            self._read[path] = read_values(self.found.spellings(place), self.found.bounds[place])
        names = (values := self._read[path]).names
        if len(marks := np.flatnonzero(names.text == NOT_TEXT)):
            self.reject_holders(
                values, holding(names, marks), "invalid_field", lambda _: f"{path!r} must be UTF-8."
            )
        if longest and len(long := np.flatnonzero(names.lengths > longest)):
            message = f"A value of {path!r} is longer than the limit of {longest} bytes."
            self.reject_holders(values, long, "too_large", lambda _: message)
        return values

    def reject_holders(self, values: Values, ids: Int64s, reason: Reason, word: Callable[[int], str]) -> None:
        """`word` makes the message, from the id."""
        entries = np.flatnonzero(np.isin(values.ids, ids))
        for index, name in zip(values.owners(entries).tolist(), values.ids[entries].tolist(), strict=True):
            if index not in self.rejected:
                self.reject(index, reason, word(name))

    def absence(self, index: int, path: str, flag: str) -> str:
        if path == KEY:
            return f"The record has no key, which {flag} names."
        message = f"There is no value at {path!r}."
        if len(self.rejected) < _EXPLAINED and self.kinds(path)[index] == 0:
            message += f" The record's fields are: {listed(paths_in([self._raw[index]]))}."
            message += f" Name the right one with {flag}."
        return message

    def _settle(self, doubts: Int64s) -> dict[int, bytes]:
        """Rejects what is not JSON. Returns those with doubtful keys, written with plain ones, each once."""
        doubted, respelled = np.flatnonzero(doubts), {}
        for index, doubt in zip(doubted.tolist(), doubts[doubted].tolist(), strict=True):
            value = self._raw[index]
            try:
                _check(value or b"")
                if doubt == Doubt.KEYS:
                    respelled[index] = msgspec.json.encode(msgspec.json.decode(value or b""))
            except _JSON_ERRORS as error:
                self.reject(index, *_diagnose(value, error))
            if doubt == Doubt.BROKEN:  # if it is JSON after all, only its depth can have stopped the walk
                self.reject(index, *_TOO_DEEP)
        return respelled


def _field(batch: _Batch, field: Field) -> Values:
    """A record that cannot have the field simply has no value for it."""
    wanted = (
        "a value or a list of values. If it holds objects, add one of their names to --field, after a dot"
    )
    batch.require(field.path, ~NESTED, wanted)
    values = batch.values(field.path, MAX_ITEM_BYTES).without_empty()
    if not field.bins:
        return values
    numbers = numbers_of(values.names)
    if len(bad := np.flatnonzero(np.isnan(numbers))):

        def word(name: int) -> str:
            (text,) = values.names.decode(np.array([name]))
            return f"{field.path!r} has --bins, so it must be a number, got {text!r:.80}."

        batch.reject_holders(values, bad, "invalid_field", word)
    return binned(values, numbers, field.bins)


def _basket_ids(batch: _Batch, path: str) -> Int64s:
    batch.require(path, TEXT | FRACTION | BOOLEAN, "a string, a number or a boolean")
    hashes = batch.values(path).id_hashes()
    for index in batch.unrejected(hashes == 0):
        batch.reject(index, "missing_basket", batch.absence(index, path, "--basket-field"))
    return hashes


def _times(batch: _Batch, path: str) -> Int64s:
    """A record without one has `NO_TIME`."""
    if not batch.has(path):
        return np.full(batch.size, NO_TIME)
    batch.require(path, TEXT | FRACTION, "a string or a number")
    values = batch.spellings(path)
    names = values.names
    if path != KEY:
        # With its quotes, a rare spelling is JSON again. Only then can 20270102 be told from "20270102".
        times = times_of_texts(names, None)
        if len(rare := np.flatnonzero(times == NO_TIME)):
            quoted = names.text[names.stops] == QUOTE
            names = names._replace(starts=names.starts - quoted, stops=names.stops + quoted)
            times[rare] = times_of_texts(names.take(rare), _json_time)
    else:
        times = times_of_texts(names)
    found = values.firsts(times, NO_TIME)
    for index in batch.unrejected((found == NO_TIME) & (sizes_of(values.bounds) > 0)):
        name = values.ids[values.bounds[index]]
        text = names.text[names.starts[name] : names.stops[name]].tobytes().decode(errors="replace")
        try:
            (parse_time if path == KEY else _json_time)(text)
        except ValueError as error:
            batch.reject(index, "invalid_field", f"{path!r}: {error}")
    return found


def _json_time(text: str) -> int:
    try:
        return parse_time(msgspec.json.decode(text))
    except msgspec.DecodeError as error:
        raise InvalidInput(f"{error}.") from None


def _diagnose(value: bytes | None, error: Exception) -> tuple[Reason, str]:
    if value is None:
        return "tombstone", "The record has no value."
    if isinstance(error, RecursionError):
        return _TOO_DEEP
    if isinstance(error, msgspec.ValidationError):
        return "invalid_field", f"{error}."
    if value.startswith(b"\0"):
        return "malformed", "This is not JSON. If it is in Confluent's wire format, pass --schema-registry."
    return "malformed", f"This is not valid JSON: {error}."
