"""Text for people: sizes, addresses, and users' text made safe to show."""

import re

import msgspec

from worker.errors import UsageError

_UNITS = {
    "": 1,
    "k": 10**3,
    "m": 10**6,
    "g": 10**9,
    "t": 10**12,
    "ki": 1 << 10,
    "mi": 1 << 20,
    "gi": 1 << 30,
    "ti": 1 << 40,
}
_SIZE = re.compile(r"(\d{1,15}(?:\.\d{1,9})?) *([kmgt]i?)?b?", re.IGNORECASE)


def printable(text: str) -> str:
    """Spells out control characters, so that they cannot move a cursor or forge a log line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def json_text(value: object) -> str:
    """JSON escapes the control characters below the space, but terminals obey these others too."""
    text = msgspec.json.encode(value).decode()
    if text.isascii() and "\x7f" not in text:
        return text
    return re.sub("[\x7f-\x9f]", lambda match: f"\\u{ord(match[0]):04x}", text)


def parse_size(text: str, option: str) -> int:
    if not (match := _SIZE.fullmatch(text.strip())):
        raise UsageError(f"{option} must be a size such as 512MiB, 2GB or 4096000, got {text!r:.80}.")
    return int(float(match[1]) * _UNITS[(match[2] or "").lower()])


def parse_address(text: str, option: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 1 << 16):
        raise UsageError(f"{option} must be HOST:PORT, such as 127.0.0.1:9000, got {text!r:.80}.")
    return host.strip("[]"), int(port)


def format_size(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024 or unit == "GiB":
            break
        size /= 1024
    return f"{size:.4g} {unit}"
