"""A block's names at rest. Each is stored without the start that it shares with the one before it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from miner.arrays import Bytes, Int64s, bounds_of
from miner.errors import Damaged
from miner.intrinsics import load_word, store_word
from miner.jit import at, kernel
from miner.store.integers import Coded, expand, shrink
from miner.store.names import Names

_SLACK = 8  # names are copied a word at a time


class Dictionary(NamedTuple):
    shared: Coded
    lengths: Coded
    name_bytes: int
    ending_bytes: int
    endings: bytes

    @classmethod
    def of(cls, names: Names) -> "Dictionary":
        shared = np.empty(names.size, np.int64)
        _measure_shared(names, shared)
        endings, lengths = (
            names._replace(starts=names.starts + shared).take(np.arange(names.size)),
            names.lengths,
        )
        text = shrink(endings.text, level=3)
        return cls(Coded.of(shared), Coded.of(lengths), int(lengths.sum()), len(endings.text), text)

    @property
    def size(self) -> int:
        return self.lengths.size

    @property
    def nbytes(self) -> int:
        return self.shared.nbytes + self.lengths.nbytes + len(self.endings)

    def decode(self) -> Names:
        bounds, text = bounds_of(self.lengths.decode()), np.empty(self.name_bytes + _SLACK, np.uint8)
        endings = expand(self.endings, self.ending_bytes) + bytes(_SLACK)
        if bounds[-1] != self.name_bytes or not _spell(self.shared.decode(), bounds, endings, text):
            raise Damaged("its names do not fit together")
        return Names(text[: self.name_bytes], bounds[:-1], bounds[1:])


def sorted_order(names: Names) -> Int64s:
    """By their bytes. The first eight settle most names, and sort much faster as a number than as text."""
    heads = names.first_words()
    order = heads.view(np.uint64).byteswap().argsort()
    same = np.append(heads[order[1:]] == heads[order[:-1]], False)
    if len(places := np.flatnonzero(same | np.roll(same, 1))):
        order[places] = order[places[_order_as_text(names.take(order[places]))]]
    return order


def _order_as_text(names: Names) -> Int64s:
    import pyarrow.compute as pc

    order = pc.sort_indices(names.to_arrow(pa.large_binary()))
    return np.frombuffer(order.buffers()[1], np.int64, names.size)


@kernel
def _measure_shared(names: Names, shared: Int64s) -> None:
    before = before_stop = 0
    for name in range(len(shared)):
        start, stop, size = names.starts[name], names.stops[name], 0
        most = min(stop - start, before_stop - before)
        while size < most and names.text[at(start + size)] == names.text[at(before + size)]:
            size += 1
        shared[name], before, before_stop = size, start, stop


@kernel
def _spell(shared: Int64s, bounds: Int64s, endings: bytes, text: Bytes) -> bool:
    """Returns False, and stops, where a name would reach outside the arrays."""
    before = read = 0
    for name, size in enumerate(shared):
        start, stop = bounds[name], bounds[name + 1]
        if not (0 <= size <= start - before and start + size <= stop <= len(text) - _SLACK):
            return False
        if read + stop - start - size > len(endings) - _SLACK:
            return False
        for byte in range(0, size, 8):
            store_word(text, start + byte, load_word(text, before + byte))
        for byte in range(0, stop - start - size, 8):
            store_word(text, start + size + byte, load_word(endings, read + byte))
        before, read = start, read + stop - start - size
    return True
