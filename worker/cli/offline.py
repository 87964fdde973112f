"""Answers a request from a file. The whole file is kept, so the answer is exact."""

import threading
from pathlib import Path
from typing import Any

import miner
from schemas import reply as replies
from worker.cli.progress import note, read_with_progress
from worker.errors import UsageError
from worker.files.options import FileOptions
from worker.serving import requests
from worker.serving.answer import Context, answer
from worker.warm_up import Compilations

_ABOUT_TIME = {"from", "to", "last", "step", "max_gap"}
_CHECK_EVERY_S = 0.1


def answer_from_file(path: Path, options: FileOptions, fields: dict[str, Any]) -> dict[str, Any]:
    request = requests.convert(fields)
    with Compilations(note) as compilations:
        transactions = read_with_progress(path, options)
        if not transactions.has_times and _ABOUT_TIME & {
            *fields,
            *fields.get("interval", ()),
            *fields.get("baseline", ()),
        }:
            raise UsageError("The file has no times. Name its --time-column, or ask by transaction number.")
        pbv = miner.PBV()
        pbv.extend_columns(transactions.columns())
        context, done = Context(id=request.id), threading.Event()
        threading.Thread(
            target=_time_out, args=(requests.timeout_s(request.timeout), compilations, context, done)
        ).start()
        try:
            parts = answer(request, {0: pbv.blocks}, context)
        finally:
            done.set()
    return replies.join_parts(list(map(replies.decode, parts)))


def _time_out(left_s: float, compilations: Compilations, context: Context, done: threading.Event) -> None:
    """Compiling does not count against the timeout."""
    while left_s > 0 and not done.wait(_CHECK_EVERY_S):
        left_s -= 0 if compilations.under_way else _CHECK_EVERY_S
    context.control.cancel()
