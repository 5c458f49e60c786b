"""An answer that is sent in pieces, and that never looks whole unless it is."""

import asyncio
from collections.abc import Mapping
from types import TracebackType
from typing import Self

from aiohttp import web

from gateway.api.answers import break_off
from gateway.api.routes import Exchange


class CallerGone(Exception):
    """The caller left, or stopped reading."""


class Stream:
    """An answer in pieces, as a context manager. A failure after `start` breaks the connection."""

    def __init__(self, exchange: Exchange, headers: Mapping[str, str]) -> None:
        self._exchange = exchange
        self.response = web.StreamResponse(headers={**headers, "X-Request-Id": exchange.request_id})
        self.response.headers.extend(exchange.cors or {})

    async def start(self, length: int | None = None) -> None:
        self.response.content_length = length
        try:
            await self.response.prepare(self._exchange.request)
        except OSError:
            raise CallerGone from None

    async def write(self, piece: bytes) -> None:
        if self._exchange.request.method == "HEAD":  # aiohttp would send it, into the next answer.
            return
        try:
            async with asyncio.timeout(self._exchange.gateway.settings.limits.caller_timeout):
                await self.response.write(piece)
        except OSError:
            raise CallerGone from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if error is None or not (self.response.prepared or isinstance(error, CallerGone)):
            return False
        self._exchange.logged["brokenOff"] = type(error).__name__
        break_off(self._exchange.request)
        return isinstance(error, Exception)
