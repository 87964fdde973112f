"""pbv run"""

import logging
import os
import signal
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated

import typer

from miner.choices import Rule, Schedule
from miner.durations import SECOND, parse_duration
from worker.cli.options import FieldOptions, KafkaOptions, RegistryOptions, setting
from worker.engine.limits import LEAST_DEFAULT_MEMORY_BYTES, Limits
from worker.errors import UsageError, WorkerError
from worker.kafka.connection import Connection, clear_errors
from worker.kafka.topics import Topics
from worker.monitoring import logs
from worker.settings import Settings
from worker.text import parse_address, parse_size

EXAMPLE = """\
  pbv run -b kafka:9092 --topic orders --items-field lines.sku --sequence-field customer --memory 1GiB"""

_DEFAULT_MEMORY = "256MiB"
_LEAST_QUERY_MEMORY_BYTES = 16 << 20


@dataclass(frozen=True, repr=False)
class WorkerOptions:
    checkpoint_topic: Annotated[
        str,
        setting(
            "--checkpoint-topic", "The compacted topic that holds the PBV.", show_default="NAME.checkpoints"
        ),
    ] = ""
    dead_letter_topic: Annotated[
        str,
        setting("--dead-letter-topic", "The topic of rejected records.", show_default="NAME.dead-letters"),
    ] = ""
    memory: Annotated[
        str | None, setting("--memory", "The PBV's budget.", metavar="SIZE", show_default=_DEFAULT_MEMORY)
    ] = None
    max_columns: Annotated[
        int | None, setting("--max-columns", "A budget in stored transactions, in place of --memory.", min=1)
    ] = None
    schedule: Annotated[Schedule, setting("--schedule", "What is compressed when the budget is full.")] = (
        "tilted"
    )
    rule: Annotated[Rule, setting("--rule", "How a pair of columns becomes one.")] = "balanced"
    retention: Annotated[
        str | None,
        setting(
            "--retention", "History older than this is dropped.", metavar="DURATION", show_default="keep all"
        ),
    ] = None
    allow_changed_fields: Annotated[
        bool, setting("--allow-changed-fields", "Start on history that was read with other field paths.")
    ] = False
    max_queries: Annotated[int, setting("--max-queries", "Requests answered at once.", min=1)] = (
        Limits.max_queries
    )
    threads: Annotated[
        int | None,
        setting("--threads", "Threads a search.", min=1, show_default="the cores, or the cgroup's quota"),
    ] = None
    query_memory: Annotated[
        str | None,
        setting(
            "--query-memory",
            "What all running queries may take together.",
            metavar="SIZE",
            show_default="twice --memory, and at least 512MiB",
        ),
    ] = None
    replay_memory: Annotated[
        str, setting("--replay-memory", "What accuracy exact may read into memory.", metavar="SIZE")
    ] = "512MiB"
    metrics_address: Annotated[
        str, setting("--metrics-address", "Serves /metrics, /healthz and /readyz.", metavar="HOST:PORT")
    ] = "127.0.0.1:9464"
    log_format: Annotated[
        logs.LogFormat, setting("--log-format", "For a terminal, or a line of JSON each.")
    ] = "text"
    log_level: Annotated[logs.LogLevel, setting("--log-level", "debug logs every request.")] = "info"


def run(kafka: KafkaOptions, fields: FieldOptions, registry: RegistryOptions, options: WorkerOptions) -> None:
    """Run the worker, until SIGTERM or Ctrl-C."""
    logs.configure(options.log_format, options.log_level)
    settings = _settings(kafka, fields, registry, options)
    _on_stop_signals(_exit_at_once)
    from worker.files.catalog import read_catalog
    from worker.process.service import Worker

    worker = Worker(replace(settings, catalog=read_catalog(settings.fields)))
    _on_stop_signals(lambda: worker.stop() if worker.has_joined else _exit_at_once())
    try:
        with clear_errors():
            worker.run()
    except WorkerError as error:
        logging.getLogger("pbv").error("%s", error)
        raise typer.Exit(error.exit_code) from None
    except Exception:
        logging.getLogger("pbv").exception("The worker failed.")
        raise typer.Exit(WorkerError.exit_code) from None


def _on_stop_signals(stop: Callable[[], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop())


def _exit_at_once() -> None:
    """Nothing can interrupt the compiler, and Python would wait for it."""
    logging.getLogger("pbv").info("Stopped.")
    os._exit(0)


def _settings(
    kafka: KafkaOptions, fields: FieldOptions, registry: RegistryOptions, options: WorkerOptions
) -> Settings:
    if options.memory and options.max_columns:
        raise UsageError("--memory and --max-columns are two ways to set one budget. Give only one.")
    paths = fields.fields()
    paths.check_paths()
    memory_bytes = parse_size(options.memory or _DEFAULT_MEMORY, "--memory")
    own_topics = kafka.request_topic, kafka.reply_topic, options.checkpoint_topic, options.dead_letter_topic
    return Settings(
        connection=Connection(kafka.bootstrap_servers, kafka.properties()),
        topics=Topics(kafka.topic, kafka.name, *own_topics),
        fields=paths,
        schema_registry=registry.properties(),
        memory_bytes=memory_bytes,
        max_columns=options.max_columns,
        schedule=options.schedule,
        rule=options.rule,
        allow_changed_fields=options.allow_changed_fields,
        metrics_address=parse_address(options.metrics_address, "--metrics-address"),
        limits=_limits(options, memory_bytes),
    )


def _limits(options: WorkerOptions, budget_bytes: int) -> Limits:
    memory_bytes = max(2 * budget_bytes, LEAST_DEFAULT_MEMORY_BYTES)
    if options.query_memory:
        memory_bytes = parse_size(options.query_memory, "--query-memory")
    if memory_bytes < _LEAST_QUERY_MEMORY_BYTES:
        raise UsageError(f"--query-memory must be at least 16MiB, got {options.query_memory!r:.80}.")
    retention_us = None if options.retention is None else parse_duration(options.retention, "--retention")
    if retention_us is not None and retention_us < SECOND:
        raise UsageError(
            f"--retention must be a second or more, such as 400d, got {options.retention!r:.80}."
        )
    return Limits(
        retention_us=retention_us,
        max_queries=options.max_queries,
        threads=options.threads,
        memory_bytes=memory_bytes,
        replay_memory_bytes=parse_size(options.replay_memory, "--replay-memory"),
    )
