"""An answer as JSON: whole, or in parts that are each small enough for one record."""

import secrets
from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec

from schemas.limits import MAX_RECORD_BYTES, MAX_REPLY_BYTES
from schemas.reply import Error, ErrorReply, Reply, StoredWatch, WatchesReply, decode
from worker.engine.answer import Answer
from worker.errors import RequestError

_CHUNK_ROWS = 4096
_PART_NUMBERS_BYTES = 20


def to_parts(answer: Answer) -> list[bytes]:
    """Raises `RequestError` if the answer is past the limits on a reply."""
    reply_id = secrets.token_hex(16)
    room = MAX_RECORD_BYTES - len(_reply(answer.facts, reply_id, [])) - _PART_NUMBERS_BYTES
    if room < 0:
        raise RequestError(
            "too_many_patterns",
            "The reply's fields other than results are too large for a record. Name fewer or shorter items.",
        )
    groups: list[list[bytes]] = [[]]
    filled = total = 0
    for chunk in _chunks(answer, room):
        if filled + len(chunk) > room:
            groups.append([])
            filled = 0
        groups[-1].append(chunk)
        filled, total = filled + len(chunk) + 1, total + len(chunk)
        if total > MAX_REPLY_BYTES:
            limit = f"{MAX_REPLY_BYTES >> 20} MiB"
            raise RequestError(
                "too_many_patterns", f"The reply would pass the limit of {limit}. Set a lower limit."
            )
    return [_reply(answer.facts, reply_id, group, part, len(groups)) for part, group in enumerate(groups, 1)]


def to_json(answer: Answer) -> bytes:
    """The reply with its parts joined."""
    return _reply(answer.facts, secrets.token_hex(16), list(_chunks(answer, MAX_REPLY_BYTES)))


def to_dict(answer: Answer) -> dict[str, Any]:
    return decode(to_json(answer))


def of_error(request_id: str | int | None, error: RequestError, **about_a_watch: Any) -> bytes:
    return msgspec.json.encode(
        ErrorReply(request_id, "error", Error(error.code, error.message), **about_a_watch)
    )


def of_watches(request_id: str | int | None, type: str, watches: list[StoredWatch]) -> bytes:
    return msgspec.json.encode(WatchesReply(request_id, "ok", type, secrets.token_hex(16), 1, 1, watches))


def _reply(facts: dict[str, Any], reply_id: str, chunks: list[bytes], part: int = 1, parts: int = 1) -> bytes:
    results = list(map(msgspec.Raw, chunks))
    return msgspec.json.encode(
        Reply(status="ok", reply_id=reply_id, part=part, parts=parts, results=results, **facts)
    )


def _chunks(answer: Answer, most_bytes: int) -> Iterator[bytes]:
    """Runs of JSON objects with commas between."""
    row = _row_type(tuple(answer.column_names))
    for columns in answer.batches(_CHUNK_ROWS):
        if rows := list(map(row, *columns)):
            yield from _encode(rows, most_bytes)


@cache
def _row_type(names: tuple[str, ...]) -> type[msgspec.Struct]:
    """Quicker to make and to encode than a dict."""
    fields = {f"{name}_": name for name in names}  # one is named `from`
    return msgspec.defstruct("Row", fields, rename=fields, gc=False)


def _encode(rows: list[Any], most_bytes: int) -> Iterator[bytes]:
    encoded = msgspec.json.encode(rows)[1:-1]
    if len(encoded) <= (most_bytes if len(rows) == 1 else most_bytes // 2):
        yield encoded
    elif len(rows) > 1:
        yield from _encode(rows[: len(rows) // 2], most_bytes)
        yield from _encode(rows[len(rows) // 2 :], most_bytes)
    else:
        advice = "Set max_length, or a longer step."
        raise RequestError("too_many_patterns", f"One result is too large for a record. {advice}")
