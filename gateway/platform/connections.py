"""HTTP sessions to the platform, set up so that aiohttp never sends a request of its own accord."""

import asyncio
import socket
import ssl
import sys
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from contextvars import ContextVar
from typing import Any, Literal, cast
from weakref import WeakSet

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.client_reqrep import ConnectionKey
from aiohttp.connector import Connection
from aiohttp.helpers import HeadersMixin, TimerContext
from aiohttp.http import RawResponseMessage
from aiohttp.http_writer import _serialize_headers
from aiohttp.tracing import Trace
from multidict import CIMultiDict
from yarl import URL

from gateway.platform.errors import NoConnection
from gateway.settings import PlatformSettings

_CONNECT_ROUNDS = 4
_HEAD: dict[str, Any] = {"max_line_size": 256 * 1024, "max_field_size": 256 * 1024, "max_headers": 1024}
"""The vendor's SDK takes a head of that size. aiohttp's own limits would refuse one large cookie."""
_INTERIM = frozenset(range(100, 200)) - {101}
"""The statuses that another response follows."""

Trust = ssl.SSLContext | Literal[True]
"""Whose certificates are believed: a private CA's, or those that the system trusts."""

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

    def reconfigure(self, limit: int, trust: Trust) -> None:
        """Close the idle connections, and let in the calls that now have room. Those in use go on."""
        self._limit, self._ssl = limit, trust
        for idle in self._conns.values():
            for protocol, _ in idle:
                protocol.close()
        for _ in range(limit - len(self._acquired)):
            self._release_waiter()

    def _release(self, key: ConnectionKey, protocol: ResponseHandler, *, should_close: bool = False) -> None:
        """Keep none beyond a limit that was lowered: aiohttp reuses an idle connection without counting."""
        super()._release(key, protocol, should_close=should_close or 0 < self._limit < len(self._acquired))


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
            if not (was_used := protocol in _used):
                _used.add(protocol)
            if not (was_used and needs_fresh_connection.get()):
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

    async def _wrap_create_connection(
        self, *args: Any, addr_infos: list[aiohttp.AddrInfoType], **options: Any
    ) -> tuple[asyncio.Transport, ResponseHandler]:
        """A lone address has no other to race, and the event loop connects to it at half the cost."""
        (family, *_, address), *others = addr_infos
        if others or family != socket.AF_INET:
            return await super()._wrap_create_connection(*args, addr_infos=addr_infos, **options)
        return await self._wrap_existing_connection(*args, *address, **options)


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


class Response(HeadersMixin):
    """As much of an `aiohttp.ClientResponse` as the gateway reads. It frees its connection at the body's end."""

    def __init__(
        self, connection: Connection, head: RawResponseMessage, content: aiohttp.StreamReader
    ) -> None:
        self.status = head.code
        self.headers = self._headers = head.headers
        self.content = content
        self.close = connection.close
        content.on_eof(connection.release)


