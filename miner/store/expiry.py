"""Retention: rewrites a block without the records before a time."""

from dataclasses import replace

import numpy as np

from miner.store.balancing import UNBALANCED, Balance
from miner.store.block import Block, Expiry
from miner.store.columns import Columns
from miner.store.dense import DenseColumns
from miner.store.spans import Span


def holds_older(block: Block, before_us: int) -> bool:
    return bool(block.spans) and block.spans[0].first < before_us


def expired(block: Block, before_us: int) -> Block:
    """A block of the next generation. If nothing is left, it only keeps the range from being read again."""
    columns = block.columns.unpack()
    kept = columns.select(np.flatnonzero(columns.times >= before_us))
    remains = (_remainder(span, columns, before_us) for span in block.spans if span.last >= before_us)
    spans = tuple(span for span in remains if span.transactions)
    records = block.transactions - sum(span.transactions for span in spans)
    level = block.level if spans else 0
    return replace(
        block,
        level=level,
        spans=spans,
        columns=DenseColumns.of(kept),
        balance=UNBALANCED if level else Balance(),  # a part of a balanced block is not balanced
        generation=block.generation + 1,
        expiry=Expiry(records + (block.expiry.records if block.expiry else 0), before_us),
    )


def _remainder(span: Span, columns: Columns, before_us: int) -> Span:
    """Where columns are compressed or fused, how many of the span's records are left is an estimate."""
    if span.first >= before_us:
        return span
    inside = (columns.times >= span.first) & (columns.times <= span.last)
    left = inside & (columns.times >= before_us)
    share = int(columns.weights @ left) / max(int(columns.weights @ inside), 1)
    return Span(before_us, span.last, max(round(span.transactions * share), 1))
