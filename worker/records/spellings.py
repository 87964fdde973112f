"""Numbers the values that the walk found. Only distinct ones that are more than plain ASCII meet Python."""

from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from miner.arrays import Int64s, bounds_of, run_bounds
from miner.host import Names, Values
from worker.records.scalars import BACKSLASH

NOT_TEXT = 0xFF  # a byte that UTF-8 never holds


def read_values(spellings: Names, bounds: Int64s) -> Values:
    """A value that is not Unicode becomes the byte `NOT_TEXT`."""
    return _respelled(Values(*spellings.distinct(), bounds), _read_strings)


def read_keys(keys: Sequence[bytes | None]) -> Values:
    """Bytes that are not UTF-8 are spelled out, as in \\xff."""
    present, bounds = [key for key in keys if key is not None], np.arange(len(keys) + 1)
    if len(present) < len(keys):
        bounds = bounds_of(np.array([key is not None for key in keys]))
    return _respelled(
        Values(*_names(present).distinct(), bounds),
        lambda spelled: [key.decode(errors="backslashreplace").encode() for key in spelled],
    )


def holding(names: Names, marks: Int64s) -> Int64s:
    """The names, which lie end to end, that these positions of their text belong to."""
    owners = np.searchsorted(names.stops, marks, side="right")
    return owners[run_bounds(owners)[:-1]]


def _respelled(values: Values, read: Callable[[list[bytes]], list[bytes]]) -> Values:
    names = values.names
    if not len(marks := np.flatnonzero((names.text == BACKSLASH) | (names.text > 127))):
        return values
    unusual = holding(names, marks)
    spans = map(slice, names.starts[unusual].tolist(), names.stops[unusual].tolist())
    both = names.extended(_names(read(list(map(names.text.tobytes().__getitem__, spans)))))
    places = np.arange(names.size)
    places[unusual] = names.size + np.arange(len(unusual))
    distinct, ids = both.take(places).distinct()
    return Values(distinct, ids[values.ids], values.bounds)


def _names(texts: list[bytes]) -> Names:
    sizes = np.fromiter(map(len, texts), np.int64, len(texts))
    return Names.end_to_end(np.frombuffer(bytearray().join(texts), np.uint8), sizes)


def _read_strings(spellings: list[bytes]) -> list[bytes]:
    """JSON strings without their quotes, as UTF-8."""
    try:
        return list(map(str.encode, msgspec.json.decode(b'["%b"]' % b'","'.join(spellings))))
    except (msgspec.DecodeError, UnicodeError):
        if len(spellings) == 1:
            return [bytes([NOT_TEXT])]
        half = len(spellings) // 2
        return _read_strings(spellings[:half]) + _read_strings(spellings[half:])
