"""Only the platform's own "no" is a no."""

import asyncio

import pytest

from tests.rules.support import (
    CANCEL_CHARGE,
    CHARGE,
    CREATE,
    FAR,
    QUIET,
    definite,
    go_to,
    on_run,
    onvif,
    patrols,
    sent,
    turning,
)
from tests.site import DISABLE, ENABLE, FORWARD, HALT, ISSUE, PAN, PAN_STOP


@pytest.mark.parametrize("status", [400, 401, 403, 404, 405, 413, 429])
async def test_an_http_error_after_the_work_is_healed(site, status):
    site.fault("502_after", "issue", status=status, count=3)
    reply = await site.call(*ISSUE, key="k")
    assert ([reply.data], reply.outcome) == (patrols(site), "applied")


async def test_an_unknown_result_names_the_http_error_and_its_likely_cause(site):
    site.fault("502_before", FORWARD[0], status=500)
    problem = (await site.call(*FORWARD)).json
    assert (problem["platformStatus"], "token may have expired" in problem["detail"]) == (500, True)


async def test_a_step_that_meets_an_http_error_is_unknown_and_not_sent_again(site):
    site.fault("502_after", "controlDog", status=403)
    assert [(await site.call(*FORWARD, key="k")).code for _ in range(2)] == ["RESULT_UNKNOWN"] * 2
    assert sent(site, FORWARD) == 1


async def test_a_forbidden_command_is_refused_for_good_once_it_has_twice_had_no_effect(site):
    site.fault("502_before", "issue", status=403, count=2)
    refused = await definite(site, ISSUE, key="k")
    assert (refused.status, refused.code, refused.json["platformStatus"]) == (409, "PLATFORM_REFUSED", 403)
    await site.restart()
    assert ((await site.call(*ISSUE, key="k")).code, sent(site, ISSUE)) == ("PLATFORM_REFUSED", 2)
    assert [(await site.call(*ISSUE, key="k", headers={"Repeat-Of": refused.id})).data] == patrols(site)


async def test_errors_that_are_no_4xx_never_end_a_chain(site):
    site.fault("502_before", "issue", status=403)
    site.fault("502_before", "issue", status=503)
    assert [(await definite(site, ISSUE, key="k")).data] == patrols(site)


@pytest.mark.parametrize("key", ["k", None])
@pytest.mark.parametrize("command", [ISSUE, CREATE])
async def test_a_failure_envelope_after_the_work_is_found_out(site, command, key):
    site.fault("fail_after", command[0])
    reply = await site.call(*command, key=key)
    assert (reply.data, reply.outcome) == (site.sim.arrivals(command[0])[0].made, "applied")
    again = await site.call(*command, key=key)
    assert again.data == reply.data if key else again.code == "ALREADY_APPLIED"
    assert sent(site, command) == 1


async def test_only_a_change_from_the_baseline_overrides_a_failure_envelope(site):
    site.fault("refuse", ENABLE[0])
    assert (await site.call(*ENABLE)).outcome == "rejected"  # It is enabled, but was so before.
    site.sim.station.enable_template("TM-001", enabled=False)
    site.fault("fail_after", ENABLE[0])
    assert (await site.call(*ENABLE)).outcome == "applied"


async def test_a_stops_failure_envelope_is_relayed_whatever_a_look_would_show(site):
    site.fault("fail_after", "taskCtrl")
    assert (await site.call(*on_run(site.sim.station.issue("TM-001")[0], 2))).outcome == "rejected"


async def test_a_failure_envelope_cancels_no_timed_stop(site):
    site.fault("fail_after", "cameraCtrl")
    assert (await site.call(*PAN, headers={"Stop-After": "5"})).outcome == "rejected"
    assert turning(site)
    await asyncio.sleep(6)
    assert not turning(site)


async def test_only_the_twins_of_a_refused_issue_wait_for_settle(site):
    site.fault("refuse", "issue")
    refused = await site.call(*ISSUE, key="a")
    assert (await site.call(*ISSUE, key="a")).json == refused.json
    assert (await site.call(*ISSUE, key="b")).code == "BLOCKED"
    assert (await site.call(*ENABLE)).outcome == "succeeded"
    await asyncio.sleep(30)
    assert [(await site.call(*ISSUE, key="b")).data] == patrols(site)


@pytest.mark.parametrize("restart", [False, True])
async def test_a_refused_issue_whose_run_shows_late_is_corrected_and_not_doubled(site, restart):
    site.fault("fail_after", "issue")
    site.fault("502_before", "taskPage", skip=1, count=None)
    refused = await site.call(*ISSUE)
    assert refused.outcome == "rejected"
    if restart:
        await site.restart()
    await asyncio.sleep(40)
    assert (await site.call(*ISSUE)).code == "NOT_SENT"
    site.sim.clear_faults()
    assert [(await site.call(*ISSUE)).data] == patrols(site)
    assert await site.alerts(refused.id) == ["late_effect"]


@pytest.mark.parametrize("answer", ["http_401", "envelope"])
@pytest.mark.parametrize("command", [ISSUE, FORWARD, CREATE])
async def test_an_expired_credential_burns_no_key_and_fills_no_queue(start_site, command, answer):
    site = await start_site(sim={"bad_credential": answer})
    good, site.sim.options.access_token = site.sim.options.access_token, "renewed elsewhere"
    if command is FORWARD:  # It waits for no read, so the gateway's own probe must meet the refusal first.
        await asyncio.sleep(31)
    assert [(await site.call(*command, key="k")).code for _ in range(3)] == ["NOT_SENT"] * 3
    assert (await site.entries(), sent(site, command)) == ([], 0)
    await site.call(*PAN_STOP)
    assert sent(site, PAN_STOP) == 1

    site.sim.options.access_token = good
    assert (await site.call(*command, key="k")).outcome == "succeeded"
    assert sent(site, command) == 1


