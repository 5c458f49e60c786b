"""Verdicts and repeats among other traffic, and on a platform with long lists."""

import asyncio

import pytest

from tests.site import ISSUE, eventually

NEIGHBOUR = ("issue", {"taskCode": "TM-002"})


@pytest.mark.parametrize(("issued_here", "state"), [(True, "applied"), (False, "unknown")])
async def test_a_stop_voids_a_look_at_an_issue_only_if_the_run_could_be_its_own(site, issued_here, state):
    run = (await site.call(*NEIGHBOUR)).data if issued_here else site.sim.station.issue("TM-002")[0]
    own_reads = {"dogCode": "DOG-001"}
    site.fault("hold", "taskPage", match=own_reads, skip=1)  # The first look, after the baseline.
    entry_id = await site.lose("drop_after", *ISSUE)
    first_look = await eventually(lambda: [a for a in site.sim.arrivals("taskPage") if a.fault])
    site.fault("drop_before", "taskPage", match=own_reads, count=None)  # No other look gives evidence.

    await site.call("taskCtrl", {"taskExecuteCode": run, "command": 4})
    assert not first_look[0].acted
    site.sim.release()

    async def looked():
        history = (await site.entry(entry_id))["history"]
        return [step for step in history if step["by"] == "confirmer:issue"]

    assert (await eventually(looked))[0]["state"] == state


async def test_a_list_that_can_never_be_read_whole_leaves_a_repeat_to_a_person(site):
    entry_id = await site.lose("drop_before", *ISSUE, key="k")
    await site.reaches(entry_id, "not_applied")
    site.sim.options.page_order = "shuffled"
    site.sim.station.seed_history(300, days=0.5, task_code="TM-001")

    assert (await site.call(*ISSUE, key="k", wait=1)).code == "RESULT_UNKNOWN"
    await site.reaches(entry_id, "needs_review")
    assert len(site.sim.arrivals("issue")) == 1

    await site.clear(entry_id)
    assert (await site.call(*ISSUE, key="k")).data == site.sim.arrivals("issue")[1].made


async def test_a_late_run_raises_an_alert_where_replies_have_no_code(start_site):
    site = await start_site(sim={"null_issue_data": True})
    entry_id = await site.lose("act_late", *ISSUE, key="k")
    await site.reaches(entry_id, "not_applied")
    site.fault("hold", "issue")
    repeat = asyncio.create_task(site.call(*ISSUE, key="k"))
    await site.sim.arrived("issue", 2)
    site.sim.release()

    assert (await repeat).data is None
    assert len(site.sim.patrols("TM-001")) == 2
    assert await eventually(lambda: site.alerts(entry_id)) == ["late_effect"]
    assert [(await site.entry(entry_id))[field] for field in ("state", "result")] == ["applied", None]
