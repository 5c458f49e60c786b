"""No stop is ever blocked, and a retry never undoes one."""

import asyncio
import contextlib
import sqlite3

import pytest

from gateway.commands.ports import LedgerUnavailable
from policies.classification import COMMANDS
from tests.rules.support import CANCEL_CHARGE, CHARGE
from tests.site import DISABLE, ENABLE, FORWARD, HALT, ISSUE, PAN, PAN_STOP, PATIENCE, eventually
from tests.virtual_time import Stopwatch

GO_TO = ("setPosToDog", {"dogCode": "DOG-001", "edgeCode": "EDGE-001-1", "x": 900, "y": 0})
RESUME = ("taskCtrl", {"taskExecuteCode": "TE-1", "command": 3})
PAIRS = [
    (ISSUE, DISABLE),
    (ENABLE, DISABLE),
    (RESUME, ("taskCtrl", {"taskExecuteCode": "TE-1", "command": 2})),
    (RESUME, ("taskCtrl", {"taskExecuteCode": "TE-1", "command": 4})),
    (RESUME, ("batchCancelTask", {"taskExecuteCodeList": ["TE-1"]})),
    (FORWARD, HALT),
    (GO_TO, HALT),
    (CHARGE, HALT),
    (CHARGE, CANCEL_CHARGE),
    (PAN, PAN_STOP),
]
STOPPED_AGAIN = [(GO_TO, HALT), (CHARGE, CANCEL_CHARGE)]
"""Without a confirmer nothing could show that these began after their stop, so it goes once more at quiet."""


def commands_seen(site):
    return [arrival.path for arrival in site.sim.log if arrival.path in COMMANDS]


@pytest.mark.parametrize("key", ["k", None])
@pytest.mark.parametrize(("command", "stop"), PAIRS)
async def test_a_stop_passes_an_unresolved_command_whose_retry_then_never_goes(
    start_site, command, stop, key
):
    site = await start_site(plugins={})
    site.fault("drop_before")
    lost = await site.call(*command, key=key)
    assert (await site.call(*stop)).outcome in ("succeeded", "rejected")
    await site.restart()

    async def is_settled():
        await site.verdict(lost.id, "not_applied")
        return (await site.entry(lost.id))["state"] in ("moot", "not_applied")

    await eventually(is_settled)
    assert (await site.call(*command, key=key)).code == "SUPERSEDED"
    await asyncio.sleep(1)
    assert commands_seen(site) == [command[0], *[stop[0]] * (2 if (command, stop) in STOPPED_AGAIN else 1)]


@pytest.mark.parametrize("restart", [False, True])
async def test_a_blocked_call_remembers_its_first_try(site, restart):
    await site.lose("drop_after", *FORWARD, key="a")
    assert (await site.call(*FORWARD, key="b")).code == "BLOCKED"
    await site.call(*HALT)
    if restart:
        await site.restart()
    assert (await site.call(*FORWARD, key="b")).code == "SUPERSEDED"
    assert (await site.call(*FORWARD, key="c")).outcome == "succeeded"


async def test_a_stop_passes_the_rate_limit_and_supersedes_what_that_refused(start_site):
    site = await start_site(limits={"rate": 0.01})
    await site.call("time")
    assert (await site.call(*FORWARD, key="k")).code == "RATE_LIMITED"
    assert (await site.call(*HALT)).outcome == "succeeded"


async def test_a_stop_during_the_baseline_keeps_the_command_from_going(site):
    site.fault("hold", "taskModelByCode")
    issue = asyncio.create_task(site.call(*ISSUE, key="k", wait=60))
    await site.sim.arrived("taskModelByCode", 1)
    assert (await site.call(*DISABLE)).outcome == "succeeded"
    site.sim.release()
    assert ((await issue).code, (await issue).outcome) == ("SUPERSEDED", "moot")
    assert not site.sim.arrivals("issue")


async def test_a_stop_overtakes_a_command_that_hangs_and_both_say_so(site):
    site.fault("hold", GO_TO[0])
    move = asyncio.create_task(site.call(*GO_TO, key="k"))
    await site.sim.arrived(GO_TO[0], 1)
    stop = await site.call(*HALT)
    assert (stop.outcome, await site.alerts(stop.id)) == ("succeeded", ["may_follow_stop"])
    site.sim.release()
    assert "may_follow_stop" in await site.alerts((await move).id)
    await site.reaches((await move).id, "succeeded")


async def test_an_acknowledged_stop_frees_the_joystick(site):
    lost = await site.lose("drop_after", *PAN, key="a")
    await site.call(*PAN_STOP)
    assert (await site.entry(lost))["state"] == "moot"
    assert (await site.call(*PAN, key="b")).outcome == "succeeded"


async def test_stopping_the_zoom_does_not_excuse_a_pan(site):
    lost = await site.lose("drop_after", *PAN)
    await site.call("cameraCtrl", {**PAN_STOP[1], "ctrlType": 4, "command": 1})
    assert (await site.decided(lost))["state"] == "needs_review"


async def test_a_lost_stop_goes_again_at_once_and_then_is_replayed(start_site):
    site = await start_site(plugins={})
    lost = await site.lose("drop_before", *HALT, key="k")
    second, third = await site.call(*HALT, key="k"), await site.call(*HALT, key="k")
    assert (second.outcome, third.id, (await site.entry(lost))["state"]) == ("succeeded", second.id, "moot")
    assert len(site.sim.arrivals("controlDog")) == 2


