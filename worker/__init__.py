"""Everything that does I/O: the Kafka worker, its client, the file readers and the command line."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from worker.errors import RequestError, Unavailable, UsageError, WorkerError

if TYPE_CHECKING:
    from worker.client import Client

__all__ = ["Client", "RequestError", "Unavailable", "UsageError", "WorkerError"]


def __getattr__(name: str) -> Any:
    """The client loads on first use, so that importing a part of this package does not load Kafka's."""
    if name == "Client":
        return import_module("worker.client").Client
    raise AttributeError(f"module 'worker' has no attribute {name!r}")
