"""The paths to a record's fields, merged into one tree so that a record is read only once."""

from typing import Any, NamedTuple

import msgspec
import numpy as np

from miner.arrays import Int64s
from miner.store.names import Names
from worker.records.fields import KEY, steps_of


class Tree(NamedTuple):
    """Node 0 is the record, and the nodes up to `items` are the path to its items."""

    keys: Names  # as in JSON, with their quotes
    codes: Int64s  # for each byte of the keys, the code point that it is part of
    parents: Int64s
    fields: Int64s  # which of the other paths ends at the node, or -1
    items: int
    spanned: int  # how many other paths there are
    bare_items: bool  # whether a record that is no object is itself the items

    @classmethod
    def of(cls, items: str, others: list[str], bare_items: bool) -> "Tree":
        ends = [() if path == KEY else tuple(steps_of(path)) for path in (items, *others)]
        nodes = list(dict.fromkeys(end[:depth] for end in ends for depth in range(len(end) + 1)))
        keys = [msgspec.json.encode("".join(node[-1:])).decode() for node in nodes]
        return cls(
            keys=Names.of(keys),
            codes=np.array([ord(letter) for key in keys for letter in key for _ in letter.encode()]),
            parents=np.array([nodes.index(node[:-1]) for node in nodes]),
            fields=np.array([ends.index(node) - 1 if node in ends else -1 for node in nodes]),
            items=len(ends[0]),
            spanned=len(others),
            bare_items=bare_items,
        )


def paths_in(value: Any, prefix: str = "", depth: int = 4) -> list[str]:
    """The paths that a decoded record does have, to suggest when the given one is wrong."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = value[0]
    if not isinstance(value, dict) or not depth:
        return [prefix[1:]] if prefix else []
    return [path for name, inner in value.items() for path in paths_in(inner, f"{prefix}.{name}", depth - 1)]
