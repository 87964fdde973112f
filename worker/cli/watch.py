"""pbv watch"""

import shlex
from contextlib import suppress
from typing import Annotated, Any, Literal

import typer

from schemas.request import QUERIES
from worker.cli.groups import StrictCommand, with_groups
from worker.cli.options import KafkaOptions, flag
from worker.cli.request_flags import RequestFlags, in_flag_names, read_flags, to_flags
from worker.output.printing import print_json
from worker.output.table import print_update
from worker.text import printable

EXAMPLE = """\
  pbv watch add alert-errors --every 1m compare --last 5m --baseline previous --min-growth 3
  pbv watch list
  pbv watch tail
  pbv watch remove alert-errors"""

Type: Any = Literal[tuple(name for name in QUERIES if name != "status")]
Name = Annotated[str, typer.Argument(help="The watch's name.", metavar="NAME")]
Format = Annotated[Literal["table", "json"], flag("--format", "json is a line for each message.")]


def add(
    request: RequestFlags,
    kafka: KafkaOptions,
    watch: Name,
    every: Annotated[str, flag("--every", "The time between runs, such as 1m.", "DURATION")],
    type: Annotated[Type, typer.Argument(help="What to ask.")] = "itemsets",
) -> None:
    """Store a watch, or replace the one of this name."""
    asked = {"type": type, **read_flags(request, type)}
    with in_flag_names(), kafka.client() as client:
        client.query("watch", name=watch, every=every, request=asked)
        print(f"Watching {watch}. Its changes go to {client.topics.updates}, which `pbv watch tail` shows.")


def list_(kafka: KafkaOptions, format: Format = "table") -> None:
    """List the watches, each as the arguments that would add it."""
    with kafka.client() as client:
        reply = client.query("watches")
    if format == "json":
        print_json(reply)
        return
    for watch in reply["results"]:
        arguments = [watch["name"], "--every", str(watch["every"]), *to_flags(watch["request"])]
        print(printable(shlex.join(arguments)))
    if not reply["results"]:
        print("There are no watches. Add one with `pbv watch add`.")


def remove(kafka: KafkaOptions, watch: Name) -> None:
    """Remove a watch."""
    with kafka.client() as client:
        client.query("unwatch", name=watch)
    print(f"Removed {watch}.")


def tail(
    kafka: KafkaOptions,
    watch: Annotated[str | None, typer.Argument(help="Only this watch's.", metavar="[NAME]")] = None,
    from_beginning: Annotated[bool, flag("--from-beginning", "Show the stored updates first.")] = False,
    format: Format = "table",
) -> None:
    """Print the watches' updates as they come, until Ctrl-C."""
    with suppress(KeyboardInterrupt), kafka.client() as client:
        for update in client.updates(from_beginning):
            if watch in (None, update["watch"]):
                (print_json if format == "json" else print_update)(update)


app = typer.Typer(
    help="Have a question asked on a schedule, and be told when its answer changes.",
    epilog=f"\b\nExamples:\n{EXAMPLE}",
    no_args_is_help=True,
    rich_markup_mode=None,
)
for command in (add, list_, remove, tail):
    app.command(command.__name__.rstrip("_"), cls=StrictCommand)(with_groups(command))
