"""A stop wins: it goes again when an older command acts after it, unless it would halt newer work."""

import asyncio

import pytest

from tests.rules.support import (
    ASYNC,
    CANCEL_CHARGE,
    CHARGE,
    FAR,
    QUIET,
    RESET,
    activity,
    all_alerts,
    camera,
    control,
    definite,
    go_to,
    on_run,
    overtake,
    sent,
    turning,
)
from tests.site import DISABLE, ENABLE, FORWARD, HALT, ISSUE, PAN, PAN_STOP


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


async def test_a_reset_that_is_long_over_does_not_withhold_the_stop_at_quiet(site):
    pan = await overtake(site, PAN, PAN_STOP, "act_late", 20)
    assert (await site.call(*RESET)).outcome == "succeeded"
    await asyncio.gather(pan, asyncio.sleep(QUIET + 10))
    assert (turning(site), sent(site, PAN_STOP)) == (False, 2)


async def test_a_newer_timed_pan_that_has_ended_does_not_withhold_the_stop_at_quiet(site):
    pan = await overtake(site, PAN, PAN_STOP, "act_late", 20)
    await site.call(*camera(3), headers={"Stop-After": "2"})
    await asyncio.gather(pan, asyncio.sleep(QUIET + 10))
    assert (turning(site), sent(site, PAN_STOP)) == (False, 2)


async def test_a_pan_that_an_operator_called_applied_is_still_stopped_at_quiet(site):
    site.fault("act_late", "cameraCtrl", seconds=20)
    lost = await site.call(*PAN, headers=ASYNC)
    await asyncio.sleep(2)
    assert (await site.verdict(lost.id, "applied")).status == 200
    await site.call(*PAN_STOP)
    await asyncio.sleep(QUIET + 10)
    assert (turning(site), sent(site, PAN_STOP)) == (False, 2)


async def test_a_follow_up_still_comes_after_a_restart_between_the_stop_and_the_late_effect(site):
    await (await overtake(site, FAR, HALT, "act_late", 15))
    await site.restart()
    await asyncio.sleep(20)
    assert (activity(site), sent(site, HALT)) == ("rest", 2)


async def test_a_follow_up_that_falls_due_during_an_orderly_shutdown_is_sent(site):
    site.fault("hold", FAR[0], seconds=3)
    await site.call(*FAR, headers=ASYNC)
    await asyncio.sleep(0.5)
    await site.call(*HALT)
    await site.stop()
    assert (activity(site), sent(site, HALT)) == ("rest", 2)


async def test_a_step_that_was_stopped_does_not_withhold_the_follow_up_of_a_return_to_charge(start_site):
    site = await start_site(sim={"charge_seconds": 5000})
    charge = await overtake(site, CHARGE, CANCEL_CHARGE, "hold", 5)
    await site.call(*FORWARD)
    await site.call(*HALT)
    await asyncio.gather(charge, asyncio.sleep(10))
    assert (activity(site), sent(site, CANCEL_CHARGE)) == ("rest", 2)


async def test_a_follow_up_comes_for_a_command_whose_caller_is_still_waiting_long_after_the_stop(site):
    await (await overtake(site, FAR, HALT, "hold", 12, wait=30))
    await asyncio.sleep(3)
    assert (activity(site), sent(site, HALT)) == ("rest", 2)
