"""Reads samples, and checks on the way that their columns and both kinds of record say the same."""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from miner.store.columns import Columns
from miner.times import to_datetime
from tests.columns import named
from worker.errors import UsageError
from worker.files.options import FileOptions, InputFormat
from worker.files.reading import read_file
from worker.files.sending import Records, records_of
from worker.records.decoder import Decoder

BASKETS = [["bread", "milk"], ["milk"], ["café", "eggs", "milk"], ["bread", "eggs"]]


class Read(NamedTuple):
    baskets: list[list[str]]
    times: list[str] | None
    keys: list[str | None]
    notes: str


def read(content: str | bytes, name: str = "sample.csv", layout: str | None = None, **flags: Any) -> Read:
    options = FileOptions(InputFormat(layout) if layout else None, **flags)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        found = read_file(path, options)
    columns, records = found.columns, records_of(found)
    keys, sent = _as_received(records)
    expected = transactions(columns)
    assert transactions(sent) == transactions(_as_received(records_of(found, each_row=True))[1]) == expected
    times = [to_datetime(time).isoformat().removesuffix("+00:00") for _, time, _ in expected]
    ids = [key and key.decode() for key in keys]
    baskets = [items for items, _, _ in expected]
    return Read(baskets, times if found.has_times else None, ids, "\n".join(found.notes))


def _as_received(records: Records) -> tuple[tuple[bytes | None, ...], Columns]:
    keys, values = zip(*records.pairs, strict=True)
    decoded = Decoder(records.fields).decode(values)
    assert (decoded.rejected, len(values)) == ([], records.size)
    return keys, decoded.columns


def refusal(content: str | bytes, name: str = "sample.csv", layout: str | None = None, **flags: Any) -> str:
    with pytest.raises(UsageError) as caught:
        read(content, name, layout, **flags)
    message = str(caught.value)
    assert message.isprintable()
    return message


def transactions(columns: Columns) -> list[tuple[list[str], int, int]]:
    """The items, time and sequence of each basket, in order of first appearance."""
    groups: dict[int, list[int]] = {}
    for index, basket in enumerate(columns.baskets.tolist()):
        groups.setdefault(basket or -index, []).append(index)
    items, times, sequences = named(columns), columns.times.tolist(), columns.sequences.tolist()
    return [
        (
            sorted({item for at in group for item in items[at]}),
            min(times[at] for at in group),
            sequences[group[0]],
        )
        for group in groups.values()
    ]
