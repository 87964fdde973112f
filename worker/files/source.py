"""A file's bytes and text, from disk or standard input, unpacked and within the size limit."""

import gzip
import io
import sys
import zlib
from pathlib import Path
from typing import BinaryIO

from worker.errors import UsageError
from worker.files.wording import quoted
from worker.text import counted

MAX_FILE_BYTES = 1 << 30

_GZIP = b"\x1f\x8b"
_PIECE_BYTES = 1 << 20


def read_bytes(path: Path) -> bytes:
    try:
        if str(path) == "-":
            data = _drain(sys.stdin.buffer)
        else:
            check_size(path.stat().st_size)
            with path.open("rb") as file:
                data = _drain(file)
    except OSError as error:
        raise UsageError(f"Cannot read {str(path)!r}: {error.strerror}. Check the path.") from None
    return _unpacked(data) if data.startswith(_GZIP) else data


def check_size(size_bytes: int) -> None:
    if size_bytes > MAX_FILE_BYTES:
        raise UsageError(
            f"The file holds more than {MAX_FILE_BYTES >> 20:,} MiB of data, the limit for one file. "
            "Split it, and pass each part to pbv send."
        )


def decode(data: bytes, encoding: str | None, notes: list[str]) -> str:
    """The text, without a byte-order mark and with every line ending in a line feed."""
    name = encoding or "UTF-8"
    advice = "Save it as UTF-8, or pass its encoding, such as --encoding cp1252 (Windows) or utf-16."
    try:
        text = data.decode(name)
    except LookupError:
        raise UsageError(f"--encoding {quoted(name)} is not a known text encoding. {advice}") from None
    except UnicodeError as error:
        start = getattr(error, "start", 0)
        line = data.count(b"\n", 0, start) + 1
        raise UsageError(
            f"The file is not {name} text: line {line} has the byte {data[start]:#04x}. {advice}"
        ) from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if nuls := text.count("\0"):
        if 4 * text.count("\0", 0, 1000) > len(text[:1000]):  # as in UTF-16
            raise UsageError(f"The file is not {name} text: it is full of NUL characters. {advice}")
        line = text.count("\n", 0, text.find("\0")) + 1
        notes.append(f"Left out {counted(nuls, 'NUL character')}, from line {line}.")
    return text.replace("\0", "").removeprefix("\ufeff")


def _unpacked(data: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as file:
            return _drain(file)
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"The gzip file is damaged or cut short ({error}). Copy it again.") from None


def _drain(file: io.BufferedIOBase | BinaryIO) -> bytes:
    data = io.BytesIO()
    while piece := file.read(_PIECE_BYTES):
        check_size(data.tell() + len(piece))
        data.write(piece)
    return data.getvalue()
