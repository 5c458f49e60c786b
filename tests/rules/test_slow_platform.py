"""The rules hold on a platform that takes seconds for every call, or whose baseline cannot be read."""

import asyncio

import pytest

from tests.rules.support import CREATE, FAR, QUIET, activity, control, definite, on_run, patrols, sent
from tests.site import HALT, ISSUE


def slow_down(site, seconds=2):
    site.fault("slow_reply", "*", seconds=seconds, count=None)


@pytest.mark.parametrize("command", [ISSUE, CREATE])
async def test_a_failure_after_the_work_is_found_out(site, command):
    site.fault("fail_after", command[0])
    slow_down(site)
    reply = await definite(site, command, key="k")
    assert [reply.data] == [arrival.made for arrival in site.sim.arrivals(command[0])]


@pytest.mark.parametrize("fault", ["drop_after", "drop_before"])
async def test_a_lost_issue_is_settled_without_a_person(site, fault):
    site.fault(fault, "issue")
    slow_down(site)
    assert [(await definite(site, ISSUE, key="k")).data] == patrols(site)


async def test_a_short_wait_does_not_hide_an_issue_that_fails_after_the_work(site):
    site.fault("fail_after", "issue")
    slow_down(site, 0.2)
    assert [(await definite(site, ISSUE, key="k", wait=1)).data] == patrols(site)


async def test_a_refused_issue_without_a_baseline_goes_to_a_person(site):
    site.fault("502_before", "taskPage")
    site.fault("fail_after", "issue")
    assert (await site.call(*ISSUE, key="a")).outcome == "needs_review"
    assert ((await site.call(*ISSUE, key="b")).code, len(patrols(site))) == ("BLOCKED", 1)


async def test_a_template_whose_detail_is_refused_is_not_taken_to_be_gone(site):
    site.fault("refuse", "taskModelByCode", count=2)
    site.fault("fail_after", "issue")
    assert ((await site.call(*ISSUE)).outcome, len(patrols(site))) == ("needs_review", 1)


@pytest.mark.parametrize(("namesakes", "state"), [(0, "applied"), (1, "needs_review")])
async def test_a_create_without_a_code_or_a_baseline_is_known_only_if_its_name_is_unique(
    start_site, namesakes, state
):
    site = await start_site(sim={"null_create_data": True})
    for _ in range(namesakes):
        site.sim.station.add_template("Survey", point_codes=["P-001-1"])
    site.fault("refuse", "modelPage")
    entry = await site.reaches((await site.call(*CREATE)).id, state, within=60)
    assert entry["result"] == (None if namesakes else site.sim.arrivals(CREATE[0])[0].made)


async def test_a_refusal_is_doubted_beside_new_runs_that_may_be_anothers(site):
    site.fault("fail_after", "issue", hold="before")
    call = asyncio.create_task(site.call(*ISSUE))
    await site.sim.arrived("issue")
    site.sim.station.issue("TM-001")
    site.sim.release()
    assert ((await call).code, len(patrols(site))) == ("RESULT_UNKNOWN", 2)


async def test_a_cleared_posture_is_sent_again(start_site):
    posture = {"key": "motionState", "lying": "lying", "standing": "standing"}
    site = await start_site(sim={"extra_state_keys": True}, confirm={"posture": posture})
    site.fault("drop_before", "controlDog")
    slow_down(site)
    await site.reaches((await site.call(*control(15), key="k")).id, "not_applied", within=250)
    assert ((await definite(site, control(15), key="k")).outcome, sent(site, control(15))) == ("succeeded", 2)


async def test_a_follow_up_goes_beside_another_robots_issue(site):
    site.fault("hold", FAR[0], seconds=12)
    trip = asyncio.create_task(site.call(*FAR))
    await site.sim.arrived(FAR[0])
    await site.call(*HALT)
    slow_down(site)
    await site.call("issue", {"taskCode": "TM-002"})
    await asyncio.gather(trip, asyncio.sleep(22))
    assert (activity(site), sent(site, HALT)) == ("rest", 2)


async def test_an_issue_without_a_key_or_a_code_is_not_told_success_after_its_run_was_stopped(start_site):
    site = await start_site(sim={"null_issue_data": True})
    site.fault("slow_reply", "issue", seconds=3)
    slow_down(site, 0.5)
    assert (await site.call(*ISSUE, wait=1)).status == 504
    await asyncio.sleep(5)
    await site.call(*on_run(patrols(site)[0], 4))
    await asyncio.sleep(5)
    assert (await site.call(*ISSUE)).code == "SUPERSEDED"


async def test_a_look_that_outlasts_the_moment_for_the_next_does_not_put_it_off(site):
    lost = await site.lose("drop_before", *CREATE)
    await asyncio.sleep(QUIET - 1)
    while "A second read" not in (await site.entry(lost))["history"][-1]["reason"]:  # noqa: ASYNC110
        await asyncio.sleep(0.2)
    for _ in range(10):  # A caller who retries leaves the pauses at their longest.
        site.gateway.commands.confirmation.hurry(lost)
        await asyncio.sleep(0.1)
    slow_down(site, 4)  # That read is due in 2 s.
    site.gateway.commands.confirmation.hurry(lost)
    await site.reaches(lost, "not_applied", within=20)
