"""How many of the platform's round trips a caller waits for. Here each takes one second of virtual time."""

import asyncio

import pytest

from tests.rules.support import CHARGE, CREATE, RESET, camera, control, definite, go_to, patrols, sent
from tests.site import ISSUE

_UNITS = {"position_unit": 1, "position_tolerance": 5}


async def round_trips(site, command, **options):
    site.fault("slow_reply", "*", seconds=1, count=None)
    began = (loop := asyncio.get_running_loop()).time()
    assert (await site.call(*command, **options)).outcome == "succeeded"
    site.sim.clear_faults()
    return round(loop.time() - began)


@pytest.mark.parametrize(
    "command", [control(1, value="0.3"), go_to(300), CHARGE, control(15), camera(3), RESET]
)
async def test_a_command_for_a_robot_or_camera_waits_for_no_read(start_site, command):
    assert await round_trips(await start_site(confirm=_UNITS), command) == 1


async def test_an_issue_waits_for_one_round_of_reads_once_the_platforms_date_is_known(site):
    templates = ["TM-001", "TM-002", "TM-001"]
    trips = [
        await round_trips(site, ("issue", {"taskCode": code}), key=str(n)) for n, code in enumerate(templates)
    ]
    assert trips == [3, 2, 2]
    assert await round_trips(site, CREATE) == 2


async def test_a_baseline_that_was_guessed_for_another_robot_is_read_again(site):
    await site.call(*ISSUE, key="first")
    site.sim.station.templates.get("TM-001").robots = ["DOG-002"]
    site.sim.station.issue("TM-001")  # By hand, so that no entry owns the run.
    site.fault("drop_before", "issue")
    await site.reaches((await site.call(*ISSUE, key="lost")).id, "not_applied", within=200)
    assert len(patrols(site)) == 2


async def test_a_position_that_comes_after_the_reply_was_lost_still_serves_and_is_labelled(start_site):
    site = await start_site(confirm=_UNITS)
    site.fault("slow_reply", "dogPos", seconds=1)
    site.fault("drop_after", "setPosToDog")
    reply = await site.call(*go_to(100))
    assert reply.outcome == "applied"
    assert (await site.entry(reply.id))["history"][-1]["evidence"]["before"]["readWhileSending"] is True


async def test_a_lost_issue_is_healed_in_its_own_call_on_a_platform_that_takes_two_seconds(site):
    site.fault("drop_after", "issue")
    site.fault("slow_reply", "*", seconds=2, count=None)
    reply = await site.call(*ISSUE)
    assert (reply.outcome, [reply.data]) == ("applied", patrols(site))


@pytest.mark.parametrize("fault", ["fail_after", "drop_after"])
@pytest.mark.parametrize("command", [go_to(50), CHARGE])
async def test_a_position_that_is_read_after_the_robot_has_arrived_denies_no_success(
    start_site, command, fault
):
    site = await start_site(sim={"charge_seconds": 0.5}, confirm=_UNITS)
    site.fault("hold", "dogPos", seconds=2)
    site.fault(fault, command[0])
    assert ((await definite(site, command, key="k")).outcome, sent(site, command)) == ("applied", 1)


async def test_a_guessed_search_that_is_slow_is_given_up(site):
    await site.call("issue", {"taskCode": "TM-002"})
    await asyncio.sleep(10)
    site.fault("hold", "taskPage", seconds=20)
    site.fault("drop_after", "issue")
    assert (await site.call(*ISSUE)).outcome == "applied"


async def test_a_guessed_search_that_ended_long_before_the_other_reads_is_read_again(site):
    await site.call("issue", {"taskCode": "TM-002"})
    site.fault("hold", "taskModelByCode", seconds=4)
    site.fault("drop_before", "issue")
    lost = asyncio.create_task(site.call(*ISSUE))
    await asyncio.sleep(1)
    site.sim.station.issue("TM-001")  # By hand, so that no entry owns the run.
    await site.reaches((await lost).id, "not_applied", within=200)
