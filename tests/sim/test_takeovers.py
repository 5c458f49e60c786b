"""What an instance that has lost the ledger, or waits for it, may still do."""

import asyncio
from unittest import mock

from tests.sim.scripts import PAN, attempt, intend, pan, play, stories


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


def test_a_newer_start_that_a_slow_ledger_keeps_from_leaving_withholds_no_timed_stop():
    async def script(run):
        assert (await attempt(run, intend(run, PAN, stop_after=2))).success
        run.world.database.commit_delay = 4
        await run.network.order(kind="hold", path="cameraCtrl", seconds=3)
        await attempt(run, intend(run, pan(command=4)))
        run.world.database.commit_delay = 0
        start, stop = run.world.platform.commands()
        assert stop.fields["value"] == 0 and stop.time < start.time + 2.5

    assert stories(play(script)) == []
