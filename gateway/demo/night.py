"""What a bad night leaves for the operators: entries that no confirmer can settle."""

from typing import Any

from gateway.simulator import Fault
from gateway.testing.stage import Stage


async def fill_the_queue(stage: Stage) -> None:
    sim = stage.sim

    async def lose(fault: Fault, body: dict[str, Any], key: str) -> str:
        operation = str(fault.path)
        arrived = len(sim.arrivals(operation))
        sim.order(fault)
        heard = await stage.command(operation, body, key, Prefer="respond-async")
        await sim.arrived(operation, arrived + 1)
        return heard.ledger_id

    # The robot sets off, and something blocks its way.
    target = {"dogCode": "DOG-006", "edgeCode": "EDGE-006-2", "x": 2000, "y": 750}
    trip = await lose(Fault("drop_after", path="setPosToDog"), target, "go-to-bay-2")
    await lose(Fault("502_before", path="chargeCtrl"), {"dogCode": "DOG-004", "command": 1}, "low-battery")
    sim.station.move_robot("DOG-006", 1450, 0)
    await stage.server.gateway.commands.confirmation.look_now(trip)

    await lose(Fault("dispatch_fails", path="issue", reply="drop"), {"taskCode": "TM-004"}, "hall-round")
    await lose(Fault("drop_before", path="issue"), {"taskCode": "TM-PERIODIC"}, "nightly-check")
    sim.station.move_camera("CAM-001", 0.55, 0.4, 0.6)
    await lose(Fault("garbled", path="ptzReset"), {"cameraCode": "CAM-001"}, "park-camera")
    await stage.command("issue", {"taskCode": "TM-004"}, "hall-round-2")


async def login_link(stage: Stage) -> str:
    server = stage.server
    operator = await server.gateway.tokens.find(stage.tokens["operator"])
    assert operator is not None
    return server.url + server.console.sessions.login_link(operator)
