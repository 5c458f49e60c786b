"""How many of the platform's round trips a caller waits for, where each takes 0.2 s."""

import time
from statistics import mean

import aiohttp

from benchmarks.calls import add_templates, call, control
from benchmarks.report import against, table
from benchmarks.rig import Rig, Server

_SAMPLES = 20
_ROBOT = {"dogCode": "DOG-001"}


async def run(rig: Rig) -> None:
    simulator = rig.simulator()
    gateway = rig.gateway(simulator)
    async with aiohttp.ClientSession() as http:
        templates = await add_templates(http, simulator, _SAMPLES)
        await control(http, simulator, "faults", {"kind": "hold", "path": "*", "seconds": 0.2, "count": None})

        async def seconds(server: Server, operation: str, bodies: list[dict[str, object]]) -> float:
            times = []
            for body in bodies:
                began = time.perf_counter()
                await call(http, server, operation, body)
                times.append(time.perf_counter() - began)
            return mean(times)

        each = range(_SAMPLES)
        work: dict[str, tuple[float, str, list[dict[str, object]]]] = {
            "A step": (1.15, "controlDog", [{**_ROBOT, "type": 2, "command": 1, "value": "0.3"}] * _SAMPLES),
            "A go-to": (
                1.15,
                "setPosToDog",
                [{**_ROBOT, "edgeCode": "EDGE-001-1", "x": x, "y": 0} for x in each],
            ),
            "A pan": (
                1.15,
                "cameraCtrl",
                [{"cameraCode": "CAM-001", "ctrlType": 3, "command": 3, "value": 1}] * _SAMPLES,
            ),
            "An issue": (2.2, "issue", [{"taskCode": code} for code in templates]),
            "A create": (
                2.2,
                "onlySaveTaskModel",
                [{"taskName": f"Bay {n}", "pointCodes": "P-001-1"} for n in each],
            ),
        }
        direct = await seconds(simulator, *work["A step"][1:])
        trips = {name: await seconds(gateway, *job[1:]) / direct for name, job in work.items()}
    table(
        [f"Mean of {_SAMPLES}", "Time, to that of one direct call"],
        [(name, f"{n:.2f}") for name, n in trips.items()],
    )
    for name, (most, *_) in work.items():
        against(name, trips[name], most=most)
