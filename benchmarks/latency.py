"""How soon a stop gets through a saturated gateway, and how soon a lost reply is healed."""

import asyncio
import time
from statistics import median

import aiohttp

from benchmarks import load
from benchmarks.calls import add_templates, call, control
from benchmarks.report import against, table
from benchmarks.rig import Rig

_SAMPLES = 100


async def run(rig: Rig) -> None:
    async with aiohttp.ClientSession() as http:
        query, stop = await _stops(rig, http)
        ordinary, healed = await _issues(rig, http)
    names = (
        "A query, at saturation",
        "A stop, to reach the platform",
        "An ordinary issue",
        "An issue that is healed",
    )
    table(["Median", "ms"], zip(names, (f"{ms:.1f}" for ms in (query, stop, ordinary, healed)), strict=True))
    against("A stop to a query", stop / query, most=3)
    against("A healed issue to an ordinary one", healed / ordinary, most=3)


async def _stops(rig: Rig, http: aiohttp.ClientSession) -> tuple[float, float]:
    gateway = rig.gateway(rig.instant_platform())
    flood = load.start(gateway, "queries", 20)
    await asyncio.sleep(1)
    delays: list[float] = []
    while len(delays) < _SAMPLES and flood.poll() is None:
        sent = time.time()
        arrived = float(
            await call(http, gateway, "controlDog", {"dogCode": "DOG-001", "type": 2, "command": 0})
        )
        delays.append((arrived - sent) * 1000 + 0.5)  # nginx rounds its time down to the millisecond.
    return load.finish(flood).median_ms, median(delays)


async def _issues(rig: Rig, http: aiohttp.ClientSession) -> tuple[float, float]:
    """Whole calls, so the healed one includes all that an ordinary one does."""
    simulator = rig.simulator()
    gateway = rig.gateway(simulator)
    times: tuple[list[float], list[float]] = ([], [])
    for number, template in enumerate(await add_templates(http, simulator, 2 * _SAMPLES)):
        if lost := number % 2:
            await control(http, simulator, "faults", {"kind": "drop_after", "path": "issue"})
        started = time.perf_counter()
        await call(http, gateway, "issue", {"taskCode": template})
        times[lost].append((time.perf_counter() - started) * 1000)
        await asyncio.sleep(0.03)  # So that following one issue's dispatch does not slow the next.
    return median(times[0]), median(times[1])
