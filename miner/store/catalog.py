"""What is known about items, such as their names or categories. It is applied when a question is asked."""

from collections.abc import Mapping
from typing import NamedTuple

from miner.store.names import Names


class Catalog(NamedTuple):
    """`items` are distinct. Item i has the value `fields[field][i]`, or none if that is empty."""

    items: Names
    fields: Mapping[str, Names]
