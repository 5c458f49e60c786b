"""Arrivals at the platform's socket: at most two for a query or download, and at most one for a command."""

import asyncio
import hashlib

import aiohttp
import pytest

from policies.catalogue import OPERATIONS, Kind
from tests.site import ISSUE, eventually

ROBOT = {"dogCode": "DOG-001"}
FILE = {"filePath": "map/DOG-001.bin", "type": 1}
BODIES = {
    **dict.fromkeys(["roadMapList", "dockList", "nodeList", "getDogStateData", "dogPos"], ROBOT),
    **dict.fromkeys(["taskModelByCode", "issue"], ISSUE[1]),
    "taskPointResultPage": {"taskExecuteCode": "TE-1"},
    "result/resource": FILE,
    "taskCtrl": {"taskExecuteCode": "TE-1", "command": 3},
    "batchCancelTask": {"taskExecuteCodeList": ["TE-2", "TE-3"]},
    "onlySaveTaskModel": {"taskName": "New round", "pointCodes": "P-001-1"},
    "switchTaskModelStatus": {"taskCode": "TM-002", "isEnable": 1},
    "removeTaskModelByCodes": {"taskCodes": ["TM-003"]},
    "chargeCtrl": {**ROBOT, "command": 1},
    "controlDog": {**ROBOT, "type": 2, "command": 1, "value": 0.2},
    "setPosToDog": {"dogCode": "DOG-002", "edgeCode": "EDGE-002-1", "x": 100, "y": 0},
    "cameraCtrl": {"cameraCode": "CAM-001", "ctrlType": 3, "command": 1, "value": 1},
    "ptzReset": {"cameraCode": "CAM-002"},
}
# The fault, how often a query then arrives, and its problem. A command is unknown after each.
FAILURES = [
    ("drop_before", {}, 2, "PLATFORM_UNREACHABLE"),
    ("drop_after", {}, 2, "PLATFORM_UNREACHABLE"),
    ("cut_reply", {}, 2, "PLATFORM_UNREACHABLE"),
    ("hang_before", {}, 2, "PLATFORM_TIMEOUT"),
    ("slow_reply", {}, 2, "PLATFORM_TIMEOUT"),
    ("garbled", {}, 1, "PLATFORM_ERROR"),
    *(("502_after", {"status": status}, 1, "PLATFORM_ERROR") for status in (302, 307, 308, 408, 500, 503)),
    *(("502_before", {"status": status}, 1, "PLATFORM_ERROR") for status in (401, 404, 421, 429)),
]


def arrivals(site, request_id):
    return [arrival for arrival in site.sim.log if arrival.request_id == request_id]


@pytest.mark.parametrize(("kind", "options", "twice", "problem"), FAILURES)
async def test_every_operation_under_every_failure(start_site, kind, options, twice, problem):
    site = await start_site(plugins={})

    async def try_one(operation):
        site.fault(kind, "*", request_id=operation.path, count=None, **options)
        body, headers = BODIES.get(operation.path), {"X-Request-Id": operation.path}
        if operation.kind is Kind.COMMAND:
            entry = await site.entry((await site.call(operation.path, body, headers=headers)).id)
            assert entry["history"][1]["state"] == "unknown"
        elif operation.kind is Kind.DOWNLOAD and kind == "cut_reply":
            with pytest.raises(aiohttp.ClientError):
                await site.call(operation.path, body, headers=headers)
        else:
            reply = await site.call(operation.path, body, headers=headers)
            assert (reply.code, reply.json.get("platformStatus")) == (problem, options.get("status"))

    await asyncio.gather(*map(try_one, OPERATIONS.values()))

    expected = {path: 1 if op.kind is Kind.COMMAND else twice for path, op in OPERATIONS.items()}
    assert {path: len(arrivals(site, path)) for path in OPERATIONS} == expected
    assert len(expected) == 28


