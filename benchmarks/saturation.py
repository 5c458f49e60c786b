"""Commands and stops while distinct queries, or calls over the rate limit, saturate the gateway."""

import asyncio
import itertools
import time
from statistics import median
from typing import NamedTuple

import aiohttp

from benchmarks import load
from benchmarks.calls import call
from benchmarks.report import against, table
from benchmarks.rig import Rig, Server

_SECONDS = 6
_PAUSE = 0.1
"""Between samples. Queries stand back for each, and samples in a row would raise the median that they are held to."""
_cameras = itertools.count()


class _Medians(NamedTuple):
    """In ms, from sending to the whole answer."""

    flood: float
    command: float
    stop: float


async def run(rig: Rig) -> None:
    platform = rig.instant_platform()
    gateway, limited = rig.gateway(platform), rig.gateway(platform, rate=100)
    within_limit = rig.caller(limited, "patrols")
    load.finish(load.start(gateway, "queries", 1))
    for connections in (64, 512):
        floods = {
            "Queries": await _beside(gateway, gateway, "queries", connections),
            "Queries, mostly 429": await _beside(within_limit, limited, "queries", connections),
            "Commands, mostly 429": await _beside(within_limit, limited, "commands", connections),
        }
        rows = ((name, *(f"{ms:.1f}" for ms in medians)) for name, medians in floods.items())
        table([f"Median ms at {connections} connections of", "Those", "A command", "A stop"], rows)
        for name, medians in floods.items():
            for what, ms in (("A command", medians.command), ("A stop", medians.stop)):
                against(f"{what} to a query, beside {name.lower()}", ms / floods["Queries"].flood, most=2)
        _shares(gateway, connections)


async def _beside(caller: Server, flooder: Server, kind: load.Kind, connections: int) -> _Medians:
    """Any answer but a success, such as `NOT_SENT`, ends the benchmark."""
    flood = load.start(flooder, kind, _SECONDS, connections)
    until = time.monotonic() + _SECONDS - 0.5
    commands: list[float] = []
    stops: list[float] = []
    await asyncio.sleep(1)
    async with aiohttp.ClientSession() as http:
        while time.monotonic() < until:
            camera = {"cameraCode": f"SAMPLE-{next(_cameras)}", "ctrlType": 3, "command": 1}
            for value, times in ((1, commands), (0, stops)):
                sent = time.perf_counter()
                await call(http, caller, "cameraCtrl", camera | {"value": value})
                times.append((time.perf_counter() - sent) * 1000)
                await asyncio.sleep(_PAUSE)
    rate = load.finish(flood, may_be_refused=caller is not flooder)
    return _Medians(rate.median_ms, median(commands), median(stops))


def _shares(gateway: Server, connections: int) -> None:
    """When both kinds saturate it, what each keeps of the rate that it has alone."""
    loads: dict[load.Kind, int] = {"queries": connections, "commands": 64}
    alone = {kind: load.finish(load.start(gateway, kind, 3, count)) for kind, count in loads.items()}
    together = {kind: load.start(gateway, kind, 3, count) for kind, count in loads.items()}
    for kind, wrk in together.items():
        share = load.finish(wrk).per_second / alone[kind].per_second
        against(
            f"The {kind}' rate with 64 connections of commands as well, to theirs alone", share, least=0.2
        )
