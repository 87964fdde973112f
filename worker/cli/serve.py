"""pbv serve"""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from miner.durations import SIGNALS_EVERY_S
from worker.cli.options import FieldOptions, FileFlags, KafkaOptions, flag, refuse_without_file, setting
from worker.cli.request_flags import command_line
from worker.errors import WorkerError
from worker.text import parse_address

DEFAULT_ADDRESS = "127.0.0.1:9465"
EXAMPLE = """\
  pbv serve -b kafka:9092 --topic orders
  pbv serve --file orders.csv --basket-column order_id --item-column sku --field store"""

_NOT_FOR_SHARING = {"address", "token", "kafka_property"}


def serve(
    context: typer.Context,
    layout: FileFlags,
    fields: FieldOptions,
    kafka: KafkaOptions,
    address: Annotated[str, setting("--address", "Where to listen.", metavar="HOST:PORT")] = DEFAULT_ADDRESS,
    token: Annotated[
        str | None,
        setting("--token", "What every request must bear.", metavar="TEXT", show_default="a random one"),
    ] = None,
    file: Annotated[Path | None, flag("--file", "Answer from this file, with no broker.", "FILE")] = None,
) -> None:
    """Serve the explorer and the HTTP API, from the workers or from a file."""
    from worker.cli.progress import note
    from worker.web.answering import Backend
    from worker.web.messages import About
    from worker.web.relay import Relay
    from worker.web.server import Site

    if not file:
        refuse_without_file(layout, fields)
    site = Site(parse_address(address, "--address"), token)
    command = partial(command_line, list(_data_flags(context)))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        if file:
            from worker.cli.offline import file_engine

            engine = stack.enter_context(file_engine(file, layout.options(fields.fields())))
            backend = Backend(About(file.name, stream=False), engine.submit, command)
        else:
            client = kafka.client()
            relay = stack.enter_context(Relay(client.cluster, client.topics))
            backend = Backend(About(kafka.name, stream=True), relay.submit, command)
        server = stack.enter_context(site.serving(backend))
        if not site.is_loopback:
            note("Other machines can reach this address, and HTTP is not encrypted. Put TLS in front of it.")
        print(f"The explorer is at {site.link}", flush=True)
        while server.is_alive():
            server.join(SIGNALS_EVERY_S)
        raise WorkerError("The HTTP server stopped by itself.")


def _data_flags(context: typer.Context) -> Iterator[str]:
    """The options given that say where the data is, which `pbv query` takes too."""
    for option in context.command.params:
        value = context.params.get(name := option.name or "")
        if name in _NOT_FOR_SHARING or value in (None, (), [], option.default):
            continue
        for one in value if isinstance(value, list | tuple) else [value]:
            yield from [option.opts[0]] if one is True else [option.opts[0], str(one)]