async def test_a_failure_envelope_is_relayed_after_one_attempt(site):
    for path in OPERATIONS:
        site.fault("refuse", "*", request_id=path)
        reply = await site.call(path, BODIES.get(path), headers={"X-Request-Id": path})
        assert (reply.status, reply.json["success"], len(arrivals(site, path))) == (200, False, 1)


async def test_a_second_attempt_is_signed_afresh_and_heals_the_query(start_site):
    site = await start_site(platform={"access_token": None, "app_key": "sim-app", "secret_key": "sim-secret"})
    site.fault("drop_after", "taskPage")
    reply = await site.call("taskPage", {"showUnExecuted": True, "taskName": "测试", "dogCode": "\u3000"})
    assert reply.data["total"] == 0
    assert [arrival.accepted for arrival in site.sim.arrivals("taskPage")] == [True, True]
    assert (
        await site.call("removeTaskModelByCodes", {"taskCodes": ["TM-002", "TM-003"]})
    ).outcome == "succeeded"


@pytest.mark.parametrize("path", ["dogPage", "result/resource"])
async def test_retry_policy_never_turns_the_second_attempt_off(site, path):
    site.fault("drop_after", path)
    reply = await site.call(path, BODIES.get(path), headers={"X-Retry-Policy": "never"})
    assert (reply.code, len(site.sim.arrivals(path))) == ("PLATFORM_UNREACHABLE", 1)


async def test_no_retry_policy_raises_the_attempts(site):
    reply = await site.call(*ISSUE, headers={"X-Retry-Policy": "always"})
    assert (reply.status, site.sim.arrivals("issue")) == (400, [])


async def test_a_refused_connection_is_provably_not_sent_and_its_retry_goes(site):
    site.fault("outage")
    await eventually(lambda: _is_down(site))
    first = await site.call(*ISSUE, key="k")
    assert (first.code, first.outcome, first.json["resultUnknown"]) == ("NOT_SENT", "not_sent", False)
    assert (await site.get("/health")).json["platform"]["status"] == "reconnecting"
    assert (await site.get("/readyz")).status == 200

    site.sim.end_outage()
    assert (await site.until_definite(*ISSUE, key="k")).data == site.sim.patrols("TM-001")[0].code
    assert (await site.get("/health")).status == 200


async def _is_down(site):
    return (await site.call("dogPage")).status == 502


@pytest.mark.parametrize("framing", ["length", "chunked"])
async def test_a_cut_download_goes_on_where_it_stopped(start_site, framing):
    site = await start_site(sim={"download_framing": framing, "file_bytes": 3_000_000})
    site.fault("cut_download", "result/resource")
    reply = await site.call("result/resource", FILE)
    assert hashlib.sha256(reply.body).hexdigest() == site.sim.station.file("map/DOG-001.bin", 1).sha256()
    assert len(site.sim.arrivals("result/resource")) == 2


@pytest.mark.parametrize("framing", ["length", "chunked"])
@pytest.mark.parametrize("second", ["cut_download", "changed_download", "502_before", "refuse"])
async def test_a_download_that_cannot_be_completed_never_looks_whole(start_site, framing, second):
    site = await start_site(sim={"download_framing": framing, "file_bytes": 3_000_000})
    site.fault("cut_download", "result/resource")
    site.fault(second, "result/resource")
    with pytest.raises(aiohttp.ClientError):
        await site.call("result/resource", FILE)
    assert len(site.sim.arrivals("result/resource")) == 2


@pytest.mark.parametrize("size", [0, 3_000_000])
async def test_a_download_that_ends_by_closing_the_connection_is_whole(start_site, size):
    site = await start_site(sim={"download_framing": "close", "file_bytes": size})
    reply = await site.call("result/resource", FILE)
    assert hashlib.sha256(reply.body).hexdigest() == site.sim.station.file("map/DOG-001.bin", 1).sha256()
    assert len(site.sim.arrivals("result/resource")) == 1
