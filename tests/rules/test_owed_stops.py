"""A stop wins: the stops that the gateway sends by itself, and when it withholds them."""

import asyncio

import pytest

from tests.rules.support import (
    CANCEL_CHARGE,
    CHARGE,
    FAR,
    QUIET,
    activity,
    all_alerts,
    camera,
    control,
    definite,
    go_to,
    on_run,
    patrols,
    sent,
    turning,
)
from tests.site import DISABLE, ENABLE, FORWARD, HALT, ISSUE, PAN, PAN_STOP, eventually

ASYNC = {"Prefer": "respond-async"}


async def overtake(site, command, stop, fault, seconds, **options):
    """Let a stop pass a command that acts `seconds` after it arrives. Returns the command's call."""
    site.fault(fault, command[0], seconds=seconds)
    call = asyncio.create_task(site.call(*command, key="older", **options))
    await asyncio.sleep(1)
    await site.call(*stop, caller="other")
    return call


@pytest.mark.parametrize(("fault", "seconds"), [("hold", 2), ("hold", 50), ("act_late", 2), ("act_late", 85)])
@pytest.mark.parametrize(("command", "stop"), [(FAR, HALT), (CHARGE, CANCEL_CHARGE)])
async def test_a_journey_that_begins_after_its_stop_is_stopped_again(site, command, stop, fault, seconds):
    call = await overtake(site, command, stop, fault, seconds)
    await asyncio.sleep(seconds + 4)
    assert site.sim.arrivals(command[0])[0].accepted
    assert (activity(site), sent(site, stop)) == ("rest", 2)
    await asyncio.gather(call, asyncio.sleep(2 * QUIET))
    assert sent(site, stop) == 2

    own = await site.entry((await site.entries())[0]["id"])
    assert (own["caller"], own["state"], own["history"][0]["by"]) == ("other", "succeeded", "gateway")


@pytest.mark.parametrize("fault", ["hold", "act_late"])
async def test_a_resume_or_enable_that_lands_after_its_stop_is_stopped_again(site, fault):
    run = site.sim.station.issue("TM-002")[0]
    for command, stop in ((on_run(run, 3), on_run(run, 2)), (ENABLE, DISABLE)):
        site.fault(fault, command[0], seconds=5)
        call = asyncio.create_task(site.call(*command))
        await asyncio.sleep(1)
        await site.call(*stop)
        await asyncio.gather(call, asyncio.sleep(10))
    station = site.sim.station
    assert (station.executions[run].status, station.templates.get("TM-001").enabled) == ("3", False)


async def test_no_stop_follows_a_command_that_never_arrived_or_was_answered_in_time(site):
    await (await overtake(site, FAR, HALT, "drop_before", 0))
    site.fault("slow_reply", "chargeCtrl", seconds=0.1)
    await asyncio.sleep(2 * QUIET)
    charge = asyncio.create_task(site.call(*CHARGE))
    await site.sim.arrived("chargeCtrl")
    await asyncio.gather(site.call(*CANCEL_CHARGE), charge, asyncio.sleep(2 * QUIET))
    assert (sent(site, HALT), sent(site, CANCEL_CHARGE)) == (1, 1)


@pytest.mark.parametrize("restart", [False, True])
async def test_a_camera_without_a_read_out_is_stopped_once_more_at_quiet(site, restart):
    await (await overtake(site, PAN, PAN_STOP, "act_late", 20))
    if restart:
        await site.restart()
    await asyncio.sleep(QUIET - 15)
    assert (turning(site), sent(site, PAN_STOP)) == (True, 1)
    await asyncio.sleep(3 * QUIET)
    assert (turning(site), sent(site, PAN_STOP), await all_alerts(site)) == (False, 2, [])


async def test_the_stop_of_a_caller_who_was_told_unknown_is_never_repeated(site):
    site.fault("drop_before", "controlDog")
    await asyncio.gather(await overtake(site, FAR, HALT, "hold", 2), asyncio.sleep(5 * QUIET))
    assert (activity(site), sent(site, HALT)) == ("point", 1)


@pytest.mark.parametrize("newer", [control(1, value="0.6"), ISSUE, "a run by hand"])
async def test_a_follow_up_stop_is_withheld_from_a_robot_with_newer_work(site, newer):
    call = await overtake(site, FAR, HALT, "hold", 5)
    if newer == "a run by hand":
        await asyncio.sleep(2)
        site.sim.station.issue("TM-001")
    else:
        await site.call(*newer)
    await asyncio.gather(call, asyncio.sleep(5 * QUIET))
    assert sent(site, HALT) == 1


