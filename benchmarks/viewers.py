"""200 viewers poll 5 robots, on a platform with 8 workers and 100 ms a call."""

import asyncio
import time
from typing import NamedTuple

import aiohttp

from benchmarks import load
from benchmarks.report import against, table
from benchmarks.rig import Rig, Server

_VIEWERS, _ROBOTS, _SECONDS = 200, 5, 15


class Result(NamedTuple):
    per_second: float
    per_call: float
    median_ms: float
    staleness: list[float]
    """For each sampled answer, the seconds by which its read came before its question. 0 if it came after."""

    def cells(self) -> list[str]:
        stale = sum(map(bool, self.staleness)) / len(self.staleness)
        figures = f"{self.per_second:,.0f}", f"{self.per_call:,.1f}", f"{self.median_ms:,.0f}"
        return [*figures, f"{stale:.0%}", f"{max(self.staleness) * 1000:,.0f}"]


async def run(rig: Rig) -> None:
    results = {}
    for name, start, cache_control in (
        ("nginx", rig.nginx, ""),
        ("nginx, 1 s micro-cache", rig.caching_nginx, ""),
        ("Gateway", rig.gateway, ""),
        ("Gateway, max-age=1", rig.gateway, "max-age=1"),
    ):
        platform = rig.slow_platform()  # Its own, so that none inherits another's queue.
        results[name] = await _poll(start(platform), platform, cache_control)
    heading = ["Through", "Answers a second", "For each platform call", "Median ms", "Stale", "Stalest, ms"]
    table(heading, ([name, *result.cells()] for name, result in results.items()))
    ours = results["Gateway"]
    against("Answers a second, to nginx's", ours.per_second / results["nginx"].per_second, least=12)
    against("Answers for each platform call", ours.per_call, least=10)
    against("Stale answers", sum(map(bool, ours.staleness)), most=0)


async def _poll(server: Server, platform: Server, cache_control: str) -> Result:
    """wrk is all viewers but one for each robot. Those sample the staleness, at most 100 times a second."""
    headers = server.headers | ({"Cache-Control": cache_control} if cache_control else {})
    staleness: list[float] = []

    async def sample(robot: int) -> None:
        while True:
            asked_at, url = time.monotonic(), f"{server.url}/remoteApi/getDogStateData"
            async with http.post(url, data=f'{{"dogCode":"DOG-{robot}"}}', headers=headers) as reply:
                staleness.append(max(0, asked_at - (await reply.json())["data"]))
            await asyncio.sleep(0.01)

    async with aiohttp.ClientSession(raise_for_status=True) as http, asyncio.TaskGroup() as tasks:
        samplers = [tasks.create_task(sample(robot + 1)) for robot in range(_ROBOTS)]
        more = filter(None, [str(_ROBOTS), cache_control])
        rate = await asyncio.to_thread(
            load.finish, load.start(server, "polls", _SECONDS, _VIEWERS - _ROBOTS, *more)
        )
        for sampler in samplers:
            sampler.cancel()
        async with http.get(f"{platform.url}/calls") as reply:
            calls = await reply.json()
    per_second = rate.per_second + len(staleness) / _SECONDS
    return Result(per_second, per_second * _SECONDS / calls, rate.median_ms, staleness)
