"""Reads the fields of many records at once. msgspec skips whatever is not on one of the paths."""

from collections.abc import Mapping
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from miner.arrays import Int64s


class Leaves(NamedTuple):
    """The values at the end of a path, each with the number of its record."""

    values: list[Any]
    owners: Int64s
    emptied: Int64s  # the records whose path ended at an empty list


def record_type(leaves: Mapping[tuple[str, ...], tuple[Any, Any]]) -> type[msgspec.Struct]:
    """A struct that has only these paths, each ending in a (type, default)."""
    fields: list[tuple[str, Any, Any]] = []
    for name in dict.fromkeys(path[0] for path in leaves):
        if (name,) in leaves:
            kind, default = leaves[name,]
        else:
            inner = record_type({path[1:]: leaf for path, leaf in leaves.items() if path[0] == name})
            kind, default = inner | list[inner] | None, None  # type: ignore[valid-type]
        fields.append((attribute(name), kind, msgspec.field(default=default, name=name)))
    return msgspec.defstruct("object", fields, gc=False)


def attribute(name: str) -> str:
    """A JSON name can be any text, and a struct's attribute cannot."""
    return "_" + name.encode().hex()


def follow(records: list[Any], steps: list[str], flat: bool) -> Leaves:
    """`flat` promises that no record is itself a list or None, which spares a look at each."""
    values, owners, emptied = records, np.arange(len(records)), np.empty(0, np.int64)
    for step in steps:
        if not flat and (kinds := set(map(type, values))) & {list, type(None)}:
            lists = values if kinds == {list} else list(map(_as_list, values))
            sizes = np.fromiter(map(len, lists), np.int64, len(lists))
            empty = [place for place in np.flatnonzero(sizes == 0).tolist() if values[place] is not None]
            emptied = np.concatenate((emptied, owners[empty]))
            values, owners = list(chain.from_iterable(lists)), np.repeat(owners, sizes)
        values, flat = list(map(attrgetter(attribute(step)), values)), False
    return Leaves(values, owners, emptied)


def paths_in(value: Any, prefix: str = "", depth: int = 4) -> list[str]:
    """The paths that a decoded record does have, to suggest when the given one is wrong."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = value[0]
    if not isinstance(value, dict) or not depth:
        return [prefix[1:]] if prefix else []
    return [path for name, inner in value.items() for path in paths_in(inner, f"{prefix}.{name}", depth - 1)]


def _as_list(value: Any) -> list[Any]:
    return value if type(value) is list else [] if value is None else [value]
