"""Events over a WebSocket that mends itself."""

import asyncio
import json
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from typing import Literal

import aiohttp

from gateway.client.errors import CursorGone, GatewayError, InvalidToken, TransportError
from gateway.client.event import MAX_EVENT_BYTES, Event, Seen, tell
from gateway.client.wire import Wire, pauses

Status = Literal["connecting", "connected", "reconnecting", "disconnected", "error"]

_HANDSHAKE_TIMEOUT = 10.0


class EventStream:
    """`async for event in stream` gives each event once, in order. See `Client.events`."""

    def __init__(
        self,
        wire: Wire,
        after: str | None,
        types: Sequence[str],
        on_status: Callable[[Status], object] | None,
        on_error: Callable[[GatewayError], object] | None,
        reconnect: tuple[float, float],
        silence: float,
    ) -> None:
        self.cursor = after
        """Where it goes on from: at or past the last event that it gave."""
        self.status: Status = "disconnected"
        self._wire = wire
        self._types = types
        self._on_status = on_status
        self._on_error = on_error
        self._reconnect = reconnect
        self._silence = silence
        self._seen = Seen()

    async def __aiter__(self) -> AsyncGenerator[Event, None]:
        waits = pauses(*self._reconnect)
        await self._report("connecting")
        try:
            while not self._wire.is_closed:
                try:
                    async with aclosing(self._one_connection()) as events:
                        async for event in events:
                            self.cursor = event.cursor
                            if event not in self._seen:
                                self._seen.add(event)
                                yield event
                except GatewayError as error:
                    if self._wire.is_closed:
                        return
                    await tell(self._on_error, error)
                    if not isinstance(error, TransportError):
                        await self._report("error")
                        raise
                if self.status == "connected":
                    waits = pauses(*self._reconnect)
                    await self._report("reconnecting")
                await asyncio.sleep(next(waits))
        finally:
            if self.status != "error":
                await self._report("disconnected")

    async def _one_connection(self) -> AsyncGenerator[Event, None]:
        # A plain request first. It turns "now" into a cursor, and a refused handshake would not say why.
        answer = await self._wire.send("GET", "/v1/events", _HANDSHAKE_TIMEOUT, params=self._query(limit="1"))
        if not answer.is_ok:
            raise answer.error()
        try:
            for fields in answer.json["items"]:
                yield Event.of(fields)
            self.cursor = answer.json["nextCursor"]
            if self._wire.is_closed:
                return
            async with asyncio.timeout(_HANDSHAKE_TIMEOUT):
                socket = await self._wire.session.ws_connect(
                    f"{self._wire.url}/v1/events/ws",
                    params=self._query(),
                    headers=self._wire.credentials,
                    autoping=False,
                    max_msg_size=MAX_EVENT_BYTES,
                    timeout=aiohttp.ClientWSTimeout(ws_close=1),
                )
            async with socket:
                await self._report("connected")
                while True:
                    message = await socket.receive(self._silence)
                    if message.type is aiohttp.WSMsgType.TEXT:
                        yield Event.of(json.loads(message.data))
                    elif message.type is aiohttp.WSMsgType.PING:
                        # The gateway's pings say how far it has looked. A proxy's may say anything.
                        if (ping := bytes(message.data)).startswith(b"cursor="):
                            self.cursor = ping.removeprefix(b"cursor=").decode()
                        await socket.pong(ping)
                    elif message.type is not aiohttp.WSMsgType.PONG:
                        raise _ending(socket.close_code)
        except (aiohttp.ClientError, OSError, ValueError, KeyError) as error:
            raise TransportError(f"The connection for events failed ({type(error).__name__})") from None

    def _query(self, **more: str) -> dict[str, str]:
        return {"after": self.cursor or "", "type": ",".join(self._types), **more}

    async def _report(self, status: Status) -> None:
        if status != self.status:
            self.status = status
            await tell(self._on_status, status)


def _ending(close_code: int | None) -> GatewayError:
    if close_code == 4401:
        return InvalidToken(
            "TOKEN_INVALID: The token has been revoked, or has expired.", code="TOKEN_INVALID"
        )
    if close_code == 4410:
        return CursorGone("CURSOR_GONE: Events were removed before they were read.", code="CURSOR_GONE")
    return TransportError(f"The connection for events was closed (code {close_code})")
