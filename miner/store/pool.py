"""Lets the partitions of one process share their long names.

A block's `charge` follows from the block and the number of `sharers`, and not from what the lexicon holds at
that moment. So timing changes no PBV while that number stays. It starts as the number of partitions, on the
guess that all have the same names, and falls only if memory would otherwise pass the budget. At 1, a block
pays for its names in full.
"""

import sys
from collections.abc import Iterable, Sequence

import numpy as np

from miner.store.block import Block
from miner.store.budget import TAIL_SHARE_OF_BYTES, charge
from miner.store.dictionary import Dictionary
from miner.store.lexicon import Borrowed, Lexicon, lexicon_bytes
from miner.store.names import NO_NAMES, Names

LEAST_SHARERS = 7  # fewer partitions would gain little

_MOST_LEXICON_BYTES, _LEXICON_SHARE = 16 << 20, 1 / 4
_UNSHARED = 1 / 8  # of the lexicon's room. Names that it lacks may take this much before it is made again


def memory_of(blocks: Iterable[Block], part_of_lexicon: float = 1) -> int:
    """The bytes that they really take."""
    size, lexicons = 0, set()
    for block in blocks:
        size += block.nbytes
        if borrowed := _borrowed(block):
            size -= borrowed.saved_bytes
            lexicons.add(borrowed.lexicon)
    return size + int(part_of_lexicon * sum(lexicon.nbytes for lexicon in lexicons))


class NamePool:
    """One thread calls `tidy`, while any others read the blocks."""

    def __init__(self) -> None:
        self._lexicon: Lexicon | None = None
        self._most_sharers = sys.maxsize
        self._expired_records = 0

    def sharers(self, partitions: int) -> int:
        return min(partitions, self._most_sharers) if partitions >= LEAST_SHARERS else 1

    def tidy(self, blocks: Sequence[Block], partitions: int, budget: int) -> None:
        """Given all the blocks, of which some are new."""
        sealed = [block for block in blocks if block.sealed]
        sharing = [block for block in sealed if block.long_names]
        # Another worker may count on more sharers, and then its blocks fit only if they share here too.
        if self.sharers(partitions) == 1 and sum(block.nbytes for block in sealed) <= budget:
            self._adopt(None, sharing)
            return

        def is_short() -> bool:
            charged = sum(charge(block, self.sharers(partitions)) for block in sealed)
            return memory_of(sealed) > max(charged, budget - budget // TAIL_SHARE_OF_BYTES)

        self._adopt(self._lexicon, sharing)
        room = min(_LEXICON_SHARE * budget, _MOST_LEXICON_BYTES)
        expired = sum(block.expiry.records for block in sealed if block.expiry)
        unshared = sum(_own_names(block).nbytes for block in sharing)
        if unshared > _UNSHARED * room or expired != self._expired_records or is_short():
            self._expired_records = expired
            if lexicon := self._renewed(sharing, room):
                self._adopt(lexicon, sharing)
            else:
                self._most_sharers = 1
        while self.sharers(partitions) > 1 and is_short():
            self._most_sharers = self.sharers(partitions) // 2

    def _renewed(self, sharing: list[Block], room: float) -> Lexicon | None:
        """Of just the names that the blocks hold, if those fit."""
        old = self._lexicon.names if self._lexicon else NO_NAMES
        is_used = np.zeros(old.size, np.bool_)
        for borrowed in filter(None, map(_borrowed, sharing)):
            is_used[borrowed.borrowed_places()] = True
        own = [names for names in map(_own_names, sharing) if names.size]
        if self._lexicon and is_used.all() and not own:
            return self._lexicon
        parts, waiting = [old.take(np.flatnonzero(is_used))], 0
        for names in own:
            parts.append(names.decode())
            waiting += lexicon_bytes(names.size, names.name_bytes)
            if waiting > room or names is own[-1]:
                parts, waiting = [Names.joined(parts).distinct()[0]], 0
                if lexicon_bytes(parts[0].size, len(parts[0].text)) > room:
                    return None
        return Lexicon(parts[0])

    def _adopt(self, lexicon: Lexicon | None, sharing: list[Block]) -> None:
        """Has the blocks borrow from it, or stand alone."""
        old, self._lexicon = self._lexicon, lexicon
        moved = lexicon.moves_from(old) if lexicon and old and lexicon is not old else None
        for block in sharing:
            names, lender = block.long_names, borrowed.lexicon if (borrowed := _borrowed(block)) else None
            if names and lender is not lexicon:
                its_moves = moved if lender is old else None
                block.respell(
                    Borrowed.of(names, lexicon, its_moves) if lexicon else Dictionary.of(names.decode())
                )


def _borrowed(block: Block) -> Borrowed | None:
    return names if isinstance(names := block.long_names, Borrowed) else None


def _own_names(block: Block) -> Dictionary:
    names = block.long_names
    assert names
    return names.own if isinstance(names, Borrowed) else names
