"""HTTP sessions to the platform, set up so that aiohttp never sends a request of its own accord."""

import ssl
from collections.abc import Callable
from contextvars import ContextVar
from weakref import WeakSet

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.tracing import Trace

from gateway.platform.errors import NoConnection
from gateway.settings import PlatformSettings

_CONNECT_ROUNDS = 4
_HEADER_BYTES, _HEADERS = 256 * 1024, 1024
"""The vendor's SDK takes a head of that size. aiohttp's own limits would refuse one large cookie."""

before_first_byte: ContextVar[Callable[[], None]] = ContextVar("before_first_byte")
needs_fresh_connection: ContextVar[bool] = ContextVar("needs_fresh_connection", default=False)
_latest: ContextVar[ResponseHandler | None] = ContextVar("latest", default=None)
_used: WeakSet[ResponseHandler] = WeakSet()


class LimitedConnector(aiohttp.TCPConnector):
    """Tells time that ran out in the queue for a connection from a platform that cannot be reached."""

    async def connect(
        self, req: aiohttp.ClientRequest, traces: list[Trace], timeout: aiohttp.ClientTimeout
    ) -> Connection:
        is_full = 0 < self.limit <= len(self._acquired)
        try:
            return await super().connect(req, traces, timeout)
        except TimeoutError:
            if is_full:
                raise NoConnection(
                    f"All {self.limit} of the gateway's connections for such calls are in use (see limits)."
                ) from None
            raise


class PoolConnector(LimitedConnector):
    """Keeps connections for reuse, and closes those that it meets while `needs_fresh_connection` is set.

    After a restart of the platform every idle connection is dead, and only using one shows it.
    """

    async def connect(
        self, req: aiohttp.ClientRequest, traces: list[Trace], timeout: aiohttp.ClientTimeout
    ) -> Connection:
        while True:
            connection = await super().connect(req, traces, timeout)
            protocol = connection.protocol
            assert protocol is not None
            if not (needs_fresh_connection.get() and protocol in _used):
                _used.add(protocol)
                _latest.set(protocol)
                return connection
            connection.close()


def was_reset() -> bool:
    """Whether this task's latest pooled connection ended in an error, and not by an orderly close.

    aiohttp takes either for the end of a body that has neither a length nor chunks.
    """
    protocol = _latest.get()
    return protocol is not None and isinstance(protocol.exception(), OSError)


class GatedConnector(LimitedConnector):
    """Calls `before_first_byte` once the connection stands. If that raises, nothing is written.

    It is the last moment to hold a command back, and the exact line between "not sent" and "may have arrived".
    """

    async def connect(
        self, req: aiohttp.ClientRequest, traces: list[Trace], timeout: aiohttp.ClientTimeout
    ) -> Connection:
        connection = await super().connect(req, traces, timeout)
        try:
            before_first_byte.get()()
        except BaseException:
            connection.close()
            raise
        return connection


class StopConnector(GatedConnector):
    """Goes on connecting past the timeout while other stops get through: the platform is then busy, not away.

    A burst of stops overflows a listener's backlog. No byte has been written, so this adds no attempt.
    """

    _connected = 0

    async def connect(
        self, req: aiohttp.ClientRequest, traces: list[Trace], timeout: aiohttp.ClientTimeout
    ) -> Connection:
        rounds_left = _CONNECT_ROUNDS
        while True:
            before, rounds_left = self._connected, rounds_left - 1
            try:
                connection = await super().connect(req, traces, timeout)
            except TimeoutError:
                if self._connected == before or not rounds_left:
                    raise
            else:
                self._connected += 1
                return connection


def open_session(
    settings: PlatformSettings,
    limit: int,
    connector: type[aiohttp.TCPConnector] = PoolConnector,
    *,
    read_ahead: int = 16 * 1024,
) -> aiohttp.ClientSession:
    """A session with at most `limit` connections, or any number for 0.

    Commands get a fresh connection each: a kept one that is closing fails just like "ran, then crashed".
    A connection stops reading once it holds twice `read_ahead`, since a whole pool's replies can come at once.
    """
    trust = ssl.create_default_context(cafile=settings.ca_file) if settings.ca_file else True
    for_commands = issubclass(connector, GatedConnector)
    headers = {
        "Content-Type": "application/json; charset=utf-8",
        "Accept": "application/json",
        "Accept-Encoding": "identity",
        "User-Agent": "station-gateway",
    }
    if settings.access_token:
        headers["X-Access-Token"] = settings.access_token.get_secret_value()
    return aiohttp.ClientSession(
        connector=connector(limit=limit, force_close=for_commands, ssl=trust),
        headers=headers,
        read_bufsize=read_ahead,
        cookie_jar=aiohttp.DummyCookieJar(),
        max_line_size=_HEADER_BYTES,
        max_field_size=_HEADER_BYTES,
        max_headers=_HEADERS,
    )


def timeouts(
    *, connect: float, total: float | None = None, read: float | None = None
) -> aiohttp.ClientTimeout:
    """`connect` also covers DNS and the wait for a free connection. None is rounded up to a second."""
    return aiohttp.ClientTimeout(total=total, connect=connect, sock_read=read, ceil_threshold=float("inf"))