@pytest.mark.parametrize("newer", ["refused", "stopped", "another robot's"])
async def test_newer_work_that_is_not_under_way_withholds_nothing(site, newer):
    call = await overtake(site, FAR, HALT, "hold", 5)
    if newer == "another robot's":
        await site.call("issue", {"taskCode": "TM-002"})
    else:
        site.fault("refuse" if newer == "refused" else "slow_reply", "controlDog", seconds=0)
        await site.call(*FORWARD)
    if newer == "stopped":
        await site.call(*HALT)
    await asyncio.gather(call, asyncio.sleep(8))
    assert activity(site) == "rest"


async def test_the_stop_at_quiet_leaves_a_newer_pan_alone(site):
    await (await overtake(site, PAN, PAN_STOP, "drop_before", 0))
    await site.call(*camera(3))
    await asyncio.sleep(5 * QUIET)
    assert (turning(site), await all_alerts(site)) == (True, [])


async def test_a_follow_up_stop_does_not_supersede_a_command_from_after_the_first_stop(site):
    call = await overtake(site, FAR, HALT, "hold", 20)
    assert (await definite(site, go_to(100), key="newer")).outcome == "succeeded"
    await asyncio.gather(call, asyncio.sleep(20))
    assert site.sim.station.robots["DOG-001"].pose.x == 100


@pytest.mark.parametrize("trouble", ["outage", "drop_before", "refuse", "502_before"])
async def test_a_timed_stop_is_pursued(site, trouble):
    await site.call(*PAN, headers={"Stop-After": "2"})
    await asyncio.sleep(1)
    site.fault(trouble, seconds=3, count=3)
    await asyncio.sleep(10)
    assert not turning(site)
    tries = sent(site, PAN_STOP)
    await asyncio.sleep(5 * QUIET)
    assert (sent(site, PAN_STOP), await all_alerts(site)) == (tries, [])
    request_ids = [arrival.request_id for arrival in site.sim.arrivals("cameraCtrl")]
    assert len(set(request_ids)) == len(request_ids)


@pytest.mark.parametrize("key", ["k", None])
@pytest.mark.parametrize("restart", [False, True])
async def test_a_stop_that_was_accepted_with_a_202_is_pursued(site, restart, key):
    await site.call(*FAR)
    site.fault("drop_before", "controlDog", count=3)
    assert (await site.call(*HALT, key=key, headers=ASYNC)).status == 202
    if restart:
        await site.restart()
    await asyncio.sleep(10)
    assert activity(site) == "rest"
    await asyncio.sleep(5 * QUIET)
    assert (sent(site, HALT), await site.entries(state="needs_review")) == (4, [])


async def test_an_owed_stop_that_is_refused_because_it_has_worked_needs_nobody(site):
    run = site.sim.station.issue("TM-001")[0]
    site.fault("fail_after", "taskCtrl")
    await site.call(*on_run(run, 2), headers=ASYNC)
    await asyncio.sleep(5 * QUIET)
    assert (len(site.sim.arrivals("taskCtrl")) <= 2, await all_alerts(site)) == (True, [])


async def test_an_owed_stop_that_never_gets_through_raises_an_alert_at_review_after(site):
    site.fault("refuse", "cameraCtrl", skip=1, count=None)
    start = await site.call(*PAN, headers={"Stop-After": "1"})
    await asyncio.sleep(290)
    assert await site.alerts(start.id) == []
    assert await eventually(lambda: site.alerts(start.id), 30) == ["stop_after_failed"]
    tries = sent(site, PAN_STOP)
    await asyncio.sleep(QUIET)
    assert 10 < tries == sent(site, PAN_STOP) < 40


async def test_a_pursued_stop_gives_way_to_a_newer_start(site):
    site.fault("drop_before", "taskCtrl", count=3)
    run = site.sim.station.issue("TM-001")[0]
    await site.call(*on_run(run, 2), headers=ASYNC)
    await asyncio.sleep(0.1)
    site.sim.clear_faults()
    site.sim.options.wrong_state = "accept"
    assert (await site.call(*on_run(run, 3))).outcome == "succeeded"
    await asyncio.sleep(5 * QUIET)
    assert (site.sim.station.executions[run].status, patrols(site)) == ("2", [run])


async def test_a_stop_that_was_inferred_from_standing_still_is_sent_again_on_a_retry(site):
    site.fault("drop_before", "controlDog")
    await site.reaches((await site.call(*HALT, key="k")).id, "applied", within=2 * QUIET)
    assert [(await site.call(*HALT, key="k")).outcome for _ in range(2)] == ["succeeded"] * 2
    assert sent(site, HALT) == 2