@pytest.mark.parametrize("command", [PAN, FORWARD])
async def test_a_refusal_is_not_final_if_the_platform_refuses_everything(start_site, command):
    site = await start_site(sim={"bad_credential": "envelope"})
    good, site.sim.options.access_token = site.sim.options.access_token, "renewed elsewhere"
    assert (await site.call(*command, key="k")).code == "NOT_SENT"  # It waited for no read, so it was sent.
    await asyncio.sleep(QUIET)
    site.sim.options.access_token = good
    assert (await site.call(*command, key="k")).outcome == "succeeded"
    assert [arrival.accepted for arrival in site.sim.arrivals(command[0])] == [False, True]


async def test_what_fails_after_the_work_is_not_sent_again_because_time_fails_otherwise(site):
    site.fault("fail_after", PAN[0])
    site.fault("refuse", "time")
    for _ in range(2):
        await site.call(*PAN, key="k")
        await asyncio.sleep(QUIET)
    assert sent(site, PAN) == 1


async def test_a_batch_is_not_told_of_a_failure_that_every_call_gets(start_site):
    site = await start_site(sim={"bad_credential": "envelope"})
    batch = ("removeTaskModelByCodes", {"taskCodes": ["TM-001", "TM-002"]})
    site.fault("slow_reply", "taskModelByCode", seconds=1)  # The credential outlasts its baseline.
    first = asyncio.create_task(site.call(*batch, key="k"))
    await asyncio.sleep(0.5)
    good, site.sim.options.access_token = site.sim.options.access_token, "renewed elsewhere"
    assert (await first).code == "RESULT_UNKNOWN"
    assert (await site.call(*ISSUE)).code == "NOT_SENT"
    site.sim.options.access_token = good
    await asyncio.sleep(2 * QUIET)
    assert (await site.call(*batch, key="k")).outcome == "succeeded"
    assert [arrival.accepted for arrival in site.sim.arrivals(batch[0])] == [False, True]


async def test_a_real_refusal_is_final_for_its_key(site):
    await site.call(*DISABLE)
    refused = await site.call(*ISSUE, key="k")
    await site.call(*ENABLE)
    await asyncio.sleep(QUIET)
    assert ((await site.call(*ISSUE, key="k")).json, patrols(site)) == (refused.json, [])


@pytest.mark.parametrize("command", [go_to(100), FORWARD, CHARGE])
async def test_a_refusal_stands_when_the_robot_was_moving_already(site, command):
    await site.call(*FAR)
    await asyncio.sleep(40)
    site.fault("refuse", command[0])
    assert (await site.call(*command, key="k")).outcome == "rejected"


async def test_a_refusal_stands_when_the_camera_was_turning_already(start_site):
    site = await start_site(cameras=onvif, sim={"repeated_command": "refuse"})
    await site.call(*PAN, key="a")
    await asyncio.sleep(2)
    assert (await site.call(*PAN, key="b")).outcome == "rejected"


async def test_a_failure_envelope_is_doubted_when_a_robot_that_was_just_stopped_sets_off(site):
    await site.call(*HALT)
    await asyncio.sleep(10)
    site.fault("fail_after", FAR[0])
    reply = await site.call(*FAR, key="k")
    assert (reply.code, (await site.entry(reply.id))["code"]) == ("RESULT_UNKNOWN", "FAILURE_DOUBTED")


async def test_a_401_on_one_camera_keeps_the_next_from_being_sent(site):
    site.sim.options.access_token = "renewed elsewhere"
    await site.call(*PAN, key="a")
    assert (await site.call("cameraCtrl", PAN[1] | {"cameraCode": "CAM-002"}, key="b")).code == "NOT_SENT"
    assert len(site.sim.arrivals("cameraCtrl")) == 1


async def test_a_stops_late_failure_envelope_overrides_what_a_look_has_found(site):
    site.fault("fail_after", "taskCtrl", hold="after")
    stop = await site.call(*on_run(site.sim.station.issue("TM-001")[0], 2))
    await site.reaches(stop.id, "applied", within=5)
    site.sim.release()
    await site.reaches(stop.id, "rejected", within=5)


async def test_a_refused_stop_may_have_reversed_a_lost_command_so_that_is_not_cleared(site):
    site.fault("drop_after", ENABLE[0])
    site.fault("fail_after", DISABLE[0])
    lost = (await site.call(*ENABLE, wait=1)).id
    assert (await site.call(*DISABLE)).outcome == "rejected"
    assert (await site.reaches(lost, "needs_review", "not_applied", within=400))["state"] == "needs_review"


async def test_a_failure_after_a_return_to_charge_is_doubted_although_an_old_one_was_cancelled(start_site):
    site = await start_site(sim={"charge_seconds": 500})
    site.sim.station.move_robot("DOG-001", 50_000, 0)
    for command in (CHARGE, CANCEL_CHARGE):
        await site.call(*command)
    await asyncio.sleep(2 * QUIET)
    site.fault("fail_after", CHARGE[0])
    assert (await site.call(*CHARGE)).outcome == "unknown"


async def test_a_batch_that_fails_after_all_its_work_is_told_success(site):
    site.fault("fail_after", "removeTaskModelByCodes")
    reply = await site.call("removeTaskModelByCodes", {"taskCodes": ["TM-001", "TM-002"]})
    assert (reply.json["success"], reply.outcome) == (True, "applied")
