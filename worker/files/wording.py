"""Puts text from a file into a message: quoted, on one line, and short."""

import shlex
from collections.abc import Sequence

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


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
