"""Patrols run twice and patrols missed, under the same faults, by the simulator's own count."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Callable
from functools import partial

import aiohttp

from benchmarks.calls import add_templates, call, control
from benchmarks.report import table
from benchmarks.rig import Rig, Server

_PATROLS = 200
_CALLER_TIMEOUT = 10
_RETRY_FOR = 150
"""Seconds. The gateway allows a repeat only once the platform can no longer act on the first try."""
_FAULTS: list[tuple[str, dict[str, int]]] = [
    *[
        (kind, {})
        for kind in ("drop_after", "502_after", "garbled", "cut_reply", "drop_before", "502_before")
    ],
    *[(kind, {"seconds": 12}) for kind in ("slow_reply", "hang_before")],
]


async def run(rig: Rig) -> None:
    ways: dict[str, Callable[[Rig, Server], Server]] = {
        "Direct": lambda _, simulator: simulator,
        "nginx": Rig.nginx,
        "HAProxy": Rig.haproxy,
        "DBOS": Rig.dbos,
        "DBOS with step retries": partial(Rig.dbos, step_retries=True),
        "Gateway": Rig.gateway,
    }
    rows = []
    for name, start in ways.items():
        counts: list[int] = []
        for seconds in (0, _RETRY_FOR):
            with Rig(rig.folder) as own:
                simulator = own.simulator()
                counts += await _patrols(simulator, start(own, simulator), seconds)
        rows.append((name, *counts))
    table([f"Of {_PATROLS} patrols", "One try: twice", "missed", "Retrying: twice", "missed"], rows)


async def _patrols(simulator: Server, server: Server, retry_for: float) -> tuple[int, int]:
    fresh = aiohttp.TCPConnector(limit=0, force_close=True)
    async with aiohttp.ClientSession(
        connector=fresh, timeout=aiohttp.ClientTimeout(total=_CALLER_TIMEOUT)
    ) as http:

        async def patrol(template: str, delay: float) -> None:
            await asyncio.sleep(delay)
            give_up_at = time.monotonic() + retry_for
            while True:
                with contextlib.suppress(aiohttp.ClientError, TimeoutError, ValueError):
                    await call(http, server, "issue", {"taskCode": template}, key=template)
                    return
                if time.monotonic() > give_up_at:
                    return
                await asyncio.sleep(1)

        templates = await add_templates(http, simulator, _PATROLS)
        faults = [
            {"kind": kind, **more, "path": "issue", "match": {"taskCode": template}}
            for template, (kind, more) in zip(templates, itertools.cycle(_FAULTS))
        ]
        await control(http, simulator, "faults", faults)
        await asyncio.gather(*(patrol(template, number / 50) for number, template in enumerate(templates)))
        await asyncio.sleep(5)  # A step's own retry may still be under way.
        if await control(http, simulator, "faults"):
            raise RuntimeError("some patrols never reached the platform, so the faults were not the same")
        runs = [len(await control(http, simulator, f"patrols?task_code={code}")) for code in templates]
    return sum(count > 1 for count in runs), sum(count == 0 for count in runs)
