"""Steps over JSON's strings, numbers and literals, in a text that has a chunk of padding at its end.

Each step returns the position after what it read, or `BROKEN`.
What is too rare to check raises `doubt[0]`.
"""

from enum import IntEnum

from miner.arrays import Bytes, Int64s
from miner.intrinsics import CHUNK, bytes_below, bytes_equal, load_32, lowest_bit
from miner.jit import at, step

BROKEN = -1
END = 0  # follows each record, and stops every loop since JSON has no place for it
QUOTE, BACKSLASH = b'"\\'

_MINUS, _PLUS, _POINT, _ZERO, _NINE, _A, _E, _F, _U = b"-+.09aefu"
_SPACE, _TAB, _RETURN, _NEWLINE = b" \t\r\n"
_SHORT_ESCAPES = tuple(b'"\\/bfnrt')
_NULL, _TRUE, _ALSE = (int.from_bytes(word, "little") for word in (b"null", b"true", b"alse"))


class Doubt(IntEnum):
    NONE = 0
    SYNTAX = 1  # if it is JSON, it was read rightly
    KEYS = 2  # a key on a path is repeated, or has a rare kind of escape
    BROKEN = 3  # it is not JSON, or is nested too deeply


@step
def past_scalar(text: Bytes, start: int, doubt: Int64s) -> int:
    byte = text[at(start)]
    if byte == QUOTE:
        return past_string(text, start, doubt)
    if byte > _NINE:
        word = load_32(text, start + (byte == _F))
        fine = word == _ALSE if byte == _F else word in (_NULL, _TRUE)
        return start + 4 + (byte == _F) if fine else BROKEN
    start += byte == _MINUS
    stop = start + 1 if text[at(start)] == _ZERO else _past_digits(text, start)
    if stop != BROKEN and text[at(stop)] == _POINT:
        stop = _past_digits(text, stop + 1)
    if stop != BROKEN and text[at(stop)] | _SPACE == _E:
        doubt[0] = max(doubt[0], Doubt.SYNTAX.value)
        stop = _past_digits(text, stop + 1 + (text[at(stop + 1)] in (_PLUS, _MINUS)))
    return stop


@step
def past_string(text: Bytes, start: int, doubt: Int64s) -> int:
    position = start + 1
    while True:
        marks = bytes_equal(text, position, QUOTE) | bytes_equal(text, position, BACKSLASH)
        marks |= bytes_below(text, position, _SPACE)
        if marks == 0:
            position += CHUNK
            continue
        position += lowest_bit(marks)
        if text[at(position)] == QUOTE:
            return position + 1
        if text[at(position)] != BACKSLASH or text[at(position + 1)] == END:
            return BROKEN
        if text[at(position + 1)] not in _SHORT_ESCAPES and code_of(text, position) < 0:
            doubt[0] = max(doubt[0], Doubt.SYNTAX.value)
        position += 2


@step
def code_of(text: Bytes, start: int) -> int:
    """What an escape such as \\u00e9 stands for. It is -1 for any other kind, and for half of a pair."""
    code = 0
    for position in range(start + 2, start + 6):
        byte = text[at(position)]
        if not (_ZERO <= byte <= _NINE or _A <= byte | _SPACE <= _F):
            return -1
        code = code << 4 | (byte & 15) + 9 * (byte > _NINE)
    return code if text[at(start + 1)] == _U and not 0xD800 <= code <= 0xDFFF else -1


@step
def _past_digits(text: Bytes, start: int) -> int:
    """There must be at least one."""
    position = start
    while _ZERO <= text[at(position)] <= _NINE:
        position += 1
    return position if position > start else BROKEN


@step
def is_integer(text: Bytes, start: int, stop: int) -> bool:
    return _past_digits(text, start + (text[at(start)] == _MINUS)) == stop


@step
def past_spaces(text: Bytes, position: int) -> int:
    while text[at(position)] <= _SPACE and text[at(position)] in (_SPACE, _TAB, _RETURN, _NEWLINE):
        position += 1
    return position
