"""A stop wins: once a call is recognised as one, only authority can refuse it."""

import json

import pytest

from tests.rules.support import TERMINATED, camera, cancel, sent, turning
from tests.site import DISABLE, FORWARD, HALT, ISSUE, PAN, PAN_STOP

STOPS = [
    HALT,
    PAN_STOP,
    DISABLE,
    ("chargeCtrl", {"dogCode": "DOG-001", "command": "2"}),
    ("taskCtrl", {"taskExecuteCode": "TE-1", "command": "2"}),
    ("batchCancelTask", {"taskExecuteCodeList": ["TE-1"]}),
]
BAD_HEADERS = [
    ("Idempotency-Key", ""),
    ("Idempotency-Key", "k" * 300),
    ("X-Request-Id", "r" * 300),
    ("X-Retry-Policy", "always"),
    ("Repeat-Of", "x" * 300),
    ("Content-Encoding", "utf-8"),
    ("Content-Type", "application/json; charset=nonsense"),
]


async def assert_sent(site, reply, stop, dropped):
    [arrival] = site.sim.arrivals(stop[0])
    assert {name: str(arrival.fields[name]) for name in stop[1]} == {k: str(v) for k, v in stop[1].items()}
    assert dropped in (await site.entry(reply.id))["history"][0]["detail"]


@pytest.mark.parametrize("stop", STOPS)
async def test_a_stop_goes_without_a_field_that_is_not_known(site, stop):
    await assert_sent(site, await site.call(stop[0], stop[1] | {"reason": "a secret"}), stop, "reason")
    assert "a secret" not in json.dumps(await site.entry((await site.entries())[0]["id"]))


@pytest.mark.parametrize(("name", "value"), BAD_HEADERS)
async def test_a_stop_goes_without_a_header_that_would_refuse_another_command(site, name, value):
    assert (await site.call(*FORWARD, headers={name: value})).status == 400
    await assert_sent(site, await site.call(*HALT, headers={name: value}), HALT, name)


@pytest.mark.parametrize(
    ("stop", "flaw"),
    [
        (HALT, {"speed": 0}),
        (HALT, {"value": ""}),
        (HALT, {"value": 1}),
        (PAN_STOP, {"channelNum": "main"}),
        (HALT, {f"field{number}": 1 for number in range(100)}),
        (STOPS[-1], {"taskExecuteCodeList": [{"code": 1}, "TE-1"]}),
    ],
)
async def test_a_stop_goes_without_a_value_that_is_not_valid(site, stop, flaw):
    await assert_sent(site, await site.call(stop[0], stop[1] | flaw), stop, next(iter(flaw)))


async def test_a_stop_goes_with_its_value_in_any_spelling_and_a_field_given_twice(site):
    body = b'{"dogCode": " DOG-001", "type": "2.0", "command": "00", "speed": 1, "speed": 2}'
    reply = await site.request("POST", "/remoteApi/controlDog", caller="service", data=body)
    await assert_sent(site, reply, HALT, "speed")


async def test_a_camera_stop_that_names_no_direction_stops_the_head(site):
    await site.call("cameraCtrl", PAN_STOP[1] | {"value": 1})
    reply = await site.call("cameraCtrl", {"cameraCode": "CAM-001", "command": 0, "value": False})
    assert (reply.outcome, site.sim.station.cameras["CAM-001"].turning) == ("succeeded", False)


@pytest.mark.parametrize(
    "body",
    [
        b'{"type": 2, "command": 0}',
        b'{"dogCode": "DOG-001", "type": 2, "command": "stop"}',
        b'{"dogCode": "DOG-001", "type": 2, "command": 1, "command": 0}',
        b'{"dogCode": "DOG-001", "dogCode": "DOG-002", "type": 2, "command": 0}',
        b'{"dogCode": "DOG-001", "type": 2, "command": 1, "speed": 0}',
    ],
)
async def test_a_call_that_is_not_plainly_a_stop_of_one_target_is_refused(site, body):
    reply = await site.request("POST", "/remoteApi/controlDog", caller="service", data=body)
    assert (reply.status, site.sim.arrivals("controlDog")) == (400, [])


@pytest.mark.parametrize(("caller", "status"), [("reader", 403), (None, 401)])
async def test_authority_still_refuses_a_stop(site, caller, status):
    assert (await site.call(*HALT, caller=caller, headers={"X-Request-Id": "r" * 300})).status == status


async def test_a_camera_stop_without_a_valid_direction_takes_that_of_the_last_start(start_site):
    site = await start_site(sim={"camera_stop_must_match": True})
    await site.call(*PAN)
    await site.call(*camera(0, value=0))
    assert (turning(site), sent(site, PAN_STOP)) == (False, 1)


async def test_a_batch_cancel_that_names_a_run_twice_is_sent(site):
    run = site.sim.station.issue("TM-001")[0]
    await site.call(*cancel(run, run))
    assert site.sim.station.executions[run].status == TERMINATED


async def test_a_stop_does_not_keep_the_entry_that_its_repeat_of_names(site):
    stop = await site.call(*HALT, headers={"Repeat-Of": "nonsense"})
    assert (stop.outcome, (await site.entry(stop.id))["repeatOf"]) == ("succeeded", None)


async def test_a_stop_goes_without_the_key_of_another_command_that_has_succeeded(site):
    await site.call(*ISSUE, key="k")
    await assert_sent(site, await site.call(*HALT, key="k"), HALT, "Idempotency-Key")
