"""Reads a request, and says which field is at fault if it cannot."""

import difflib
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any, cast

import msgspec

from miner.durations import SECOND, parse_duration
from miner.errors import InvalidInput
from schemas.limits import (
    LEAST_WATCH_EVERY_S,
    MAX_ID_LENGTH,
    MAX_REQUEST_BYTES,
    MAX_TIMEOUT_S,
    MAX_WATCH_BYTES,
    MAX_WATCH_RESULTS,
)
from schemas.request import TYPES, AnyRequest, Duration, Id, Interval, Question, Watch
from worker.errors import RequestError

_UNKNOWN_FIELD = re.compile(r"Object contains unknown field `(.*?)`( - at .*)?", re.DOTALL)


class _Identified(msgspec.Struct):
    id: Id | None = None


def parse(value: bytes | None) -> AnyRequest:
    if len(value or b"") > MAX_REQUEST_BYTES:
        raise RequestError(
            "invalid_request", f"The request is larger than the limit of {MAX_REQUEST_BYTES:,} bytes."
        )
    try:
        return convert(msgspec.json.decode(value or b"", type=dict[str, Any]))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RequestError("invalid_request", f"A request must be a JSON object: {error}.") from None


def convert(fields: dict[str, Any]) -> AnyRequest:
    if fields.get("type") == "watch" and isinstance(watched := fields.get("request"), dict):
        if not isinstance(question := convert(watched), Question):
            raise RequestError("invalid_request", f"A request of type {question.type} cannot be watched.")
        fields = fields | {"request": {"type": question.type, **watched}}
    kind = fields.get("type", "itemsets")
    if not isinstance(kind, str) or kind not in TYPES:
        raise RequestError("invalid_request", f"type must be one of {', '.join(TYPES)}, got {kind!r:.80}.")
    try:
        request = cast(AnyRequest, msgspec.convert(fields, TYPES[kind]))
    except msgspec.ValidationError as error:
        raise RequestError("invalid_request", _explain(str(error), kind)) from None
    timeout_s(request.timeout)
    if isinstance(request, Watch):
        _check_watch(request)
    return request


def identify(value: bytes | None, key: bytes | None) -> str | int | None:
    """The id to reply with, even if the rest of the request is not usable."""
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        if (own := msgspec.json.decode(value or b"", type=_Identified).id) is not None:
            return own
    return None if key is None else key.decode(errors="backslashreplace")[:MAX_ID_LENGTH]


@lru_cache(maxsize=16)  # most requests have the same
def timeout_s(timeout: Duration) -> float:
    seconds = _duration_us(timeout, "timeout") / SECOND
    if not 0 < seconds <= MAX_TIMEOUT_S:
        raise RequestError(
            "invalid_request", f"timeout must be above 0 and at most {MAX_TIMEOUT_S}s, got {seconds:g}s."
        )
    return seconds


def every_us(watch: Watch) -> int:
    duration_us = _duration_us(watch.every, "every")
    if duration_us < LEAST_WATCH_EVERY_S * SECOND:
        raise RequestError(
            "invalid_request", f"every must be at least {LEAST_WATCH_EVERY_S}s, got {watch.every!r}."
        )
    return duration_us


def _duration_us(duration: Duration, field: str) -> int:
    try:
        return parse_duration(duration, field)
    except InvalidInput as error:
        raise RequestError("invalid_request", str(error)) from None


def _check_watch(watch: Watch) -> None:
    every_us(watch)
    if watch.name.endswith("\n"):  # which the pattern's $ lets through
        raise RequestError("invalid_request", "name must not end in a line break.")
    if (limit := getattr(watch.request, "limit", 0)) is None or limit > MAX_WATCH_RESULTS:
        given = "none" if limit is None else f"{limit:,}"
        raise RequestError(
            "invalid_request", f"A watch needs a limit of at most {MAX_WATCH_RESULTS:,}, got {given}."
        )
    if len(msgspec.json.encode(watch)) > MAX_WATCH_BYTES:
        raise RequestError(
            "invalid_request", f"The watch is larger than the limit of {MAX_WATCH_BYTES:,} bytes."
        )


def _explain(problem: str, kind: str) -> str:
    if not (unknown := _UNKNOWN_FIELD.fullmatch(problem)):
        return f"{problem:.300}."
    if "where" in (unknown[2] or ""):
        return f'A condition is a value, a list of values or {{"not": …}}, and has no key {unknown[1]!r:.80}.'
    owner, what = (Interval, "An interval") if unknown[2] else (TYPES[kind], f"A request of type {kind}")
    known = owner.__struct_encode_fields__
    close = difflib.get_close_matches(unknown[1][:80], known, n=1)
    advice = f"Did you mean {close[0]}?" if close else f"Its fields are {', '.join(known)}."
    return f"{what} has no field {unknown[1]!r:.80}. {advice}"
