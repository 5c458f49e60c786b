"""Stories that seeds once told, written out so that they stay when the seeds' draws change."""

import asyncio
from unittest import mock

import pytest

from confirmers.robot import GoToConfirmer
from policies.tries import FirstTries
from tests.sim.instance import Instance
from tests.sim.loop import now
from tests.sim.scripts import HALT, ISSUE, PAN, attempt, go_to, intend, pan, play, stories, switch


@pytest.fixture(autouse=True)
def _go_tos_wait_for_their_baseline(monkeypatch):
    """As with a site's own plugin. Several stories need a call that has arrived and has no entry yet."""
    monkeypatch.setattr(GoToConfirmer, "baseline_overlaps", False)


def test_a_stop_outranks_a_try_that_was_still_under_way_at_a_crash():
    async def script(run):
        await run.network.order(kind="slow_reply", path="dogPos", seconds=2)  # Its baseline.
        first = asyncio.create_task(attempt(run, journey := intend(run, go_to(100))))
        await asyncio.sleep(0.1)
        assert (await attempt(run, intend(run, HALT))).success
        (crashed := run.world.active).kill()
        Instance(run.world, crashed.machine)
        await asyncio.gather(first, asyncio.sleep(1))
        assert (await attempt(run, journey)).code == "SUPERSEDED"

    assert stories(play(script)) == []


def test_a_stop_outranks_a_key_whose_definite_refusal_was_lost():
    async def script(run):
        async def lose(intent, mishap):
            this = intent.new_try(now())
            await run.callers.call(
                this, "planner", "POST", "/remoteApi/issue", intent.body, intent.headers, 5, mishap
            )
            return this

        await run.network.order(kind="slow_reply", path="issue", seconds=2)
        await lose(intend(run, ISSUE), ("hang_up", 20))  # A twin whose caller never hears of it.
        await asyncio.sleep(2)
        refused = await lose(issue := intend(run, ISSUE), ("lose_reply", 0))
        assert refused.answered == "409 ALREADY_APPLIED"
        for command in (switch("disable", 0), switch("enable", 1)):
            assert (await attempt(run, intend(run, command))).success
        await asyncio.sleep(run.timing.repeat_window)
        assert (await attempt(run, issue)).code == "SUPERSEDED"

    assert stories(play(script)) == []


@pytest.mark.parametrize("stopped", [False, True])
def test_a_try_at_a_standby_does_not_age_a_new_command_once_its_own_was_answered(stopped):
    async def script(run):
        first = run.world.active
        [standby] = (machine.instance for machine in run.world.machines if machine.instance is not first)
        turn = intend(run, PAN, key=None)
        with mock.patch.object(run.network, "_choose", return_value=standby.machine):
            assert (await attempt(run, turn)).code == "LEDGER_UNAVAILABLE"
        assert (await attempt(run, turn)).success
        if stopped:
            assert (await attempt(run, intend(run, pan(value=0)))).success
        await asyncio.sleep(1)
        first.kill()
        await asyncio.sleep(10)
        assert (await attempt(run, intend(run, PAN, key=None))).success

    assert stories(play(script, machines=2)) == []


def test_a_stop_in_the_journal_does_not_revive_tries_that_have_had_their_answer():
    async def script(run):
        run.world.database.commit_delay = (
            0.3  # The stop goes into the journal, and later so does its outcome.
        )
        await attempt(run, turn := intend(run, PAN, key=None), "slow_reply", seconds=12)
        retry = asyncio.create_task(attempt(run, turn))
        await asyncio.sleep(0.5)
        assert (await attempt(run, intend(run, pan(value=0)), "slow_reply", seconds=4)).success
        assert (await retry).code == "SUPERSEDED"
        assert (await attempt(run, intend(run, go_to(100)))).success
        assert (await attempt(run, intend(run, PAN, key=None))).success

    assert stories(play(script)) == []


def test_a_step_outranks_an_older_go_to_while_its_reply_is_still_being_recorded():
    async def script(run):
        run.world.database.commit_delay = 0.5
        await run.network.order(kind="slow_reply", path="dogPos", seconds=0.2)  # The go-to's baseline.
        journey = asyncio.create_task(attempt(run, intend(run, go_to(100))))
        await asyncio.sleep(0.05)
        step = ("move", "controlDog", HALT[2] | {"command": 1, "value": "0.3"}, HALT[3])
        assert (await attempt(run, intend(run, step))).success
        assert (await journey).code == "SUPERSEDED"

    assert stories(play(script)) == []


def test_a_stop_through_a_standby_does_not_revive_a_retry_that_has_had_its_answer(monkeypatch):
    # Even if the note of that answer, which is posted later, is lost.
    monkeypatch.setattr(FirstTries, "answered", lambda *_: None)

    async def script(run):
        active = run.world.active.machine
        [standby] = [machine for machine in run.world.machines if machine is not active]

        async def through(machine, intent, *fault):
            with mock.patch.object(run.network, "_choose", return_value=machine):
                return await attempt(run, intent, *fault)

        await through(active, trip := intend(run, go_to(100), key=None), "drop_after")
        assert (await through(standby, trip)).code == "LEDGER_UNAVAILABLE"
        while not (await through(active, trip)).success:  # noqa: ASYNC110
            await asyncio.sleep(1)
        assert (await through(standby, intend(run, HALT))).success
        await asyncio.sleep(10)
        assert (await through(active, intend(run, go_to(100), key=None))).success

    assert stories(play(script, machines=2, walk_speed=5)) == []


def test_a_waiting_retry_learns_of_its_first_try_from_a_stop_that_a_standby_passed():
    async def script(run):
        active = run.world.active.machine
        [standby] = [machine for machine in run.world.machines if machine is not active]
        run.world.database.commit_delay = 0.5
        await run.network.order(kind="slow_reply", path="dogPos", seconds=2.5)  # The retry's baseline.
        with mock.patch.object(run.network, "_choose", return_value=standby):
            assert (await attempt(run, trip := intend(run, go_to(100)))).code == "LEDGER_UNAVAILABLE"
            stop = asyncio.create_task(attempt(run, intend(run, HALT)))
            await asyncio.sleep(0.05)
        with mock.patch.object(run.network, "_choose", return_value=active):
            assert (await attempt(run, trip)).code == "SUPERSEDED"
        await stop

    assert stories(play(script, machines=2)) == []


def test_a_retry_that_is_being_committed_learns_of_its_first_try_from_a_stop_that_a_standby_passed():
    async def script(run):
        active = run.world.active.machine
        [standby] = [machine for machine in run.world.machines if machine is not active]
        run.world.database.commit_delay = 0.5
        with mock.patch.object(run.network, "_choose", return_value=standby):
            assert (await attempt(run, lens := intend(run, pan(ctrlType=4)))).code == "LEDGER_UNAVAILABLE"
            stop = asyncio.create_task(attempt(run, intend(run, pan(ctrlType=4, value=0))))
            await asyncio.sleep(0.4)
        run.world.database.commit_delay = 2
        with mock.patch.object(run.network, "_choose", return_value=active):
            assert (await attempt(run, lens)).code == "SUPERSEDED"
        run.world.database.commit_delay = 0
        await stop

    assert stories(play(script, machines=2)) == []
