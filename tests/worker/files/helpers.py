"""Reads samples, and checks on the way that their records and their columns say the same."""

import tempfile
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from miner.store.columns import Columns
from miner.times import to_datetime
from worker.errors import UsageError
from worker.files.options import FileOptions, InputFormat
from worker.files.reading import read_file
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
    columns = found.columns()
    keys, values = zip(*found.records(), strict=True)
    sent = Decoder(options.fields).decode(values)
    assert not sent.rejected
    assert len(found) == columns.size
    assert _baskets(sent.columns) == _baskets(columns)
    assert sent.columns.times.tolist() == columns.times.tolist()
    assert sent.columns.sequences.tolist() == columns.sequences.tolist()
    assert sent.timed.any() == found.has_times
    times = [to_datetime(time).isoformat().removesuffix("+00:00") for time in columns.times.tolist()]
    ids = [key and key.decode() for key in keys]
    return Read(_baskets(columns), times if found.has_times else None, ids, "\n".join(found.notes))


def refusal(content: str | bytes, name: str = "sample.csv", layout: str | None = None, **flags: Any) -> str:
    with pytest.raises(UsageError) as caught:
        read(content, name, layout, **flags)
    message = str(caught.value)
    assert message.isprintable()
    return message


def _baskets(columns: Columns) -> list[list[str]]:
    names = columns.names.decode(columns.items)
    return [sorted(set(names[start:stop])) for start, stop in pairwise(columns.bounds.tolist())]
