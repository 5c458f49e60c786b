"""Absence is evidence only after quiet."""

import asyncio
from datetime import datetime

import pytest

from gateway.client import Client
from tests.rules.support import CREATE, QUIET, all_alerts, control, definite, on_run, patrols, sent
from tests.site import DISABLE, ENABLE, FORWARD, HALT, ISSUE, eventually


def seconds_to(entry, state):
    step = next(step for step in entry["history"] if step["state"] == state)
    return (datetime.fromisoformat(step["at"]) - datetime.fromisoformat(entry["createdAt"])).total_seconds()


@pytest.mark.parametrize("acts_at", [55, 89])
@pytest.mark.parametrize("command", [ISSUE, CREATE])
async def test_a_platform_that_outlasts_its_proxy_acts_once(site, command, acts_at):
    site.fault("proxy_timeout", command[0], status=504, delay=5, seconds=acts_at)
    reply = await definite(site, command, key="k")
    assert [reply.data] == [arrival.made for arrival in site.sim.arrivals(command[0])]


@pytest.mark.parametrize("frozen", [100, 200])
async def test_time_in_which_the_platform_is_frozen_does_not_count(site, frozen):
    site.fault("freeze", "issue", seconds=frozen, delay=20)
    reply = await definite(site, ISSUE, key="k")
    await asyncio.sleep(QUIET)
    assert ([reply.data], sent(site, ISSUE)) == (patrols(site), 1)


async def test_a_freeze_holds_up_an_operators_verdict_too(site):
    lost = await site.lose("drop_before", *FORWARD)
    site.fault("freeze", "time", seconds=200)
    await asyncio.sleep(200)
    assert (await site.verdict(lost, "not_applied")).code == "VERDICT_REFUSED"
    await site.clear(lost)


async def test_time_in_which_only_the_task_list_fails_does_not_count(site):
    site.fault("act_late", "issue", seconds=125)
    site.fault("502_before", "taskPage", skip=1, count=None)
    asyncio.get_running_loop().call_later(110, site.sim.clear_faults)
    assert ([(await definite(site, ISSUE, key="k")).data], sent(site, ISSUE)) == (patrols(site), 1)


@pytest.mark.parametrize("eager", [False, True])
async def test_not_applied_needs_quiet_and_two_reads_some_seconds_apart(site, eager):
    lost = await site.lose("drop_before", *ISSUE)
    await asyncio.sleep(QUIET - 1)
    for _ in range(40 if eager else 0):
        await site.post(f"/v1/ledger/{lost}/confirm")
        await asyncio.sleep(0.2)
    assert QUIET + 3 <= seconds_to(await site.reaches(lost, "not_applied"), "not_applied") < QUIET + 10


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("command", [ISSUE, CREATE])
async def test_a_hasty_moot_ends_the_wait_but_lets_no_twin_through(site, command, restart):
    site.fault("act_late", command[0], seconds=15)
    first = asyncio.create_task(site.call(*command))
    await asyncio.sleep(2)
    [entry] = await site.entries()
    await site.verdict(entry["id"], "moot")
    assert (await first).code == "SUPERSEDED"
    if restart:
        await site.restart()
    assert (await site.call(*command)).code == "BLOCKED"

    twin = await definite(site, command)
    assert twin.data == site.sim.arrivals(command[0])[0].made
    assert (sent(site, command), await site.alerts(entry["id"])) == (1, ["late_effect"])


async def test_the_scope_of_a_moot_entry_is_freed_at_quiet_or_by_a_stop(site):
    for stop in (False, True):
        await site.verdict(await site.lose("drop_before", *FORWARD, key=f"lost {stop}"), "moot")
        await asyncio.sleep(QUIET - 5)
        assert (await site.call(*control(2), key=f"blocked {stop}")).code == "BLOCKED"
        await (site.call(*HALT) if stop else asyncio.sleep(10))
        assert (await site.call(*control(2), key=f"free {stop}")).outcome == "succeeded"


async def cleared(site, command):
    """The id of a cleared entry whose command will act when it is released."""
    lost = await site.lose("act_late", *command, key="late")
    await site.reaches(lost, "not_applied", within=2 * QUIET)
    return lost


async def assert_corrected(site, entry_id):
    await site.reaches(entry_id, "applied", within=2 * QUIET)
    assert await site.alerts(entry_id) == ["late_effect"]


async def test_a_late_issue_is_reported_after_a_later_command(site):
    lost = await cleared(site, ISSUE)
    await site.call(*DISABLE)
    await site.call(*ENABLE)
    await asyncio.sleep(200)
    site.sim.release()
    await assert_corrected(site, lost)


async def test_a_late_enable_is_reported_after_a_later_disable(site):
    site.sim.station.enable_template("TM-001", enabled=False)
    lost = await cleared(site, ENABLE)
    for command in (ENABLE, DISABLE):
        await site.call(*command)
        await asyncio.sleep(100)
    assert (await site.entry(lost))["state"] == "not_applied"
    site.sim.release()
    await assert_corrected(site, lost)


