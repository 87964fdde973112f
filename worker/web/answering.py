"""What each path of the API answers."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from schemas.request import AnyQuery, AnyRequest, Interval
from worker.engine import replies, requests
from worker.engine.answer import Answer
from worker.output.report import report
from worker.output.sheets import to_csv
from worker.output.view import view_of
from worker.web.messages import MAX_VIEW_LINES, MEDIA_TYPES, About, Periods, Refusal, Reply, Shown


@dataclass(frozen=True)
class Backend:
    """`submit` is an engine's or a relay's. `command` spells a request's fields for a terminal."""

    about: About
    submit: Callable[[AnyRequest], Future[Answer] | Future[Reply]]
    command: Callable[[dict[str, Any]], str]

    async def describe(self, _http: Request, _body: bytes) -> Response:
        return json_response(self.about)

    async def query(self, http: Request, body: bytes) -> Response:
        (name, format), *others = http.query_params.multi_items() or [("format", "json")]
        if name != "format" or format not in MEDIA_TYPES or others:
            formats = ", ".join(MEDIA_TYPES)
            raise Refusal("invalid_request", f"The address takes only format, which is one of {formats}.")
        request = requests.parse(body) if format == "json" else _query(body)
        content = await asyncio.to_thread(self._formatted, request, await self._ask(request), format)
        saved = {"Content-Disposition": f'attachment; filename="{request.type}.{format}"'}
        return Response(content, media_type=MEDIA_TYPES[format], headers={} if format == "json" else saved)

    async def view(self, _http: Request, body: bytes) -> Response:
        request = _query(body)
        outcome = await self._ask(request)
        return await asyncio.to_thread(lambda: self._shown(request, _as_reply(outcome)))

    async def view_periods(self, _http: Request, body: bytes) -> Response:
        """A path over time: a series of how many sequences get to the funnel's last step."""
        try:
            periods = msgspec.json.decode(body, type=Periods)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Refusal("invalid_request", f"{error!s:.300}.") from None

        async def reached(since: str, until: str) -> Reply:
            reply = _as_reply(
                await self._ask(msgspec.structs.replace(periods.request, interval=Interval(since, until)))
            )
            last = reply["results"][-1]
            point = {"from": since, "transactions": reply.get("sequences", 0), "exact": reply["exact"]}
            return {"count_low": last["count"], "count_high": last["count"], **last, **point, "reply": reply}

        edges = [edge.isoformat() for edge in periods.edges]
        whole, *series = [await reached(*span) for span in [(edges[0], edges[-1]), *pairwise(edges)]]
        reply = whole["reply"]
        path = " → ".join(" + ".join(step["items"]) for step in reply["results"])
        notes = [
            *reply.get("notes", ()),
            "Each point counts those who took the whole path before the next point.",
        ]
        result = whole | {"items": [path], "series": series}
        return self._shown(periods.request, reply | {"type": "support", "results": [result], "notes": notes})

    async def _ask(self, request: AnyRequest) -> Answer | Reply:
        """Cancelling the task cancels the future, which stops the search or the wait."""
        future: Future[Answer | Reply] = self.submit(request)  # type: ignore[assignment]
        return await asyncio.wrap_future(future)

    def _formatted(self, request: AnyRequest, outcome: Answer | Reply, format: str) -> bytes | str:
        if format == "html":
            return report(_as_reply(outcome), self._command(request))
        if format == "csv":
            return to_csv(
                outcome if isinstance(outcome, Answer) else Answer.of_reply(outcome), for_people=True
            )
        return replies.to_json(outcome) if isinstance(outcome, Answer) else msgspec.json.encode(outcome)

    def _shown(self, request: AnyRequest, reply: Reply) -> Response:
        if len(reply["results"]) > MAX_VIEW_LINES:
            reply = reply | {"results": reply["results"][:MAX_VIEW_LINES], "truncated": True}
        return json_response(Shown(view_of(reply), self._command(request)))

    def _command(self, request: AnyRequest) -> str:
        fields = msgspec.json.decode(msgspec.json.encode(request))
        fields.pop("fresh", None)
        return self.command(fields)


def json_response(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type=MEDIA_TYPES["json"])


def _query(body: bytes) -> AnyRequest:
    request = requests.parse(body)
    if not isinstance(request, AnyQuery):
        raise Refusal("invalid_request", f"The reply to {request.type} comes only as JSON, from /query.")
    return request


def _as_reply(outcome: Answer | Reply) -> Reply:
    return replies.to_dict(outcome) if isinstance(outcome, Answer) else outcome
