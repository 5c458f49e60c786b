"""A stop wins: also one that went through a standby, or while the ledger was away."""

import asyncio

import pytest

from gateway.commands.ports import LedgerUnavailable
from tests.databases import postgres_only
from tests.rules.support import FAR, activity, ledger_away, not_sent, sent, standby_of, wait_for_positions
from tests.site import FORWARD, HALT, ISSUE, eventually

pytestmark = pytest.mark.real_polling


@pytest.mark.parametrize("machine", ["same", pytest.param("another", marks=postgres_only)])
async def test_a_stop_through_a_standby_outranks_a_retry_and_is_recorded(site, machine, tmp_path):
    await not_sent(site, FAR, key="k")
    async with standby_of(site, **({} if machine == "same" else {"state_dir": tmp_path / "b"})) as standby:
        stop = await standby.call(*HALT, key="s")
        assert (await site.call(*FAR, key="k")).code == "SUPERSEDED"
        await eventually(lambda: site.entries(idempotencyKey="s", state="succeeded"), 5)
    assert ((await site.call(*HALT, key="s")).id, sent(site, HALT), sent(site, FAR)) == (stop.id, 1, 0)


async def test_a_stop_through_a_standby_holds_back_a_command_that_is_about_to_go(site):
    async with standby_of(site) as standby:
        wait_for_positions(site)
        site.fault("hold", "dogPos")
        trip = asyncio.create_task(site.call(*FAR))
        await site.sim.arrived("dogPos")
        await standby.call(*HALT)
        site.sim.release()
        assert ((await trip).code, sent(site, FAR)) == ("SUPERSEDED", 0)


async def test_a_stop_through_a_standby_is_followed_up(site):
    async with standby_of(site) as standby:
        site.fault("hold", FAR[0], seconds=0.1)
        trip = asyncio.create_task(site.call(*FAR))
        await site.sim.arrived(FAR[0])
        await standby.call(*HALT)
        await asyncio.gather(trip, asyncio.sleep(3))
    assert (activity(site), sent(site, HALT)) == ("rest", 2)


@pytest.mark.parametrize("first_try", ["before the outage", "during it"])
async def test_a_stop_while_the_ledger_is_away_outranks_a_retry_after_a_restart(site, first_try):
    if first_try == "before the outage":
        await not_sent(site, FAR, key="k")
    async with ledger_away(site):
        if first_try == "during it":
            assert (await site.call(*FAR, key="k")).code == "LEDGER_UNAVAILABLE"
        stop = await site.call(*HALT)
        await site.stop()
    await site.restart()
    await eventually(lambda: site.entries(state="succeeded"))
    await site.restart()
    assert ((await site.call(*FAR, key="k")).code, sent(site, FAR)) == ("SUPERSEDED", 0)
    assert (await site.entry(stop.id))["state"] == "succeeded"


async def test_a_follow_up_stop_needs_no_ledger(site):
    site.fault("hold", FAR[0], seconds=3)
    trip = asyncio.create_task(site.call(*FAR))
    await site.sim.arrived(FAR[0])
    async with ledger_away(site):
        await site.call(*HALT)
        await asyncio.gather(trip, asyncio.sleep(5))
        assert activity(site) == "rest"
    await eventually(lambda: site.gateway.commands.unrecorded_count == 0)
    assert len(await site.entries(state="succeeded", operation="controlDog")) == sent(site, HALT)


async def test_a_try_at_a_standby_is_outranked_by_a_stop_at_the_active_instance(site):
    async with standby_of(site) as standby:
        assert (await standby.call(*FAR, key="k")).code == "LEDGER_UNAVAILABLE"
        await asyncio.sleep(5)
        await site.call(*HALT)
        assert (await site.call(*FAR, key="k")).code == "SUPERSEDED"


async def test_the_journal_keeps_each_try_with_one_stop_only(site):
    async with ledger_away(site):
        for number in range(5):
            await site.call(*FORWARD, key=f"step {number}")
            await site.call(*HALT)
        assert [len(stop.tries) for stop in site.gateway.commands._journal.read()] == [1] * 5


async def test_a_stop_that_borrows_a_key_while_the_ledger_is_away_leaves_it_to_its_command(site):
    first = await site.call(*ISSUE, key="k")
    async with ledger_away(site):
        await site.call(*HALT, key="k")
    await eventually(lambda: site.entries(operation="controlDog", state="succeeded"))
    again = await site.call(*ISSUE, key="k")
    assert (again.outcome, again.id) == ("succeeded", first.id)


async def test_a_stop_that_only_its_machine_knows_of_outranks_a_retry_after_a_restart(site, monkeypatch):
    async def fail(*_):
        raise LedgerUnavailable("it is down")

    await not_sent(site, FAR, key="k")
    monkeypatch.setattr(site.gateway.commands.unrecorded._store, "post_stop", fail)
    async with ledger_away(site):
        await site.call(*HALT)
        await site.stop()
    await site.restart()
    assert ((await site.call(*FAR, key="k")).code, sent(site, FAR)) == ("SUPERSEDED", 0)


async def test_a_stop_from_a_standby_with_a_journal_of_its_own_outranks_a_retry_at_once(site, tmp_path):
    await not_sent(site, FAR, key="k")
    async with standby_of(site) as standby:
        standby.gateway.commands._journal._folder = tmp_path / "another machine"
        await standby.call(*HALT)
        assert ((await site.call(*FAR, key="k")).code, sent(site, FAR)) == ("SUPERSEDED", 0)
