"""What an instance that has lost the ledger may still do."""

import asyncio
from unittest import mock

from tests.sim.scripts import PAN, attempt, intend, play, stories


def test_a_thawed_instance_does_not_halt_its_successors_pan_with_an_overdue_stop():
    async def script(run):
        assert (await attempt(run, intend(run, PAN, stop_after=20))).success
        await asyncio.sleep(1)
        (frozen := run.world.active).process.suspend()
        run.world.lock.release(frozen.instance)
        await asyncio.sleep(30)
        with mock.patch.object(run.network, "_choose", return_value=run.world.active.machine):
            assert (await attempt(run, intend(run, PAN, stop_after=100))).success
        frozen.process.resume()
        await asyncio.sleep(10)
        assert [arrival.fields["value"] for arrival in run.world.platform.commands()] == [1, 0, 1]

    assert stories(play(script, machines=2)) == []
