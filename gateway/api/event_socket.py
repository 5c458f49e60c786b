"""One WebSocket of events, from its handshake to its close code."""

import asyncio
import time

from aiohttp import WSCloseCode, WSMsgType, web

from gateway.api.answers import break_off
from gateway.api.routes import Exchange
from gateway.commands.ports import LedgerUnavailable
from gateway.store.events import CursorGone
from gateway.tasks import Tasks
from policies.events import Audience

Ending = tuple[int, str]

_PAGE = 100
_TIME_TO_CLOSE = 1.0
_LEFT: Ending = (WSCloseCode.OK, "closed by the caller")
_REVOKED: Ending = (4401, "TOKEN_INVALID")
_SHUTDOWN: Ending = (WSCloseCode.GOING_AWAY, "the gateway is shutting down")


class EventSocket:
    def __init__(self, exchange: Exchange, audience: Audience, cursor: int) -> None:
        self._exchange = exchange
        self._gateway = exchange.gateway
        self._audience = audience
        self._cursor = cursor
        self.response = web.WebSocketResponse(autoping=False, compress=False, max_msg_size=4096)
        self.response.headers["X-Request-Id"] = exchange.request_id

    async def serve(self) -> None:
        tasks = Tasks()
        try:
            await self.response.prepare(self._exchange.request)
            parts = [
                tasks.spawn(part)
                for part in (self._send(), self._listen(), self._await_revocation_or_shutdown())
            ]
            ended, _ = await asyncio.wait(parts, return_when=asyncio.FIRST_COMPLETED)
            code, reason = ended.pop().result()
            self._exchange.logged["closed"] = reason
            # A caller that has stopped reading would never take the close frame.
            async with asyncio.timeout(_TIME_TO_CLOSE):
                await self.response.close(code=code, message=reason.encode())
        except OSError:
            break_off(self._exchange.request)
        finally:
            await tasks.close()

    async def _send(self) -> Ending:
        """Send events and pings. Each write waits for room in the socket, so a slow caller costs one page."""
        reader, interval = self._gateway.events, self._gateway.settings.events.ping_interval
        ping_at = time.monotonic() + interval
        try:
            while True:
                page = await reader.page(self._cursor, self._audience, _PAGE, ping_at - time.monotonic())
                for event in page.events:
                    if self._exchange.is_revoked():
                        return _REVOKED
                    await self.response.send_frame(event.json, WSMsgType.TEXT)
                self._cursor = page.cursor
                if len(page.events) == _PAGE:  # It is catching up, and would never sleep.
                    await self._gateway.pacer.turn()
                if time.monotonic() >= ping_at:
                    # The cursor lets a caller whose events are rare keep its place inside the log.
                    await self.response.ping(f"cursor={self._cursor}".encode())
                    ping_at = time.monotonic() + interval
        except CursorGone:
            return 4410, "CURSOR_GONE"
        except LedgerUnavailable:
            return WSCloseCode.TRY_AGAIN_LATER, "LEDGER_UNAVAILABLE"
        except OSError:
            return _LEFT

    async def _listen(self) -> Ending:
        try:
            while True:
                message = await self.response.receive(self._gateway.settings.events.silence_timeout)
                if message.type is WSMsgType.PING:
                    await self.response.pong(message.data)
                elif message.type not in (WSMsgType.PONG, WSMsgType.TEXT, WSMsgType.BINARY):
                    return _LEFT
        except TimeoutError:
            return 4408, "no answer to pings"
        except OSError:
            return _LEFT

    async def _await_revocation_or_shutdown(self) -> Ending:
        with self._gateway.watch.until(self._exchange.is_revoked) as ended:
            await ended
        return _SHUTDOWN if self._gateway.closing.is_set() else _REVOKED
