"""What a reply says about all of its results, in words for a terminal or a page."""

from typing import Any

from worker.text import counted

_BASES = {"baseline_transactions": "{:,} in the baseline", "sequences": "{:,} sequences"}
_MISSING = {
    "lost_offsets": "{:,} records lost",
    "rejected": "{:,} records rejected",
    "lag": "{:,} records not yet read",
}


def what_was_counted(reply: dict[str, Any]) -> list[str]:
    return [counted(reply["transactions"], "transaction"), *_present(_BASES, reply)]


def what_is_missing(reply: dict[str, Any]) -> list[str]:
    return _present(_MISSING, reply)


def _present(texts: dict[str, str], reply: dict[str, Any]) -> list[str]:
    return [text.format(reply[name]) for name, text in texts.items() if reply.get(name)]
