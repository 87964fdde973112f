"""Puts text from a file into a message: quoted, on one line, and short."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from miner.arrays import Int64s
from miner.host import BadRow
from worker.errors import UsageError

_LONGEST = 60
_MOST = 12


def quoted(text: str) -> str:
    return repr(text[:_LONGEST]) + "..." * (len(text) > _LONGEST)


def listed(texts: Sequence[str]) -> str:
    more = f" and {len(texts) - _MOST:,} more" if len(texts) > _MOST else ""
    return ", ".join(map(quoted, texts[:_MOST])) + more


def argument(text: str) -> str:
    """The text as it is typed in a shell."""
    return shlex.quote(text) if text.isprintable() and len(text) <= _LONGEST else quoted(text)


@contextmanager
def on_lines(lines: Int64s) -> Iterator[None]:
    """Names a bad row by its line."""
    try:
        yield
    except BadRow as error:
        raise UsageError(f"Line {lines[error.row]} {error.problem}") from None
