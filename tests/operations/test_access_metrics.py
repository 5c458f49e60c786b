"""What lockouts and drives show in the metrics and the log."""

import asyncio
import json

import pytest

from tests.operations.support import metric
from tests.rules.support import standby_of
from tests.rules.test_drives import LONG_STEPS, Joystick
from tests.rules.test_lockouts import release
from tests.site import FORWARD, HALT, eventually

OUTCOMES = ("succeeded", "superseded", "lost", "not_sent")


def logged(logs, *subjects):
    lines = map(json.loads, logs.getvalue().splitlines())
    return [line for line in lines if line["event"].split()[0] in subjects]


async def test_a_lockout_its_refusals_and_its_breach_are_counted_and_logged_once(site, logs):
    body, key = {"robot": "DOG-001", "reason": "Work"}, {"Idempotency-Key": "k"}
    for _ in range(2):
        lockout = (await site.post("/v1/lockouts", body, caller="other", headers=key)).json
    await site.call(*FORWARD)
    [run] = site.sim.station.scheduler.issue(site.sim.station.templates.get("TM-001"), "caller")
    await asyncio.sleep(12)
    assert [await metric(site, name) for name in ("lockouts", "lockout_breaches_total")] == [1, 1]
    assert await metric(site, "problems_total", code="LOCKED_OUT") == 1
    async with standby_of(site) as standby:
        assert await metric(standby, "lockouts") == 0
    await site.restart()
    assert await metric(site, "lockouts") == 1
    await release(site, lockout, "operator")
    assert await metric(site, "lockouts") == 0
    await eventually(lambda: len(logged(logs, "lockout")) >= 3)
    assert [(e["event"], e["lockout"], e.get("by") or e["run"]) for e in logged(logs, "lockout")] == [
        ("lockout placed", lockout["id"], "other"),
        ("lockout breached", lockout["id"], run.code),
        ("lockout released", lockout["id"], "operator"),
    ]


async def test_a_drive_and_each_of_its_steps_are_counted_once(site, logs):
    joystick = await Joystick.of(site)
    site.fault("hold", "controlDog", seconds=0.28)
    await joystick.hold(3)
    await joystick.step(number=3)
    site.fault("hold", "controlDog", seconds=3)
    lost = await joystick.step()
    await asyncio.sleep(5)
    await site.call(*FORWARD, caller="other")
    assert [await metric(site, "drive_steps_total", outcome=each) for each in OUTCOMES] == [2, 1, 1, 0]
    assert await metric(site, "drive_step_delay_seconds_count") == 3
    assert await metric(site, "drive_step_delay_seconds_sum") == pytest.approx(0.08, abs=0.03)
    assert (await metric(site, "drives"), await metric(site, "problems_total", code="IN_USE")) == (1, 1)
    await site.call(*HALT, caller="other")
    await eventually(lambda: metric(site, "drives_ended_total", ending="stop"))
    assert (await metric(site, "drives"), await metric(site, "drives_ended_total")) == (0, 1)
    await eventually(lambda: len(logged(logs, "drive", "step")) >= 3)
    began, step, ended = logged(logs, "drive", "step")
    assert (began["driver"], step["ledgerId"], ended["ending"]) == ("service", lost.id, "stop")


@pytest.mark.parametrize("fault", ["hang_before", "drop_before", "drop_after", "slow_reply", "act_late"])
async def test_a_lost_step_and_its_lost_stop_trip_no_alert(start_site, fault):
    site = await start_site(sim=LONG_STEPS)
    joystick = await Joystick.of(site)
    site.fault(fault, "controlDog", count=2, seconds=20)
    await joystick.hold(15)
    for pause in (45, 150):  # The first is short of the minute that `needs_review` may last.
        await asyncio.sleep(pause)
        for name in ("alerts_total", "unresolved", "blocked_callers", "unrecorded"):
            assert await metric(site, name) == 0, name
    assert await metric(site, "drive_steps_total", outcome="lost") >= 1
