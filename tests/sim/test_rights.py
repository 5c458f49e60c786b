"""Limited tokens that try everything, under the platform's faults and the gateway's crashes."""

import asyncio
from dataclasses import replace

import pytest

from policies import rights
from policies.rights import Limits, Role
from tests.proof.callers import Habits
from tests.proof.rights_checks import trespasses
from tests.proof.site import confirm_settings
from tests.sim.plan import Plan
from tests.sim.run import simulate

RIGHTS = {
    "planner": (Role.SERVICE, Limits(("DOG-001",))),
    "sdk-1": (Role.SERVICE, Limits(("DOG-002",))),
    "console": (Role.SERVICE, Limits(("DOG-002",), ("issue", "taskCtrl", "cameraCtrl"))),
    "scada": (Role.GUARD, Limits(("DOG-001",))),
}
READS = ("taskModelByCode", "modelPage", "streamPage", "pointPage", "taskPage")


def any_command(dice, station, number):
    """Its action, operation, body and targets. It is for either robot, or for both."""
    yard = dice.choice(["001", "002"])
    robot, camera = {"dogCode": f"DOG-{yard}"}, {"cameraCode": f"CAM-{yard}", "ctrlType": 3, "command": 3}
    made = [template.code for template in station.templates._by_code.values() if "Made" in template.name]
    template = dice.choice([f"TM-{yard}", f"TM-{yard}", "TM-JOINT", *made[-2:]])
    points = dice.choice([f"P-{yard}-1", f"P-{yard}-2", "P-001-1,P-002-1"])
    commands = [
        *[("issue", "issue", {"taskCode": template})] * 2,
        ("create", "onlySaveTaskModel", {"taskName": f"Made {number}", "pointCodes": points}),
        ("enable", "switchTaskModelStatus", {"taskCode": template, "isEnable": 1}),
        ("charge", "chargeCtrl", robot | {"command": 1}),
        ("cancel_motion", "controlDog", robot | {"type": 2, "command": 0}),
        ("camera_start", "cameraCtrl", camera | {"value": 1}),
        ("camera_stop", "cameraCtrl", camera | {"value": 0}),
    ]
    if made:
        commands += [("delete", "removeTaskModelByCodes", {"taskCodes": made[-dice.randint(1, 2) :]})] * 2
    if runs := [code for code, run in station.executions.items() if run.issued_by == "caller"]:
        for action, command in (("pause", 2), ("resume", 3), ("stop", 4)):
            commands.append((action, "taskCtrl", {"taskExecuteCode": dice.choice(runs), "command": command}))
        commands.append(("cancel", "batchCancelTask", {"taskExecuteCodeList": runs[-dice.randint(1, 2) :]}))
    return *dice.choice(commands), []


def play(seed, *, faulty):
    """What the oracle objects to, and the statuses that the callers' intents ended with."""
    found, ends = [], set()

    async def script(run):
        world, callers, dice = run.world, run.callers, run.world.dice("rights")
        world.rights |= RIGHTS
        station, pursuits = world.platform.calls._station, []
        for number in range(80):
            if faulty and dice.random() < 0.25:
                kind = dice.choice(["drop_before", "502_before", "garbled", "refuse", "hang_before"])
                await run.network.order(kind=kind, path=dice.choice(READS), count=3, seconds=5)
            if faulty and number % 30 == 29:
                await run.disruptions.strike("kill")
            intent = callers.intend(dice.choice([*RIGHTS]), *any_command(dice, station, number))
            pursuits.append(asyncio.create_task(callers.pursue(intent)))
            await asyncio.wait(pursuits[-1:], timeout=5)
        await asyncio.wait(pursuits, timeout=120)
        for pursuit in pursuits:
            pursuit.cancel()
        ends.update(intent.tries[-1].status for intent in callers.intents)
        arrivals = world.platform.commands()
        found.extend(trespasses(station, arrivals, callers.intents, RIGHTS, reads_failed=faulty))

    usual = Plan.of(0)
    habits = Habits(0.3 * faulty, 0.1 * faulty, patience=30, longest_pause=20, yards=1)
    plan = replace(
        usual,
        seed=seed,
        habits=habits,
        options={"robots": 2, "cancelled_rows": "vanish"},
        confirm=confirm_settings(1),
        rate_limit=0,
        platform_delay=0.01,
    )
    assert simulate(plan, script).round.crashes == []
    return found, ends


@pytest.mark.parametrize(("seed", "faulty"), [(1, False), (2, True), (3, True)])
def test_no_command_outside_a_tokens_limits_reaches_the_platform(seed, faulty):
    found, ends = play(seed, faulty=faulty)
    assert found == [] and {200, 403} <= ends


def test_the_oracle_sees_a_gateway_that_checks_nothing(monkeypatch):
    monkeypatch.setattr(rights, "is_limited", lambda *_: False)
    told = "\n".join(play(1, faulty=False)[0])
    assert "another robot" in told and "not for a guard" in told and "not among its operations" in told
