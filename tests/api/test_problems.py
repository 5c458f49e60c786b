"""The gateway's own errors, as RFC 9457 problems and as the vendor's SDK needs them."""

import aiohttp
import pytest

from tests.site import ISSUE

SDK = {"User-Agent": "station-openapi-java/1.1.0"}
MODE = ("controlDog", {"dogCode": "DOG-001", "type": 1, "command": 6, "value": "1"})
OTHER_MODE = ("controlDog", MODE[1] | {"value": "2"})


async def test_a_problem_has_every_standard_member(site):
    reply = await site.call("issue", {"taskCod": "TM-001"}, headers={"X-Request-Id": "r-1"})
    assert (reply.headers["Content-Type"], reply.headers["X-Request-Id"]) == (
        "application/problem+json",
        "r-1",
    )
    assert reply.json == {
        "type": "urn:station-gateway:problem:invalid-request",
        "title": "The request is not valid",
        "status": 400,
        "detail": "taskCode is required; taskCod is not a known field; the nearest known one is taskCode",
        "success": False,
        "code": "INVALID_REQUEST",
        "requestId": "r-1",
        "operation": "issue",
        "resultUnknown": False,
        "errors": [
            {"field": "taskCode", "message": "is required"},
            {"field": "taskCod", "message": "is not a known field; the nearest known one is taskCode"},
        ],
    }


@pytest.mark.parametrize(
    ("fault", "options", "expected"),
    [
        ("502_before", {"status": 401}, (502, "PLATFORM_ERROR", 401)),  # Never the caller's own 401.
        ("drop_before", {}, (502, "PLATFORM_UNREACHABLE", None)),
        ("hang_before", {}, (504, "PLATFORM_TIMEOUT", None)),
    ],
)
async def test_each_failure_of_a_query_has_its_code(site, fault, options, expected):
    site.fault(fault, "dogPage", **options)
    reply = await site.call("dogPage", headers={"X-Retry-Policy": "never"})
    assert (reply.status, reply.code, reply.json.get("platformStatus")) == expected
    assert reply.json["resultUnknown"] is False


async def test_the_platforms_refusal_is_a_200_in_its_own_bytes(site):
    body = {"taskCode": "none such"}
    headers = {"X-Access-Token": site.sim.options.access_token}
    for path in ("taskModelByCode", "issue"):
        async with site.http.post(f"{site.sim.url}/remoteApi/{path}", json=body, headers=headers) as direct:
            reply = await site.call(path, body)
            assert (reply.status, reply.body, reply.json["success"]) == (200, await direct.read(), False)


async def test_the_vendors_sdk_gets_a_definite_error_as_a_failure_envelope(site):
    for reply, code, cause in [
        (await site.call("issue", headers=SDK), 400, "INVALID_REQUEST: taskCode is required"),
        (await site.call(*ISSUE, caller=None, headers=SDK), 401, "TOKEN_INVALID: "),
        (await site.call(*ISSUE, caller="reader", headers=SDK), 403, "FORBIDDEN: "),
        (await site.call("sign", headers=SDK), 404, "NOT_FOUND: "),
    ]:
        assert (reply.status, reply.headers["Content-Type"]) == (200, "application/json; charset=utf-8")
        assert reply.json == {"success": False, "code": code, "msg": reply.json["msg"], "data": None}
        assert reply.json["msg"].startswith(cause)


async def test_the_vendors_sdk_gets_an_unknown_result_as_a_broken_connection(site):
    entry = await site.reaches(await site.lose("drop_after", *MODE, key="k"), "needs_review")
    with pytest.raises(aiohttp.ClientConnectionError):
        await site.call(*MODE, key="k", wait=0, headers=SDK)
    with pytest.raises(aiohttp.ClientConnectionError):  # Blocked by its twin, so its result is unknown too.
        await site.call(*MODE, caller="other", headers=SDK)

    blocked = await site.call(*OTHER_MODE, headers=SDK)
    assert (blocked.status, blocked.code) == (200, 409)
    assert blocked.json["msg"].startswith("BLOCKED: ") and entry["id"] in blocked.json["msg"]
    assert len(site.sim.arrivals("controlDog")) == 1
