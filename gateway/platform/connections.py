"""HTTP sessions to the platform, set up so that aiohttp never sends a request of its own accord."""

import ssl
from collections.abc import Callable
from contextvars import ContextVar

import aiohttp
from aiohttp.connector import Connection
from aiohttp.tracing import Trace

from gateway.settings import PlatformSettings

before_first_byte: ContextVar[Callable[[], None]] = ContextVar("before_first_byte")


class GatedConnector(aiohttp.TCPConnector):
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


def open_session(
    settings: PlatformSettings, limit: int, *, for_commands: bool = False
) -> aiohttp.ClientSession:
    """Commands get a fresh connection each: a kept one that is closing fails just like "ran, then crashed"."""
    trust = ssl.create_default_context(cafile=settings.ca_file) if settings.ca_file else True
    connector = GatedConnector if for_commands else aiohttp.TCPConnector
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
        cookie_jar=aiohttp.DummyCookieJar(),
    )


def timeouts(
    *, connect: float, total: float | None = None, read: float | None = None
) -> aiohttp.ClientTimeout:
    """`connect` also covers DNS and the wait for a free connection. None is rounded up to a second."""
    return aiohttp.ClientTimeout(total=total, connect=connect, sock_read=read, ceil_threshold=float("inf"))
