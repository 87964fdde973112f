"""Arrow arrays as the store's names and values, and back, with no Python object for a value."""

from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from miner.arrays import Floats, bounds_of
from miner.store.names import Names
from miner.store.values import Values

# A pyarrow array, chunked or not. pyarrow has no type annotations.
Array: TypeAlias = Any
TEXT = pa.large_string()

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def is_list(array: Array) -> bool:
    return isinstance(array.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def as_text(array: Array) -> Array:
    """Numbers and booleans become their JSON text. Lists stay lists."""
    if is_list(array):
        return array.cast(pa.large_list(TEXT))
    if pa.types.is_dictionary(array.type):
        array = array.cast(pa.dictionary(pa.int64(), TEXT)) if _is_text(array.type.value_type) else array
        return as_text(array.cast(array.type.value_type))
    if not pa.types.is_floating(array.type):
        return array.cast(TEXT)
    # pandas turns a column of ids into floats once one is missing. As text they would get exponents.
    numbers = pc.if_else(pc.is_nan(array), None, array)
    is_whole = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**63))
    return pc.if_else(is_whole, numbers.cast(pa.int64(), safe=False).cast(TEXT), numbers.cast(TEXT))


def names_of(texts: Array) -> Names:
    """A missing text is the empty one. It is a copy, since kernels are compiled for writable arrays."""
    texts = _whole(texts.cast(TEXT))
    if texts.null_count:
        texts = texts.fill_null("")
    _, offsets, text = texts.buffers()
    bounds = (
        np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset) if len(texts) else np.zeros(1, int)
    )
    return Names.end_to_end(
        np.frombuffer(text or b"", np.uint8)[bounds[0] : bounds[-1]].copy(), np.diff(bounds)
    )


def numbers_of(names: Names) -> Floats:
    """What is not a finite number is NaN."""
    texts = names.to_arrow(pa.large_binary())
    try:
        numbers = texts.cast(pa.float64())
    except pa.ArrowInvalid:
        numbers = pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, None).cast(pa.float64())
    found = numbers.to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(found), found, np.nan)


def values_of(array: Array) -> Values:
    """A cell holds no value, one or a list. A missing one is the empty text."""
    bounds = np.arange(len(array) + 1)
    if is_list(array):
        bounds, array = bounds_of(pc.list_value_length(array).fill_null(0).to_numpy()), pc.list_flatten(array)
    if _is_text(array.type) or not len(array):
        return Values(*names_of(as_text(array)).distinct(), bounds)
    encoded = _whole(array if pa.types.is_dictionary(array.type) else array.dictionary_encode())
    names, codes = names_of(as_text(encoded.dictionary)), encoded.indices
    if codes.null_count:
        names, codes = names.extended(Names.of([""])), codes.cast(pa.int64()).fill_null(names.size)
    names, ids = names.distinct()
    return Values(names, ids[codes.to_numpy()], bounds)


def _whole(array: Array) -> Array:
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), TEXT, pa.string_view())
