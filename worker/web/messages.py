"""What HTTP carries beside the requests and replies of `schemas`."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from schemas.reply import Code
from schemas.request import Funnel, Id
from worker.output.view import View

MAX_AT_ONCE = 64
MAX_PERIODS = 30
MAX_VIEW_LINES = 5000

HttpCode = Code | Literal["unauthorized", "forbidden", "too_large", "busy", "unavailable"]
STATUSES: dict[HttpCode, int] = {
    "invalid_request": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "too_large": 413,
    "too_coarse": 422,
    "too_many_patterns": 422,
    "history_unavailable": 422,
    "busy": 429,
    "internal": 500,
    "not_caught_up": 503,
    "unavailable": 503,
    "timeout": 504,
}
MEDIA_TYPES = {"json": "application/json", "csv": "text/csv", "html": "text/html"}


class Refusal(Exception):
    def __init__(self, code: HttpCode, message: str) -> None:
        super().__init__(message)
        self.code = code


class Problem(Struct):
    code: HttpCode
    message: str


class ProblemReply(Struct):
    """An error reply. It may have one of the codes that only HTTP has."""

    id: Id | None
    status: Literal["error"]
    error: Problem


class About(Struct):
    """name is the workers' or the file's. Only a stream grows, and can be watched."""

    name: str
    stream: bool


class Shown(Struct):
    """command asks the same from a terminal."""

    view: View
    command: str


class Periods(Struct, forbid_unknown_fields=True):
    """The funnel is counted between each edge and the next, in place of its own interval."""

    request: Funnel
    edges: Annotated[list[Annotated[datetime, Meta(tz=True)]], Meta(min_length=2, max_length=MAX_PERIODS + 1)]


Reply = dict[str, Any]
