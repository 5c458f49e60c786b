"""The promise: retry until the answer is definite, and the equipment acts at most once."""

import asyncio
import itertools
import os
import uuid

import pytest

from tests.site import ISSUE, PATIENCE, eventually

ACTS = ["drop_after", "502_after", "garbled", "cut_reply"]
DOES_NOT_ACT = ["drop_before", "502_before"]
PATROLS = 200 if os.getenv("CI") else 24
"""A third of them are looked at for 90 s each, which is too dear to do 200 times in every run."""


@pytest.mark.parametrize("fault", ACTS)
async def test_a_lost_reply_is_healed_while_the_caller_waits(site, fault):
    site.fault(fault, "issue")
    reply = await site.call(*ISSUE, key="k", headers={"X-Request-Id": "night-round"})

    [run] = site.sim.patrols("TM-001")
    assert (reply.data, reply.outcome) == (run.code, "applied")
    entry = await site.entry(reply.id)
    assert (entry["requestId"], entry["result"]) == ("night-round", run.code)
    assert [step["state"] for step in entry["history"]][:3] == ["sending", "unknown", "applied"]
    assert [arrival.request_id for arrival in site.sim.arrivals("issue")] == ["night-round"]


@pytest.mark.parametrize("fault", DOES_NOT_ACT)
async def test_a_command_that_never_arrived_is_cleared_but_only_its_caller_sends_it_again(site, fault):
    site.fault(fault, "issue")
    first = await site.call(*ISSUE, key="k", wait=PATIENCE)
    assert (first.status, first.code, first.outcome) == (503, "NOT_SENT", "not_applied")
    assert len(site.sim.arrivals("issue")) == 1

    second = await site.call(*ISSUE, key="k")
    assert [run.code for run in site.sim.patrols("TM-001")] == [second.data]
    assert (await site.entry(second.id))["repeatOf"] == first.id


async def test_an_unknown_result_is_a_504_that_says_where_to_look(site):
    site.fault("slow_reply", "issue")
    site.fault("502_before", "taskPage", count=None)
    reply = await site.call(*ISSUE, key="k", wait=1.5)
    assert (reply.status, reply.code, reply.json["resultUnknown"]) == (504, "RESULT_UNKNOWN", True)
    assert reply.headers["Location"] == f"/v1/ledger/{reply.json['ledgerId']}"

    site.sim.release()
    assert (await site.reaches(reply.id, "succeeded"))["result"] == site.sim.patrols("TM-001")[0].code


@pytest.mark.parametrize("keys", ["one", "none", "new each try"])
async def test_patrols_under_faults_from_blind_retriers_run_exactly_once_each(site, keys):
    faults = itertools.cycle(
        [(kind, {}) for kind in ACTS + DOES_NOT_ACT]
        + [("slow_reply", {"seconds": 7}), ("hang_before", {"seconds": 7}), ("act_late", {"seconds": 7})]
        + [
            ("lagging_reads", {"seconds": 7}),
            ("502_after", {"status": 307}),
            ("502_before", {"status": 400}),
        ]
    )
    templates = [site.sim.station.add_template(f"Round <{number}>") for number in range(PATROLS)]
    room = asyncio.Semaphore(40)

    async def patrol(template):
        kind, options = next(faults)
        site.fault(kind, "issue", match={"taskCode": template}, **options)

        async def try_once():
            key = {"one": template, "none": None, "new each try": str(uuid.uuid4())}[keys]
            reply = await site.call("issue", {"taskCode": template}, key=key, wait=6)
            return reply if reply.is_definite else None

        async with room:
            reply = await eventually(try_once)
        return reply.json["result"] if reply.code == "ALREADY_APPLIED" else reply.data

    codes = await asyncio.gather(*map(patrol, templates))

    assert not site.sim.pending_faults
    assert [[run.code for run in site.sim.patrols(template)] for template in templates] == [
        [c] for c in codes
    ]


async def test_50_simultaneous_calls_with_one_key_run_once(site):
    replies = await asyncio.gather(*(site.call(*ISSUE, key="k") for _ in range(50)))
    assert {reply.data for reply in replies} == {site.sim.patrols("TM-001")[0].code}
    assert sum("Idempotent-Replayed" in reply.headers for reply in replies) == 49
    assert len(site.sim.arrivals("issue")) == 1
