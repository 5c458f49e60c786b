"""What commands, ledger pages and the console's queue cost at 100,000 entries and at 1,000,000."""

from statistics import median

import aiohttp

from benchmarks import load
from benchmarks.calls import log_in, time_page
from benchmarks.history import fill
from benchmarks.report import against, table
from benchmarks.rig import Rig, Server

_SIZES = (100_000, 1_000_000)
_PAGES = {
    "The newest page": "/v1/ledger",
    "A page by state": "/v1/ledger?state=unknown&state=needs_review",
    "A page by target": "/v1/ledger?target=DOG-7",
    "A page by caller": "/v1/ledger?caller=service-3&state=succeeded",
    "A search by requestId": "/v1/ledger?requestId=none&caller=service-3",
    "The console's queue": "/console",
    "The console's history": "/console/history",
}


async def run(rig: Rig) -> None:
    platform, gateways = rig.instant_platform(), []
    for size in _SIZES:
        await fill(ledger := rig.folder / f"{size}.db", size)
        gateways.append(rig.gateway(platform, ledger))
    costs = await _pages(gateways)
    rates = load.interleaved(
        {gateway.url: (gateway, "commands") for gateway in gateways}, rounds=7, seconds=3
    )
    costs["A command, at 64 connections"] = [1000 / median(each) for each in rates.values()]
    rows = (
        (name, f"{small:.2f}", f"{large:.2f}", f"{large / small:.2f}")
        for name, (small, large) in costs.items()
    )
    table(["Median ms", *(f"{size:,} entries" for size in _SIZES), "Ratio"], rows)
    against("The highest ratio", max(large / small for small, large in costs.values()), most=1.2)


async def _pages(gateways: list[Server]) -> dict[str, list[float]]:
    async with aiohttp.ClientSession(raise_for_status=True) as http:
        headers = [await log_in(http, gateway) for gateway in gateways]
        costs = {}
        for name, path in _PAGES.items():
            times: list[list[float]] = [[] for _ in gateways]
            for _ in range(100):
                for gateway, credentials, taken in zip(gateways, headers, times, strict=True):
                    taken.append(await time_page(http, gateway.url + path, credentials) * 1000)
            costs[name] = [median(taken) for taken in times]
    return costs
