"""The processor's time for a page of `/v1/results`, to that of bare aiohttp passing the same bytes on."""

import sqlite3
import time
from contextlib import closing
from statistics import median

import aiohttp

from benchmarks.history import fill
from benchmarks.load import median_ratio
from benchmarks.report import table
from benchmarks.rig import Rig, Server
from policies.messages import TaskResult

_POINTS = (7, 1000)
_OTHER_RUNS, _ROUNDS, _CALLS = 50, 3, 40


def _result(execution: str, point: str) -> str:
    named = {"taskExecuteCode": execution, "devicePointCode": point, "dogCode": "DOG-001"}
    read = {"devicePointName": "二号主变油温表", "patrolValue": "41.5", "patrolTime": "2026-03-01 02:10:44"}
    files = [{"filePath": f"/patrol/{execution}/{point}-{number}.jpg"} for number in range(2)]
    return TaskResult.model_validate(
        named | read | {"fileList": files, "publishedAt": time.time()}
    ).model_dump_json()


async def run(rig: Rig) -> None:
    await fill(ledger := rig.folder / "ledger.db", 100)
    runs = {f"TE-{count}": count for count in _POINTS} | {f"OTHER-{n}": 200 for n in range(_OTHER_RUNS)}
    points = ((execution, f"P-{number}") for execution, count in runs.items() for number in range(count))
    with closing(sqlite3.connect(ledger)) as connection, connection:
        connection.executemany(
            "INSERT INTO results (execution, point, data, ranks, at) VALUES (?, ?, ?, '{}', ?)",
            ((*point, _result(*point), time.time()) for point in points),
        )
    gateway, rows = rig.gateway(rig.instant_platform(), ledger), []
    async with aiohttp.ClientSession(
        headers={"X-Access-Token": gateway.token}, raise_for_status=True
    ) as http:
        for count in _POINTS:
            path = f"/v1/results?taskExecuteCode=TE-{count}"
            async with http.get(gateway.url + path) as reply:
                size = (page := rig.folder / f"{count}.json").write_bytes(await reply.read())
            bare = rig.passthrough(rig.file_platform({"page": page}))
            calls = ((gateway, "GET", path), (bare, "POST", "/remoteApi/page"))
            rounds = [[await _ms(http, *each) for each in calls] for _ in range(_ROUNDS)]
            ours, theirs = map(list, zip(*rounds, strict=True))
            rows.append((count, f"{size:,}", f"{median(ours):.2f}", f"{median_ratio(ours, theirs):.1f}"))
    table(["Points", "Bytes", "ms", "To bare aiohttp"], rows)


async def _ms(http: aiohttp.ClientSession, server: Server, method: str, path: str) -> float:
    before = server.cpu_seconds()
    for _ in range(_CALLS):
        async with http.request(method, server.url + path) as reply:
            await reply.read()
    return (server.cpu_seconds() - before) / _CALLS * 1000
