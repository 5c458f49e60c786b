""" "Success" is true of this call, now."""

import asyncio

import pytest

from tests.rules.support import (
    CHARGE,
    CREATE,
    FAR,
    QUIET,
    TERMINATED,
    all_alerts,
    camera,
    cancel,
    control,
    go_to,
    ledger_away,
    on_run,
    patrols,
    sent,
)
from tests.site import DISABLE, ENABLE, FORWARD, HALT, ISSUE, PAN, PAN_STOP


async def succeeds_unheard(site, command, **options):
    """Returns its entry."""
    site.fault("slow_reply", command[0], seconds=2)
    site.fault("502_before", "*", match={"pageNo": 1}, skip=1, count=None)
    reply = await site.call(*command, wait=1, **options)
    assert reply.status == 504
    await asyncio.sleep(2)
    site.sim.clear_faults()
    return await site.reaches(reply.id, "succeeded")


@pytest.mark.parametrize(
    ("command", "later"),
    [
        (PAN, lambda _: PAN_STOP),
        (PAN, lambda _: camera(3)),
        (FORWARD, lambda _: HALT),
        (FAR, lambda _: HALT),
        (FAR, lambda _: go_to(1)),
        (FAR, lambda _: ("chargeCtrl", {"dogCode": "DOG-001", "command": 1})),
        (control(15), lambda _: control(16)),
        (ISSUE, lambda run: on_run(run, 4)),
        (ISSUE, lambda run: ("batchCancelTask", {"taskExecuteCodeList": [run]})),
        (CREATE, lambda code: ("removeTaskModelByCodes", {"taskCodes": [code]})),
    ],
)
@pytest.mark.parametrize("restart", [False, True])
async def test_a_twin_without_a_key_is_not_told_success_after_its_entry_was_undone(
    site, command, later, restart
):
    entry = await succeeds_unheard(site, command)
    assert (await site.call(*later(entry["result"]), key="later", caller="other")).outcome == "succeeded"
    if restart:
        await site.restart()
    assert ((await site.call(*command)).code, sent(site, command)) == ("SUPERSEDED", 1)
    assert ((await site.call(*command)).outcome, sent(site, command)) == ("succeeded", 2)


async def test_a_twin_without_a_key_is_told_success_after_a_command_that_leaves_its_entry_in_force(site):
    entry = await succeeds_unheard(site, PAN)
    await site.call(*camera(1, value=0, unit=4))
    assert ((await site.call(*PAN)).id, sent(site, PAN)) == (entry["id"], 1)


@pytest.mark.parametrize("command", [FORWARD, PAN])
async def test_a_step_with_a_new_key_is_a_new_command(site, command):
    site.fault("drop_after", command[0])
    lost = await site.call(*command, key="a")
    await site.verdict(lost.id, "applied")
    assert ((await site.call(*command, key="b")).outcome, sent(site, command)) == ("succeeded", 2)


@pytest.mark.parametrize("fault", ["drop_before", "drop_after", "hold"])
@pytest.mark.parametrize(("step", "stop"), [(FORWARD, HALT), (PAN, PAN_STOP)])
async def test_steps_that_a_stop_has_replaced_raise_no_alert(site, step, stop, fault):
    for number in range(6):
        site.fault(fault, step[0], seconds=2)
        call = asyncio.create_task(site.call(*step, key=f"step {number}"))
        await asyncio.sleep(0.5)
        await site.call(*stop)
        await asyncio.gather(call, asyncio.sleep(5))
    await asyncio.sleep(5 * QUIET)
    assert (sent(site, step), await all_alerts(site), await site.entries(state="needs_review")) == (6, [], [])


@pytest.mark.parametrize("state", ["succeeded", "not_applied"])
async def test_another_callers_entry_in_repeat_of_looks_like_none(site, state):
    theirs = await site.lose("slow_reply" if state == "succeeded" else "drop_before", *ISSUE, caller="other")
    site.sim.release()
    await site.reaches(theirs, state, within=2 * QUIET)
    answers = [
        await site.call(*ISSUE, key="k", headers={"Repeat-Of": named, "X-Request-Id": "r"})
        for named in (theirs, "0" * 20)
    ]
    assert (answers[0].status, answers[0].body) == (400, answers[1].body)
    assert "X-Ledger-Id" not in answers[0].headers
    assert (await site.call(*ISSUE, caller="operator", headers={"Repeat-Of": theirs})).status == 200


