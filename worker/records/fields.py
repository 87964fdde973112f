"""Where a record keeps its items, time and sequence id."""

from dataclasses import astuple, dataclass
from itertools import permutations

from worker.errors import UsageError

KEY = "@key"


@dataclass(frozen=True)
class Fields:
    """Dotted paths, which pass through lists. `@key` is the record's key."""

    items: str = "items"
    timestamp: str = "timestamp"
    sequence: str = "sequence"

    def __post_init__(self) -> None:
        paths = astuple(self)
        for path in paths:
            if not all(steps_of(path)) or any(mark in path for mark in '"\\'):
                raise UsageError(
                    f"{path!r} is not a field path. Write names joined by dots: order.lines.sku."
                )
        for one, other in permutations(paths, 2):
            if one != KEY and steps_of(other)[: len(steps_of(one))] == steps_of(one):
                raise UsageError(
                    f"The field paths {one!r} and {other!r} overlap. Give --items-field, "
                    "--timestamp-field and --sequence-field a field each."
                )


def steps_of(path: str) -> list[str]:
    """`lines[].sku` means the same as `lines.sku`."""
    return path.replace("[]", "").split(".")
