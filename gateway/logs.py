"""JSON logs, one line an event, on standard error."""

import atexit
import contextlib
import logging
import os
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, Literal

import orjson
import structlog
from structlog.typing import EventDict, WrappedLogger

_PAUSE = 0.02
_MOST_WAITING = 20_000
_LINE = orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z


def _render(_: WrappedLogger, level: str, event: EventDict) -> bytes:
    """An event's line. One processor in place of a chain, since every call is logged."""
    event["level"], event["time"] = level, datetime.now(UTC)
    if (error := event.pop("exc_info", None)) is not None:
        _describe(sys.exception() if error is True else error, event)
    return orjson.dumps(event, repr, _LINE)


def _describe(error: object, event: EventDict) -> None:
    """Give an exception's type and place but never its text, which may quote a body or a credential."""
    if isinstance(error, BaseException):
        event["error"] = type(error).__name__
        frames = traceback.extract_tb(error.__traceback__)
        event["stack"] = [f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames]


class _Libraries(logging.Handler):
    """Passes on libraries' warnings without their arguments, for the same reason."""

    def emit(self, record: logging.LogRecord) -> None:
        message = str(record.msg).partition("\n")[0]
        if record.name == "asyncio":
            message = message.partition("(")[0]  # It spells out the arguments of a callback that failed.
        error = record.exc_info[1] if record.exc_info else None
        structlog.get_logger().log(record.levelno, message, logger=record.name, exc_info=error)


class _StandardError:
    """Written by a thread, so that a full disk or a pipe that nobody reads cannot hold back a stop."""

    def __init__(self) -> None:
        self._waiting: deque[bytes] = deque()
        self._lost = 0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="logs", daemon=True)
        self._thread.start()
        atexit.register(self._close)

    def write(self, line: bytes) -> None:
        if len(self._waiting) < _MOST_WAITING:
            self._waiting.append(bytes(memoryview(line)))  # A copy: orjson's own bytes take 4 KiB each.
        else:
            self._lost += 1

    def _run(self) -> None:
        reported, closing = 0, False
        while not closing:
            closing = self._closing.wait(_PAUSE)
            text = memoryview(b"".join([self._waiting.popleft() for _ in range(len(self._waiting))]))
            with contextlib.suppress(OSError):
                while text:
                    text = text[os.write(2, text) :]
            if (lost := self._lost) > reported:
                structlog.get_logger().error("log lines were lost", count=lost - reported)
                reported = lost

    def _close(self) -> None:
        self._closing.set()
        self._thread.join(2)


class _Lines:
    def __init__(self, write: Callable[[bytes], object]) -> None:
        self.debug = self.info = self.warning = self.error = self.critical = write


def configure_logs(level: str = "info", stream: BinaryIO | None = None) -> None:
    configure_own_logs(level, stream)
    logging.basicConfig(level=logging.WARNING, handlers=[_Libraries(logging.WARNING)], force=True)


def configure_own_logs(level: str, stream: BinaryIO | None) -> None:
    """The gateway's lines alone, for a process whose `logging` is someone else's."""
    lines = _Lines((stream or _StandardError()).write)
    structlog.configure(
        processors=[_render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: lines,
    )


def event_writer(level: Literal["debug", "info"]) -> Callable[[EventDict], object]:
    """Logs an event that is already one dict, with its name under `event`.

    It is for the line that every call gets. structlog copies the fields four times, which adds 3% to a query.
    """
    if not structlog.get_logger().is_enabled_for(logging.getLevelNamesMapping()[level.upper()]):
        return lambda event: None
    write = getattr(structlog.get_config()["logger_factory"](), level)
    return lambda event: write(_render(None, level, event))
