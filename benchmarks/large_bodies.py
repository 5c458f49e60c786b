"""The longest that a stop takes to reach the platform while a large reply or request is dealt with."""

import asyncio
import io
import json
import time
from collections.abc import Mapping
from statistics import median

import aiohttp

from benchmarks.calls import call
from benchmarks.report import against, table
from benchmarks.rig import Rig, Server

_ROUNDS = 5
_HALT = {"dogCode": "DOG-001", "type": 2, "command": 0}


def _page(row: Mapping[str, object]) -> dict[str, object]:
    rows = [row] * (8_000_000 // (len(json.dumps(row, ensure_ascii=False).encode()) + 2))
    return {"success": True, "code": 200, "data": {"records": rows}}


def _cases() -> dict[str, tuple[str, bytes | None, object]]:
    """Each one's operation, the platform's reply, and the request."""

    def reply(value: object) -> bytes:
        return json.dumps(value, ensure_ascii=False).encode()

    camera = {"code": "CAM-001", "password": "hunter2", "streamUrl": "rtsp://me:hunter2@cam/live?channel=1"}
    task = {"taskExecuteCode": "TE-000001", "taskName": "北区巡检", "status": 1, "progress": 99.5}
    trace = {"success": False, "code": 500, "msg": "at Filter.check(token=sim-token) " * 240_000}
    return {
        "8 MB of cameras": ("streamPage", reply(_page(camera)), {}),
        "8 MB of tasks": ("taskPage", reply(_page(task)), {}),
        "The same, quoting the credential": ("alarmPage", reply(_page(task | {"by": "sim-token"})), {}),
        "A failure with a message of 8 MB": ("dogPage", reply(trace), {}),
        "A request with 80,000 fields": ("time", None, dict.fromkeys(map(str, range(80_000)), 0)),
    }


async def run(rig: Rig) -> None:
    cases, files = _cases(), {}
    for path, reply, _ in cases.values():
        if reply:
            files[path] = rig.folder / f"{path}.json"
            files[path].write_bytes(reply)
    platform = rig.file_platform(files)
    gateways = (rig.gateway(platform), rig.gateway(platform, root=rig.release))
    waits = {}
    async with aiohttp.ClientSession() as http:
        for name, (path, _, request) in cases.items():
            body = json.dumps(request).encode()
            rounds = [[await _longest(http, each, path, body) for each in gateways] for _ in range(_ROUNDS)]
            waits[name] = [median(each) for each in zip(*rounds, strict=True)]
    rows = ((name, f"{new:.0f}", f"{old:.0f}", f"{new / old:.2f}") for name, (new, old) in waits.items())
    table(["Longest wait, ms", "Gateway", "Release 0.1.0", "Ratio"], rows)
    against("The longest wait, in ms", max(new for new, _ in waits.values()), most=50)


async def _longest(http: aiohttp.ClientSession, gateway: Server, path: str, body: bytes) -> float:
    """A stop goes every 10 ms for as long as the call lasts."""

    async def large() -> None:
        headers = gateway.headers
        async with http.post(
            f"{gateway.url}/remoteApi/{path}", data=io.BytesIO(body), headers=headers
        ) as reply:
            if reply.status not in (200, 400):
                raise RuntimeError(f"{path} answered {reply.status}")
            async for _ in reply.content.iter_any():
                pass

    async def stop() -> float:
        sent = time.time()
        return (float(await call(http, gateway, "controlDog", _HALT)) - sent) * 1000

    under_way, stops = asyncio.create_task(large()), []
    while not under_way.done():
        stops.append(asyncio.create_task(stop()))
        await asyncio.sleep(0.01)
    await under_way
    return max(await asyncio.gather(*stops))
