"""Issues that the platform carries out later than `settle`. That is a limit of the promise, and is reported."""

import asyncio

import pytest

from tests.proof.evidence import Evidence
from tests.sim.scripts import ISSUE, attempt, intend, play, stories


@pytest.mark.parametrize("sees_connections", [True, False], ids=["simulation", "campaign"])
def test_an_outage_ends_the_connection_of_a_held_issue(sees_connections):
    """So `settle` counts from the outage, and not from `reply_timeout`. The campaign has to infer that."""

    async def script(run):
        first = asyncio.create_task(attempt(run, issue := intend(run, ISSUE), "hold", seconds=50))
        await asyncio.sleep(2)
        await run.network.order(kind="outage", seconds=1)
        await first
        await asyncio.sleep(30)
        assert (await attempt(run, issue)).success

    round_ = play(script)
    held, repeated = round_.arrivals
    if not sees_connections:
        held.ended_at = repeated.ended_at = None
    evidence = Evidence(round_)
    assert held.made and repeated.made and evidence.is_late(held)
    assert evidence.claim[held.request_id].alerts == {"late_effect"}
    assert stories(round_) == []


@pytest.mark.parametrize("verdict", [None, "moot"], ids=["unresolved", "moot"])
def test_a_late_run_is_reported_beside_a_twin_that_never_took_effect(verdict):
    """The twin's reply is lost too. It finds two new runs, cannot tell which is its own, and waits for a person."""

    async def script(run):
        await attempt(run, issue := intend(run, ISSUE), "act_late", seconds=45)
        await asyncio.sleep(30)
        twin = await attempt(run, issue, "outage", acts=True, seconds=20)
        if verdict:
            path, body = f"/v1/ledger/{twin.entry_id}/verdict", {"verdict": verdict, "note": "Never mind"}
            assert (await run.operator.call("POST", path, body)).status == 200

    round_ = play(script, null_issue_data=True)
    assert [bool(arrival.made) for arrival in round_.arrivals] == [True, True]
    assert stories(round_) == []
    assert Evidence(round_).claim["0.0"].alerts
