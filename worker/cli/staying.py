"""Keeps the demo up: the shop goes on selling, and the explorer shows it."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count

import typer

from worker.cli.request_flags import command_line
from worker.cli.serve import DEFAULT_ADDRESS
from worker.client import Client
from worker.demo.shop import Shop, order_lines
from worker.errors import UsageError
from worker.kafka import embedded
from worker.text import parse_address
from worker.web.answering import Backend
from worker.web.messages import About
from worker.web.relay import Relay
from worker.web.server import Site

_VISIT_EVERY_S = 1.0


def stay_open(broker: str, is_running: Callable[[], bool]) -> None:
    """Returns on Ctrl-C or SIGTERM, or when the worker has stopped."""
    site, shop = _site(), Shop(seed=1)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        Client(broker, kafka=embedded.PROPERTIES) as client,
        Relay(client.cluster, client.topics) as relay,
        site.serving(
            Backend(About("Demo shop", stream=True), relay.submit, partial(command_line, ["-b", broker]))
        ),
    ):
        typer.secho(f"\nThe explorer is at {site.link}", bold=True)
        orders = count(int(time.time()))  # past the numbers of the history
        while is_running():
            client.send(order_lines([shop.visit()], next(orders)))
            time.sleep(_VISIT_EVERY_S)


def _site() -> Site:
    host, port = parse_address(DEFAULT_ADDRESS, "--address")
    try:
        return Site((host, port))
    except UsageError:  # the port is taken
        return Site((host, 0))
