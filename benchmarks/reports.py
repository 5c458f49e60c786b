"""A report on 100,000 entries, beside the CSV export of the same."""

import asyncio

import aiohttp

from benchmarks.calls import log_in, time_page
from benchmarks.history import fill
from benchmarks.report import against, table
from benchmarks.rig import Rig

_ENTRIES = 100_000
_PAGES = {"The report": "/console/report/page?from=2020-01-01", "The export": "/console/history.csv"}


async def run(rig: Rig) -> None:
    await fill(ledger := rig.folder / "report.db", _ENTRIES)
    gateway = rig.gateway(rig.instant_platform(), ledger)
    async with aiohttp.ClientSession(raise_for_status=True) as http:
        headers = await log_in(http, gateway)

        async def fetch(path: str) -> float:
            return await time_page(http, gateway.url + path, headers)

        await fetch("/console/history.csv?caller=nobody")  # The entries get their robots.
        costs = {}
        for name, path in _PAGES.items():
            page, waits = asyncio.create_task(fetch(path)), [0.0]
            while not (await asyncio.wait([page], timeout=0.005))[0]:
                waits.append(await fetch("/healthz"))
            costs[name] = page.result(), 1000 * max(waits)
    table(
        ["", "Seconds", "The slowest other call meanwhile, ms"],
        ((name, f"{seconds:.1f}", f"{wait:.0f}") for name, (seconds, wait) in costs.items()),
    )
    against("The report's time, to the export's", costs["The report"][0] / costs["The export"][0], most=1)