@pytest.mark.parametrize("command", [ISSUE, CREATE])
async def test_a_late_effect_is_reported_beside_an_unresolved_twin(site, command):
    lost = await cleared(site, command)
    site.fault("drop_after", command[0], hold="before")
    await site.call(*command, key="late")
    site.sim.release()
    await assert_corrected(site, lost)


async def test_a_late_effect_is_reported_after_a_downtime_longer_than_the_watch(site):
    lost = await cleared(site, ISSUE)
    await site.stop()
    site.sim.release()
    await asyncio.sleep(3600)
    await site.start()
    await assert_corrected(site, lost)


async def test_a_watch_ends_with_a_look_that_succeeds(site):
    await site.reaches(lost := await site.lose("drop_before", *ISSUE), "not_applied", within=2 * QUIET)
    await asyncio.sleep(700)
    reads = len(site.sim.log)
    await site.restart()
    await asyncio.sleep(700)
    assert {arrival.path for arrival in site.sim.log[reads:]} == {"time"}
    assert (await site.entry(lost))["state"] == "not_applied"


async def test_a_search_that_misses_an_accepted_run_clears_nothing_until_an_operator_says_so(start_site):
    site = await start_site(sim={"hidden_runs": True})
    proof = await site.call(*ISSUE, key="a")
    assert await eventually(lambda: site.alerts(proof.id)) == ["clearing_suspended"]
    await site.restart()
    assert (await site.get("/health")).json["clearingSuspended"] == ["issue"]

    doubted = await site.lose("drop_after", "issue", {"taskCode": "TM-002"})
    await site.reaches(doubted, "needs_review", within=2 * QUIET)
    await site.reaches(await site.lose("drop_before", *CREATE), "not_applied", within=2 * QUIET)

    site.sim.options.hidden_runs = False
    await site.verdict(doubted, "applied")
    assert (await site.post("/v1/ledger/resume-clearing", caller="service")).status == 403
    assert (await site.post("/v1/ledger/resume-clearing")).json == {"count": 1}
    assert (await site.entry(proof.id))["history"][-1]["by"] == "operator:operator"
    lost = await site.lose("drop_before", "issue", {"taskCode": "TM-003"})
    await site.reaches(lost, "not_applied", within=2 * QUIET)


async def test_a_run_started_by_hand_during_a_watch_suspends_nothing(site):
    await site.reaches(await site.lose("drop_before", *ISSUE), "not_applied", within=2 * QUIET)
    site.sim.station.issue("TM-001")
    assert await eventually(lambda: all_alerts(site)) == ["late_effect"]
    assert (await site.get("/health")).json["clearingSuspended"] == []


@pytest.mark.parametrize("trouble", [{"kind": "502_before"}, {"kind": "slow_reply", "seconds": 8}])
async def test_the_time_around_a_failed_or_slow_probe_does_not_count(site, trouble):
    lost = await site.lose("drop_before", *FORWARD)
    site.fault(path="time", count=None, **trouble)
    await asyncio.sleep(QUIET + 30)
    assert (await site.verdict(lost, "not_applied")).code == "VERDICT_REFUSED"


async def test_a_watch_outlasts_failing_reads(site):
    lost = await cleared(site, ISSUE)
    await asyncio.sleep(500)
    site.fault("502_before", "taskPage", count=None)
    site.sim.release()
    await asyncio.sleep(200)
    site.sim.clear_faults()
    await assert_corrected(site, lost)


async def test_a_watch_outlasts_an_unresolved_twin(site):
    lost = await cleared(site, ISSUE)
    site.fault("502_before", "taskModelByCode")  # Without a baseline, only a person can settle the twin.
    twin = await site.lose("drop_before", *ISSUE, key="late")
    await asyncio.sleep(700)
    assert (await site.verdict(twin, "not_applied")).status == 200
    site.sim.release()
    await assert_corrected(site, lost)


async def test_the_client_waits_out_a_scope_that_is_held_until_quiet(site):
    await site.lose("drop_before", *ISSUE, caller="other")
    async with Client(site.url, site.tokens["service"]) as client:
        assert [(await client.command(*ISSUE)).data] == patrols(site)


async def test_a_lost_pause_is_not_applied_by_a_read_that_lags_behind_the_resume_before_it(site):
    run = site.sim.station.issue("TM-001")[0]
    site.sim.station.pause(run)
    site.fault("lagging_reads", "taskCtrl", reply="answer", seconds=20)
    assert (await site.call(*on_run(run, 3))).outcome == "succeeded"
    lost = await site.lose("drop_before", *on_run(run, 2))
    await asyncio.sleep(10)
    assert (await site.entry(lost))["state"] == "unknown"
