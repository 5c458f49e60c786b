"""A retry that comes after retention has removed its entry."""

import asyncio

from tests.sim.scripts import ISSUE, attempt, intend, play, stories


def test_its_key_does_not_act_again():
    async def script(run):
        await attempt(run, issue := intend(run, ISSUE), "drop_after")
        await asyncio.sleep(1000)
        run.world.database.tables.removed.update(run.world.database.tables.entries)
        await attempt(run, issue)

    round_ = play(script)
    assert stories(round_) == []
    assert round_.intents[0].tries[-1].code == "IDEMPOTENCY_KEY_EXPIRED"
