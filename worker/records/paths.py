"""The paths to a record's fields, merged into one tree so that a record is read only once."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from miner.arrays import Bools, Int64s
from miner.host import Names
from worker.records.fields import steps_of

_DEEPEST_SHOWN = 6


class Tree(NamedTuple):
    """A node is the start of some path, and node 0 is the record. An edge is a key that leads on.

    A key may have dots in it, so `a.b.c` is reached from the record, from `a` and from `a.b`.
    """

    edge_bounds: Int64s  # node i has the edges `edge_bounds[i]` to `edge_bounds[i + 1]`
    keys: Names  # each edge's, as in JSON, with its quotes
    heads: Int64s  # each key's first eight bytes
    codes: Int64s  # for each byte of the keys, the code point that it is part of
    targets: Int64s  # the node that each edge leads to
    ends: Int64s  # for each node, the path that ends there, or -1
    passing: Bools  # by node and path, whether the path goes on from there
    bare: int  # the node that a record is if it is no object

    @classmethod
    def of(cls, paths: Sequence[str], bare: str | None = None) -> "Tree":
        """The paths must be distinct."""
        ends = [tuple(steps_of(path)) for path in paths]
        nodes = list(dict.fromkeys([(), *(end[: depth + 1] for end in ends for depth in range(len(end)))]))
        edges = [(source, target) for source in nodes for target in nodes if _leads(source, target)]
        keys = [msgspec.json.encode(".".join(target[len(source) :])) for source, target in edges]
        return cls(
            edge_bounds=np.searchsorted([nodes.index(source) for source, _ in edges], range(len(nodes) + 1)),
            keys=Names.of(map(bytes.decode, keys)),
            heads=np.array(
                [int.from_bytes(key[:8].ljust(8, b"\0"), "little", signed=True) for key in keys], int
            ),
            codes=np.array([ord(one) for key in keys for one in key.decode() for _ in one.encode()], int),
            targets=np.array([nodes.index(target) for _, target in edges], int),
            ends=np.array([ends.index(node) if node in ends else -1 for node in nodes]),
            passing=np.array([[_leads(node, end) for end in ends] for node in nodes], np.bool_),
            bare=0 if bare is None else nodes.index(tuple(steps_of(bare))),
        )


def _leads(start: tuple[str, ...], path: tuple[str, ...]) -> bool:
    return len(start) < len(path) and path[: len(start)] == start


def leaves(value: Any, path: str = "", listed: bool = False) -> Iterator[tuple[str, Any, bool]]:
    """Each value in a decoded record that has no fields, after its path, and whether it lies in a list."""
    if isinstance(value, dict) and path.count(".") < _DEEPEST_SHOWN:
        for name, inner in value.items():
            yield from leaves(inner, f"{path}.{name}" if path else name, listed)
    elif isinstance(value, list) and value:
        for inner in value:
            yield from leaves(inner, path, True) if isinstance(inner, dict) else [(path, inner, True)]
    else:
        yield (path, None, True) if value == [] else (path, value, listed)


def paths_in(values: Sequence[bytes | None]) -> list[str]:
    """The paths that these records do have, to suggest when the given one is wrong."""
    paths: dict[str, None] = {}
    for value in values:
        try:
            paths |= dict.fromkeys(path for path, _, _ in leaves(msgspec.json.decode(value or b"")) if path)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            continue
    return list(paths)
