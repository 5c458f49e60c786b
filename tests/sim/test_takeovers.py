"""What an instance that has lost the ledger, or waits for it, may still do."""

import asyncio
from unittest import mock

from tests.sim.scripts import HALT, PAN, attempt, intend, pan, play, stories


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


def test_an_entry_keeps_the_link_to_its_repeat_through_a_slow_commit():
    async def script(run):
        await run.network.order(kind="outage", seconds=1)
        step = intend(run, ("move", "controlDog", HALT[2] | {"command": 1, "value": "0.3"}, HALT[3]))
        first = await attempt(run, step)
        assert first.code == "NOT_SENT"
        await asyncio.sleep(20)
        run.world.database.commit_delay = 6
        retry = asyncio.create_task(attempt(run, step))
        await asyncio.sleep(5.5)
        run.world.database.commit_delay = 0
        await run.world.active.commands.ledger.recall(first.entry_id)  # As any look or call may.
        assert (await retry).success
        await run.operator.call("POST", f"/v1/ledger/{first.entry_id}/repeat", None)
        assert len(run.world.platform.commands()) == 1

    assert stories(play(script)) == []
