"""How much a PBV may hold, and how that is shared between sealed blocks and the tail."""

import math
from dataclasses import dataclass

from miner.choices import Rule
from miner.errors import InvalidInput
from miner.store.block import Block
from miner.store.columns import Columns
from miner.store.lexicon import lexicon_bytes
from miner.store.loose import MOST_NAMES, NARROW_BYTES, LooseColumns, most_bytes

MIN_BYTES = 2048
MIN_COLUMNS = 2
TAIL_SHARE_OF_BYTES = 16

_PLACE_BYTES = 0.75  # about what it takes to say where in a lexicon a name is
_TAIL_SHARE_OF_COLUMNS = 32
_MAX_TAIL_BYTES = 4 << 20
_MAX_TAIL_COLUMNS = 1 << 15
_MAX_TAIL_RECORDS = 1 << 16  # in a budget of bytes, however small they are


@dataclass(frozen=True)
class Budget:
    """A limit in bytes or in columns, of which `tail` is set aside for the transactions not yet sealed."""

    limit: float
    tail: int
    in_columns: bool
    wide: bool  # whether to compress many columns at once, which shares out their names and balances better
    sharers: int = 1  # the partitions that pay for long names together

    @classmethod
    def of(cls, max_bytes: int | None, max_columns: int | None, rule: Rule, sharers: int = 1) -> "Budget":
        if max_columns is not None:
            if max_bytes is not None:
                raise InvalidInput("max_bytes and max_columns are two ways to set one budget. Give only one.")
            if max_columns < MIN_COLUMNS:
                raise InvalidInput(f"max_columns must be at least {MIN_COLUMNS}, got {max_columns}.")
            share = 1 << (max(2, max_columns // _TAIL_SHARE_OF_COLUMNS).bit_length() - 1)
            return cls(
                max_columns,
                min(share, max_columns // 2, _MAX_TAIL_COLUMNS),
                in_columns=True,
                wide=rule == "balanced",
            )
        if max_bytes is None:
            return cls(math.inf, _MAX_TAIL_BYTES, in_columns=False, wide=True)
        if max_bytes < MIN_BYTES:
            raise InvalidInput(f"max_bytes must be at least {MIN_BYTES}, got {max_bytes}.")
        tail = min(max_bytes // TAIL_SHARE_OF_BYTES, _MAX_TAIL_BYTES)
        return cls(max_bytes, tail, in_columns=False, wide=True, sharers=sharers)

    def size(self, block: Block) -> int:
        return block.columns.size if self.in_columns else charge(block, self.sharers)

    def fits(self, sealed: list[Block]) -> bool:
        return sum(map(self.size, sealed)) <= self.limit - self.tail

    def most_size(self, columns: Columns) -> int:
        """Of canonical columns, once they are in the tail."""
        return columns.size if self.in_columns else most_bytes(columns)

    def tail_load(self, piece: Block) -> float:
        """How full a piece makes the tail. Above 1, it overflows.

        More columns never have a smaller load, and pieces never have less in all than they would joined. So
        adding up loads never misses an overflow, and where that comes does not depend on the batches.
        """
        columns = piece.columns
        assert isinstance(columns, LooseColumns)
        if self.in_columns:
            return columns.size / self.tail
        shares = (
            (columns.most_bytes + piece.gap_bytes) / self.tail,
            columns.size / _MAX_TAIL_RECORDS,
            columns.name_count / MOST_NAMES,
        )
        return max(shares)

    def may_fit_tail(self, columns: int, entries: int) -> bool:
        """A quick test, which all columns pass that do not overflow it."""
        if self.in_columns:
            return columns <= self.tail
        return columns <= _MAX_TAIL_RECORDS and NARROW_BYTES * (columns + entries) <= self.tail


def charge(block: Block, sharers: int) -> int:
    """Its bytes, if so many partitions pay for one lexicon."""
    if sharers == 1 or not (names := block.long_names):
        return block.nbytes
    shared = _PLACE_BYTES * names.size + lexicon_bytes(names.size, names.name_bytes) / sharers
    return block.nbytes - max(names.nbytes - int(shared), 0)
