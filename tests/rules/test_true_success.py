""" "Success" is true of this call, now."""

import asyncio

import pytest

from tests.rules.support import CREATE, FAR, QUIET, all_alerts, camera, control, go_to, on_run, sent
from tests.site import FORWARD, HALT, ISSUE, PAN, PAN_STOP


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
