"""JSON logs, one line an event, on standard error."""

import logging
import sys
import traceback
from pathlib import Path
from typing import BinaryIO

import orjson
import structlog
from structlog.typing import EventDict, WrappedLogger


def _describe_error(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    """Give an exception's type and place but never its text, which may quote a body or a credential."""
    error = event.pop("exc_info", None)
    if error is True:
        error = sys.exception()
    if isinstance(error, BaseException):
        event["error"] = type(error).__name__
        frames = traceback.extract_tb(error.__traceback__)
        event["stack"] = [f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames]
    return event


class _Libraries(logging.Handler):
    """Passes on libraries' warnings without their arguments, for the same reason."""

    def emit(self, record: logging.LogRecord) -> None:
        message = str(record.msg).partition("\n")[0]
        error = record.exc_info[1] if record.exc_info else None
        structlog.get_logger().log(record.levelno, message, logger=record.name, exc_info=error)


class _Lines:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def write(self, line: bytes) -> None:
        try:
            self._stream.write(line)
            self._stream.flush()
        except OSError:
            pass  # A full disk or a closed pipe must not hold back a stop.

    debug = info = warning = error = critical = write


def configure_logs(level: str = "info", stream: BinaryIO | None = None) -> None:
    lines = _Lines(stream or sys.stderr.buffer)
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", key="time"),
            _describe_error,
            structlog.processors.JSONRenderer(orjson.dumps, option=orjson.OPT_APPEND_NEWLINE),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: lines,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_Libraries(logging.WARNING)], force=True)
