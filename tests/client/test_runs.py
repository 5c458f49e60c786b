"""Starting a patrol, waiting for its end and reading its results."""

import asyncio

import pytest
from aiohttp import web

from gateway.client import BusinessError, Client, ResultUnknown, RunFailed, TransportError, WaitTimeout
from tests.client.test_commands import client_of, scripted
from tests.events.support import Cutter
from tests.rules.support import ledger_away
from tests.site import ISSUE
from tests.virtual_time import Stopwatch

pytestmark = pytest.mark.virtual_time


def with_one_alarm(site):
    """A template of eight points, since one in eight alarms."""
    return site.sim.station.add_template("Long", point_codes=[f"P-00{a}-{b}" for a in "12" for b in "1234"])


@pytest.mark.parametrize("names_the_run", [True, False])
async def test_a_patrol_is_followed_to_its_results_and_its_key_starts_no_other(start_site, names_the_run):
    site = await start_site(sim={"patrol_seconds": 40, "null_issue_data": not names_the_run})
    template = with_one_alarm(site)
    async with client_of(site) as client:
        run = await client.patrol(template, key="round")
        with Stopwatch() as took:
            state = await run.wait()
        results = await run.results()
        again = await client.patrol(template, key="round")
        assert await again.wait() == await client.run(f" {run.code}\n").state() == state
    [made] = site.sim.patrols(template)
    assert (run.code, state.status, again.outcome.replayed) == (made.code, "finished", True)
    assert 39 < took.seconds < 44
    assert [len(result.files) for result in results] == [2] * state.points
    assert sum(result.alarmed for result in results) == state.alarms > 0


async def test_watching_gives_each_change_and_results_so_far_need_no_end(start_site):
    site = await start_site(sim={"patrol_seconds": 40})
    async with client_of(site) as client:
        run, counts, states = await client.patrol("TM-001"), [], []
        async for state in run.watch():
            states.append((state.status, state.progress))
            counts.append(len(await run.results()))
    assert states[0][0] == "running" and states[-1][0] == "finished" and len(set(states)) == len(states) > 3
    assert counts == sorted(counts) and counts[0] < counts[-1]


async def test_waiting_outlives_a_restart_and_an_outage_of_the_platform(site):
    async with Cutter(site) as proxy, client_of(site, proxy.url) as client:
        run = await client.patrol("TM-001")
        waiting = asyncio.create_task(run.wait())
        await asyncio.sleep(3)
        await site.stop()
        await asyncio.sleep(10)
        site.fault("502_before", "taskPage", count=4)
        site.sim.station.finish(run.code)
        await site.start()
        assert (await waiting).status == "finished"


@pytest.mark.parametrize(
    ("status", "words"), [("terminated", "was terminated"), ("dispatch_failed", "could not be dispatched")]
)
async def test_a_run_that_does_not_finish_raises_and_still_has_results(site, status, words):
    if status == "dispatch_failed":
        site.fault("dispatch_fails")
    async with client_of(site) as client:
        run = await client.patrol("TM-001")
        if status == "terminated":
            asyncio.get_running_loop().call_later(5, site.sim.station.stop, run.code)
        with pytest.raises(RunFailed, match=f"{run.code} {words}") as failed:
            await run.wait()
        assert (failed.value.state.status, failed.value.code, await run.results()) == (status, status, [])


@pytest.mark.parametrize("timeout", [0, 0.5, 40])
async def test_waiting_ends_on_time_and_stops_nothing(site, timeout):
    async with client_of(site) as client:
        run = await client.patrol("TM-001")
        with Stopwatch() as took, pytest.raises(WaitTimeout, match="still running"):
            await run.wait(timeout)
        assert timeout <= took.seconds < timeout + 1
        await site.stop()
        with pytest.raises(TimeoutError, match="cannot be reached"):
            await run.wait(timeout)


async def test_a_gateway_that_answers_at_once_is_not_asked_without_a_pause():
    async with scripted(lambda: web.json_response({"status": "running", "ended": False})) as (client, calls):
        with pytest.raises(WaitTimeout):
            await client.run("TE-1").wait(10)
    assert len(calls) <= 13


