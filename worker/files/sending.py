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
from worker.files.cells import Cells, Entries, first
from worker.files.transactions import JsonRecords, Rows, Transactions, check_sizes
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
    owners, fields = np.arange(len(found.lines)), found.fields
    if not each_row:
        owners = owners if found.baskets is None else found.baskets
        stored = tuple(one._replace(path=one.name) for one in fields.stored)
        fields = Fields(Fields.items if fields.items else "", stored=stored)
        if taken := {Fields.timestamp, Fields.sequence} & {*fields.names}:
            raise UsageError(f"A record has its own {min(taken)!r}. Rename the field: --field NAME=COLUMN.")
    order = np.lexsort((owners,) if found.times is None else (found.times, owners))
    firsts = order[run_bounds(owners[order])[:-1]]
    members = _members(found, fields, owners, firsts)
    named = [_joined(msgspec.json.encode(path).decode(), ":", texts) for path, texts in members.items()]
    values, keys = _joined("{", _joined(*named, between=","), "}"), pa.nulls(len(firsts), TEXT)
    if (heavy := first(pc.binary_length(values).to_numpy() > MAX_RECORD_BYTES)) is not None:
        raise UsageError(
            f"Line {found.lines[firsts[heavy]]}: the basket takes more than {MAX_RECORD_BYTES:,} bytes, the "
            "limit for a record. Check --basket-column, or pass --each-row."
        )
    if found.sequences is not None:
        ids = found.sequences.take(firsts)
        keys = pc.if_else(ids.filled, ids.values.take(ids.codes), None)
    return Records(_pairs(keys, values), len(values), fields)


def _members(rows: Rows, fields: Fields, owners: Int64s, firsts: Int64s) -> dict[str, Array]:
    """Each record's JSON for each path. `firsts` are the records' earliest rows."""
    members, sizes = {}, np.zeros(len(firsts), np.int64)
    for path, entries in zip(
        (fields.items, *(one.path for one in fields.stored)), (rows.items, *rows.values), strict=True
    ):
        members[path], counts = _lists(entries, owners, len(firsts), bare=path != Fields.items)
        sizes += counts
    check_sizes(sizes, rows.lines[firsts])
    if rows.sequences is not None:
        members[fields.sequence] = _strings(rows.sequences.take(firsts), "null")
    # A worker needs every part of a basket's id. In a file, NA is never one that is there.
    members |= {path: _strings(cells, '"NA"') for path, cells in zip(fields.baskets, rows.keys, strict=False)}
    if rows.times is not None:
        # ISO 8601, since the unit of an epoch number near 1970 cannot be told from its size.
        stamps = pa.array(rows.times[firsts], pa.timestamp("us"))
        stamps = stamps if (rows.times % SECOND).any() else stamps.cast(pa.timestamp("s"))
        members[fields.timestamp] = _joined('"', pc.replace_substring(stamps.cast(TEXT), " ", "T"), 'Z"')
    members.pop("", None)
    return members


def _lists(entries: Entries, owners: Int64s, count: int, bare: bool) -> tuple[Array, Int64s]:
    """Each record's distinct values, and how many they are. If `bare`, a lone one is not put in a list."""
    width = max(len(entries.cells.values), 1)
    pairs = np.sort(owners[entries.rows] * width + entries.cells.codes)
    records, codes = np.divmod(pairs[run_bounds(pairs)[:-1]], width)
    sizes, strings = (
        np.bincount(records, minlength=count),
        _strings(Cells(codes, entries.cells.values), "null"),
    )
    texts = pc.binary_join(pa.LargeListArray.from_arrays(bounds_of(sizes), strings), pa.scalar(",", TEXT))
    return pc.if_else((sizes == 1) & bare, texts, _joined("[", texts, "]")), sizes


def _strings(cells: Cells, empty: str) -> Array:
    texts = (msgspec.json.encode(text) if text else empty for text in cells.values.to_pylist())
    return pa.array(texts, TEXT).take(cells.codes)


def _joined(*parts: Array, between: str = "") -> Array:
    typed = [pa.scalar(part, TEXT) if isinstance(part, str) else part for part in (*parts, between)]
    return pc.binary_join_element_wise(*typed)


def _pairs(keys: Array, values: Array) -> Iterator[tuple[bytes | None, bytes]]:
    for start in range(0, len(values), _BATCH):
        both = (texts[start : start + _BATCH].cast(pa.large_binary()).to_pylist() for texts in (keys, values))
        yield from zip(*both, strict=True)


def _keys_of_json(found: JsonRecords) -> Iterator[bytes | None]:
    hashes, firsts, places = np.unique(found.decoded.sequences, return_index=True, return_inverse=True)
    keys: list[bytes | None] = [None] * int(NO_SEQUENCE in hashes)  # it sorts first
    if named := [found.values[first] for first in firsts[len(keys) :].tolist()]:
        ids = Decoder(found.fields).values_at(found.fields.sequence, named)
        keys += map(str.encode, ids.names.decode(ids.ids[ids.bounds[:-1]]))
    return map(keys.__getitem__, places.tolist())
