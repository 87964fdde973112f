"""A file's transactions, in the two forms that are needed: columns to mine, and records to send."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from miner.arrays import Int64s, bounds_of
from miner.durations import SECOND
from miner.store.columns import Columns, sequence_hashes, transactions
from miner.store.names import Names
from schemas.limits import MAX_BASKET_ITEMS, MAX_ITEM_BYTES, MAX_RECORD_BYTES
from worker.errors import UsageError
from worker.files.cells import TEXT, Cells, Texts, first
from worker.files.wording import quoted

Record = tuple[bytes | None, bytes]

_BATCH = 1 << 14


class Transactions(Protocol):
    @property
    def notes(self) -> list[str]:
        """What was inferred or left out, for the user to check."""

    @property
    def has_times(self) -> bool: ...

    def __len__(self) -> int: ...

    def columns(self) -> Columns: ...

    def records(self) -> Iterator[Record]:
        """A key and a JSON value for each transaction. The key is the sequence id."""


@dataclass(frozen=True)
class Baskets:
    """Basket i holds the next `sizes[i]` of the items."""

    sizes: Int64s
    items: Cells
    times: Int64s | None = None
    sequences: Cells | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def gather(cls, items: Cells, owners: Int64s, lines: Int64s, count: int) -> "Baskets":
        """`count` baskets, where item i, from line `lines[i]`, is in basket `owners[i]`."""
        sizes = np.bincount(owners, minlength=count)
        _check_items(items, lines)
        if (crowded := first(sizes > MAX_BASKET_ITEMS)) is not None:
            raise UsageError(
                f"Line {lines[owners == crowded][0]}: the basket has {sizes[crowded]:,} items, and the limit "
                f"is {MAX_BASKET_ITEMS:,}. Check --input-format and --basket-column."
            )
        if (heavy := first(_json_bytes(items, owners, sizes) > MAX_RECORD_BYTES)) is not None:
            raise UsageError(
                f"Line {lines[owners == heavy][0]}: the basket's items take more than {MAX_RECORD_BYTES:,} "
                "bytes, the limit for a record. Check --basket-column, or use shorter names."
            )
        return cls(sizes, items.take(np.argsort(owners, kind="stable")))

    @property
    def has_times(self) -> bool:
        return self.times is not None

    def __len__(self) -> int:
        return len(self.sizes)

    def columns(self) -> Columns:
        columns = transactions(self.sizes, self.items.codes, _names(self.items))
        if self.times is not None:
            columns = columns._replace(times=self.times)
        if self.sequences is not None:
            hashes = sequence_hashes(_names(self.sequences))
            columns = columns._replace(sequences=hashes[self.sequences.codes])
        return columns

    def records(self) -> Iterator[Record]:
        bounds, names = bounds_of(self.sizes), _as_json(self.items.values)
        ids = self.sequences or Cells.of(pa.repeat("", len(self)))
        keys = pc.if_else(pc.equal(ids.values, ""), None, ids.values)
        id_fields = pc.if_else(keys.is_null(), "", _joined(',"sequence":', _as_json(ids.values)))
        for start in range(0, len(self), _BATCH):
            batch, ends = slice(start, start + _BATCH), bounds[start : start + _BATCH + 1]
            items = names.take(self.items.codes[ends[0] : ends[-1]])
            lists = pc.binary_join(pa.LargeListArray.from_arrays(ends - ends[0], items), pa.scalar(",", TEXT))
            time_fields = "" if self.times is None else _time_fields(self.times[batch])
            values = _joined('{"items":[', lists, "]", time_fields, id_fields.take(ids.codes[batch]), "}")
            yield from zip(_as_bytes(keys.take(ids.codes[batch])), _as_bytes(values), strict=True)


def _check_items(items: Cells, lines: Int64s) -> None:
    if (long := first(items.where(pc.greater(pc.binary_length(items.values), MAX_ITEM_BYTES)))) is not None:
        raise UsageError(
            f"Line {lines[long]}: the item {quoted(items[long])} is longer than {MAX_ITEM_BYTES:,} bytes. "
            "Check --delimiter and --item-column, or shorten it."
        )


def _json_bytes(items: Cells, owners: Int64s, sizes: Int64s) -> Int64s:
    """Each basket's size as JSON, or a bound on it if none comes near the limit."""
    # An escape takes up to six bytes.
    bounds = sizes * (6 * int(pc.binary_length(items.values).to_numpy().max(initial=0)) + 3)
    if bounds.max(initial=0) <= MAX_RECORD_BYTES:
        return bounds
    lengths = pc.binary_length(_as_json(items.values)).to_numpy() + 1
    return np.bincount(owners, lengths[items.codes]).astype(np.int64)


def _names(cells: Cells) -> Names:
    return Names.of(cells.values.to_pylist())


def _as_json(texts: Texts) -> Texts:
    return pa.array(map(msgspec.json.encode, texts.to_pylist()), TEXT)


def _as_bytes(texts: Texts) -> list[bytes]:
    return texts.cast(pa.large_binary()).to_pylist()  # type: ignore[no-any-return]


def _time_fields(times: Int64s) -> Texts:
    """ISO 8601, since the unit of an epoch number near 1970 cannot be told from its size."""
    stamps = pa.array(times, pa.timestamp("us"))
    if not (times % SECOND).any():
        stamps = stamps.cast(pa.timestamp("s"))
    return _joined(',"timestamp":"', pc.replace_substring(stamps.cast(TEXT), " ", "T"), 'Z"')


def _joined(*parts: Texts) -> Texts:
    typed = [pa.scalar(part, TEXT) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*typed)
