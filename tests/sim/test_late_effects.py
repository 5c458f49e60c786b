"""Issues that the platform carries out later than quiet. That is a limit of the promise, and is reported."""

import asyncio

import pytest

from tests.proof.evidence import Evidence
from tests.sim.loop import now
from tests.sim.scripts import ISSUE, attempt, go_to, intend, play, stories


@pytest.mark.parametrize("sees_connections", [True, False], ids=["simulation", "campaign"])
def test_an_outage_does_not_count_towards_quiet(sees_connections):
    """The campaign has to infer when the command left."""

    async def script(run):
        await attempt(run, issue := intend(run, ISSUE), "act_late", seconds=110)
        await asyncio.sleep(60)
        await run.network.order(kind="outage", seconds=30)
        await asyncio.sleep(50)
        assert (await attempt(run, issue)).success

    round_ = play(script)
    [slow] = round_.arrivals
    if not sees_connections:
        slow.sender = slow.ended_at = None
    assert slow.made and not Evidence(round_).is_late(slow)
    assert stories(round_) == []


def test_a_run_that_comes_later_than_quiet_is_reported():
    async def script(run):
        await attempt(run, issue := intend(run, ISSUE), "act_late", seconds=130)
        await asyncio.sleep(100)
        assert (await attempt(run, issue)).success

    evidence = Evidence(round_ := play(script))
    late, repeated = round_.arrivals
    assert late.made and repeated.made and evidence.is_late(late)
    assert evidence.claim[late.request_id].alerts == {"late_effect"}
    assert stories(round_) == []


@pytest.mark.parametrize("verdict", [None, "moot"], ids=["unresolved", "moot"])
def test_a_late_run_is_reported_beside_a_twin_that_never_took_effect(verdict):
    """The twin's reply is lost too. It finds two new runs, cannot tell which is its own, and waits for a person."""

    async def script(run):
        await attempt(run, issue := intend(run, ISSUE), "act_late", seconds=115)
        await asyncio.sleep(100)
        twin = await attempt(run, issue, "outage", acts=True, seconds=20)
        if verdict:
            path, body = f"/v1/ledger/{twin.entry_id}/verdict", {"verdict": verdict, "note": "Never mind"}
            assert (await run.operator.call("POST", path, body)).status == 200

    round_ = play(script, null_issue_data=True)
    assert [bool(arrival.made) for arrival in round_.arrivals] == [True, True]
    assert stories(round_) == []
    assert Evidence(round_).claim["0.0"].alerts


def test_a_late_run_that_has_its_entry_does_not_lock_the_template_for_a_cleared_twin():
    """The twin's look finds that run too, and its owner is too old to be among the twin's neighbours."""

    async def script(run):
        late = await attempt(run, intend(run, ISSUE), "act_late", seconds=400)
        await asyncio.sleep(200)
        await attempt(run, cleared := intend(run, ISSUE), "drop_before")
        await asyncio.sleep(late.sent_at + 400.5 - now())
        looked = await run.operator.call("POST", f"/v1/ledger/{late.entry_id}/confirm")
        assert looked.json["state"] == "applied"
        await asyncio.sleep(run.timing.repeat_window + 1)
        assert (await attempt(run, cleared)).success

    round_ = play(script, patrol_seconds=2)
    assert [bool(arrival.made) for arrival in round_.arrivals] == [True, False, True]
    assert stories(round_) == []


@pytest.mark.parametrize(("walk", "earlier"), [(20, 1000), (200, 1000), (20, 998)])
def test_a_go_to_that_an_earlier_twins_arrival_confirmed_keeps_its_scope_until_quiet(walk, earlier):
    async def script(run):
        assert (await attempt(run, intend(run, go_to(earlier)))).success
        await asyncio.sleep(walk - 15)
        await attempt(run, late := intend(run, go_to(1000)), "act_late", seconds=55)
        await asyncio.sleep(35)
        assert (await attempt(run, late)).success
        assert (await attempt(run, back := intend(run, go_to(0)))).code == "BLOCKED"
        await asyncio.sleep(60)
        assert (await attempt(run, back)).success

    assert stories(play(script, walk_speed=1000 / walk)) == []


def test_a_late_run_is_reported_beside_a_moot_twin_whose_baseline_had_it():
    async def script(run):
        late = await attempt(run, issue := intend(run, ISSUE), "act_late", seconds=200)
        await asyncio.sleep(100)
        assert (await attempt(run, issue)).success
        await asyncio.sleep(late.sent_at + 200.1 - now())
        twin = await attempt(run, intend(run, ISSUE), "drop_before")
        path, body = f"/v1/ledger/{twin.entry_id}/verdict", {"verdict": "moot", "note": "Never mind"}
        assert (await run.operator.call("POST", path, body)).status == 200

    evidence = Evidence(round_ := play(script))
    assert stories(round_) == []
    assert evidence.claim["0.0"].alerts == {"confirmer"}


def test_a_surplus_run_that_either_of_two_cleared_twins_may_have_made_is_given_to_neither():
    async def script(run):
        await attempt(run, intend(run, ISSUE), "drop_before")
        await asyncio.sleep(100)
        await attempt(run, intend(run, ISSUE), "act_late", seconds=120)
        await asyncio.sleep(100)
        await attempt(run, intend(run, ISSUE), "outage", acts=True, seconds=30)

    evidence = Evidence(round_ := play(script, null_issue_data=True))
    cleared = [evidence.claim[name] for name in ("0.0", "1.0")]
    assert any("late_effect" in claim.alerts for claim in cleared)
    assert not any(step.state == "applied" for claim in cleared for step in claim.steps)
    assert stories(round_) == []
