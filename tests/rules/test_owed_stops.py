"""A stop wins: the timed and accepted stops that the gateway pursues, and when it withholds them."""

import asyncio

import pytest

from tests.rules.support import (
    ASYNC,
    FAR,
    QUIET,
    TERMINATED,
    activity,
    all_alerts,
    cancel,
    on_run,
    patrols,
    sent,
    turning,
)
from tests.rules.test_drives import Joystick
from tests.site import HALT, PAN, PAN_STOP, eventually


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


async def test_a_lost_try_of_an_owed_stop_calls_nobody_while_the_next_is_to_come(site):
    site.fault("drop_before", "cameraCtrl", skip=1, count=3)
    await site.call(*PAN, headers={"Stop-After": "2"})
    await asyncio.sleep(2 * QUIET)
    histories = [(await site.entry(entry["id"]))["history"] for entry in await site.entries()]
    assert [history[-1]["state"] for history in histories] == ["succeeded", *["moot"] * 3, "succeeded"]
    assert not any(step["state"] == "needs_review" for history in histories for step in history)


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


async def test_a_stop_whose_caller_was_told_the_refusal_is_not_pursued(site):
    station = site.sim.station
    first, queued = station.issue("TM-001")[0], station.issue("TM-001")[0]
    reply = await site.call(*on_run(queued, 2), headers={"Prefer": "respond-async, wait=5"})
    assert (reply.status, reply.outcome) == (200, "rejected")
    station.finish(first)
    await asyncio.sleep(20)
    assert (station.executions[queued].status, sent(site, on_run(queued, 2))) == ("2", 1)


async def test_an_owed_stop_outlasts_an_expired_credential(start_site):
    site = await start_site(sim={"bad_credential": "envelope"})
    await site.call(*FAR)
    good, site.sim.options.access_token = site.sim.options.access_token, "renewed elsewhere"
    await site.call(*HALT, headers=ASYNC)
    await asyncio.sleep(10)
    site.sim.options.access_token = good
    await asyncio.sleep(20)
    assert activity(site) == "rest"


async def test_a_refused_owed_stop_is_not_given_up_because_a_blocked_robot_stands_still(site):
    site.sim.options.walk_speed = 0
    await site.call(*FAR)
    await asyncio.sleep(40)
    site.fault("refuse", "controlDog", count=8)  # For longer than `settle`, after which rest is evidence.
    await site.call(*HALT, headers=ASYNC)
    await asyncio.sleep(QUIET)
    assert (activity(site), sent(site, HALT)) == ("rest", 9)


async def test_an_owed_batch_cancel_still_cancels_the_runs_that_nobody_resumed(site):
    station = site.sim.station
    resumed, other = station.issue("TM-001")[0], station.issue("TM-002")[0]
    station.pause(resumed)
    site.fault("drop_before", "batchCancelTask", count=2)
    assert (await site.call(*cancel(resumed, other), headers=ASYNC)).status == 202
    await asyncio.sleep(0.2)
    assert (await site.call(*on_run(resumed, 3), caller="other")).outcome == "succeeded"
    await asyncio.sleep(20)
    assert [station.executions[run].status for run in (resumed, other)] == ["2", TERMINATED]


async def test_an_owed_batch_cancel_gets_past_a_run_that_has_ended(site):
    station = site.sim.station
    ended, running = station.issue("TM-001")[0], station.issue("TM-002")[0]
    station.finish(ended)
    assert (await site.call(*cancel(ended, running), headers=ASYNC)).status == 202
    await asyncio.sleep(10)
    assert station.executions[running].status == TERMINATED


async def test_an_owed_batch_cancel_that_worked_unheard_needs_nobody(site):
    runs = [site.sim.station.issue(template)[0] for template in ("TM-001", "TM-002")]
    site.fault("drop_after", "batchCancelTask")
    await site.call(*cancel(*runs), headers=ASYNC)
    await asyncio.sleep(4 * QUIET)
    assert (await all_alerts(site), await site.entries(state="needs_review")) == ([], [])


async def test_a_drives_next_step_takes_over_the_stop_without_a_line_of_history(site):
    replies, _ = await (await Joystick.of(site)).hold(3)
    await asyncio.sleep(5)
    histories = [(await site.entry(reply.id))["history"] for reply in replies]
    assert ([len(history) for history in histories], sent(site, HALT)) == ([2, 2, 3], 1)
