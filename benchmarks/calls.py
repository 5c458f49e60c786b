"""Single calls, for what wrk cannot measure."""

import re
import time
import uuid
from typing import Any

import aiohttp

from benchmarks.rig import Server


async def call(
    http: aiohttp.ClientSession, server: Server, operation: str, body: object, key: str = ""
) -> Any:
    """The envelope's `data`. Anything but a success raises."""
    headers = {**server.headers, "Idempotency-Key": key or str(uuid.uuid4())}
    async with http.post(f"{server.url}/remoteApi/{operation}", json=body, headers=headers) as reply:
        reply.raise_for_status()
        envelope = await reply.json(content_type=None)
    if not envelope["success"]:
        raise RuntimeError(f"{operation} was refused")
    return envelope["data"]


async def control(http: aiohttp.ClientSession, simulator: Server, path: str, body: object = None) -> Any:
    url = f"{simulator.url.removesuffix('/web')}/sim/{path}"
    async with http.request(
        "GET" if body is None else "POST", url, json=body, raise_for_status=True
    ) as reply:
        return await reply.json()


async def add_templates(http: aiohttp.ClientSession, simulator: Server, count: int) -> list[str]:
    bodies = ({"name": f"Round {uuid.uuid4()}"} for _ in range(count))
    return [(await control(http, simulator, "actions/add_template", body))["result"] for body in bodies]


async def download(http: aiohttp.ClientSession, server: Server, path: str, size: int) -> None:
    """Read a whole file, which must have `size` bytes."""
    url, body = f"{server.url}/remoteApi/result/resource", {"filePath": path, "type": 2}
    async with http.post(url, json=body, headers=server.headers) as reply:
        received = sum([len(piece) async for piece, _ in reply.content.iter_chunks()])
    if received != size:
        raise RuntimeError(f"the download gave {received} bytes")


async def time_page(http: aiohttp.ClientSession, url: str, headers: dict[str, str]) -> float:
    """The seconds to the last byte of a page. A redirect, as to the login, raises."""
    started = time.perf_counter()
    async with http.get(url, headers=headers, allow_redirects=False) as reply:
        async for _ in reply.content.iter_any():
            pass
    if reply.status != 200:
        raise RuntimeError(f"{url} answered {reply.status}")
    return time.perf_counter() - started


async def log_in(http: aiohttp.ClientSession, gateway: Server) -> dict[str, str]:
    url = f"{gateway.url}/console/login"
    async with http.get(url) as form:
        [csrf] = re.findall(r'name="csrf" value="(\w+)"', await form.text())
    fields = {"csrf": csrf, "token": gateway.token}
    async with http.post(url, data=fields, headers=_cookies(form), allow_redirects=False) as reply:
        return {**gateway.headers, **_cookies(reply)}


def _cookies(reply: aiohttp.ClientResponse) -> dict[str, str]:
    """By hand, since a cookie jar cannot tell two ports apart."""
    return {"Cookie": "; ".join(f"{name}={cookie.value}" for name, cookie in reply.cookies.items())}
