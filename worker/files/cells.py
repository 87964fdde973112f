"""Many short texts, held as the distinct ones and a code for each, so that each is examined once."""

import unicodedata
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from miner.arrays import Bools, Int32s, Int64s
from miner.host import TEXT, Array


@dataclass(frozen=True)
class Cells:
    """Cell i holds `values[codes[i]]`. The values are distinct, and an empty cell holds ""."""

    codes: Int32s
    values: Array

    @classmethod
    def of(cls, texts: Array) -> "Cells":
        whole = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
        encoded = whole.fill_null("").dictionary_encode()
        return cls(encoded.indices.to_numpy(), encoded.dictionary.cast(TEXT))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, index: int) -> str:
        return str(self.values[self.codes[index]].as_py())

    @property
    def filled(self) -> Bools:
        return self.where(pc.not_equal(self.values, ""))

    @property
    def array(self) -> Array:
        return pa.DictionaryArray.from_arrays(self.codes, self.values, safe=False)

    def where(self, test_of_values: Any) -> Bools:
        return bools(test_of_values)[self.codes]

    def matching(self, pattern: str) -> Bools:
        return matches(self.values, pattern)[self.codes]

    def take(self, chosen: Int64s | Bools) -> "Cells":
        """The chosen cells, with only the values that they use."""
        codes = self.codes[chosen]
        used = np.bincount(codes, minlength=len(self.values)) > 0
        return Cells((np.cumsum(used, dtype=np.int32) - 1)[codes], self.values.filter(used))

    def respelled(self, values: Array) -> "Cells":
        """The cells with a new spelling for each value. Values that become equal merge."""
        merged = Cells.of(values)
        return Cells(merged.codes[self.codes], merged.values)

    def emptied(self, pattern: str) -> "Cells":
        return self.respelled(pc.if_else(matches(self.values, pattern), "", self.values))

    def tidied(self) -> "Cells":
        """`tidy` for every cell. Only text beyond ASCII needs Python."""
        values = pc.utf8_trim_whitespace(self.values)
        foreign = pc.invert(pc.string_is_ascii(values))
        tidied = pa.array(map(tidy, values.filter(foreign).to_pylist()), TEXT)
        return self.respelled(pc.replace_with_mask(values, foreign, tidied))


class Entries(NamedTuple):
    """Cell i is in row `rows[i]`. A row may have any number of them."""

    cells: Cells
    rows: Int64s

    def take(self, chosen: Int64s | Bools) -> "Entries":
        return Entries(self.cells.take(chosen), self.rows[chosen])


def tidy(text: str) -> str:
    """Removes the differences that nobody sees in a cell: outer spaces, kinds of space, composed accents."""
    return unicodedata.normalize("NFC", text.replace("\xa0", " ").replace("\ufeff", "").strip())


def matches(texts: Array, pattern: str) -> Bools:
    """Which texts match as a whole."""
    return bools(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def bools(array: Any) -> Bools:
    return np.asarray(array.to_numpy(zero_copy_only=False), np.bool_)


def first(chosen: Bools) -> int | None:
    return int(chosen.argmax()) if chosen.any() else None


def numbered(keys: Int64s) -> Int64s:
    """Equal keys get one number, in order of first appearance."""
    return np.asarray(pa.array(keys).dictionary_encode().indices, np.int64)


def first_rows(numbers: Int64s) -> Int64s:
    """Where each number that `numbered` gave first appears."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))
