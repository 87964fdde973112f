"""The `pbv` command. Nothing here imports numba until a command needs it."""

import gc
import sys
from typing import Annotated

import typer

from miner.errors import InvalidInput
from worker.cli import demo, inspect, query, run, send, serve, watch
from worker.cli.groups import StrictCommand, with_groups
from worker.errors import UsageError, WorkerError
from worker.text import printable

# More than a batch of records or results, which the collector would otherwise scan again and again.
_OBJECTS_BEFORE_A_COLLECTION = 100_000

app = typer.Typer(
    help="Mine itemsets, rules and sequences from a Kafka topic, over any interval at any support.",
    epilog="Example: pbv demo\n\nExit codes: 0 done, 1 the request or the worker failed, "
    "2 a bad option or file, 3 no broker, topic or worker, 4 a checkpoint that does not fit.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can show local variables, and so passwords
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command, example in (
    (demo.demo, demo.EXAMPLE),
    (inspect.inspect, inspect.EXAMPLE),
    (run.run, run.EXAMPLE),
    (send.send, send.EXAMPLE),
    (query.query, query.EXAMPLE),
    (serve.serve, serve.EXAMPLE),
):
    app.command(cls=StrictCommand, epilog=f"\b\nExamples:\n{example}")(with_groups(command))
app.add_typer(watch.app, name="watch")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"pbv-worker {version('pbv-worker')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(_OBJECTS_BEFORE_A_COLLECTION)
    try:
        app(prog_name="pbv")
    except (WorkerError, InvalidInput) as error:
        print(f"pbv: {printable(str(error))}", file=sys.stderr)
        sys.exit(getattr(error, "exit_code", UsageError.exit_code))
