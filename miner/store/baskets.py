"""Turns Python baskets into columns."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, count
from typing import Any, TypeVar

import msgspec
import numpy as np

from miner.arrays import Bytes, Int32s, Int64s
from miner.errors import InvalidInput
from miner.jit import at, kernel, step
from miner.store.columns import Columns, sequence_hashes, transactions
from miner.store.names import Names
from miner.store.time_columns import parse_times

Item = str | int
T = TypeVar("T")

# MessagePack's tags: the first and the number of those that hold a length, and the last and the number of
# those that a length follows. That takes 4 bytes after the last tag, 2 after the one before, and so on.
_ARRAY, _STRING = (0x90, 16, 0xDD, 2), (0xA0, 32, 0xDB, 3)


def columns_of(
    baskets: Sequence[Iterable[Item]],
    timestamps: Sequence[Any] | None = None,
    sequences: Sequence[Item | None] | None = None,
) -> Columns:
    columns = _of_strings(baskets) or _of_any_items(baskets)
    if timestamps is not None:
        columns = columns._replace(times=parse_times(timestamps))
    if sequences is not None:
        ids, places = number_items(["" if one is None else one for one in sequences], "A sequence id")
        columns = columns._replace(sequences=sequence_hashes(ids)[places])
    return columns


def _of_any_items(baskets: Sequence[Iterable[Item]]) -> Columns:
    if not set(map(type, baskets)) <= {list, tuple}:
        baskets = [item_list(basket, "A basket") for basket in baskets]
    sizes = np.fromiter(map(len, baskets), np.int64, len(baskets))  # type: ignore[arg-type]
    names, items = number_items(list(chain.from_iterable(baskets)), "An item")
    return transactions(sizes, items, names)


def _of_strings(baskets: Sequence[Iterable[Item]]) -> Columns | None:
    """None unless they are collections of strings.

    Encoding them as MessagePack is the quickest way to the strings' bytes, with no Python step for each.
    """
    packed = bytearray()
    try:
        msgspec.msgpack.Encoder().encode_into(list(baskets), packed)
    except (TypeError, ValueError, OverflowError, RecursionError):
        return None
    text, sizes = np.frombuffer(packed, np.uint8), np.empty(len(baskets), np.int64)
    starts, stops = np.empty((2, len(text)), np.int64)
    if (count := _find_strings(text, sizes, starts, stops)) < 0:
        return None
    names, items = Names(text, starts[:count], stops[:count]).distinct()
    return transactions(sizes, items, names)


def refuse_a_matrix(rows: Sequence[Any]) -> None:
    """Rows of nothing but 0 and 1 would otherwise pass as baskets of the items "0" and "1"."""

    def is_a_row(row: Any) -> bool:
        if not (isinstance(row, list | tuple | np.ndarray) and len(row) == len(rows[0]) > 2):
            return False
        return all(isinstance(value, int | np.integer) and 0 <= value <= 1 for value in row)

    if rows and all(map(is_a_row, rows)):
        raise InvalidInput(
            "These rows of 0 and 1 look like a one-hot matrix, but a basket is a list of its items. "
            "Pass them to the question itself, as a data frame or a numpy array."
        )


def item_list(items: Iterable[T], what: str) -> list[T]:
    """Refuses a string, which would otherwise pass as a list of its letters."""
    if isinstance(items, str | bytes | dict) or not isinstance(items, Iterable):
        raise InvalidInput(f"{what} must be a list of items, got {items!r:.80}.")
    return list(items)


def number_items(values: Sequence[Item], what: str) -> tuple[Names, Int32s]:
    """The distinct names among the values, where 1 and "1" are the same, and each value's id."""
    with suppress(TypeError, UnicodeError):  # plain strings need no step in Python for each
        text = np.frombuffer(bytearray("\0".join(values), "utf-8"), np.uint8)  # type: ignore[arg-type]
        if len(stops := np.append(np.flatnonzero(text == 0), len(text))) == len(values):
            return Names(text, np.append(0, stops[:-1] + 1), stops).distinct()
    for kind in set(map(type, values)):
        if kind is bool or not issubclass(kind, str | int | np.integer):
            value = next(value for value in values if type(value) is kind)
            raise InvalidInput(f"{what} must be a string or an integer, got {value!r:.80}.")
    places: defaultdict[Item, int] = defaultdict(count().__next__)
    spellings = np.fromiter(map(places.__getitem__, values), np.int32, len(values))
    names, ids = Names.of(one if isinstance(one, str) else str(int(one)) for one in places).distinct()
    return names, ids[spellings]


@kernel
def _find_strings(text: Bytes, sizes: Int64s, starts: Int64s, stops: Int64s) -> int:
    """In an array of arrays. Returns how many there are, or -1 if those hold anything else."""
    count, position = 0, _header(text, 0, _ARRAY)[1]
    for basket in range(len(sizes)):
        sizes[basket], position = _header(text, position, _ARRAY)
        if sizes[basket] < 0:
            return -1
        for _ in range(sizes[basket]):
            length, position = _header(text, position, _STRING)
            if length < 0:
                return -1
            starts[at(count)], stops[at(count)] = position, position + length
            count, position = count + 1, position + length
    return count


@step
def _header(text: Bytes, position: int, tags: tuple[int, int, int, int]) -> tuple[int, int]:
    """The length of the value at a position, or -1 if it has another tag. And where its content starts."""
    first_short, short_tags, last_long, long_tags = tags
    tag = np.int64(text[at(position)])
    if 0 <= tag - first_short < short_tags:
        return tag - first_short, position + 1  # type: ignore[return-value]
    if not 0 <= last_long - tag < long_tags:
        return -1, position
    length, stop = 0, position + 1 + (4 >> last_long - tag)
    for place in range(position + 1, stop):
        length = length << 8 | text[at(place)]
    return length, stop  # type: ignore[return-value]
