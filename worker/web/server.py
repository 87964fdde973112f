"""Runs the app on a socket."""

import re
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from urllib.parse import quote

import uvicorn

from worker.errors import UsageError
from worker.web.answering import Backend
from worker.web.app import make_app
from worker.web.guard import HEADERS

_MOST_CONNECTIONS = 512


class Site:
    """Listens at once, so that a taken port is found before any slow start, and answers while `serving`."""

    def __init__(self, address: tuple[str, int], token: str | None = None) -> None:
        if token is not None and not re.fullmatch(r"[!-~]+", token):
            raise UsageError("--token must be ASCII letters, digits or signs, with no space, and not empty.")
        self.token, self._made_up = token or secrets.token_urlsafe(24), token is None
        try:
            family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
            self._socket = socket.create_server(address, family=family)
        except (OSError, OverflowError) as error:
            raise UsageError(
                f"Cannot listen on {address[0]}:{address[1]}: {error}. Give another --address."
            ) from None
        # Accepted sockets inherit this. Without it, a body waits for the acknowledgement of its headers.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host, self.port = self._socket.getsockname()[:2]
        self.is_loopback = ip_address(host).is_loopback
        host = "localhost" if ip_address(host).is_unspecified else f"[{host}]" if ":" in host else host
        self.url = f"http://{host}:{self.port}/"

    @property
    def link(self) -> str:
        """Holds a token that was made up, and never one that was given."""
        return self.url + f"#token={quote(self.token)}" * self._made_up

    @contextmanager
    def serving(self, backend: Backend) -> Iterator[threading.Thread]:
        config = uvicorn.Config(
            make_app(backend, self.token),
            headers=HEADERS,
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            limit_concurrency=_MOST_CONNECTIONS,
            timeout_graceful_shutdown=2,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([self._socket],), name="pbv-http", daemon=True)
        thread.start()
        try:
            yield thread
        finally:
            server.should_exit = True
            thread.join()
