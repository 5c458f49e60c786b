"""The processor's time for a page of `/v1/results`, to that of bare aiohttp passing the same bytes on."""

import sqlite3
import time
from contextlib import closing
from statistics import median

import aiohttp
import orjson

from benchmarks.history import fill
from benchmarks.load import median_ratio
from benchmarks.report import table
from benchmarks.rig import Rig, Server
from benchmarks.runs import act

_POINTS = (7, 1000)
_ROUNDS, _CALLS = 3, {7: 40, 1000: 4}


async def run(rig: Rig) -> None:
    """One gateway has only the platform's results, and the other has them from a broker too."""
    await fill(ledger := rig.folder / "ledger.db", 100)
    platform, rows = rig.simulator(robots=max(_POINTS) // 4), []
    alone = rig.gateway(platform)
    async with aiohttp.ClientSession(raise_for_status=True) as http:
        paths = {count: await _patrol(http, platform, count) for count in _POINTS}
        pages = {count: await _get(http, alone, "GET", path) for count, path in paths.items()}
        with closing(sqlite3.connect(ledger)) as connection, connection:
            connection.executemany(
                "INSERT INTO results (execution, point, data, ranks, at) VALUES (?, ?, ?, '{}', ?)",
                (
                    (
                        item["taskExecuteCode"],
                        item["devicePointCode"],
                        orjson.dumps(item).decode(),
                        time.time(),
                    )
                    for page in pages.values()
                    for item in orjson.loads(page)["items"]
                ),
            )
        gateways = {"without": alone, "with": rig.gateway(platform, ledger)}
        for count, path in paths.items():
            size = (page := rig.folder / f"{count}.json").write_bytes(pages[count])
            bare = rig.passthrough(rig.file_platform({"page": page}))
            for name, gateway in gateways.items():
                calls = ((gateway, "GET", path), (bare, "POST", "/remoteApi/page"))
                rounds = [[await _ms(http, _CALLS[count], *each) for each in calls] for _ in range(_ROUNDS)]
                ours, theirs = map(list, zip(*rounds, strict=True))
                rows.append(
                    (count, name, f"{size:,}", f"{median(ours):.2f}", f"{median_ratio(ours, theirs):.1f}")
                )
    table(["Points", "Broker", "Bytes", "ms", "To bare aiohttp"], rows)


async def _patrol(http: aiohttp.ClientSession, platform: Server, count: int) -> str:
    """The path of the results of a new run with so many points."""
    points = [f"P-{number // 4 + 1:03}-{number % 4 + 1}" for number in range(count)]
    template = await act(http, platform, "add_template", name=f"{count} points", point_codes=points)
    [code] = await act(http, platform, "issue", task_code=template)
    return f"/v1/results?taskExecuteCode={code}"


async def _get(http: aiohttp.ClientSession, server: Server, method: str, path: str) -> bytes:
    async with http.request(method, server.url + path, headers=server.headers) as reply:
        return await reply.read()


async def _ms(http: aiohttp.ClientSession, calls: int, server: Server, method: str, path: str) -> float:
    before = server.cpu_seconds()
    for _ in range(calls):
        await _get(http, server, method, path)
    return (server.cpu_seconds() - before) / calls * 1000
