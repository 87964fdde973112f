"""Who may ask, and how much."""

import asyncio
import hmac
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.requests import Request

from schemas.limits import MAX_REQUEST_BYTES
from worker.web.messages import MAX_AT_ONCE, Refusal

# Plotly styles its elements inline. Scripts come only from this server.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
HEADERS = [
    ("Content-Security-Policy", _POLICY),
    ("Cross-Origin-Opener-Policy", "same-origin"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "no-referrer"),
    ("X-Content-Type-Options", "nosniff"),
]
_BODY_WITHIN_S = 30


class Guard:
    """For the event loop's thread alone."""

    def __init__(self, token: str) -> None:
        self._token = token.encode()
        self._admitted = 0

    @contextmanager
    def admitting(self, request: Request) -> Iterator[None]:
        if _from_another_site(request):
            raise Refusal("forbidden", "Another site's page may not use this API.")
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if not hmac.compare_digest(token.strip().encode(), self._token) or scheme.lower() != "bearer":
            raise Refusal(
                "unauthorized", "Send the server's token as the header Authorization: Bearer TOKEN."
            )
        if self._admitted >= MAX_AT_ONCE:
            raise Refusal("busy", f"The server is at its limit of {MAX_AT_ONCE} requests at once. Try again.")
        self._admitted += 1
        try:
            yield
        finally:
            self._admitted -= 1


async def body_of(request: Request) -> bytes:
    too_large = Refusal("too_large", f"The request is larger than the limit of {MAX_REQUEST_BYTES:,} bytes.")
    if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_WITHIN_S):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_REQUEST_BYTES:
                    raise too_large
    except TimeoutError:
        raise Refusal("invalid_request", f"The body did not come within {_BODY_WITHIN_S} seconds.") from None
    return bytes(body)


def _from_another_site(request: Request) -> bool:
    """A browser says so itself to localhost and over HTTPS, and that holds behind a proxy too."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")
