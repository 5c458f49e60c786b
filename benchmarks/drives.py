"""A joystick's 150 steps at 10 a second, in a drive and without one."""

import asyncio
import itertools
import time

import aiohttp

from benchmarks.calls import control
from benchmarks.report import against, table
from benchmarks.rig import Rig, Server

_STEPS, _PAUSE = 150, 0.1
_ROUND_TRIPS = (0, 0.05, 0.2)


async def _hold(
    http: aiohttp.ClientSession, gateway: Server, robot: str, *, in_drive: bool
) -> dict[str, float]:
    """Send each step on time, whether or not the last is answered. Gives each request id's time of asking."""
    headers, asked_at = gateway.headers, {}
    if in_drive:
        begin = http.post(f"{gateway.url}/v1/drives", json={"robot": robot}, headers=headers)
        async with begin as reply:
            reply.raise_for_status()
            headers["Drive-Id"] = (await reply.json())["id"]

    async def step(number: int) -> None:
        await asyncio.sleep(number * _PAUSE)
        name = f"{robot}:{number}"
        own = {"X-Request-Id": name} | (
            {"Drive-Sequence": str(number)} if in_drive else {"Idempotency-Key": name}
        )
        body = {"dogCode": robot, "type": 2, "command": 1, "value": "0.3"}
        asked_at[name] = time.time()
        async with http.post(
            f"{gateway.url}/remoteApi/controlDog", json=body, headers=headers | own
        ) as reply:
            if reply.status not in (200, 409):
                raise RuntimeError(await reply.text())

    await asyncio.gather(*map(step, range(_STEPS)))
    return asked_at


async def run(rig: Rig) -> None:
    rows, shares, delays = [], {}, {}
    for round_trip in _ROUND_TRIPS:
        gateway = rig.gateway(simulator := rig.simulator())
        platform = f"{round_trip * 1000:.0f} ms"
        async with aiohttp.ClientSession() as http:
            if round_trip:
                slow = {"kind": "hold", "path": "*", "seconds": round_trip, "count": None}
                await control(http, simulator, "faults", slow)
            for robot, in_drive in (("DOG-001", False), ("DOG-002", True)):
                asked_at = await _hold(http, gateway, robot, in_drive=in_drive)
                log = await control(http, simulator, "log")
                went = [
                    (asked_at[each["request_id"]], each["time"])
                    for each in log
                    if each["path"] == "controlDog" and each["request_id"] in asked_at
                ]
                swapped = sum(later < earlier for earlier, later in itertools.pairwise(went))
                worst = max(arrived - asked for asked, arrived in went)
                rows.append(
                    (platform, "yes" if in_drive else "no", len(went), swapped, f"{worst * 1000:.0f}")
                )
                if in_drive:
                    shares[round_trip], delays[platform] = len(went) / _STEPS, worst / (round_trip + 0.05)
    table(["Platform", "In a drive", f"Sent of {_STEPS}", "Out of order", "Worst delay, ms"], rows)
    against("A drive's steps that are sent, at 50 ms", shares[0.05], least=0.95)
    for platform, delay in delays.items():
        against(f"Its worst delay at {platform}, to a round trip and 50 ms", delay, most=1)
