"""Answers requests from a file. The whole file is kept, so the answers are exact."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import miner
from worker.cli.progress import note, read_with_progress
from worker.engine import requests
from worker.engine.answer import Answer
from worker.engine.engine import Engine
from worker.engine.limits import Limits
from worker.engine.source import Source
from worker.files.catalog import read_catalog
from worker.files.options import FileOptions
from worker.warm_up import Compilations


@contextmanager
def file_engine(path: Path, options: FileOptions) -> Iterator[Engine]:
    """Compiling does not count against a timeout."""
    with Compilations(note) as compilations:
        catalog = read_catalog(options.fields)
        transactions = read_with_progress(path, options)
        pbv = miner.PBV()
        pbv.extend_columns(transactions.columns)
        source = Source({0: pbv.blocks}, transactions.has_times, catalog, transactions.fields.known)
        half_the_machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
        with Engine(source, Limits(memory_bytes=half_the_machine), compilations.clock) as engine:
            yield engine


def answer_from_file(path: Path, options: FileOptions, fields: dict[str, Any]) -> Answer:
    request = requests.convert(fields)
    with file_engine(path, options) as engine:
        return engine.ask(request)