async def test_an_issue_without_a_key_is_not_told_success_after_a_disable_removed_its_run(site):
    site.sim.station.issue("TM-SIMILAR")  # The robot is busy, so the next run is queued.
    await succeeds_unheard(site, ISSUE)
    await site.call(*DISABLE)
    await site.call(*ENABLE)
    assert (await site.call(*ISSUE)).code == "SUPERSEDED"


async def test_an_issue_without_a_key_is_not_told_success_after_a_partial_batch_cancelled_its_run(site):
    station = site.sim.station
    ended, other = station.issue("TM-002")[0], station.issue("TM-003")[0]
    station.finish(ended)
    run = (await succeeds_unheard(site, ISSUE))["result"]
    await site.call(*cancel(run, ended, other))
    assert (station.executions[run].status, (await site.call(*ISSUE)).code) == (TERMINATED, "SUPERSEDED")


async def test_a_charge_without_a_key_is_not_told_success_after_a_patrol_took_the_robot_away(site):
    await succeeds_unheard(site, CHARGE)
    await site.call(*ISSUE)
    assert ((await site.call(*CHARGE)).code, sent(site, CHARGE)) == ("SUPERSEDED", 1)


async def test_an_issue_without_a_key_is_sent_again_after_a_stop_where_replies_have_no_code(start_site):
    site = await start_site(sim={"null_issue_data": True})
    await site.call(*ISSUE)
    await site.call(*on_run(patrols(site)[0], 4))
    await asyncio.sleep(40)
    assert ((await site.call(*ISSUE)).outcome, len(patrols(site))) == ("succeeded", 2)


async def test_a_step_that_was_answered_while_the_ledger_was_away_is_not_replayed_to_the_next(site):
    site.fault("slow_reply", "controlDog", seconds=2)
    step = asyncio.create_task(site.call(*FORWARD))
    await site.sim.arrived("controlDog")
    async with ledger_away(site):
        assert (await step).outcome == "succeeded"
        await asyncio.sleep(2)
    await asyncio.sleep(5)
    assert ((await site.call(*FORWARD)).outcome, sent(site, FORWARD)) == ("succeeded", 2)


async def test_a_twin_that_is_only_on_its_way_does_not_make_an_undone_success_true(site):
    site.fault("slow_reply", "controlDog", seconds=2)
    assert (await site.call(*control(15), wait=1)).status == 504
    await asyncio.sleep(2)
    await site.call(*control(16), key="up")
    await site.lose("drop_before", *control(15), key="down", caller="other")
    assert (await site.call(*control(15))).code == "SUPERSEDED"


async def test_a_stop_that_was_refused_may_have_undone_a_success(site):
    site.fault("slow_reply", "cameraCtrl", seconds=2)
    assert (await site.call(*PAN, wait=1)).status == 504
    await asyncio.sleep(2)
    site.fault("fail_after", "cameraCtrl")
    assert (await site.call(*PAN_STOP)).outcome == "rejected"
    assert (await site.call(*PAN)).code == "SUPERSEDED"


@pytest.mark.parametrize("seconds", [4, 13])
async def test_the_vendors_sdk_gets_no_undone_success_however_long_its_retry_waits(site, seconds):
    run, sdk = site.sim.station.issue("TM-001")[0], {"User-Agent": "station-openapi-java/1.1.0"}
    await site.call(*on_run(run, 2))
    site.fault("slow_reply", "taskCtrl", seconds=10 + seconds)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(site.call(*on_run(run, 3), headers=sdk), 10)
    retry = asyncio.create_task(site.call(*on_run(run, 3), headers=sdk))
    await asyncio.sleep(1)
    await site.call(*on_run(run, 2))
    assert (await retry).json["msg"].startswith("SUPERSEDED")
