"""Many short texts, held as the distinct ones and a code for each, so that each is examined once."""

import unicodedata
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from miner.arrays import Bools, Int32s, Int64s
from miner.host import TEXT, Array
from worker.errors import UsageError
from worker.files.wording import quoted


@dataclass(frozen=True)
class Cells:
    """Cell i stands on line `lines[i]` and holds `values[codes[i]]`. A line may have any number of them.

    The values are distinct, and none is empty or unused. `column` names them in an error.
    """

    lines: Int64s
    codes: Int32s
    values: Array
    column: str = ""

    @classmethod
    def of(cls, lines: Int64s, texts: Array) -> "Cells":
        """An empty or missing text is no cell."""
        codes, values = encoded(texts)
        cells = cls(lines, codes, values)
        return cells.take(cells.where(pc.not_equal(values, "")))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, index: int) -> str:
        return str(self.values[self.codes[index]].as_py())

    def where(self, test_of_values: Any) -> Bools:
        return np.asarray(test_of_values, np.bool_).take(self.codes)

    def matching(self, pattern: str) -> Bools:
        return self.where(matches(self.values, pattern))

    def refuse(self, bad: Bools, problem: str) -> None:
        """If any cell is bad, the error gives the first one's line and text, and then the problem."""
        if (cell := first(bad)) is not None:
            column = f" in {self.column}" if self.column else ""
            raise UsageError(f"Line {self.lines[cell]}: {quoted(self[cell])}{column} {problem}")

    def take(self, chosen: Bools) -> "Cells":
        if chosen.all():
            return self
        codes = self.codes[chosen]
        used = np.bincount(codes, minlength=len(self.values)) > 0
        codes = (np.cumsum(used, dtype=np.int32) - 1)[codes]
        return replace(self, lines=self.lines[chosen], codes=codes, values=self.values.filter(used))

    def without(self, pattern: str) -> "Cells":
        return self.take(~self.matching(pattern))

    def respelled(self, values: Array) -> "Cells":
        """The cells with a new spelling for each value. Values that become equal merge."""
        if values.equals(self.values):
            return self
        codes, values = encoded(values)
        return replace(self, codes=codes[self.codes], values=values).without("")

    def tidied(self) -> "Cells":
        """`tidy` for every cell. Only text beyond ASCII needs Python."""
        values = pc.utf8_trim_whitespace(self.values)
        foreign = pc.invert(pc.string_is_ascii(values))
        tidied = pa.array(map(tidy, values.filter(foreign).to_pylist()), TEXT)
        return self.respelled(pc.replace_with_mask(values, foreign, tidied))

    def counts_on(self, lines: Int64s) -> Int64s:
        return np.bincount(self.lines, minlength=lines.max(initial=0) + 1)[lines]

    def codes_on(self, lines: Int64s) -> Int32s:
        """For cells of one column: each line's code, or -1."""
        codes = np.full(max(lines.max(initial=0), self.lines.max(initial=0)) + 1, -1, np.int32)
        codes[self.lines] = self.codes
        return codes[lines]

    def array_on(self, lines: Int64s) -> Array:
        """For cells of one column: each line's text, or null."""
        codes = self.codes_on(lines)
        return pa.DictionaryArray.from_arrays(codes, self.values, mask=codes < 0, safe=False)


def encoded(texts: Array) -> tuple[Int32s, Array]:
    """A code for each text, and the distinct texts. A missing one counts as empty."""
    whole = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    found = whole.fill_null("").dictionary_encode()
    return found.indices.to_numpy(), found.dictionary.cast(TEXT)


def tidy(text: str) -> str:
    """Removes the differences that nobody sees in a cell: outer spaces, kinds of space, composed accents."""
    return unicodedata.normalize("NFC", text.replace("\xa0", " ").replace("\ufeff", "").strip())


def matches(texts: Array, pattern: str) -> Bools:
    """Which texts match as a whole."""
    return np.asarray(pc.match_substring_regex(texts, f"^(?:{pattern})$"), np.bool_)


def joined(*parts: Array, between: str = "") -> Array:
    """Row by row. A part may be one text for all rows."""
    typed = [pa.scalar(part, TEXT) if isinstance(part, str) else part for part in (*parts, between)]
    return pc.binary_join_element_wise(*typed)


def first(chosen: Bools) -> int | None:
    return int(chosen.argmax()) if chosen.any() else None
