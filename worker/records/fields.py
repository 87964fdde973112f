"""Where a record keeps its items, time, ids and fields. It stays light, since the CLI starts with it."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from miner.durations import SECOND, parse_duration
from worker.errors import UsageError

KEY = "@key"
MAX_PATH_STEPS = 32


class Field(NamedTuple):
    """A stored field. `path` is a column's name in a table. With `bins`, these are their edges."""

    name: str
    path: str
    bins: tuple[float, ...] = ()


@dataclass(frozen=True)
class Fields:
    """Dotted paths, which pass through lists. `@key` is the record's key, and '' is nowhere."""

    items: str = "items"
    timestamp: str = "timestamp"
    sequence: str = "sequence"
    baskets: tuple[str, ...] = ()
    basket_window_us: int = 0
    stored: tuple[Field, ...] = ()
    # The flags that were given, if only to repeat their default.
    given: frozenset[str] = field(default=frozenset(), compare=False)
    # The catalog changes nothing that is stored. Its bins are those that name no stored field.
    catalog: Path | None = field(default=None, compare=False)
    catalog_bins: Mapping[str, tuple[float, ...]] = field(default_factory=dict, compare=False)

    @property
    def names(self) -> list[str]:
        return [one.name for one in self.stored]

    @property
    def known(self) -> list[str]:
        """What `where` and `over` may name, apart from the catalog's fields."""
        return ["items"] * bool(self.items) + self.names

    @property
    def groups(self) -> bool:
        """Whether several records may be one transaction."""
        return bool(self.baskets or self.basket_window_us)

    @property
    def paths(self) -> list[tuple[str, str]]:
        """Each path that is read, after its flag."""
        every = [("--items-field", self.items), ("--timestamp-field", self.timestamp)]
        every += [("--sequence-field", self.sequence), *(("--basket-field", path) for path in self.baskets)]
        return [(flag, path) for flag, path in every + [("--field", one.path) for one in self.stored] if path]

    @property
    def expected(self) -> list[tuple[str, str]]:
        """The paths that records should have. A default time or sequence id may well be absent."""
        defaults = {"--timestamp-field": Fields.timestamp, "--sequence-field": Fields.sequence}
        return [(flag, path) for flag, path in self.paths if flag in self.given or defaults.get(flag) != path]

    def check_paths(self) -> None:
        """For JSON records. A table's columns may be called anything."""
        if not self.items and not self.stored:
            raise UsageError("--items-field '' leaves nothing to mine. Add a --field.")
        if "" in self.baskets:
            raise UsageError("--basket-field needs a path, such as order_id or @key.")
        for flag, path in self.paths:
            steps = steps_of(path)
            if not is_path(path):
                raise UsageError(
                    f"{flag} {path!r:.80} is not a field path. Write names joined by dots: order.lines.sku."
                )
            for default_flag, default in set(self.paths) - set(self.expected):
                if flag != default_flag and steps[0] == default and (steps[1:] or flag == "--items-field"):
                    raise UsageError(
                        f"{flag} {path!r} overlaps {default!r}, the default of {default_flag}. "
                        f"Give that another path, or '' for none."
                    )

    def flags(self) -> list[tuple[str, str]]:
        """The flags that give these fields, as a person would type them."""
        defaults = Fields()._all_flags()
        return [
            (flag, _without_implied_name(value) if flag == "--field" else value)
            for flag, value in self._all_flags()
            if (flag, value) not in defaults
        ]

    def text(self) -> str:
        """All the flags, in one fixed spelling. Checkpoints hold it: never change it."""
        in_order = replace(self, stored=tuple(sorted(self.stored)))
        return shlex.join(word.replace("[]", "") for flag in in_order._all_flags() for word in flag)

    def conflicts_with(self, text: str) -> bool:
        """Whether history read with another `text()` means something else. Fields may come and go."""
        ours, theirs = _by_field(self.text()), _by_field(text)
        return any(ours[name] != theirs[name] for name in ours.keys() & theirs.keys())

    def _all_flags(self) -> list[tuple[str, str]]:
        flags = [("--items-field", self.items), ("--timestamp-field", self.timestamp)]
        flags += [("--sequence-field", self.sequence), *(("--basket-field", path) for path in self.baskets)]
        if window_us := self.basket_window_us:
            flags.append(
                ("--basket-window", f"{window_us}us" if window_us % SECOND else f"{window_us // SECOND}s")
            )
        for name, path, bins in self.stored:
            flags.append(("--field", f"{name}={path}"))
            if bins:
                flags.append(("--bins", f"{name}={','.join(repr(edge).removesuffix('.0') for edge in bins)}"))
        return flags


def steps_of(path: str) -> list[str]:
    """`lines[].sku` means the same as `lines.sku`."""
    return path.replace("[]", "").split(".")


def is_path(text: str) -> bool:
    return all(steps := steps_of(text)) and len(steps) <= MAX_PATH_STEPS and not {*text} & {'"', "\\"}


def parse_window(text: str | None) -> int:
    if text is None:
        return 0
    if not (window_us := parse_duration(text, "--basket-window")):
        raise UsageError("--basket-window must be longer than 0, such as 5m.")
    return window_us


def parse_stored(fields: Sequence[str], bins: Sequence[str]) -> tuple[Field, ...]:
    """Reads the values of --field and --bins."""
    stored: dict[str, Field] = {}
    edges = parse_bins(bins)
    for text in fields:
        from miner.host import check_field_name

        name, equals, path = text.partition("=")
        if not equals:
            name, path = _implied_name(text), text
        if name in stored or not path:
            raise UsageError(f"--field {text!r:.80} needs a name of its own and a path. Write NAME=PATH.")
        stored[name] = Field(check_field_name(name), path, edges.get(name, ()))
    return tuple(stored.values())


def parse_bins(bins: Sequence[str]) -> dict[str, tuple[float, ...]]:
    edges: dict[str, tuple[float, ...]] = {}
    for text in bins:
        from miner.host import bin_edges

        name, equals, numbers = text.partition("=")
        if name in edges or not equals:
            raise UsageError(f"--bins must be NAME=100,500, and once for each name, got {text!r:.80}.")
        edges[name] = bin_edges(numbers.split(","), name)
    return edges


def _implied_name(path: str) -> str:
    return steps_of(path)[-1].removeprefix("@")


def _without_implied_name(text: str) -> str:
    name, _, path = text.partition("=")
    return path if name == _implied_name(path) and "=" not in path else text


def _by_field(text: str) -> dict[str, list[tuple[str, str]]]:
    """The flags of each stored field, and under '' all the others."""
    words = shlex.split(text)
    flags: dict[str, list[tuple[str, str]]] = {}
    for flag, value in zip(words[::2], words[1::2], strict=False):
        flags.setdefault(value.partition("=")[0] * (flag in ("--field", "--bins")), []).append((flag, value))
    return flags
