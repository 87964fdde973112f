"""Encodes results as the parts of a reply, each small enough for one record."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from miner.questions.results import Results
from miner.questions.support import Point as MinedPoint
from miner.search.control import Control
from schemas.limits import MAX_RECORD_BYTES, MAX_REPLY_BYTES
from schemas.reply import RESULTS, Error, ErrorReply, Partition, Point, Reply
from worker.errors import RequestError

Facts = dict[str, Any]

_CHUNK_ROWS = 1024
_HEADER_BYTES = 1000
_BYTES_AN_OFFSET = 30
_BOUNDS = ("count_low", "count_high")


def of_results(kind: str, results: Results[Any], control: Control) -> tuple[Facts, list[bytes]]:
    """The reply's fields, and its results as runs of JSON objects with commas between."""
    row_type = RESULTS[kind]

    def rows(chosen: slice) -> list[Any]:
        control.check()
        columns = results.columns(chosen)
        if "series" in columns:
            columns["series"] = [
                series and [_point(p, results.exact) for p in series] for series in columns["series"]
            ]
        names = [
            name for name in row_type.__struct_fields__ if not (results.exact and name.endswith(_BOUNDS))
        ]
        return list(map(row_type, *(columns[name] for name in names)))

    names = (
        "transactions",
        "baseline_transactions",
        "sequences",
        "min_count",
        "exact",
        "lost_offsets",
        "truncated",
    )
    return {name: getattr(results, name) for name in names}, _chunks(rows, len(results))


def of_status(rows: list[Partition]) -> tuple[Facts, list[bytes]]:
    facts = {
        "transactions": sum(row.transactions for row in rows),
        "exact": all(row.exact_after is None for row in rows),
        "lost_offsets": sum(row.lost_offsets for row in rows),
        "truncated": False,
    }
    return facts, _chunks(rows.__getitem__, len(rows))


def parts(chunks: Sequence[bytes], **facts: Any) -> list[bytes]:
    room = MAX_RECORD_BYTES - _HEADER_BYTES - _BYTES_AN_OFFSET * len(facts["offsets"])
    groups: list[list[msgspec.Raw]] = [[]]
    filled = 0
    for chunk in chunks:
        if groups[-1] and filled + len(chunk) > room:
            groups.append([])
            filled = 0
        groups[-1].append(msgspec.Raw(chunk))
        filled += len(chunk) + 1
    same = {"status": "ok", "reply_id": secrets.token_hex(16), "parts": len(groups), **facts}
    return [msgspec.json.encode(Reply(part=n, results=group, **same)) for n, group in enumerate(groups, 1)]


def of_error(request_id: str | int | None, error: RequestError) -> bytes:
    return msgspec.json.encode(ErrorReply(request_id, "error", Error(error.code, error.message)))


def _point(point: MinedPoint, exact: bool) -> Point:
    bounds = () if exact else (point.count_low, point.count_high)
    return Point(
        point.since, point.until, point.transactions, point.count, point.support, point.exact, *bounds
    )


def _chunks(rows: Callable[[slice], list[Any]], count: int) -> list[bytes]:
    chunks, size = [], 0
    for start in range(0, count, _CHUNK_ROWS):
        for chunk in _encode(rows(slice(start, start + _CHUNK_ROWS))):
            chunks.append(chunk)
            size += len(chunk)
        if size > MAX_REPLY_BYTES:
            raise RequestError(
                "too_many_patterns",
                f"The reply would pass the limit of {MAX_REPLY_BYTES >> 20} MiB. Set a lower limit.",
            )
    return chunks


def _encode(rows: list[Any]) -> Iterator[bytes]:
    encoded = msgspec.json.encode(rows)[1:-1]
    if len(encoded) <= MAX_RECORD_BYTES // 2 or (len(rows) == 1 and len(encoded) <= MAX_RECORD_BYTES):
        yield encoded
    elif len(rows) > 1:
        yield from _encode(rows[: len(rows) // 2])
        yield from _encode(rows[len(rows) // 2 :])
    else:
        advice = "Set max_length, or a longer step."
        raise RequestError("too_many_patterns", f"One result is too large for a record. {advice}")