async def test_a_stop_goes_with_a_misused_key_or_a_past_not_after(site):
    issued = await site.call(*ISSUE, key="k")
    stop = await site.call(*HALT, key="k", headers={"Not-After": "2020-01-01T00:00:00Z"})
    assert (stop.outcome, (await site.call(*ISSUE, key="k")).id) == ("succeeded", issued.id)


async def test_a_stop_goes_while_the_ledger_hangs_and_is_recorded_afterwards(site):
    if site.gateway.database.file is None:
        pytest.skip("it holds SQLite's write lock")
    with contextlib.closing(sqlite3.connect(site.gateway.database.file, isolation_level=None)) as intruder:
        await eventually(lambda: _takes_write_lock(intruder))
        assert (await site.call(*ISSUE, key="k", wait=0)).code == "LEDGER_UNAVAILABLE"
        stop = await site.call(*DISABLE, key="s")
        assert stop.outcome == "succeeded"
    await eventually(lambda: site.entries(state="succeeded", idempotencyKey="s"))
    assert (await site.until_definite(*ISSUE, key="k")).code == "SUPERSEDED"
    assert not site.sim.arrivals("issue")


def _takes_write_lock(connection):
    with contextlib.suppress(sqlite3.OperationalError):
        return connection.execute("PRAGMA busy_timeout=0").execute("BEGIN IMMEDIATE")


def camera_values(site):
    return [arrival.fields["value"] for arrival in site.sim.arrivals("cameraCtrl")]


@pytest.mark.parametrize("fault", [None, "drop_after"])
async def test_stop_after_stops_the_camera_in_its_callers_name(site, fault):
    if fault:
        site.fault(fault, "cameraCtrl")
    start = await site.call(*PAN, headers={"Stop-After": "0.5"})
    [stop] = await eventually(
        lambda: site.entries(idempotencyKey=f"stop-after:{start.id}", state="succeeded")
    )
    assert (stop["caller"], stop["request"]) == ("service", PAN_STOP[1])
    assert (camera_values(site), bool(site.sim.station.cameras["CAM-001"].turning)) == ([1, 0], False)


@pytest.mark.parametrize(("first", "values"), [(PAN_STOP, [1, 0]), (PAN, [1, 1])])
async def test_stop_after_is_dropped_when_a_stop_or_a_newer_start_comes_first(site, first, values):
    await site.call(*PAN, key="a", headers={"Stop-After": "600"})
    await site.call(*first, key="b")
    await site.restart()  # A stop that was still owed would go now.
    await site.restart()
    assert camera_values(site) == values


async def test_stop_after_outlasts_a_zoom_and_a_stop_that_was_lost(site):
    await site.call(*PAN, key="a", headers={"Stop-After": "600"})
    await site.call("cameraCtrl", {**PAN[1], "ctrlType": 4, "command": 1})
    await site.lose("drop_before", *PAN_STOP)
    await site.stop()
    assert not site.sim.station.cameras["CAM-001"].turning


async def test_stop_after_is_for_camera_starts(site):
    assert (await site.call(*FORWARD, headers={"Stop-After": "5"})).json["errors"][0]["field"] == "Stop-After"


async def test_a_lost_stop_is_reported_after_one_look_so_that_it_can_go_again(site):
    site.fault("drop_before", "controlDog")
    with Stopwatch() as took:
        reply = await site.call(*HALT)
    assert (reply.code, "Retry-After" in reply.headers) == ("RESULT_UNKNOWN", False)
    assert took.seconds < site.settings.commands.wait / 2


@pytest.mark.parametrize("fault", ["refuse", "drop_after"])
async def test_overtaking_raises_an_alert_even_if_the_stop_is_not_acknowledged(site, fault):
    site.fault("hold", GO_TO[0])
    trip = asyncio.create_task(site.call(*GO_TO, wait=60))
    await site.sim.arrived(GO_TO[0], 1)
    site.fault(fault, HALT[0])
    stop = await site.call(*HALT)
    site.sim.release()
    assert [await site.alerts(reply.id) for reply in (stop, await trip)] == [["may_follow_stop"]] * 2


async def test_a_stop_is_not_refused_over_headers_that_it_ignores(site):
    assert (
        await site.call(*PAN_STOP, headers={"Not-After": "soon", "Stop-After": "0"})
    ).outcome == "succeeded"


async def test_stop_after_outlasts_a_stop_for_another_direction(start_site):
    site = await start_site(sim={"camera_stop_must_match": True})
    await site.call(*PAN, headers={"Stop-After": "600"})
    await site.call("cameraCtrl", {**PAN_STOP[1], "command": 1})
    await site.stop()
    assert not site.sim.station.cameras["CAM-001"].turning


async def test_a_stop_that_is_not_in_the_ledger_gets_its_outcome_and_no_202(site, monkeypatch):
    async def fail(*_):
        raise LedgerUnavailable("it is down")

    monkeypatch.setattr(site.gateway.writer, "begin_epoch", fail)
    site.gateway.writer.end_epoch("it is down")
    site.fault("drop_before", "controlDog")
    assert (await site.call(*HALT, headers={"Prefer": "respond-async"})).code == "RESULT_UNKNOWN"


async def test_a_lost_stop_that_is_quiet_is_moot_as_soon_as_a_new_start_has_worked(site):
    lost = await site.lose("drop_before", *PAN_STOP)
    await asyncio.sleep(PATIENCE)
    assert (await site.entry(lost))["state"] == "needs_review"
    await site.call(*PAN)
    await site.reaches(lost, "moot", within=1)
