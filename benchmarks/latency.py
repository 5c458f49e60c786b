"""How soon a lost reply is healed."""

import asyncio
import time
from statistics import median

import aiohttp

from benchmarks.calls import add_templates, call, control
from benchmarks.report import against, table
from benchmarks.rig import Rig

_SAMPLES = 100


async def run(rig: Rig) -> None:
    async with aiohttp.ClientSession() as http:
        ordinary, healed = await _issues(rig, http)
    table(
        ["Median", "ms"],
        [("An ordinary issue", f"{ordinary:.1f}"), ("An issue that is healed", f"{healed:.1f}")],
    )
    against("A healed issue to an ordinary one", healed / ordinary, most=3)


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
