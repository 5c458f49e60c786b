"""What the engine guarantees beneath the rules: a command is committed first, and goes only on current facts."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from tests.rules.support import ASYNC, FAR, go_to, ledger_away, sent, wait_for_positions
from tests.site import FORWARD, HALT, ISSUE, eventually


async def while_connecting(site, monkeypatch, command, **options):
    """Make a call whose connection takes 3 s, and return its task once it is connecting."""
    transport, connecting = site.gateway.commands._sender._transport, asyncio.Event()
    send = transport.send

    async def send_slowly(*arguments, **limits):
        if not connecting.is_set():
            connecting.set()
            await asyncio.sleep(3)
        return await send(*arguments, **limits)

    monkeypatch.setattr(transport, "send", send_slowly)
    call = asyncio.create_task(site.call(*command, **options))
    await connecting.wait()
    return call


async def during_baseline(site, command):
    """Make a go-to wait 2.5 s for its baseline, and return its task once that is being read."""
    wait_for_positions(site)
    site.fault("hold", "dogPos", seconds=2.5)
    call = asyncio.create_task(site.call(*command))
    await site.sim.arrived("dogPos")
    return call


async def lose_and_regain_ledger(site):
    async with ledger_away(site):
        pass
    await eventually(site.gateway.commands.ledger.is_open.is_set)


async def test_a_command_is_not_sent_until_its_entry_is_committed(site, monkeypatch):
    commit, is_free = site.gateway.writer._commit, asyncio.Event()

    async def commit_when_free(batch):
        await is_free.wait()
        await commit(batch)

    monkeypatch.setattr(site.gateway.writer, "_commit", commit_when_free)
    call = asyncio.create_task(site.call(*ISSUE))
    await asyncio.sleep(2)
    before = sent(site, ISSUE)
    is_free.set()
    assert (before, (await call).outcome, sent(site, ISSUE)) == (0, "succeeded", 1)


@pytest.mark.parametrize("newer", [HALT, FORWARD])
async def test_a_stop_or_a_newer_command_holds_back_one_that_is_connecting(site, monkeypatch, newer):
    trip = await while_connecting(site, monkeypatch, FAR)
    await site.call(*newer)
    assert ((await trip).code, sent(site, FAR)) == ("SUPERSEDED", 0)


async def test_a_command_whose_not_after_passes_while_it_connects_is_not_sent(site, monkeypatch):
    soon = datetime.fromtimestamp(site.sim.options.clock(), UTC) + timedelta(seconds=2)
    trip = await while_connecting(site, monkeypatch, FAR, headers={"Not-After": soon.isoformat()})
    assert ((await trip).code, sent(site, FAR)) == ("EXPIRED", 0)


async def test_a_command_whose_caller_leaves_while_it_connects_is_not_sent(site, monkeypatch):
    (await while_connecting(site, monkeypatch, FAR)).cancel()
    await asyncio.sleep(4)
    assert ([entry["state"] for entry in await site.entries()], sent(site, FAR)) == (["not_sent"], 0)


async def test_a_command_is_not_sent_once_the_lease_has_run_out(site, monkeypatch):
    trip = await while_connecting(site, monkeypatch, FAR)
    monkeypatch.setattr(site.gateway.instance, "is_held", lambda: False)
    assert ((await trip).code, sent(site, FAR)) == ("LEDGER_UNAVAILABLE", 0)


async def test_a_command_is_not_sent_if_the_ledger_was_lost_while_it_connected(site, monkeypatch):
    trip = await while_connecting(site, monkeypatch, FAR)
    await lose_and_regain_ledger(site)
    assert ((await trip).code, sent(site, FAR)) == ("LEDGER_UNAVAILABLE", 0)


async def test_a_command_is_not_admitted_if_the_ledger_was_lost_during_its_baseline(site):
    trip = await during_baseline(site, FAR)
    await lose_and_regain_ledger(site)
    assert ((await trip).code, sent(site, FAR)) == ("LEDGER_UNAVAILABLE", 0)


async def test_a_sweep_of_the_memory_keeps_the_newer_command_that_a_waiting_call_must_yield_to(site):
    trip = await during_baseline(site, FAR)
    assert (await site.call(*FORWARD)).outcome == "succeeded"
    await asyncio.sleep(0.5)
    site.gateway.commands.ledger.state.forget(site.sim.options.clock())
    assert ((await trip).code, sent(site, FAR)) == ("SUPERSEDED", 0)


async def test_a_command_that_is_on_the_wire_at_a_takeover_becomes_unknown_and_keeps_its_scope(site):
    site.fault("drop_after", FAR[0], hold="after")
    await site.call(*FAR, headers=ASYNC)
    await site.sim.arrived(FAR[0])
    await lose_and_regain_ledger(site)
    [entry] = await site.entries()
    assert (entry["state"] in ("unknown", "needs_review"), entry["code"]) == (True, "GATEWAY_RESTARTED")
    assert (await site.call(*go_to(5))).code == "BLOCKED"


async def test_a_command_that_has_expired_already_is_told_so_although_its_scope_is_held(site):
    await site.lose("drop_before", *FAR)
    assert (await site.call(*go_to(5), headers={"Not-After": "2001-01-01T00:00:00Z"})).code == "EXPIRED"


async def test_a_command_behind_an_entry_in_doubt_is_blocked_at_once(site):
    await site.lose("drop_before", *FAR)
    async with asyncio.timeout(0.5):
        assert (await site.call(*go_to(5))).code == "BLOCKED"


async def test_a_stop_waits_a_quarter_of_a_second_for_a_command_on_the_wire(site):
    site.fault("hold", FAR[0], seconds=3)
    trip = asyncio.create_task(site.call(*FAR))
    await site.sim.arrived(FAR[0])
    now = asyncio.get_running_loop().time
    began = now()
    await site.call(*HALT)
    assert now() - began == pytest.approx(0.25, abs=0.05)
    await trip


async def test_a_retry_waits_for_the_outcome_of_its_entry(site):
    site.fault("slow_reply", "issue", seconds=3)
    first = asyncio.create_task(site.call(*ISSUE, key="k"))
    await site.sim.arrived("issue")
    assert ((await site.call(*ISSUE, key="k")).data, sent(site, ISSUE)) == ((await first).data, 1)
