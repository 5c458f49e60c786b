"""What goes back over the wire: envelopes, files, and their broken forms."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from .station.files import File
from .station.refusal import Refusal


@dataclass(slots=True)
class Reply:
    body: bytes | File
    status: int = 200


def success(data: Any) -> Reply:
    return Reply(_encode({"success": True, "code": 200, "msg": "操作成功", "data": data}))


def failure(refusal: Refusal, status: int = 200) -> Reply:
    return Reply(_encode({"success": False, "code": refusal.code, "msg": str(refusal), "data": None}), status)


def _encode(envelope: dict[str, Any]) -> bytes:
    return json.dumps(envelope, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def drop(request: web.Request) -> web.StreamResponse:
    """Close the connection without a byte of answer."""
    if request.transport is not None:
        request.transport.abort()
    return web.Response()


def proxy_error(request: web.Request, status: int) -> web.Response:
    """A proxy's error page. A redirect points at the same call, so a client that follows it sends twice."""
    headers = {"Location": request.raw_path} if status < 400 else None
    page = f"<html><body><h1>{status}</h1></body></html>"
    return web.Response(status=status, text=page, content_type="text/html", headers=headers)


def garbled() -> web.Response:
    return web.Response(body=b'{"success":tr\xff\x00', content_type="application/json")


async def send(
    request: web.Request, reply: Reply, framing: str, *, cut: bool = False, after_bytes: int | None = None
) -> web.StreamResponse:
    """Send a reply; with `cut`, close the connection after `after_bytes` of its body, or half of it."""
    body = reply.body
    if isinstance(body, bytes):
        if not cut:
            return web.Response(body=body, status=reply.status, content_type="application/json")
        media_type, size, chunks, framing = "application/json", len(body), iter([body]), "length"
    else:
        media_type, size, chunks = "application/octet-stream", body.size, body.chunks()

    remaining = size
    if cut:
        remaining = size // 2 if after_bytes is None else min(after_bytes, max(size - 1, 0))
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
    if (cut or framing == "close") and request.transport is not None:
        request.transport.close()
    return response
