"""Long names that many blocks hold, kept once in memory. As bytes, each block spells out its own."""

from typing import NamedTuple

import numpy as np

from miner.arrays import Int64s
from miner.store.dictionary import Dictionary, sorted_order
from miner.store.integers import Steps
from miner.store.names import NO_NAMES, Names

_OWN = -1
_PLACE = (1 << 32) - 1


def lexicon_bytes(names: int, name_bytes: int) -> int:
    """Beside its text, a name has its bound and its key."""
    return name_bytes + 16 * names


class Lexicon:
    """Immutable. Its names are sorted, as a block's mostly are, so a block's places rise in small steps."""

    def __init__(self, distinct: Names) -> None:
        self.names = distinct.take(sorted_order(distinct))
        self.nbytes = lexicon_bytes(self.names.size, len(self.names.text))
        self._keys = np.sort(self.names.hashes() & ~_PLACE | np.arange(self.names.size))

    def find(self, names: Names) -> Int64s:
        """The place of each, or -1. It misses a name whose hash starts as an earlier one's does."""
        if not self.names.size:
            return np.full(names.size, _OWN)
        nearest = self._keys.searchsorted(names.hashes() & ~_PLACE)
        places = self._keys.take(nearest, mode="clip") & _PLACE
        ids = self.names.take(places).extended(names).distinct()[1]
        return np.where(ids[: names.size] == ids[names.size :], places, _OWN)

    def moves_from(self, old: "Lexicon") -> Int64s:
        """By old place, the new one. Place -1 stays."""
        return np.append(self.find(old.names), _OWN)


class Borrowed(NamedTuple):
    """It reads like the `Dictionary` that it stands for, and gives that one's sizes.

    The names that the lexicon lacks have place -1, and are in `own`.
    """

    size: int
    name_bytes: int
    nbytes: int
    lexicon: Lexicon
    places: Steps
    own: Dictionary

    @classmethod
    def of(
        cls, spelling: "Dictionary | Borrowed", lexicon: Lexicon, moved: Int64s | None = None
    ) -> "Borrowed":
        """`moved` maps the places that it has now to the new ones, which spares looking them up."""
        if isinstance(spelling, Borrowed) and moved is not None:
            places = moved[spelling.places.decode(spelling.size)]
        else:
            places = np.full(spelling.size, _OWN)
        unplaced = np.flatnonzero(places == _OWN)
        names = spelling.decode().take(unplaced) if len(unplaced) else NO_NAMES
        places[unplaced] = found = lexicon.find(names)
        own = Dictionary.of(names.take(np.flatnonzero(found == _OWN)))
        return cls(spelling.size, spelling.name_bytes, spelling.nbytes, lexicon, Steps.of(places), own)

    @property
    def saved_bytes(self) -> int:
        return self.nbytes - self.places.nbytes - self.own.nbytes

    def borrowed_places(self) -> Int64s:
        places = self.places.decode(self.size)
        return places.compress(places != _OWN)

    def decode(self) -> Names:
        places = self.places.decode(self.size)
        if not self.own.size:
            return self.lexicon.names.take(places)
        is_own = places == _OWN
        both = self.own.decode().extended(self.lexicon.names.take(places[~is_own]))
        return both.take(np.where(is_own, is_own.cumsum(), self.own.size + (~is_own).cumsum()) - 1)
