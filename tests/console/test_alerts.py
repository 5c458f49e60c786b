"""What an entry's page offers for an alert: no second run unawares, a cancel, a stop, an acknowledgement."""

import asyncio
import re

import pytest

from tests.console.support import CHARGE, NIGHTLY, RESET, failed_dispatch, in_doubt
from tests.site import ISSUE, PAN, PAN_STOP, eventually


async def test_send_again_doubles_a_run_whose_dispatch_failed_only_if_that_is_asked_for(site, console):
    entry_id, run = await failed_dispatch(site)
    await site.clear(entry_id)
    path = f"/entries/{entry_id}/repeat"
    text = (await console.get(path)).text
    assert "This may double the patrol" in text and f"{run} not executed yet, dispatch failed" in text
    for form in ({}, {"despite": "TE-7"}):
        assert "Nothing was sent" in (await console.post(path, **form)).text
    site.fault("502_before", "taskPage", count=None)
    assert "task list cannot be read" in (await console.post(path, despite=run)).text
    assert "could not make sure that it is safe" in (await console.post(path, despite="?")).text
    site.sim.clear_faults()
    assert len(site.sim.arrivals("issue")) == 1
    assert "This is the repeat" in (await console.post(path, despite=run)).text


async def test_a_run_that_may_be_its_own_is_shown_however_many_others_there_are(site, console, monkeypatch):
    monkeypatch.setattr("gateway.console.runs._MOST", 1)
    entry_id = await site.lose("drop_before", *ISSUE)
    await site.clear(entry_id)
    anothers = (await site.call(*ISSUE, key="k", caller="other")).data
    await asyncio.sleep(5)
    site.sim.station.issue("TM-001")
    [unowned] = {run.code for run in site.sim.patrols("TM-001")} - {anothers}
    assert f'name="run" value="{unowned}"' in (await console.get(f"/entries/{entry_id}/runs")).source


async def test_the_api_repeats_on_the_verdict_alone_as_a_retry_does(site):
    entry_id, run = await failed_dispatch(site)
    await site.clear(entry_id)
    assert (await site.entry(entry_id))["reading"]["evidence"]["after"]["run"] == run
    assert (await site.post(f"/v1/ledger/{entry_id}/repeat")).status == 200
    assert len(site.sim.arrivals("issue")) == 2


async def test_once_the_failed_run_is_cancelled_the_patrol_is_sent_again_without_a_warning(site, console):
    entry_id, run = await failed_dispatch(site)
    await site.clear(entry_id)
    assert "lists no second run" in (await console.get(f"/entries/{entry_id}/runs")).text
    assert "has accepted it" in (await console.post(f"/entries/{entry_id}/runs", run=run)).text
    assert "double" not in (await console.get(f"/entries/{entry_id}/repeat")).text
    assert "This is the repeat" in (await console.post(f"/entries/{entry_id}/repeat")).text


async def test_the_extra_run_of_a_late_effect_is_cancelled_by_a_command_with_an_entry(start_site, visit):
    site = await start_site(sim={"patrol_seconds": 3000})
    console = await visit(site)
    site.fault("act_late", "issue", seconds=150)
    entry_id = (await site.call(*ISSUE, key="k")).id
    await site.reaches(entry_id, "not_applied", within=140)
    await site.call(*ISSUE, key="k")
    assert "late_effect" in await eventually(lambda: site.alerts(entry_id), 200)
    first, extra = site.sim.patrols("TM-001")

    assert "Cancel a run…" in (await console.get(f"/entries/{entry_id}")).text
    page = await console.get(f"/entries/{entry_id}/runs")
    assert set(re.findall(r'name="run" value="([^"]+)"', page.source)) == {first.code, extra.code}
    assert "Made by its repeat" in page.text and "Made by this entry" in page.text
    assert "Choose a run" in (await console.post(f"/entries/{entry_id}/runs")).text
    await console.post(f"/entries/{entry_id}/runs", run=extra.code)
    assert [run.status for run in site.sim.patrols("TM-001")] == ["2", "4"]
    [cancel] = await site.entries(operation="batchCancelTask")
    assert (cancel["state"], cancel["target"]) == ("succeeded", extra.code)
    assert (await site.entry(cancel["id"]))["history"][0]["by"] == "operator:operator"


async def test_the_stop_that_an_alert_asks_for_is_sent_and_the_alert_acknowledged(site, console):
    site.fault("502_before", "cameraCtrl", skip=1, count=None)
    entry_id = (await site.call(*PAN, headers={"Stop-After": "1"})).id
    assert await eventually(lambda: site.alerts(entry_id), 400) == ["stop_after_failed"]
    path = f"/entries/{entry_id}"
    assert "Stop North yard camera: pan right…" in (await console.get(path)).text
    assert "It stops no robot" in (await console.get(f"{path}/stop")).text
    assert "has not accepted it" in (await console.post(f"{path}/stop")).text
    site.sim.clear_faults()
    assert "has accepted it" in (await console.post(f"{path}/stop")).text
    assert site.sim.arrivals("cameraCtrl")[-1].fields == PAN_STOP[1]

    assert "not acknowledged: 1" in (await console.get()).text
    assert "Write what you checked" in (await console.post(f"{path}/acknowledge", done=" ")).text
    page = await console.post(f"{path}/acknowledge", done="It stands still")
    assert "It stands still" in page.text and 'id="respond"' not in page.source
    assert "not acknowledged: 0" in (await console.get()).text
    assert "no open alert" in (await console.post(f"{path}/acknowledge", done="Me too")).text


async def test_a_stop_is_offered_only_where_there_is_one_and_goes_without_the_ledger(site, console):
    trip, reset = await in_doubt(site, CHARGE), await in_doubt(site, RESET)
    assert 'id="stop"' in (await console.get(f"/entries/{trip}")).source
    assert 'id="stop"' not in (await console.post(f"/entries/{reset}/stop")).source
    site.gateway.commands.ledger.close("the disk is full")
    await console.post(f"/entries/{trip}/stop")
    assert site.sim.arrivals("chargeCtrl")[-1].fields["command"] == "2"


@pytest.mark.parametrize(
    ("command", "effect"),
    [
        (ISSUE, "North yard (DOG-001) will set off now"),
        (NIGHTLY, "will patrol at the planned times"),
        (("taskCtrl", {"taskExecuteCode": "TE-1", "command": 4}), "stops only if it is on that run"),
        (("controlDog", {"dogCode": "DOG-001", "type": 1, "command": 6, "value": 1}), "not sent anywhere"),
        (("cameraCtrl", PAN[1] | {"ctrlType": 4, "command": 5}), "will focus"),
    ],
)
async def test_the_question_says_what_this_very_command_will_do(site, console, command, effect):
    entry_id = await in_doubt(site, command)
    await site.clear(entry_id)
    text = (await console.get(f"/entries/{entry_id}/repeat")).text
    assert effect in text and "will move" not in text
