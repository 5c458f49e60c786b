"""A command's processor time while 500 event listeners wait."""

import asyncio
import itertools
from collections import Counter
from collections.abc import Callable, Coroutine
from typing import Any

import aiohttp
import orjson

from benchmarks.calls import call
from benchmarks.report import against, table
from benchmarks.rig import Rig, Server

_LISTENERS = 500
_PACES = {"one at a time": (8, 0.5), "in a row": (200, 0.0)}
"""How many commands, and the seconds after each. A lone command's event has reached everyone before the next."""
_cameras = itertools.count()

Listen = Callable[[aiohttp.ClientSession, dict[str, str], Callable[[int], None]], Coroutine[Any, Any, None]]
"""Listens with those parameters, and tells how many events it hears. Any refusal, such as a 503, raises."""


async def run(rig: Rig) -> None:
    gateway = rig.gateway(rig.instant_platform())
    await _commands(gateway, 50, 0)
    rows = []
    for pace, (count, pause) in _PACES.items():
        for way, listen in (("long polls", _poll), ("WebSockets", _socket)):
            for wanted, is_heard in (("task.result", False), ("ledger.*", True)):
                alone = await _cost(gateway, listen, 0, wanted, count, pause, is_heard)
                beside = await _cost(gateway, listen, _LISTENERS, wanted, count, pause, is_heard)
                whose = "that all get its event" if is_heard else "for other events"
                rows.append((f"Commands {pace}, {way} {whose}", alone, beside))
    table(
        ["ms for a command", "No listener", str(_LISTENERS)],
        ((n, f"{a:.1f}", f"{b:.1f}") for n, a, b in rows),
    )
    for name, alone, beside in rows:
        against(name, beside / alone, most=5)


async def _cost(
    gateway: Server, listen: Listen, listeners: int, wanted: str, count: int, pause: float, is_heard: bool
) -> float:
    """Milliseconds for each command, until every listener has every event."""
    heard: Counter[int] = Counter()
    headers = gateway.headers
    async with (
        aiohttp.ClientSession(gateway.url, connector=aiohttp.TCPConnector(limit=0), headers=headers) as http,
        asyncio.TaskGroup() as group,
        asyncio.timeout(60),
    ):
        async with http.get("/v1/events?after=now", raise_for_status=True) as reply:
            query = {"after": (await reply.json())["nextCursor"], "type": wanted}

        def start(number: int) -> asyncio.Task[None]:
            return group.create_task(listen(http, query, lambda events: heard.update({number: events})))

        tasks = [start(number) for number in range(listeners)]
        # For these to connect, and the last ones to be cleared away.
        await asyncio.sleep(2 if listeners else 1)
        before = gateway.cpu_seconds()
        await _commands(gateway, count, pause)
        while is_heard and heard.total() < listeners * count:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        spent = gateway.cpu_seconds() - before
        for task in tasks:
            task.cancel()
    if any(heard[number] != count * is_heard for number in range(listeners)):
        raise RuntimeError("a listener missed an event, or got one too many")
    return spent / count * 1000


async def _commands(gateway: Server, count: int, pause: float) -> None:
    async with aiohttp.ClientSession() as http:
        for _ in range(count):
            body = {"cameraCode": f"CAM-{next(_cameras)}", "ctrlType": 3, "command": 1, "value": 1}
            await call(http, gateway, "cameraCtrl", body)
            await asyncio.sleep(pause)


async def _poll(http: aiohttp.ClientSession, query: dict[str, str], hear: Callable[[int], None]) -> None:
    while True:
        async with http.get("/v1/events", params=query, headers={"Prefer": "wait=60"}) as reply:
            reply.raise_for_status()
            page = orjson.loads(await reply.read())
        query = query | {"after": page["nextCursor"]}
        hear(len(page["items"]))


async def _socket(http: aiohttp.ClientSession, query: dict[str, str], hear: Callable[[int], None]) -> None:
    async with http.ws_connect("/v1/events/ws", params=query) as socket:
        async for _ in socket:
            hear(1)
    raise RuntimeError(f"a WebSocket was closed with {socket.close_code}")
