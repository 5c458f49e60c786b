"""What confirming costs the platform."""

import asyncio
import os

import pytest

from confirmers.runs import Baselines
from tests.confirmers.losses import NEVER_ARRIVED, REPLY_LOST, lose
from tests.site import ISSUE, eventually


def confirmation_reads(site, since=0):
    return [call for call in list(site.sim.log)[since:] if (call.request_id or "").startswith("confirm-")]


@pytest.mark.parametrize("history", [1_000, 100_000])
async def test_reads_do_not_grow_with_the_history(start_site, history):
    """The site makes 20 runs a day, all of the one template, so only its age differs."""
    site = await start_site(commands={"watch_for": 0})
    site.sim.station.seed_history(history, days=history / 20, task_code="TM-001")

    async def reads_to_heal(operation, body):
        since = len(site.sim.log)
        site.fault(REPLY_LOST, operation)
        reply = await site.call(operation, body)
        assert reply.outcome == "applied"
        return reply, sorted(call.path for call in confirmation_reads(site, since))

    issued, reads = await reads_to_heal(*ISSUE)
    assert reads == ["taskModelByCode", "taskPage", "taskPage", "time"]
    _, reads = await reads_to_heal("taskCtrl", {"taskExecuteCode": issued.data, "command": "4"})
    assert reads == ["taskPage", "taskPage", "time"]

    since = len(site.sim.log)
    unknown = await lose(site, NEVER_ARRIVED, "taskCtrl", {"taskExecuteCode": "TE-NONE", "command": "4"})
    await site.post(f"/v1/ledger/{unknown}/confirm")
    assert {call.fields["pageNo"] for call in confirmation_reads(site, since) if call.path == "taskPage"} == {
        1
    }


async def test_a_hectic_site_costs_a_page_for_each_hundred_runs_around_today(site):
    """100,000 runs in a year, on three robots. Only clearing an issue reads those of other robots."""
    site.sim.station.seed_history(100_000)

    site.fault(REPLY_LOST, "issue")
    assert (await site.call(*ISSUE)).outcome == "applied"
    assert len(confirmation_reads(site)) <= 2 + 2 * 4

    entry_id = await lose(site, NEVER_ARRIVED, "issue", {"taskCode": "TM-003"})
    await site.reaches(entry_id, "not_applied", within=200)
    assert max(call.fields.get("pageNo", 1) for call in confirmation_reads(site)) <= 6


async def test_hundreds_of_entries_after_an_outage_are_read_within_the_cap_while_callers_are_served(
    start_site, monkeypatch
):
    monkeypatch.setattr(Baselines, "_guess", lambda *_: None)  # So that each baseline names its robot.
    cap, many = 8, 500 if os.getenv("CI") else 100
    site = await start_site({"robots": many}, limits={"confirmation_reads": cap})
    sim, room = site.sim, asyncio.Semaphore(20)
    templates = [f"TM-{number:03}" for number in range(1, many + 1)]

    async def send(template):
        """Its baseline is read, it is acted on, and from then on nothing about it can be read."""
        async with room:
            [robot] = sim.station.templates.get(template).robots
            site.fault("502_before", "taskPage", match={"dogCode": robot}, skip=1, count=None)
            site.fault(REPLY_LOST, "issue", match={"taskCode": template})
            return (await site.call("issue", {"taskCode": template}, headers={"Prefer": "respond-async"})).id

    async def count(state):
        return len(await site.entries(state=state))

    async def all_are(state):
        return await count(state) == many

    await asyncio.gather(*map(send, templates))
    await eventually(lambda: all_are("unknown"))
    site.fault("outage")
    await eventually(lambda: site.gateway.links["platform"].status != "connected")

    # The platform comes back slow: it keeps every confirmation read waiting, so they can be counted.
    sim.clear_faults()
    since = len(sim.log)
    slow = site.fault("hold", "taskPage", count=None)
    sim.end_outage()
    await eventually(lambda: len(confirmation_reads(site, since)) >= cap // 2)
    for _ in range(20):
        assert (await site.call("dogPage")).data["total"] == many
    assert (await site.call("chargeCtrl", {"dogCode": "DOG-002", "command": "2"})).outcome == "succeeded"
    assert len(confirmation_reads(site, since)) <= cap

    sim.clear_faults()
    sim.release(slow)
    await eventually(lambda: all_are("applied"))
    results = {entry["target"]: [entry["result"]] for entry in await site.entries(state="applied")}
    assert results == {template: [run.code for run in sim.patrols(template)] for template in templates}
