"""What `pbv inspect` prints: the sample's paths, and commands that are safe to paste into a shell."""

import shlex
from collections.abc import Iterable, Sequence

from worker.inspection.sampling import Sample, Sampled
from worker.records.fields import Fields
from worker.text import printable

_MOST_PATHS = 100
_EXAMPLES = 3
_EXAMPLE_CHARACTERS = 24
_PATH_CHARACTERS = 50


def path_lines(sample: Sample, fields: Fields) -> list[str]:
    roles: dict[str, list[str]] = {}
    for flag, path in fields.paths:
        roles.setdefault(path, []).append(flag.removeprefix("--").removesuffix("-field"))
    rows = [("field", "in", "distinct", "use as", "examples")]
    for one in list(sample.paths.values())[:_MOST_PATHS]:
        name = _cut(one.path, _PATH_CHARACTERS) + " (list)" * one.is_list
        share, role = f"{len(one.values) / sample.size:.0%}", ", ".join(roles.get(one.path, ()))
        rows.append((name, share, f"{len(one.counts):,}", role, _examples(one)))
    widths = [max(len(row[place]) for row in rows) for place in range(5)]
    lines = [
        "  ".join(
            f"{cell:{side}{width}}" for cell, side, width in zip(row, "<>><<", widths, strict=True)
        ).rstrip()
        for row in rows
    ]
    return lines + [f"and {len(sample.paths) - _MOST_PATHS:,} more"] * (len(sample.paths) > _MOST_PATHS)


def command(words: Sequence[str], flags: Iterable[tuple[str, str]] = ()) -> str:
    return "  " + printable(shlex.join(["pbv", *words, *(word for flag in flags for word in flag)]))


def _examples(one: Sampled) -> str:
    return ", ".join(_cut(value, _EXAMPLE_CHARACTERS) for value, _ in one.counts.most_common(_EXAMPLES))


def _cut(text: str, most: int) -> str:
    return printable(text if len(text) <= most else text[: most - 3] + "...")
