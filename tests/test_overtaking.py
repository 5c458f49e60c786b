"""A command from before a stop, which the ledger could easily lose sight of."""

import pytest

from tests.confirmers.losses import judged
from tests.site import DISABLE, ENABLE, FORWARD, HALT, eventually


async def test_a_try_that_was_turned_away_yields_to_a_later_stop_after_a_restart(start_site):
    site = await start_site(limits={"rate": 0.001})

    async def turned_away():
        return (await site.call("time")).status == 429

    await eventually(turned_away)
    assert (await site.call(*FORWARD, key="k")).code == "RATE_LIMITED"
    stop = await site.call(*HALT)
    await site.restart()

    assert (await site.call(*FORWARD, key="k")).code == "SUPERSEDED"
    assert [arrival.fields["command"] for arrival in site.sim.arrivals("controlDog")] == [0]
    assert (await site.entry(stop.id))["waiting"] == []


@pytest.mark.parametrize("command", ["enable", "resume"])
async def test_a_goal_that_held_before_does_not_settle_a_command_that_can_still_undo_a_stop(site, command):
    run = {"taskExecuteCode": site.sim.station.issue("TM-001")[0]}
    start, stop = {
        "enable": (ENABLE, DISABLE),
        "resume": (("taskCtrl", run | {"command": 3}), ("taskCtrl", run | {"command": 2})),
    }[command]
    entry_id = await site.lose("act_late", *start)
    assert (await site.post(f"/v1/ledger/{entry_id}/confirm")).json["state"] == "unknown"

    assert (await site.call(*stop)).outcome == "succeeded"
    assert "may_follow_stop" in await site.alerts(entry_id)


async def test_a_twins_lagging_effect_does_not_settle_a_command_that_is_on_its_way(site):
    site.sim.station.enable_template("TM-001", enabled=False)
    lag = site.fault("lagging_reads", ENABLE[0], reply="answer")
    assert (await site.call(*ENABLE)).outcome == "succeeded"
    entry_id = await site.lose("act_late", *ENABLE)
    site.sim.release(lag)

    assert (await site.post(f"/v1/ledger/{entry_id}/confirm")).json["state"] == "unknown"


async def test_a_stop_is_not_cleared_when_an_earlier_command_landed_after_it(site):
    site.fault("drop_before", "taskModelByCode", count=None, skip=1)  # No look until both have acted.
    held = site.fault("hold", ENABLE[0])
    enable = await site.call(*ENABLE, headers={"Prefer": "respond-async"})
    await site.sim.arrived(ENABLE[0])
    stop_id = await site.lose("drop_after", *DISABLE)
    site.sim.release(held)
    await site.reaches(enable.id, "succeeded")
    site.sim.clear_faults()

    assert site.sim.arrivals(ENABLE[0])[1].changed
    assert (await judged(site, stop_id))["state"] == "unknown"
