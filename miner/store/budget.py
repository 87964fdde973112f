"""How much a PBV may hold, and how that is shared between sealed blocks and the tail."""

import math
from dataclasses import dataclass

import numpy as np

from miner.arrays import Int64s
from miner.choices import Rule
from miner.errors import InvalidInput
from miner.store.block import Block
from miner.store.columns import Columns

MIN_BYTES = 2048
MIN_COLUMNS = 2

_TAIL_SHARE_OF_BYTES = 16
_TAIL_SHARE_OF_COLUMNS = 32
_MAX_TAIL_BYTES = 8 << 20
_MAX_TAIL_COLUMNS = 1 << 15
_COLUMN_BYTES = 32
_ITEM_BYTES = 6


@dataclass(frozen=True)
class Budget:
    """A limit in bytes or in columns, of which `tail` is set aside for the transactions not yet sealed."""

    limit: float
    tail: int
    in_columns: bool
    wide: bool  # whether to compress many columns at once, which shares out their names and balances better

    @classmethod
    def of(cls, max_bytes: int | None, max_columns: int | None, rule: Rule) -> "Budget":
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
        return cls(
            max_bytes, min(max_bytes // _TAIL_SHARE_OF_BYTES, _MAX_TAIL_BYTES), in_columns=False, wide=True
        )

    def size(self, block: Block) -> int:
        return block.columns.size if self.in_columns else block.nbytes

    def fits(self, sealed: list[Block]) -> bool:
        return sum(map(self.size, sealed)) <= self.limit - self.tail

    def tail_costs(self, columns: Columns) -> Int64s:
        """What each column is charged while in the tail: its size if it shared no name with another.

        Unlike the tail's real size, the sum of these does not depend on how the input was batched.
        """
        if self.in_columns:
            return np.ones(columns.size, np.int64)
        return columns.item_sums(columns.names.lengths + _ITEM_BYTES) + _COLUMN_BYTES
