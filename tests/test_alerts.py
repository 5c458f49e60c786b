"""Open alerts, and acknowledging them."""

import asyncio

import pytest

from policies.actions import ACTIONS
from policies.alerts import stop_for
from policies.catalogue import OPERATIONS
from policies.command import Command
from policies.validation import validate
from tests.console.support import CHARGE, GO_TO, failed_dispatch
from tests.site import ENABLE, FORWARD, HALT, ISSUE, PAN, eventually


async def acknowledge(site, entry_id, caller="operator", **body):
    return await site.post(f"/v1/ledger/{entry_id}/acknowledge", {"note": "Seen to", **body}, caller=caller)


async def open_alerts(site):
    """Their kinds, which the API and the metrics must agree on."""
    page, metrics = (await site.get("/v1/alerts")).json, (await site.get("/metrics")).body.decode()
    gauges = (line for line in metrics.splitlines() if line.startswith("station_gateway_open_alerts"))
    assert sum(float(line.split()[-1]) for line in gauges) == page["total"] == len(page["items"])
    return [item["alert"] for item in page["items"]]


async def test_an_alert_is_open_until_one_operator_acknowledges_it_with_a_note(site):
    entry_id, _ = await failed_dispatch(site)
    state = (await site.decided(entry_id))["state"]
    assert await open_alerts(site) == ["confirmer"]
    assert (await site.get("/v1/alerts", caller="service")).status == 403
    assert (await acknowledge(site, entry_id, "service")).status == 403
    assert (await acknowledge(site, entry_id, note="\u3000")).code == "INVALID_REQUEST"
    assert (await acknowledge(site, "0" * 20)).status == 404

    replies = await asyncio.gather(*(acknowledge(site, entry_id) for _ in range(3)))
    assert sorted(reply.status for reply in replies) == [200, 409, 409]
    entry = await site.entry(entry_id)
    step = entry["history"][-1]
    assert (entry["state"], step["by"], step["detail"]) == (state, "operator:operator", "Seen to")
    assert await open_alerts(site) == []
    [event] = (await site.get("/v1/events", params={"type": "ledger.alert_acknowledged"})).json["items"]
    assert [event["data"][name] for name in ("id", "by", "note")] == [
        entry_id,
        "operator:operator",
        "Seen to",
    ]


async def test_a_look_or_a_restart_that_finds_the_same_again_reopens_nothing(site):
    entry_id, _ = await failed_dispatch(site)
    await site.post(f"/v1/ledger/{entry_id}/confirm")
    assert await open_alerts(site) == ["confirmer"]
    await acknowledge(site, entry_id)
    await site.restart()
    assert (await site.post(f"/v1/ledger/{entry_id}/confirm")).json["history"][-1]["alert"] == "confirmer"
    assert await open_alerts(site) == []


async def test_an_alert_that_the_operator_has_not_read_is_not_acknowledged(site):
    entry_id = await site.lose("drop_before", *GO_TO)
    read = len((await site.entry(entry_id))["history"])
    await site.call("controlDog", HALT[1] | {"dogCode": "DOG-002"})
    await eventually(lambda: site.alerts(entry_id))
    assert "new alert" in (await acknowledge(site, entry_id, through=read)).json["detail"]
    [own] = (item for item in (await site.get("/v1/alerts")).json["items"] if item["id"] == entry_id)
    assert (await acknowledge(site, entry_id, through=own["step"])).status == 200


@pytest.mark.parametrize(
    "start",
    [
        *(ISSUE, ENABLE, FORWARD, GO_TO, CHARGE, PAN),
        *(("taskCtrl", {"taskExecuteCode": "TE-1", "command": code}) for code in (3, 9)),
        ("chargeCtrl", CHARGE[1] | {"command": 9}),
        ("controlDog", FORWARD[1] | {"command": 99}),
        ("cameraCtrl", PAN[1] | {"command": 77}),
    ],
)
def test_the_stop_that_is_offered_halts_the_command_and_is_what_a_caller_would_send(start):
    def as_received(operation, body):
        valid = validate(OPERATIONS[operation].request, body)
        return Command.of(operation, valid.model_dump(by_alias=True, exclude_none=True))

    stop = stop_for(command := as_received(*start))
    assert stop.halts(command) and ACTIONS[stop.action].stop and stop_for(stop) == stop
    assert stop == as_received(stop.operation, stop.fields)
