"""A file's transactions as records for a topic. The key is the sequence id."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from miner.arrays import Int64s, bounds_of, run_bounds
from miner.durations import SECOND
from miner.host import NO_SEQUENCE, TEXT, Array
from schemas.limits import MAX_RECORD_BYTES
from worker.errors import UsageError
from worker.files.cells import first, joined
from worker.files.transactions import JsonRecords, Transactions, check_sizes, merged
from worker.records.decoder import Decoder
from worker.records.fields import Fields

_BATCH = 1 << 14


class Records(NamedTuple):
    """A worker reads them with `fields`."""

    pairs: Iterator[tuple[bytes | None, bytes]]
    size: int
    fields: Fields


def records_of(found: Transactions, each_row: bool = False) -> Records:
    """JSON goes out as it is. Rows keep their columns' names, and whole baskets have the default ones."""
    if isinstance(found, JsonRecords):
        return Records(zip(_keys_of_json(found), found.values, strict=True), len(found.values), found.fields)
    table, fields = found.table, found.fields
    if not each_row:
        table = merged(table, table["basket"].to_numpy()) if found.fields.groups else table
        stored = tuple(one._replace(path=one.name) for one in fields.stored)
        fields = Fields(Fields.items if fields.items else "", stored=stored)
        if taken := {Fields.timestamp, Fields.sequence} & {*fields.names}:
            raise UsageError(f"A record has its own {min(taken)!r}. Rename the field: --field NAME=COLUMN.")
    members = [joined(_json(path), ":", texts) for path, texts in _members(table, fields).items() if path]
    values = joined("{", joined(*members, between=","), "}")
    if (heavy := first(pc.binary_length(values).to_numpy() > MAX_RECORD_BYTES)) is not None:
        raise UsageError(
            f"Line {table['line'][heavy]}: the basket takes more than {MAX_RECORD_BYTES:,} bytes, the "
            "limit for a record. Check --basket-column, or pass --each-row."
        )
    keys = table["sequence"].cast(TEXT) if "sequence" in table.column_names else pa.nulls(len(table), TEXT)
    return Records(zip(_bytes(keys), _bytes(values), strict=True), len(values), fields)


def _members(table: pa.RecordBatch, fields: Fields) -> dict[str, Array]:
    """Each record's JSON for each path."""
    members, sizes = {}, np.zeros(len(table), np.int64)
    for path, name in [(fields.items, "item"), *((one.path, f"field {one.name}") for one in fields.stored)]:
        members[path], counts = _lists(table[name], bare=path != Fields.items)
        sizes += counts
    check_sizes(sizes, table["line"])
    if "sequence" in table.column_names:
        members[fields.sequence] = _strings(table["sequence"]).fill_null("null")
    # A worker needs every part of a basket's id. In a file, NA is never one that is there.
    members |= {path: _strings(table[f"id {path}"]).fill_null('"NA"') for path in fields.baskets}
    if "time" in table.column_names:
        # ISO 8601, since the unit of an epoch number near 1970 cannot be told from its size.
        has_fractions = (table["time"].cast(pa.int64()).to_numpy() % SECOND).any()
        times = table["time"].cast(pa.timestamp("us" if has_fractions else "s"))
        members[fields.timestamp] = joined('"', pc.replace_substring(times.cast(TEXT), " ", "T"), 'Z"')
    return members


def _lists(lists: Array, bare: bool) -> tuple[Array, Int64s]:
    """Each list's distinct values, and how many they are. If `bare`, a lone one is not put in a list."""
    values, codes = lists.values.dictionary, lists.values.indices.to_numpy()
    pairs = np.sort(lists.value_parent_indices().to_numpy() * len(values) + codes)
    records, codes = np.divmod(pairs[run_bounds(pairs)[:-1]], len(values))
    sizes = np.bincount(records, minlength=len(lists))
    strings = _strings(pa.DictionaryArray.from_arrays(codes, values))
    texts = pc.binary_join(pa.LargeListArray.from_arrays(bounds_of(sizes), strings), pa.scalar(",", TEXT))
    return pc.if_else((sizes == 1) & bare, texts, joined("[", texts, "]")), sizes


def _strings(texts: Array) -> Array:
    return pa.array(map(msgspec.json.encode, texts.dictionary.to_pylist()), TEXT).take(texts.indices)


def _json(text: str) -> str:
    return msgspec.json.encode(text).decode()


def _bytes(texts: Array) -> Iterator[bytes]:
    for start in range(0, len(texts), _BATCH):
        yield from texts[start : start + _BATCH].cast(pa.large_binary()).to_pylist()


def _keys_of_json(found: JsonRecords) -> Iterator[bytes | None]:
    hashes, firsts, places = np.unique(found.columns.sequences, return_index=True, return_inverse=True)
    keys: list[bytes | None] = [None] * int(NO_SEQUENCE in hashes)  # it sorts first
    if named := [found.values[first] for first in firsts[len(keys) :].tolist()]:
        ids = Decoder(found.fields).values_at(found.fields.sequence, named)
        keys += map(str.encode, ids.names.decode(ids.ids[ids.bounds[:-1]]))
    return map(keys.__getitem__, places.tolist())
