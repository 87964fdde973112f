"""Which fields the blocks hold, how much room each takes, and its commonest values."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from miner.arrays import Int64s
from miner.store.block import Block
from miner.store.columns import Parts
from miner.store.fields import Split
from miner.store.pool import memory_of

_COMMONEST = 200  # a block's. A value that is rarer than that in some blocks is counted too low
_SMALLEST_HASHES = 1024
_DIGEST = "_field_digests"


class FieldContents(NamedTuple):
    """`values` is how many are distinct, estimated if over a thousand. Counts are of stored records."""

    name: str
    values: int
    occurrences: int
    nbytes: int
    since_us: int
    commonest: list[tuple[str, int]]


class _Digest(NamedTuple):
    hashes: Int64s
    occurrences: int
    nbytes: float
    since_us: int
    commonest: dict[str, int]


def field_contents(blocks: Iterable[Block], commonest: int = 20) -> list[FieldContents]:
    digests: defaultdict[str, list[_Digest]] = defaultdict(list)
    for block in blocks:
        if _DIGEST not in vars(block):  # a block never changes, so this is worked out once
            vars(block)[_DIGEST] = _digest(block)
        for name, digest in vars(block)[_DIGEST].items():
            digests[name].append(digest)
    return [_contents(name, digests[name], commonest) for name in sorted(digests)]


def _contents(name: str, digests: list[_Digest], commonest: int) -> FieldContents:
    counts: Counter[str] = Counter()
    for digest in digests:
        counts.update(digest.commonest)
    # n distinct hashes lie about 1/n of their range apart.
    hashes = np.unique(np.concatenate([digest.hashes for digest in digests]))[:_SMALLEST_HASHES]
    values = (
        len(hashes) if len(hashes) < _SMALLEST_HASHES else round((len(hashes) - 1) * 2**63 / int(hashes[-1]))
    )
    return FieldContents(
        name,
        values,
        occurrences=sum(digest.occurrences for digest in digests),
        nbytes=round(sum(digest.nbytes for digest in digests)),
        since_us=min(digest.since_us for digest in digests),
        commonest=sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:commonest],
    )


def _digest(block: Block) -> dict[str, _Digest]:
    """The block's bytes are shared out by the information in each field's values, and by their names."""
    if not block.columns.fields:
        return {}
    columns = block.columns.unpack(Parts.ITEMS)
    split, counts = Split.of(columns.names), columns.item_counts(columns.weights)
    stored = np.maximum(np.bincount(columns.items, minlength=len(counts)), 1)
    bits = stored * (1 + np.log2(columns.size / stored)) + 4 * split.values.lengths
    hashes, digests = columns.names.hashes() & (2**63 - 1), {}
    held = memory_of([block], part_of_lexicon=0)
    for name, since_us in block.columns.fields:
        members = split.members(name)
        top = members[np.argsort(-counts[members], kind="stable")[:_COMMONEST]]
        digests[name] = _Digest(
            np.sort(hashes[members])[:_SMALLEST_HASHES].copy(),
            int(counts[members].sum()),
            held * bits[members].sum() / bits.sum(),
            since_us,
            dict(zip(split.values.decode(top), counts[top].tolist(), strict=True)),
        )
    return digests
