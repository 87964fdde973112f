"""Runs a worker on the embedded broker, and puts questions to it through real topics."""

import os
import shlex
import shutil
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path

import msgspec
import typer
from prometheus_client.parser import text_string_to_metric_families

from worker.cli import app
from worker.cli.progress import note, progress_bar
from worker.cli.staying import stay_open
from worker.client import Client
from worker.demo.shop import DAYS, HEATWAVE, HEATWAVE_DAYS, Shop, order_lines
from worker.kafka import embedded
from worker.kafka.cluster import Cluster
from worker.kafka.connection import Connection
from worker.process.service import Worker
from worker.records.fields import Fields, parse_stored
from worker.settings import Settings
from worker.text import format_size
from worker.warm_up import warm_up

_ORDERS = 56_000
_ORDERS_A_BATCH = 4000
_FIELDS = Fields(
    "product", sequence="customer", baskets=("order",), stored=parse_stored(["store", "category"], [])
)
_MEMORY_BYTES = 448 << 10


def tour(stay: bool) -> None:
    warm_up(note)
    with embedded.embedded_broker() as address, _worker(address) as worker:
        now = datetime.now(UTC)
        _heading(
            f"Streaming the lines of {_ORDERS:,} orders of {DAYS} days into {format_size(_MEMORY_BYTES)}"
        )
        typer.secho(f"$ pbv run {shlex.join(word for flag in _FIELDS.flags() for word in flag)}", dim=True)
        _stream(address, now)
        for question, flags in _questions(now):
            _heading(question)
            typer.secho(f"$ pbv query {flags}", dim=True)
            app(shlex.split(f"query {flags} -b {address}"), standalone_mode=False)
        _heading(f"Scraped from http://127.0.0.1:{worker.metrics_port}/metrics")
        _show_metrics(worker.metrics_port)
        if stay:
            _heading("Still running. Try these in another terminal, and press Ctrl-C here to stop")
            print(f"export PBV_BOOTSTRAP_SERVERS={address}")
            print("pbv query rules --consequent tonic --min-support 0.5%")
            print("""echo '{"order": 0, "product": ["gin", "tonic"]}' | pbv send - --items-field product""")
            print("pbv query itemsets --last-transactions 1", flush=True)
            stay_open(address, lambda: not worker.not_ready())
        else:
            _heading("To explore this shop in your browser, run")
            print(f"{shlex.quote(_program())} demo --stay")


def _program() -> str:
    """`make demo` runs a pbv that is not on the PATH."""
    return "pbv" if shutil.which("pbv") else os.path.relpath(Path(sys.executable).with_name("pbv"))


def _questions(now: datetime) -> list[tuple[str, str]]:
    first_week_ends = (now - timedelta(DAYS - 7)).date()
    together = "itemsets --min-length 2 --limit 5"
    return [
        ("What does the worker hold?", "status"),
        ("What was bought together in the last day?", f"{together} --last 1d"),
        ("The same day, in one store", f"{together} --last 1d --where store=harbour"),
        ("The same day, by category", f"{together} --last 1d --over category"),
        ("The first week, which is compressed", f"{together} --to {first_week_ends}"),
        ("Which rules hold?", "rules --limit 5"),
        ("What sets the harbour's store apart from the others?", "compare --where store=harbour --limit 5"),
        ("What should we offer someone with pasta?", "recommend --basket pasta --limit 3"),
        (
            "How many come back after buying a coffee maker?",
            "funnel --steps 'coffee maker,coffee beans,descaler'",
        ),
        ("What changed?", f"compare --last {HEATWAVE_DAYS}d --min-length 2 --limit 3"),
        ("When did it change?", f"support --itemsets '{','.join(HEATWAVE)}' --step 1d --last {DAYS}d"),
    ]


@contextmanager
def _worker(address: str) -> Iterator[Worker]:
    connection = Connection(address, embedded.PROPERTIES)
    settings = Settings(
        connection, fields=_FIELDS, memory_bytes=_MEMORY_BYTES, metrics_address=("127.0.0.1", 0)
    )
    Cluster(connection).ensure(settings.topics.input, 1, {}, {})
    worker = Worker(settings)
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(worker.run)
        try:
            while worker.not_ready() and not running.done():
                time.sleep(0.02)
            yield worker
        finally:
            worker.stop()
            running.result()


def _stream(address: str, now: datetime) -> None:
    history = Shop().history(now, _ORDERS)
    with Client(address, kafka=embedded.PROPERTIES) as client, progress_bar("Sending") as progress:
        for sent in range(0, _ORDERS, _ORDERS_A_BATCH):
            lines = order_lines(islice(history, _ORDERS_A_BATCH), sent + 1)
            client.send_records((line["customer"].encode(), msgspec.json.encode(line)) for line in lines)
            # The embedded broker keeps little, so each batch must be read before the next is sent.
            client.query("itemsets", interval={"last_transactions": 1})
            progress(sent + _ORDERS_A_BATCH, _ORDERS)


def _show_metrics(port: int) -> None:
    with closing(HTTPConnection("127.0.0.1", port, timeout=10)) as http:
        http.request("GET", "/metrics")
        families = text_string_to_metric_families(http.getresponse().read().decode())
    samples = [sample for family in families for sample in family.samples]

    def total(name: str) -> float:
        return sum(sample.value for sample in samples if sample.name == name)

    print(f"pbv_compressions_total          {total('pbv_compressions_total'):,.0f}")
    for name in ("pbv_request_duration_seconds", "pbv_mining_duration_seconds"):
        count = total(f"{name}_count")
        print(f"{name:31} {1000 * total(f'{name}_sum') / count:.1f} ms on average, over {count:.0f} requests")


def _heading(text: str) -> None:
    typer.secho(f"\n{text}", fg="cyan", bold=True)
