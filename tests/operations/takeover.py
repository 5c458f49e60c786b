"""How long a standby takes to become ready: `.ci/postgres/run python -m tests.operations.takeover`."""

import asyncio
import contextlib
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp

from tests.databases import SERVER, fresh_database
from tests.processes import Deployment
from tests.site import ENABLE, eventually

ROUNDS = 6


async def keep_writing(gateway):
    with contextlib.suppress(aiohttp.ClientError):
        while True:
            await gateway.call(*ENABLE)


async def measure(site):
    active, standby = site.gateway(), site.gateway()
    await active.start()
    await standby.start()
    for blow in ("SIGSTOP", "kill -9") if SERVER else ("kill -9",):
        seconds = []
        for _ in range(ROUNDS):
            writing = asyncio.create_task(keep_writing(active))
            await asyncio.sleep(0.5)
            assert await active.is_ready() and not await standby.is_ready()
            began = time.monotonic()
            active.freeze() if blow == "SIGSTOP" else await active.kill()
            await eventually(standby.is_ready)
            seconds.append(time.monotonic() - began)
            writing.cancel()
            active.thaw() if blow == "SIGSTOP" else await active.start()
            active, standby = standby, active
        print(f"{blow}: median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s, of {ROUNDS}")


async def main(folder, url):
    async with Deployment(folder, url) as site:
        await measure(site)


if __name__ == "__main__":
    with TemporaryDirectory() as folder, fresh_database(folder) as url:
        asyncio.run(main(Path(folder), url))
