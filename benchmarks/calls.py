"""Single calls, for what wrk cannot measure."""

import uuid
from typing import Any

import aiohttp

from benchmarks.rig import Server


async def call(
    http: aiohttp.ClientSession, server: Server, operation: str, body: object, key: str = ""
) -> Any:
    """The envelope's `data`. Anything but a success raises."""
    headers = {"X-Access-Token": server.token, "Idempotency-Key": key or str(uuid.uuid4())}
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
