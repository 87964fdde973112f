"""Serves /metrics, /healthz and /readyz."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from worker.errors import UsageError

Probe = Callable[[], str | None]  # what is wrong, if anything


@contextmanager
def endpoints(
    address: tuple[str, int], registry: CollectorRegistry, probes: dict[str, Probe]
) -> Iterator[int]:
    """Yields the port, which the system picks if the address has 0."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self._respond(HTTPStatus.OK, generate_latest(registry), CONTENT_TYPE_LATEST)
            elif path not in probes:
                self._respond(HTTPStatus.NOT_FOUND, b"Try /metrics, /healthz or /readyz.\n")
            elif problem := probes[path]():
                self._respond(HTTPStatus.SERVICE_UNAVAILABLE, f"{problem}\n".encode())
            else:
                self._respond(HTTPStatus.OK, b"ok\n")

        def _respond(self, status: HTTPStatus, body: bytes, kind: str = "text/plain; charset=utf-8") -> None:
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """Scrapes and probes would drown the log."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET

    try:
        server = Server(address, Handler)
    except OSError as error:
        raise UsageError(
            f"Cannot serve metrics on {address[0]}:{address[1]}: {error.strerror}. "
            "Choose another --metrics-address."
        ) from None
    threading.Thread(target=server.serve_forever, args=[0.1], name="pbv-endpoints", daemon=True).start()
    try:
        yield server.server_address[1]
    finally:
        server.shutdown()
        server.server_close()