async def test_what_has_no_run_is_not_awaited_for_ever(site):
    async with client_of(site) as client:
        with pytest.raises(BusinessError, match="lists no run"):
            await client.run("TE/none").wait()
        with Stopwatch() as took, pytest.raises(BusinessError, match="TM-PERIODIC has a schedule"):
            await (await client.patrol("TM-PERIODIC")).wait(60)
        assert took.seconds < 1


@pytest.mark.parametrize(("timeout", "error"), [(5, WaitTimeout), (None, BusinessError)])
async def test_a_run_that_is_never_named_is_not_taken_for_a_schedule(start_site, timeout, error):
    site = await start_site(sim={"null_issue_data": True, "hidden_runs": True})
    site.fault("502_before", "taskModelByCode", count=None)
    async with client_of(site) as client:
        with pytest.raises(error, match=r"named no run to follow\.$"):
            await (await client.patrol("TM-001")).wait(timeout)


@pytest.mark.parametrize("paste", ["{}\n", "\ufeff{}\r\n", "{}\u200b", '"{}"\n'])
async def test_what_is_read_from_a_file_or_pasted_gives_the_same_run(start_site, paste):
    site = await start_site(sim={"patrol_seconds": 0})
    async with Client(paste.format(site.url), paste.format(site.tokens["service"])) as client:
        run = await client.patrol("TM-001", key="round")
        assert (await client.patrol("TM-001", key=paste.format("round"))).code == run.code
        assert (await client.run(paste.format(run.code)).wait()).code == run.code
        assert len(await client.results(paste.format(run.code))) == 4
        keys = ("work", paste.format("work"))
        assert len({(await client.place_lockout("DOG-001", "Work", key=key)).id for key in keys}) == 1


async def test_results_wait_for_the_last_analysis_and_are_never_a_silent_part():
    def page(count, **more):
        return lambda: web.json_response({"items": [{}] * count, "nextCursor": None, **more})

    def ended():
        return web.json_response({"status": "finished", "ended": True})

    async with scripted(page(1), ended, page(2, incomplete=True), page(3, settled=True)) as (client, _):
        assert len(await client.run("TE-1").results()) == 3
    async with scripted(page(1, incomplete=True)) as (client, _):
        with pytest.raises(TransportError, match="not complete"):
            await client.run("TE-1").results()


@pytest.mark.parametrize("key", ["first", "second"])
async def test_an_unknown_result_says_only_that(site, key):
    await site.lose("drop_before", *ISSUE, key="first")
    async with client_of(site) as client:
        with pytest.raises(ResultUnknown, match=f"^The result is unknown: .* key='{key}'") as unknown:
            await client.patrol("TM-001", key=key, timeout=1)
    assert unknown.value.code == {"first": "RESULT_UNKNOWN", "second": "BLOCKED"}[key]
    assert not unknown.value.__cause__
    assert not any(words in str(unknown.value) for words in ("Nothing was sent", "BLOCKED", "Retry"))


async def test_an_unknown_result_says_only_that_while_the_ledger_is_away(site):
    await site.lose("drop_before", *ISSUE, key="first")
    async with (
        Client(site.url, site.tokens["operator"]) as operator,
        client_of(site) as client,
        ledger_away(site),
    ):
        await asyncio.sleep(10)
        with pytest.raises(ResultUnknown) as patrol:
            await client.patrol("TM-001", key="first", timeout=0)
        with pytest.raises(ResultUnknown) as webhook:
            await operator.create_webhook("https://hooks.example.com/in")
    assert "an earlier try" in str(patrol.value) and "sent nothing" not in str(patrol.value)
    assert "delete it" in str(webhook.value) and "Try again" not in str(webhook.value)


async def test_a_cancelled_command_tells_its_key(site):
    site.fault("hold", "issue", hold="after")
    async with client_of(site) as client:
        with pytest.raises(TimeoutError) as timeout:
            await asyncio.wait_for(client.patrol("TM-001"), 1)
        site.sim.release()
        run = await client.patrol("TM-001", key=timeout.value.__cause__.key)
    assert [made.code for made in site.sim.patrols("TM-001")] == [run.code]
