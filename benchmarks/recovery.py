"""What 2,000 open entries cost a platform that has just come back."""

import asyncio
import time
from collections import Counter

import aiohttp

from benchmarks.calls import control
from benchmarks.report import against, table
from benchmarks.rig import Rig, Server

_ENTRIES, _ROBOTS = 2000, 50
_AT_ONCE = 8
_OUTAGE, _LONGEST = 20, 600


async def run(rig: Rig) -> None:
    simulator = rig.simulator(robots=_ROBOTS)
    gateway = rig.gateway(simulator)
    async with aiohttp.ClientSession(headers=gateway.headers) as http:
        await _lose_issues(http, simulator, gateway)
        logged = len(await control(http, simulator, "log"))
        await control(http, simulator, "release", {})
        await control(http, simulator, "faults", {"kind": "outage", "seconds": _OUTAGE})
        await asyncio.sleep(_OUTAGE)
        began = time.monotonic()
        while await _count(http, gateway, "in_doubt", 1) and time.monotonic() < began + _LONGEST:  # noqa: ASYNC110
            await asyncio.sleep(1)
        seconds, reads = time.monotonic() - began, await control(http, simulator, f"log?after={logged}")
        settled = [await _count(http, gateway, state, 1000) for state in ("applied", "not_applied")]
    busiest = max(Counter(int(read["time"]) for read in reads).values())
    table(
        ["Applied", "Not applied", "Seconds until all are settled", "Reads", "In the busiest second"],
        [(*settled, f"{seconds:.0f}", len(reads), busiest)],
    )
    against("Reads for each entry", len(reads) / _ENTRIES, most=1.94)


async def _lose_issues(http: aiohttp.ClientSession, simulator: Server, gateway: Server) -> None:
    """Every reply is lost. Half of the issues never arrive, and the rest act when they are released."""

    async def lose(numbers: range) -> None:
        for number in numbers:
            template = {"name": f"Round {number}", "dog_code": f"DOG-{number // 2 % _ROBOTS + 1:03}"}
            body = {"taskCode": (await control(http, simulator, "actions/add_template", template))["result"]}
            kind = "act_late" if number % 2 else "drop_before"
            await control(http, simulator, "faults", {"kind": kind, "path": "issue", "match": body})
            url, headers = f"{gateway.url}/remoteApi/issue", {"Prefer": "respond-async"}
            async with http.post(url, json=body, headers=headers, raise_for_status=True):
                pass

    await asyncio.gather(*(lose(range(first, _ENTRIES, _AT_ONCE)) for first in range(_AT_ONCE)))
    while await control(http, simulator, "faults"):  # noqa: ASYNC110
        await asyncio.sleep(0.1)


async def _count(http: aiohttp.ClientSession, gateway: Server, state: str, most: int) -> int:
    async with http.get(f"{gateway.url}/v1/ledger?state={state}&limit={most}") as reply:
        return len((await reply.json())["items"])
