"""Callers' connections: how many there may be, how long they may dawdle, and how much memory they may hold.

Whatever gives way, a new connection always gets in, since it may carry a stop.
"""

import asyncio
import gc
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, cast

from aiohttp import StreamReader, web
from aiohttp.http_exceptions import HttpProcessingError

from gateway.api.answers import unparsed_answer
from gateway.api.inputs import MAX_BODY
from gateway.settings import LimitSettings
from gateway.telemetry import Metrics
from policies.catalogue import OPERATIONS, Kind

_ORDINARY = 16 * 1024
"""A request up to this many bytes is not counted against `limits.buffer_bytes`."""
_MOST_UNANSWERED = 4 * MAX_BODY
_MOST_GARBAGE = 32 * MAX_BODY
_READS = tuple(
    f"/remoteApi/{path}" for path, operation in OPERATIONS.items() if operation.kind is not Kind.COMMAND
)


def note_stop(request: web.BaseRequest) -> None:
    """Keep this request's connection for longest when there are too many, so that its caller is told."""
    if isinstance(request.protocol, Connection):
        request.protocol.carries_stop = True


def holding(request: web.BaseRequest, answer: bytes) -> AbstractContextManager[None]:
    """Count an answer that is sent in pieces against `limits.buffer_bytes`: once, however many are sent it."""
    return cast(Connection, request.protocol).holding(answer)


class Connection(web.RequestHandler):
    """aiohttp's protocol for one caller, which also keeps the facts that `Connections` judges it by.

    aiohttp shows what a connection is doing only in private attributes, so its version is bounded.
    """

    def __init__(self, connections: "Connections", server: web.Server, idle_timeout: float) -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            keepalive_timeout=idle_timeout,
            access_log=None,  # type: ignore[arg-type]
            auto_decompress=False,  # A few bytes could hold a megabyte each, uncounted.
        )
        self._connections = connections
        self._wire: asyncio.Transport | None = None
        self._unanswered = 0
        self._last_request = 0
        self._unsent = 0
        self._weight = 0
        self._discarded: StreamReader | None = None
        self.carries_stop = False
        self.task: asyncio.Task[Any] | None = None
        """The TLS handshake, then the calls. It outlasts the socket if the caller leaves during a call."""
        self.active_at = time.monotonic()
        """When it was accepted, or last answered."""
        self._waited_for_since: float | None = self.active_at

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._wire, self.task = cast(asyncio.Transport, transport), self._task_handler

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        self._wire = None
        if self.task and not self.task.done():
            self.task.add_done_callback(self._end)
        else:
            self._end()

    def _end(self, _: object = None) -> None:
        self.task = None
        self._connections.forget(self)
        self._connections.reclaim(self._weight)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._unanswered += len(data)
        if self._unanswered > _ORDINARY:
            if self._upgraded or self._discarded:
                self._unanswered = 0  # A WebSocket's frames, or the rest of a refused body: none is kept.
                if self._discarded and self._discarded.is_eof():
                    self._discarded = None
            elif self._unanswered > _MOST_UNANSWERED:
                self._connections.drop(self, "memory")
            else:
                self._weigh()

    def log_access(self, request: web.BaseRequest, response: web.StreamResponse, _: float | None) -> None:
        """aiohttp calls this after each answer."""
        self.active_at, self._waited_for_since = time.monotonic(), None
        self.carries_stop = False
        self._discarded = None if request.content.is_eof() else request.content
        # aiohttp keeps the last request and its answer for as long as the connection is idle.
        if response.body_length > _ORDINARY and isinstance(response, web.Response):
            response.body = None
        if not self._messages:
            self._last_request, self._unanswered = self._unanswered, 0
            if self._weight:
                self._weigh()

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        if isinstance(exc, HttpProcessingError):
            return unparsed_answer(exc)
        return super().handle_error(request, status, exc, message)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._weigh()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._waited_for_since = None
        self._weigh()

    @contextmanager
    def holding(self, answer: bytes) -> Iterator[None]:
        self._connections.hold(self, answer)
        try:
            yield
        finally:
            self._connections.release(self)

    def _weigh(self) -> None:
        if self._wire and not self._wire.is_closing():
            unsent = self._wire.get_write_buffer_size() if self.writing_paused else 0
            requests = (size for size in (self._last_request, self._unanswered) if size > _ORDINARY)
            self._weight = unsent + sum(requests)
            self._connections.weigh(self, self._weight)

    def dawdled(self, now: float) -> float:
        """For how long it has owed the rest of a request's headers, or taken nothing of an answer."""
        before, self._unsent = self._unsent, self._wire.get_write_buffer_size() if self._wire else 0
        is_due = self._unanswered or self._waited_for_since is not None  # The first request is due at once.
        if self._unsent < before or not (self._unsent or (is_due and not self._request_in_progress)):
            self._waited_for_since = None
            return 0
        self._waited_for_since = self._waited_for_since or now
        return now - self._waited_for_since

    def worth(self) -> tuple[int, float]:
        """The least is dropped first: one with no whole request, a read, the newest command, a stop."""
        request = self._current_request
        if request is None or not request.content.is_eof() or self._wire is None:
            return 0, self.active_at
        if self.carries_stop:
            return 3, self.active_at
        return (1, self.active_at) if self._is_reading() else (2, -self.active_at)

    def _is_reading(self) -> bool:
        request = self._current_request
        return request is not None and (request.method in ("GET", "HEAD") or request.path.endswith(_READS))

    def abort(self) -> None:
        """A command goes on as for any caller that has left. Other work ends with the connection."""
        if self.task and (self._is_reading() or not self._request_in_progress):
            self.task.cancel()
        if self._wire:
            self._wire.abort()


