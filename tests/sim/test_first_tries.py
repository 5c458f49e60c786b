"""Stories that seeds once told, written out so that they stay when the seeds' draws change."""

import asyncio

from tests.sim.instance import Instance
from tests.sim.loop import now
from tests.sim.scripts import HALT, ISSUE, attempt, go_to, intend, play, stories


def _switch(action, flag):
    return action, "switchTaskModelStatus", {"taskCode": "TM-001", "isEnable": flag}, ["TM-001"]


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
        for switch in (_switch("disable", 0), _switch("enable", 1)):
            assert (await attempt(run, intend(run, switch))).success
        await asyncio.sleep(run.timing.repeat_window)
        assert (await attempt(run, issue)).code == "SUPERSEDED"

    assert stories(play(script)) == []
