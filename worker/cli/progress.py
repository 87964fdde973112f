"""Progress bars and notes, on standard error so that they stay out of the answer."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from worker.files.options import FileOptions
from worker.text import printable

if TYPE_CHECKING:
    from worker.files.transactions import Transactions


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yields the function to call with how much is done, and of how much."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bars:
        task = bars.add_task(label, total=None)
        yield lambda done, total: bars.update(task, completed=done, total=total)


def read_with_progress(path: Path, options: FileOptions) -> "Transactions":
    with progress_bar("Reading") as progress:
        from worker.files.reading import read_file

        transactions = read_file(path, options, lambda share: progress(int(100 * share), 100))
    for line in transactions.notes:
        note(line)
    return transactions
