"""Resident memory through a 2 GB download, and over a soak of queries and commands."""

import asyncio
import re
from pathlib import Path
from statistics import median

import aiohttp

from benchmarks import load
from benchmarks.calls import control
from benchmarks.report import against, table
from benchmarks.rig import Rig

_FILE_BYTES = 2 * 10**9
_SOAK_MINUTES = 10


async def run(rig: Rig) -> None:
    against("Peak MB through a 2 GB download", await _download(rig), most=150)
    gateway = rig.gateway(rig.instant_platform())
    loads = [load.start(gateway, kind, 60 * _SOAK_MINUTES) for kind in ("queries", "commands")]
    minutes = []
    for _ in range(_SOAK_MINUTES):
        samples = [await asyncio.sleep(1, gateway.process.memory_info().rss / 1e6) for _ in range(60)]
        minutes.append(median(samples))
    table(["Minute", *map(str, range(1, _SOAK_MINUTES + 1))], [["MB", *(f"{mb:.0f}" for mb in minutes)]])
    queries, commands = (load.finish(wrk).per_second * 60 * _SOAK_MINUTES for wrk in loads)
    print(f"\nThe soak made {queries:,.0f} queries and {commands:,.0f} commands.\n")
    against("The last minute's memory to the second's", minutes[-1] / minutes[1], most=1.05)


async def _download(rig: Rig) -> float:
    simulator = rig.simulator()
    gateway = rig.gateway(simulator)
    async with aiohttp.ClientSession() as http:
        await control(http, simulator, "actions/add_file", {"path": "large.bin", "size": _FILE_BYTES})
        url, body = f"{gateway.url}/remoteApi/result/resource", {"filePath": "large.bin", "type": 2}
        async with http.post(url, json=body, headers={"X-Access-Token": gateway.token}) as reply:
            received = sum([len(piece) async for piece in reply.content.iter_any()])
    if received != _FILE_BYTES:
        raise RuntimeError(f"the download gave {received} bytes")
    return _peak_mb(gateway.process.pid)


def _peak_mb(pid: int) -> float:
    [kib] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kib) * 1024 / 1e6
