"""Each limit at its default, under caps on memory and files: `python -m tests.operations.strain`.

For each load, a fresh gateway is sent commands and stops on new connections. The table gives its peak memory.
"""

import asyncio
import re
import resource
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import uvloop
from aiohttp import web

from gateway.settings import MIB
from tests.operations.support import envelope, metric, request, server, silent_callers
from tests.processes import CLI, Deployment
from tests.site import ENABLE, HALT

MEMORY = 1024 * MIB
LARGE = envelope("x" * (8 * MIB - 100))
CUT = memoryview(LARGE)[:-1]
PIECE = memoryview(LARGE)[: 256 * 1024]
HEADERS = b"GET / HTTP/1.1\r\n" + b"".join(b"H%d: %s\r\n" % (n, b"x" * 8000) for n in range(120))


def call(path, body, **options):
    return lambda gateway: request(gateway, f"/remoteApi/{path}", body, **options)


def page(number):
    return {"pageNo": number + 1}


# The connections, what each sends before it falls silent, and the gateway's cap on open files.
# A path and a function give each connection a body of its own, since equal queries would share a read.
LOADS = {
    "none": (0, lambda _: b"", 8192),
    "silent connections": (9000, lambda _: b"", 8192),
    "silent connections, 1,024 files": (5000, lambda _: b"", 1024),
    "unfinished 1 MB headers": (1200, lambda _: HEADERS, 8192),
    "1 MB headers, then idle": (1200, lambda _: HEADERS + b"Host: gateway\r\n\r\n", 8192),
    "unfinished 1 MB bodies": (1200, call("issue", "x" * 1_000_000, length=MIB), 8192),
    "8 MiB replies, never read": (300, ("taskPage", page), 8192),
    "8 MiB replies, read": (128, None, 8192),
    "8 MiB replies, cut short": (300, ("alarmPage", page), 8192),
    "endless replies": (300, ("dogPage", page), 8192),
    "endless downloads, never read": (300, call("result/resource", {"filePath": "a", "type": 1}), 8192),
    "queries that hang, 1,024 files": (3000, ("dogPos", lambda n: {"dogCode": f"D{n}"}), 1024),
    "commands that hang, 1,024 files": (
        3000,
        ("taskCtrl", lambda n: {"taskExecuteCode": f"E{n}", "command": 3}),
        1024,
    ),
}


async def platform(asked):
    operation = asked.path.removeprefix("/remoteApi/")
    if operation in ("dogPos", "taskCtrl"):
        await asyncio.sleep(30)
    if operation == "alarmPage":
        return web.Response(body=CUT)
    if operation not in ("taskPage", "dogPage", "result/resource"):
        return web.Response(body=envelope(None))
    answer = web.StreamResponse(headers={"Content-Type": "application/octet-stream"})
    try:
        await answer.prepare(asked)
        for start in range(0, len(LARGE) if operation == "taskPage" else 2**30, len(PIECE)):
            await answer.write(LARGE[start : start + len(PIECE)] if operation == "taskPage" else PIECE)
    except OSError:
        pass
    return answer


async def probe(gateway, seen, enough):
    while not enough.is_set():
        for name, command in (("stop", HALT), ("command", ENABLE)):
            began, status = time.monotonic(), None
            with suppress(aiohttp.ClientConnectionError):  # It was dropped, and counts as not served.
                status = (
                    await gateway.call(*command, caller="other", headers={"Connection": "close"})
                ).status
            seen[name].append((status == 200, time.monotonic() - began))
        await asyncio.sleep(0.05)


async def strain(gateway, count, sent):
    if sent is None:

        async def read(number):
            return (await gateway.call("taskPage", page(number))).status == 200

        return f"{sum(await asyncio.gather(*map(read, range(count))))} answered"
    async with silent_callers(gateway, count, sent(gateway) if callable(sent) else b"") as callers:
        for number, caller in enumerate(() if callable(sent) else callers):
            path, body = sent
            caller.write(request(gateway, f"/remoteApi/{path}", body(number)))
        await asyncio.sleep(8)
        return f"{await metric(gateway, 'dropped_connections_total'):.0f} dropped"


async def main(folder, only):
    async with (
        server(platform) as url,
        Deployment(
            folder, f"sqlite:///{folder}/ledger.db", platform={"url": url}, commands={"wait": 9}
        ) as site,
    ):
        for name, (count, sent, files) in LOADS.items():
            if only not in name:
                continue
            gateway, seen = site.gateway(), {"stop": [], "command": []}
            await gateway.start(("prlimit", f"--data={MEMORY}", f"--nofile={files}", *CLI))
            probing = asyncio.create_task(probe(gateway, seen, enough := asyncio.Event()))
            note = await strain(gateway, count, sent)
            enough.set()
            await probing
            status = await asyncio.to_thread(Path(f"/proc/{gateway.child.pid}/status").read_text)
            peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024
            errors = sum('"level":"error"' in line for line in gateway.lines())
            slowest = {kind: max((took for _, took in each), default=0) for kind, each in seen.items()}
            served = (
                f"{kind}s {sum(ok for ok, _ in each)}/{len(each)}, slowest {slowest[kind]:.2f} s"
                for kind, each in seen.items()
            )
            print(name, count, f"{peak} MiB", note, *served, f"{errors} errors", sep=" | ", flush=True)
            await gateway.kill()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (12000, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    with TemporaryDirectory() as folder:
        uvloop.run(main(Path(folder), " ".join(sys.argv[1:])))
