"""A stop wins: which motion is taken for a lost command's, and what watching for it costs."""

import asyncio

import pytest

from tests.rules.support import (
    CANCEL_CHARGE,
    CHARGE,
    FAR,
    QUIET,
    activity,
    all_alerts,
    go_to,
    on_run,
    onvif,
    overtake,
    sent,
    turning,
)
from tests.site import DISABLE, ENABLE, FORWARD, HALT, ISSUE, PAN, PAN_STOP


async def test_no_follow_up_is_sent_for_a_patrol_that_was_under_way_before_the_lost_step(site):
    site.sim.options.patrol_seconds = 1000
    site.sim.station.issue("TM-001")
    await asyncio.sleep(40)
    await site.lose("drop_before", *FORWARD)
    await site.call(*HALT)
    await asyncio.sleep(QUIET + 20)
    assert sent(site, HALT) == 1


@pytest.mark.parametrize(("older", "lost", "stop"), [(CHARGE, FORWARD, HALT), (FAR, CHARGE, CANCEL_CHARGE)])
async def test_follow_ups_grow_rarer_on_motion_that_their_stop_does_not_end(start_site, older, lost, stop):
    site = await start_site(sim={"charge_seconds": 500})
    site.sim.station.move_robot("DOG-001", 50_000, 0)
    await site.call(*older)
    await asyncio.sleep(40)
    await site.lose("drop_before", *lost)
    await site.call(*stop)
    await asyncio.sleep(200)
    assert 4 < sent(site, stop) <= 3 + QUIET / 6


async def test_a_lost_command_that_takes_over_older_motion_is_stopped_soon(start_site):
    site = await start_site(sim={"charge_seconds": 500})
    site.sim.station.move_robot("DOG-001", 50_000, 0)
    await site.call(*CHARGE)
    await site.lose("drop_before", *FAR)
    await site.call(*HALT)
    await asyncio.sleep(55)
    site.sim.station.robots["DOG-001"].go_to(900_000, 0)
    await asyncio.sleep(10)
    assert activity(site) == "rest"


async def test_a_robot_that_only_creeps_is_followed_up(start_site):
    site = await start_site(sim={"walk_speed": 0.6}, confirm={"position_noise": 2})
    await site.lose("drop_before", *FAR)
    await site.call(*HALT)
    site.sim.station.robots["DOG-001"].go_to(900_000, 0)
    await asyncio.sleep(10)
    assert activity(site) == "rest"


async def test_a_follow_up_leaves_alone_a_camera_that_turns_the_other_way(start_site):
    site = await start_site(cameras=onvif)
    await site.lose("drop_before", *PAN)
    await site.call(*PAN_STOP)
    await asyncio.sleep(5)
    site.sim.station.start_camera("CAM-001", 3)
    await asyncio.sleep(10)
    assert (turning(site), sent(site, PAN_STOP)) == (True, 1)


@pytest.mark.parametrize("status", ["true", "always_idle", "unknown"])
async def test_a_pan_that_lands_after_its_stop_is_stopped_whatever_its_read_out_says(start_site, status):
    site = await start_site(cameras=onvif, sim={"onvif_status": status})
    await (await overtake(site, PAN, PAN_STOP, "act_late", 5))
    await asyncio.sleep(QUIET + 10)
    assert (turning(site), sent(site, PAN_STOP)) == (False, 2)


async def test_the_reads_for_lost_steps_grow_in_step_with_them(site):
    before = len(site.sim.log)
    for number in range(30):
        await site.lose("drop_before", *FORWARD, key=f"step {number}")
        await site.call(*HALT)
        await asyncio.sleep(1)
    await asyncio.sleep(QUIET + 10)
    assert len(site.sim.log) - before < 600


async def test_a_lost_go_to_raises_its_alert_once_however_often_the_joystick_stops(site):
    await site.lose("drop_before", *FAR)
    for _ in range(3):
        await site.call(*FORWARD)
        await site.call(*HALT)
        await asyncio.sleep(1)
    assert await all_alerts(site) == ["may_follow_stop"] * 2  # Its own, and the first stop's.


async def test_a_lost_resume_raises_no_alert_once_its_run_is_terminated(site):
    run = site.sim.station.issue("TM-001")[0]
    site.sim.station.pause(run)
    await site.lose("drop_before", *on_run(run, 3))
    await site.call(*on_run(run, 4))
    await asyncio.sleep(QUIET + 10)
    assert await all_alerts(site) == []


async def test_a_refused_stop_frees_the_joystick_of_a_robot_at_rest(start_site):
    site = await start_site(sim={"repeated_command": "refuse"})
    lost = await site.lose("drop_before", *FORWARD)
    assert (await site.call(*HALT)).outcome == "rejected"
    await site.reaches(lost, "moot", within=2 * QUIET)
    assert (await site.call(*FORWARD, key="next")).outcome == "succeeded"


async def test_a_stop_frees_a_lost_go_to_that_is_no_longer_looked_at(site):
    await site.lose("drop_before", *FAR)
    await asyncio.sleep(3700)
    await site.call(*HALT)
    assert (await site.call(*go_to(5), key="next")).outcome == "succeeded"


async def test_a_lost_stop_does_not_free_the_joystick_and_raises_no_alert(site):
    await site.lose("drop_before", *FORWARD)
    await site.lose("drop_before", *HALT)
    assert ((await site.call(*FORWARD, key="next")).code, await all_alerts(site)) == ("BLOCKED", [])


async def test_a_late_reply_halts_no_newer_work_although_its_effect_was_found_long_before(site):
    site.fault("slow_reply", "issue", seconds=40)
    issue = asyncio.create_task(site.call(*ISSUE, key="k"))
    await site.sim.arrived("issue")
    await site.call(*DISABLE)
    await issue
    await site.until_definite(*ENABLE, key="on")
    await asyncio.sleep(60)
    assert site.sim.station.templates.get("TM-001").enabled


@pytest.mark.parametrize("by_gateway", [True, False])
async def test_a_run_that_was_stopped_withholds_no_follow_up(site, by_gateway):
    site.fault("hold", FAR[0], seconds=20)
    trip = asyncio.create_task(site.call(*FAR))
    await site.sim.arrived(FAR[0])
    await site.call(*HALT)
    run = (await site.call(*ISSUE)).data
    await asyncio.sleep(2)
    await site.call(*on_run(run, 4)) if by_gateway else site.sim.station.stop(run)
    site.fault("502_before", "taskPage", count=None if by_gateway else 1)
    await asyncio.gather(trip, asyncio.sleep(23))
    assert (activity(site), sent(site, HALT)) == ("rest", 2)
