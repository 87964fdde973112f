"""The routes. The page and the API's description hold no data, and all else passes the guard."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.staticfiles import StaticFiles

from worker.engine import requests
from worker.errors import RequestError, Unavailable
from worker.output.report import plotly_script
from worker.web.answering import Backend, json_response
from worker.web.guard import Guard, body_of
from worker.web.messages import STATUSES, HttpCode, Problem, ProblemReply, Refusal
from worker.web.openapi import document

log = logging.getLogger("pbv.serve")

Endpoint = Callable[[Request], Awaitable[Response]]
Answerer = Callable[[Request, bytes], Coroutine[Any, Any, Response]]

_PAGE = Path(__file__).parent / "page"
_NOBODY_LISTENS = 499
_ERROR_HEADERS: dict[HttpCode, dict[str, str]] = {
    "unauthorized": {"WWW-Authenticate": "Bearer"},
    "busy": {"Retry-After": "1"},
}


def make_app(backend: Backend, token: str) -> Starlette:
    guard = Guard(token)
    files = {f"/page/{path.name}": path for path in _PAGE.iterdir()}
    files |= {"/": _PAGE / "index.html", "/plotly.js": plotly_script()}
    return Starlette(
        routes=[
            Route("/query", _guarded(guard, backend.query), methods=["POST"]),
            Route("/view", _guarded(guard, backend.view), methods=["POST"]),
            Route("/view/periods", _guarded(guard, backend.view_periods), methods=["POST"]),
            Route("/about", _guarded(guard, backend.describe)),
            Route("/openapi.json", lambda _: json_response(document())),
            *(Route(route, _file(path)) for route, path in files.items()),
        ]
    )


def _file(path: Path) -> Endpoint:
    """A browser may keep the file, but asks each time whether it has changed."""
    conditional = StaticFiles()

    async def endpoint(http: Request) -> Response:
        response = conditional.file_response(path, path.stat(), http.scope)
        response.headers["Cache-Control"] = "no-cache"
        return response

    return endpoint


def _guarded(guard: Guard, answer: Answerer) -> Endpoint:
    async def endpoint(http: Request) -> Response:
        body = b""
        try:
            with guard.admitting(http):
                body = await body_of(http)
                response = await _while_connected(http, answer(http, body))
        except ClientDisconnect:
            return Response(status_code=_NOBODY_LISTENS)
        except Exception as error:
            problem = _problem(error)
            reply = ProblemReply(requests.identify(body, None), "error", problem)
            response = json_response(reply, STATUSES[problem.code])
            response.headers.update(_ERROR_HEADERS.get(problem.code, {}))
        response.headers["Cache-Control"] = "no-store"
        return response

    return endpoint


async def _while_connected(http: Request, work: Coroutine[Any, Any, Response]) -> Response:
    """Once the body is read, all that can be received is the news that the client has gone."""
    working, leaving = asyncio.create_task(work), asyncio.ensure_future(http.receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()


def _problem(error: Exception) -> Problem:
    match error:
        case Refusal():
            return Problem(error.code, str(error))
        case RequestError():
            return Problem(error.code, error.message)
        case Unavailable():
            return Problem("unavailable", str(error))
    log.error("A request failed.", exc_info=error)
    return Problem("internal", f"The server failed with {type(error).__name__}. Its log has more.")
