"""Log lines for a terminal, or as JSON."""

import logging
from datetime import UTC, datetime
from typing import Literal

import msgspec

from worker.text import printable

LogFormat = Literal["text", "json"]
LogLevel = Literal["debug", "info", "warning", "error"]

_REPEATS_A_MINUTE = 6


class _Formatter(logging.Formatter):
    def __init__(self, style: LogFormat) -> None:
        super().__init__()
        self._as_json = style == "json"

    def format(self, record: logging.LogRecord) -> str:
        time = (
            datetime.fromtimestamp(record.created, UTC)
            .isoformat(timespec="milliseconds")
            .replace("+00:00", "Z")
        )
        message = printable(record.getMessage())
        trace = {"traceback": self.formatException(record.exc_info)} if record.exc_info else {}
        if self._as_json:
            entry = {
                "time": time,
                "level": record.levelname.lower(),
                "logger": record.name,
                "message": message,
            }
            return msgspec.json.encode(entry | trace).decode()
        return "\n".join([f"{time} {record.levelname:<7} {message}", *trace.values()])


class Repeats(logging.Filter):
    """Lets through a few warnings of one kind a minute. The next that passes says how many did not."""

    def __init__(self) -> None:
        super().__init__()
        self._minutes: dict[object, tuple[float, int]] = {}  # when each kind's began, and its count since

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno != logging.WARNING:
            return True
        kind = record.name, str(record.msg)
        began, count = self._minutes.get(kind, (record.created, 0))
        if record.created - began >= 60:
            if count > _REPEATS_A_MINUTE:
                left_out = f"{count - _REPEATS_A_MINUTE:,} like this were left out."
                record.msg, record.args = f"{record.getMessage()} ({left_out})", ()
            began, count = record.created, 0
        self._minutes[kind] = began, count + 1
        return count < _REPEATS_A_MINUTE


def configure(style: LogFormat, level: LogLevel) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(style))
    handler.addFilter(Repeats())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("pbv").setLevel(level.upper())