class Session:
    """The `post` of an `aiohttp.ClientSession`, with the request written in the very step that gets a connection.

    aiohttp's own writes it from another task, a turn of the event loop later, and a stop can arrive in that turn.
    It also builds each request afresh, for cookies, proxies and redirects, which adds a third to a query's cost.
    """

    def __init__(self, connector: LimitedConnector, headers: Mapping[str, str], read_ahead: int) -> None:
        self._connector = connector
        self._read_ahead = read_ahead
        self._set_headers(headers)

    def _set_headers(self, headers: Mapping[str, str]) -> None:
        self.headers = {**headers, "Connection": "close"} if self._connector.force_close else headers
        self._requests: dict[URL, tuple[aiohttp.ClientRequest, bytes]] = {}
        """For each URL, what the connector needs, and the lines that every request's head begins with."""

    def reconfigure(self, settings: PlatformSettings, limit: int, trust: Trust) -> None:
        self._set_headers(_headers(settings))
        self._connector.reconfigure(limit, trust)

    def post(
        self,
        url: URL,
        *,
        data: bytes,
        headers: Mapping[str, str],
        timeout: aiohttp.ClientTimeout,
        allow_redirects: Literal[False],
    ) -> AbstractAsyncContextManager[Response]:
        return _Post(self._send(url, data, headers, timeout), timeout.total)

    async def _send(
        self, url: URL, data: bytes, headers: Mapping[str, str], timeout: aiohttp.ClientTimeout
    ) -> Response:
        request, common = self._requests.get(url) or self._prepare(url)
        head = common + _serialize_headers(f"Content-Length: {len(data)}", CIMultiDict(headers))
        try:
            connection = await self._connector.connect(request, [], timeout)
        except TimeoutError:
            raise aiohttp.ConnectionTimeoutError from None
        protocol = cast(ResponseHandler, connection.protocol)
        try:
            protocol.set_response_params(
                read_until_eof=True, read_timeout=timeout.sock_read, read_bufsize=self._read_ahead, **_HEAD
            )
            if protocol.transport is None or protocol.transport.is_closing():
                raise aiohttp.ServerDisconnectedError
            protocol.transport.write(head + data)
            protocol.start_timeout()
            while True:
                message, content = await protocol.read()
                if message.code not in _INTERIM:
                    return Response(connection, message, content)
        except BaseException:
            connection.close()
            raise

    def _prepare(self, url: URL) -> tuple[aiohttp.ClientRequest, bytes]:
        request = aiohttp.ClientRequest("POST", url, headers=self.headers, loop=asyncio.get_running_loop())
        request.headers.pop("Content-Length", None)
        head = _serialize_headers(f"POST {url.raw_path_qs} HTTP/1.1", request.headers)
        self._requests[url] = request, head.removesuffix(b"\r\n")
        return self._requests[url]

    async def close(self) -> None:
        await self._connector.close()


class _Post:
    """A response, read within `seconds`. A generator and `asyncio.timeout` would add 5% to a query's cost."""

    def __init__(self, sending: Awaitable[Response], seconds: float | None) -> None:
        loop = asyncio.get_running_loop()
        self._sending = sending
        self._limit = TimerContext(loop)
        self._timer = None if seconds is None else loop.call_later(seconds, self._limit.timeout)

    async def __aenter__(self) -> Response:
        self._limit.__enter__()
        try:
            self._response = await self._sending
        except BaseException:
            self._end(*sys.exc_info())
            raise
        return self._response

    async def __aexit__(self, *error: Any) -> None:
        self._response.close()
        self._end(*error)

    def _end(self, *error: Any) -> None:
        if self._timer:
            self._timer.cancel()
        self._limit.__exit__(*error)


def open_session(
    settings: PlatformSettings,
    limit: int,
    connector: type[LimitedConnector] = PoolConnector,
    *,
    read_ahead: int = 16 * 1024,
) -> Session:
    """A session with at most `limit` connections, or any number for 0.

    Commands get a fresh connection each: a kept one that is closing fails just like "ran, then crashed".
    A connection stops reading once it holds twice `read_ahead`, since a whole pool's replies can come at once.
    """
    for_commands = issubclass(connector, GatedConnector)
    made = connector(limit=limit, force_close=for_commands, ssl=trust_of(settings))
    return Session(made, _headers(settings), read_ahead)


def trust_of(settings: PlatformSettings) -> Trust:
    return ssl.create_default_context(cafile=settings.ca_file) if settings.ca_file else True


def _headers(settings: PlatformSettings) -> dict[str, str]:
    headers = {
        "Content-Type": "application/json; charset=utf-8",
        "Accept": "application/json",
        "Accept-Encoding": "identity",
        "User-Agent": "station-gateway",
    }
    if settings.access_token:
        headers["X-Access-Token"] = settings.access_token.get_secret_value()
    return headers


def timeouts(
    *, connect: float, total: float | None = None, read: float | None = None
) -> aiohttp.ClientTimeout:
    """`connect` also covers DNS and the wait for a free connection. None is rounded up to a second."""
    return aiohttp.ClientTimeout(total=total, connect=connect, sock_read=read, ceil_threshold=float("inf"))
