"""Callers wait for runs to end, against callers that each ask `taskPage` once a second."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple

import aiohttp

from benchmarks.report import table
from benchmarks.rig import Rig, Server

_CASES = ((300, 1), (300, 50))
"""How many callers, on how many runs."""
_SECONDS = 4


class Cost(NamedTuple):
    calls: float
    """To the platform, a second."""
    cpu_ms: float
    """A second."""
    last_ms: float
    """From the end of the runs until the last caller knows."""


async def act(http: aiohttp.ClientSession, platform: Server, action: str, **arguments: object) -> Any:
    """As one of the simulator's other actors."""
    async with http.post(
        f"{platform.url.removesuffix('/web')}/sim/actions/{action}", json=arguments
    ) as reply:
        return (await reply.json())["result"]


async def run(rig: Rig) -> None:
    platform = rig.simulator(max(runs for _, runs in _CASES), math.inf)
    gateway, rows = rig.gateway(platform), []
    ways = {
        "Polling through nginx": (rig.nginx(platform), _poll),
        "Polling through the gateway": (gateway, _poll),
        "Prefer: wait": (gateway, _wait),
    }
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), raise_for_status=True) as http:
        for callers, runs in _CASES:
            costs = [
                await _measure(http, platform, callers, runs, server, partial(follow, http, server))
                for server, follow in ways.values()
            ]
            for way, cost in zip(ways, costs, strict=True):
                figures = (f"{one:.1f} ({one / peer:.3f})" for one, peer in zip(cost, costs[0], strict=True))
                rows.append((f"{callers} on {runs}", way, *figures))
    heading = [
        "Callers on runs",
        "Way",
        "Platform calls a second",
        "CPU ms a second",
        "Until the last knows, ms",
    ]
    table(heading, rows)
    print("\nIn brackets: to polling through nginx.")


async def _wait(http: aiohttp.ClientSession, server: Server, code: str, robot: str) -> None:
    headers = {"X-Access-Token": server.token, "Prefer": "wait=60"}
    async with http.get(f"{server.url}/v1/runs/{code}", headers=headers) as reply:
        assert (await reply.json())["ended"]


async def _poll(http: aiohttp.ClientSession, server: Server, code: str, robot: str) -> None:
    search, headers = {"dogCode": robot, "statusArr": "2,3"}, server.headers
    while True:
        async with http.post(f"{server.url}/remoteApi/taskPage", json=search, headers=headers) as reply:
            if not (await reply.json())["data"]["records"]:
                return
        await asyncio.sleep(1)


async def _measure(
    http: aiohttp.ClientSession,
    platform: Server,
    callers: int,
    runs: int,
    server: Server,
    follow: Callable[[str, str], Awaitable[None]],
) -> Cost:
    robots = {
        (await act(http, platform, "issue", task_code=f"TM-{number:03}"))[0]: f"DOG-{number:03}"
        for number in range(1, runs + 1)
    }

    async def caller(number: int, code: str) -> None:
        await asyncio.sleep(number / callers)  # Real callers do not ask in step.
        await follow(code, robots[code])

    following = asyncio.gather(*(caller(*each) for each in enumerate([*robots] * (callers // runs))))
    await asyncio.sleep(2.5)
    calls, cpu = await _calls(http, platform), server.cpu_seconds()
    await asyncio.sleep(_SECONDS)
    cpu, calls = server.cpu_seconds() - cpu, await _calls(http, platform) - calls
    for code in robots:
        await act(http, platform, "finish", code=code)
    ended_at = time.monotonic()
    await following
    return Cost(calls / _SECONDS, cpu / _SECONDS * 1000, (time.monotonic() - ended_at) * 1000)


async def _calls(http: aiohttp.ClientSession, platform: Server) -> int:
    async with http.get(f"{platform.url.removesuffix('/web')}/sim/log") as reply:
        return len(await reply.json())
