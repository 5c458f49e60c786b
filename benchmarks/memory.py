"""Resident memory through a 2 GB download, and over a soak of queries and commands."""

import asyncio
import os
import re
from pathlib import Path
from statistics import median

import aiohttp

from benchmarks import load
from benchmarks.calls import control, download
from benchmarks.report import against, table
from benchmarks.rig import Rig

_FILE_BYTES = 2 * 10**9
_SOAK_SECONDS = int(os.getenv("SOAK_SECONDS", "600"))


async def run(rig: Rig) -> None:
    against("Peak MB through a 2 GB download", await _download(rig), most=150)
    await _soak(rig)


async def _soak(rig: Rig) -> None:
    gateway = rig.gateway(rig.instant_platform())
    alone = load.finish(load.start(gateway, "commands", 3)).per_second
    loads = [load.start(gateway, kind, _SOAK_SECONDS) for kind in ("queries", "commands")]
    tenths = []
    for _ in range(10):
        pause = _SOAK_SECONDS / 200
        samples = [await asyncio.sleep(pause, gateway.process.memory_info().rss / 1e6) for _ in range(20)]
        tenths.append(median(samples))
    ends = (f"{_SOAK_SECONDS * number / 10:g}" for number in range(1, 11))
    table(["Up to second", *ends], [["MB", *(f"{mb:.0f}" for mb in tenths)]])
    queries, commands = (load.finish(wrk).per_second for wrk in loads)
    print(
        f"\nThe soak made {queries * _SOAK_SECONDS:,.0f} queries and {commands * _SOAK_SECONDS:,.0f} commands.\n"
    )
    against("Memory in the last tenth, to that in the second", tenths[-1] / tenths[1], most=1.05)
    against("The commands' rate, to theirs alone", commands / alone, least=0.2)


async def _download(rig: Rig) -> float:
    simulator = rig.simulator()
    gateway = rig.gateway(simulator)
    async with aiohttp.ClientSession() as http:
        await control(http, simulator, "actions/add_file", {"path": "large.bin", "size": _FILE_BYTES})
        await download(http, gateway, "large.bin", _FILE_BYTES)
    return _peak_mb(gateway.process.pid)


def _peak_mb(pid: int) -> float:
    [kib] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kib) * 1024 / 1e6
