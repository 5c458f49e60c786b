"""The platform's HTTP endpoint: reads each request, and writes its reply, whole or broken."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import orjson
from aiohttp import web

from .calls import CallHandler
from .commands import COMMANDS
from .faults import DOWNLOAD
from .log import Arrival
from .queries import QUERIES
from .replies import Reply

CONTEXT_PATH = "/web"
_PREFIX = f"{CONTEXT_PATH}/remoteApi/"


class Endpoint(CallHandler):
    """Serves the 28 operations, and logs calls to any other path too."""

    async def handle(self, request: web.Request) -> web.StreamResponse:
        body = await _read(request)
        path = request.path.removeprefix(_PREFIX)
        arrival = self.receive(path, request.headers.get("X-Request-Id"), body or {})
        if path not in QUERIES and path not in COMMANDS and path != DOWNLOAD:
            return _turn_away(arrival, 404, "no such operation")
        if request.method != "POST":
            return _turn_away(arrival, 405, "every operation is a POST")
        if request.content_type != "application/json":
            return _turn_away(arrival, 415, "the content type must be application/json")
        if body is None:
            return _turn_away(arrival, 400, "the body must be one JSON object of at most 4 MiB")

        if reply := await self.answer(arrival, request.headers.get("X-Access-Token"), body):
            return await _send(request, reply, self._station.options.download_framing)
        if request.transport is not None:
            request.transport.abort()
        return web.Response()


async def _read(request: web.Request) -> dict[str, Any] | None:
    try:
        body = orjson.loads(await request.read())
    except (ValueError, ConnectionError, web.HTTPRequestEntityTooLarge):
        return None
    return body if isinstance(body, dict) else None


def _turn_away(arrival: Arrival, status: int, reason: str) -> web.Response:
    arrival.refusal = reason
    return web.Response(status=status, text=reason)


async def _send(request: web.Request, reply: Reply, framing: str) -> web.StreamResponse:
    body = reply.body
    if isinstance(body, bytes):
        if not reply.cut:
            # A redirect points at the same call, so a client that follows it sends twice.
            headers = {"Location": request.raw_path} if 300 <= reply.status < 400 else None
            return web.Response(
                body=body, status=reply.status, content_type=reply.media_type, headers=headers
            )
        media_type, size, chunks, framing = reply.media_type, len(body), iter([body]), "length"
    else:
        media_type, size, chunks = "application/octet-stream", body.size, body.chunks()

    remaining = size
    if reply.cut:
        remaining = size // 2 if reply.after_bytes is None else min(reply.after_bytes, max(size - 1, 0))
    response = web.StreamResponse(status=reply.status, headers={"Content-Type": media_type})
    if framing == "length":
        response.content_length = size
    write: Callable[[bytes], Awaitable[None]]
    try:
        if framing == "close":
            # aiohttp always frames a body, so this head is written by hand.
            write = request.writer.write
            await write(
                f"HTTP/1.1 200 OK\r\nContent-Type: {media_type}\r\nConnection: close\r\n\r\n".encode()
            )
        else:
            await response.prepare(request)
            write = response.write
        for chunk in chunks:
            await write(chunk[:remaining])
            remaining -= len(chunk)
            if remaining <= 0:
                break
            await asyncio.sleep(0)  # a reader that keeps up would otherwise stall every other call
    except ConnectionError:
        return response  # the caller has left
    if (reply.cut or framing == "close") and request.transport is not None:
        request.transport.close()
    return response
