"""The processor's time for a webhook's delivery, to that of a bare aiohttp POST on a new connection."""

import asyncio
import time

import aiohttp

from benchmarks.calls import call
from benchmarks.report import table
from benchmarks.rig import Rig, Server

_HOOKS, COMMANDS = (1, 12), 250


async def run(rig: Rig) -> None:
    receiver = rig.instant_platform()
    gateway, rows, made = rig.gateway(receiver), [], 0
    async with aiohttp.ClientSession(headers=gateway.headers, raise_for_status=True) as http:
        await burst(http, gateway)
        alone = await burst(http, gateway)
        for count in _HOOKS:
            for _ in range(count - made):
                hook = {"url": f"{receiver.url}/hook", "types": ["ledger.*"]}
                (await http.post(f"{gateway.url}/v1/webhooks", json=hook)).release()
            made, began = count, time.monotonic()
            each = (await burst(http, gateway) - alone) / (count * COMMANDS)
            rate = COMMANDS / (time.monotonic() - began)
            rows.append((count, f"{rate:.0f}", f"{each * 1000:.2f}", f"{each / await _bare(receiver):.1f}"))
    table(["Webhooks", "Events a second to each", "ms a delivery", "To bare aiohttp"], rows)


async def burst(http: aiohttp.ClientSession, gateway: Server) -> float:
    """The processor's seconds for a burst of commands, with an event each, until no webhook waits for one."""
    before = gateway.cpu_seconds()
    bodies = ({"cameraCode": f"CAM-{number}"} for number in range(COMMANDS))
    await asyncio.gather(*(call(http, gateway, "ptzReset", body) for body in bodies))
    async with asyncio.timeout(60):
        while True:
            async with http.get(f"{gateway.url}/v1/webhooks") as reply:
                if not any(hook["pendingCount"] for hook in (await reply.json())["items"]):
                    return gateway.cpu_seconds() - before
            await asyncio.sleep(0.25)


async def _bare(receiver: Server) -> float:
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as http:
        before = time.process_time()
        for _ in range(COMMANDS):
            (await http.post(f"{receiver.url}/hook", data=bytes(600))).release()
        return (time.process_time() - before) / COMMANDS
