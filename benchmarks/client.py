"""The Python client's own processor time for a call and for a download, beside bare aiohttp."""

import asyncio
import os
import shutil
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from statistics import median

import aiohttp

from benchmarks.load import median_ratio
from benchmarks.report import table
from benchmarks.rig import Rig, Server
from gateway.client import Client, SyncClient

_ROUNDS, _CALLS = 5, 500
_FILES = {"A download of 200 kB": (200_000, 100), "A download of 100 MB": (10**8, 2)}
"""Each one's bytes, and how many make a round."""

Job = Callable[[int], Awaitable[object]]


async def run(rig: Rig) -> None:
    rows: list[list[str]] = []
    folder = rig.folder / "saved"
    for title, (size, count) in _FILES.items():
        (file := rig.folder / f"{size}.bin").write_bytes(os.urandom(size))
        gateway = rig.gateway(rig.file_platform({"result/resource": file}))
        async with aiohttp.ClientSession() as http, Client(gateway.url, gateway.token) as client:
            with SyncClient(gateway.url, gateway.token) as blocking:
                if not rows:
                    rows += await _calls(http, gateway, client, blocking, folder)
                rows.append(await _downloads(title, count, http, gateway, client, blocking, folder))
    table(["", "Bare aiohttp, ms", "`Client` to it", "`SyncClient` to it"], rows)


async def _calls(
    http: aiohttp.ClientSession, gateway: Server, client: Client, blocking: SyncClient, folder: Path
) -> list[list[str]]:
    async def post(operation: str, body: dict[str, object], number: int) -> object:
        headers = {"X-Access-Token": gateway.token}
        async with http.post(f"{gateway.url}/remoteApi/{operation}", json=body, headers=headers) as reply:
            reply.raise_for_status()
            return await reply.json()

    async def blocking_query(_: int) -> object:
        return blocking.query("dogPage")

    async def blocking_command(_: int) -> object:
        return blocking.control_dog("DOG-001", 2, 0)

    stop = {"dogCode": "DOG-001", "type": 2, "command": 0}
    queries: list[Job] = [partial(post, "dogPage", {}), lambda _: client.query("dogPage"), blocking_query]
    commands: list[Job] = [
        partial(post, "controlDog", stop),
        lambda _: client.control_dog("DOG-001", 2, 0),
        blocking_command,
    ]
    return [
        await _row("A query", queries, _CALLS, folder),
        await _row("A command", commands, _CALLS // 5, folder),
    ]


async def _downloads(
    title: str,
    count: int,
    http: aiohttp.ClientSession,
    gateway: Server,
    client: Client,
    blocking: SyncClient,
    folder: Path,
) -> list[str]:
    """The bare one writes on its loop and straight to the final name, and does not wait for the disk."""

    async def bare(number: int) -> None:
        body, headers = {"filePath": f"{number}.bin", "type": 2}, {"X-Access-Token": gateway.token}
        async with http.post(f"{gateway.url}/remoteApi/result/resource", json=body, headers=headers) as reply:
            reply.raise_for_status()
            with (folder / f"{number}.bin").open("wb") as file:
                async for piece in reply.content.iter_any():
                    file.write(piece)

    async def blocking_download(number: int) -> object:
        return blocking.download(f"{number}.bin", folder)

    jobs: list[Job] = [bare, lambda number: client.download(f"{number}.bin", folder), blocking_download]
    return await _row(title, jobs, count, folder)


async def _row(title: str, jobs: list[Job], count: int, folder: Path) -> list[str]:
    rounds = [[await _cpu_seconds(job, count, folder) for job in jobs] for _ in range(_ROUNDS)]
    bare, *ours = map(list, zip(*rounds, strict=True))
    return [title, f"{median(bare) * 1000:.2f}", *(f"{median_ratio(each, bare):.2f}" for each in ours)]


async def _cpu_seconds(job: Job, count: int, folder: Path) -> float:
    """Of all this process's threads, for one of `count` in a row."""
    await asyncio.to_thread(folder.mkdir)
    before = time.process_time()
    for number in range(count):
        await job(number)
    took = time.process_time() - before
    shutil.rmtree(folder)
    return took / count
