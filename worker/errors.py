"""Errors that a person can act on. The CLI prints each as one line, and exits with its code."""

from schemas.reply import Code

START_AFRESH = "To start afresh, use another --name or delete the checkpoint topic."


class WorkerError(Exception):
    """The base of every error that the worker or the client raises on purpose."""

    exit_code = 1


class UsageError(WorkerError):
    """An option or a file is not usable as given."""

    exit_code = 2


class Unavailable(WorkerError):
    """The broker, a topic or a worker is not there, or refuses access."""

    exit_code = 3


class Incompatible(WorkerError):
    """The topics hold something that this worker must not go on from."""

    exit_code = 4


class RequestError(WorkerError):
    """A request's answer is an error reply."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message
        self.exit_code = 2 if code == "invalid_request" else 1
