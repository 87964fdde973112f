"""Where a record keeps its items, time, ids and fields. It stays light, since the CLI starts with it."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from miner.durations import parse_duration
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

    @property
    def names(self) -> list[str]:
        return [one.name for one in self.stored]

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
            if not all(steps) or len(steps) > MAX_PATH_STEPS or any(mark in path for mark in '"\\'):
                raise UsageError(
                    f"{flag} {path!r:.80} is not a field path. Write names joined by dots: order.lines.sku."
                )
            for default_flag, default in set(self.paths) - set(self.expected):
                if flag != default_flag and steps[0] == default and (steps[1:] or flag == "--items-field"):
                    raise UsageError(
                        f"{flag} {path!r} overlaps {default!r}, the default of {default_flag}. "
                        f"Give that another path, or '' for none."
                    )

    def text(self) -> str:
        """The flags that give these fields, in one fixed spelling. Checkpoints hold it: never change it."""
        flags = [("--items-field", self.items), ("--timestamp-field", self.timestamp)]
        flags += [("--sequence-field", self.sequence), *(("--basket-field", path) for path in self.baskets)]
        flags = [(flag, path.replace("[]", "")) for flag, path in flags]
        if self.basket_window_us:
            flags.append(("--basket-window", _duration_text(self.basket_window_us)))
        for name, path, bins in sorted(self.stored):
            flags.append(("--field", f"{name}={path.replace('[]', '')}"))
            if bins:
                flags.append(("--bins", f"{name}={','.join(repr(edge).removesuffix('.0') for edge in bins)}"))
        return shlex.join(word for flag in flags for word in flag)

    def conflicts_with(self, text: str) -> bool:
        """Whether history read with another `text()` means something else. Fields may come and go."""
        ours, theirs = _by_field(self.text()), _by_field(text)
        return any(ours[name] != theirs[name] for name in ours.keys() & theirs.keys())


def steps_of(path: str) -> list[str]:
    """`lines[].sku` means the same as `lines.sku`."""
    return path.replace("[]", "").split(".")


def parse_window(text: str | None) -> int:
    if text is None:
        return 0
    if not (window_us := parse_duration(text, "--basket-window")):
        raise UsageError("--basket-window must be longer than 0, such as 5m.")
    return window_us


def parse_stored(fields: Sequence[str], bins: Sequence[str]) -> tuple[Field, ...]:
    """Reads the values of --field and --bins."""
    if not fields and not bins:
        return ()
    from miner.store.fields import check_field_name
    from miner.store.values import bin_edges

    stored: dict[str, Field] = {}
    for text in fields:
        name, equals, path = text.partition("=")
        if not equals:
            name, path = steps_of(text)[-1].removeprefix("@"), text
        if name in stored or not path:
            raise UsageError(f"--field {text!r:.80} needs a name of its own and a path. Write NAME=PATH.")
        stored[name] = Field(check_field_name(name), path)
    for text in bins:
        name, _, edges = text.partition("=")
        if name not in stored or stored[name].bins:
            raise UsageError(
                f"--bins {text!r:.80} must be NAME=100,500, once for the name of a --field. "
                f"The fields are: {', '.join(stored) or 'none'}."
            )
        stored[name] = stored[name]._replace(bins=bin_edges(edges.split(","), name))
    return tuple(stored.values())


def _duration_text(duration_us: int) -> str:
    return f"{duration_us}us" if duration_us % 10**6 else f"{duration_us // 10**6}s"


def _by_field(text: str) -> dict[str, list[tuple[str, str]]]:
    """The flags of each stored field, and under '' all the others."""
    words = shlex.split(text)
    flags: dict[str, list[tuple[str, str]]] = {}
    for flag, value in zip(words[::2], words[1::2], strict=False):
        flags.setdefault(value.partition("=")[0] * (flag in ("--field", "--bins")), []).append((flag, value))
    return flags