class Connections:
    def __init__(self, most: int, limits: LimitSettings, metrics: Metrics) -> None:
        self.set_limits(most, limits)
        self._open: set[Connection] = set()
        self._heavy: dict[Connection, int] = {}
        self._answers: dict[Connection, bytes] = {}
        self._holders: Counter[int] = Counter()
        """How many connections are being sent each answer, by its `id`."""
        self._bytes = 0
        self._garbage = 0
        self._dropped = metrics.counter(
            "dropped_connections", "Callers' connections closed by a limit", "limit"
        )
        metrics.gauge("connections", "Callers' open connections").set_function(lambda: len(self._open))

    def set_limits(self, most: int, limits: LimitSettings) -> None:
        self._most = most
        self.limits = limits

    def add(self, connection: Connection) -> None:
        if len(self._open) >= self._most:
            # The newest quarter is spared, so that a caller has time to say what it wants.
            older = sorted(self._open, key=lambda other: other.active_at)[: self._most - self._most // 4]
            for other in sorted(older, key=Connection.worth)[: max(1, self._most // 32)]:
                self.drop(other, "connections")
        self._open.add(connection)

    def weigh(self, connection: Connection, size: int) -> None:
        """It now holds that many bytes. Past the limit, those that have held theirs longest are dropped."""
        if size and connection in self._open:
            self._bytes += size - self._heavy.get(connection, 0)
            self._heavy[connection] = size
        else:
            self._bytes -= self._heavy.pop(connection, 0)
        while self._bytes > self.limits.buffer_bytes and len(self._heavy) > 1:
            self.drop(next(iter(self._heavy)), "memory")

    def hold(self, connection: Connection, answer: bytes) -> None:
        self._answers[connection] = answer
        self._holders[id(answer)] += 1
        if self._holders[id(answer)] == 1:
            self._bytes += len(answer)

    def release(self, connection: Connection) -> None:
        if (answer := self._answers.pop(connection, None)) is not None:
            self._holders[id(answer)] -= 1
            if not self._holders[id(answer)]:
                del self._holders[id(answer)]
                self._bytes -= len(answer)

    def drop(self, connection: Connection, limit: str) -> None:
        self._dropped.labels(limit).inc()
        self.forget(connection)
        connection.abort()

    def forget(self, connection: Connection) -> None:
        self._open.discard(connection)
        self.release(connection)
        self._bytes -= self._heavy.pop(connection, 0)

    def reclaim(self, size: int) -> None:
        """What a broken connection held stays in cycles of exceptions. Python collects by count, not by size."""
        self._garbage += size
        if self._garbage > _MOST_GARBAGE:
            self._garbage = 0
            asyncio.get_running_loop().call_soon(gc.collect)

    async def drop_dawdlers(self) -> None:
        """One round for all, in place of a timer for each request."""
        while True:
            await asyncio.sleep(min(1, self.limits.caller_timeout / 4))
            now, patience = time.monotonic(), self.limits.caller_timeout
            for connection in [each for each in self._open if each.dawdled(now) > patience]:
                self.drop(connection, "time")
