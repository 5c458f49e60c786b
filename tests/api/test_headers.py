"""Request ids, and the other headers that a caller may send."""

import asyncio
import json
import uuid

import pytest

from tests.site import HALT, ISSUE, PAN


async def test_a_bad_header_is_refused_by_name_and_cause(site, refused):
    for name, value, cause in [
        ("Idempotency-Key", "k" * 256, "at most 255"),
        ("Idempotency-Key", f'"{"k" * 256}"', "at most 255"),
        ("Idempotency-Key", "", "must not be blank"),
        ("Idempotency-Key", '""', "must not be blank"),
        ("Idempotency-Key", "a\tb", "printable"),
        ("X-Request-Id", "r" * 256, "at most 255"),
        ("X-Retry-Policy", "always", "can only be 'never'"),
        ("Not-After", "tomorrow", "RFC 3339"),
        ("Not-After", "2999-03-02T08:00:00", "with an offset"),
        ("Stop-After", "5", "only to a camera start"),
    ]:
        await refused(site.call(*ISSUE, headers={name: value}), name, cause)
    for seconds in ("0", "-1", "NaN", "5 days", "1_0", "3601", "2h"):
        await refused(site.call(*PAN, headers={"Stop-After": seconds}), "Stop-After", "number of seconds")


async def test_a_header_given_twice_or_in_another_encoding_is_refused(site, raw):
    for lines, cause in [
        (b"Idempotency-Key: a\r\nIdempotency-Key: b", "Idempotency-Key is given twice"),
        ("Idempotency-Key: 巡检".encode("gbk"), "Idempotency-Key must be printable text, in UTF-8"),
        (b"X-Request-Id: \xff", "X-Request-Id must be printable text, in UTF-8"),
    ]:
        head = b"POST /remoteApi/issue HTTP/1.1\r\nContent-Length: 21\r\n" + lines
        status, problem = await raw(head, b'{"taskCode":"TM-001"}')
        assert status == 400 and cause in problem["detail"]
    assert not site.sim.arrivals("issue")


async def test_a_request_that_http_forbids_is_a_problem_too_and_is_not_logged(site, raw, logs):
    for line, cause in [
        (b"Idempotency-Key: private\0", "Idempotency-Key must not contain a NUL"),
        (b"Idempotency-Key: private" + b"k" * 10_000, "too long"),
    ]:
        head = b"POST /remoteApi/issue HTTP/1.1\r\nContent-Length: 21\r\n" + line
        status, problem = await raw(head, b'{"taskCode":"TM-001"}')
        assert (status, problem["code"]) == (400, "INVALID_REQUEST") and cause in problem["detail"]
    for target in ("夜班", "North yard"):
        status, problem = await raw(f"GET /v1/ledger?target={target} HTTP/1.1".encode())
        assert status == 400 and "percent-encoded" in problem["detail"]
    assert not site.sim.arrivals("issue")
    assert b"private" not in logs.getvalue()


async def test_the_longest_key_and_request_id_are_kept_whole(site):
    key, request_id = "键" * 255, "r" * 255
    reply = await site.call(*ISSUE, key=f'"{key}"', headers={"X-Request-Id": request_id})
    entry = await site.entry(reply.id)
    assert (entry["idempotencyKey"], entry["requestId"]) == (key, request_id)


async def test_a_request_id_is_sent_on_returned_logged_and_stored(site, logs):
    reply = await site.call(*ISSUE, headers={"X-Request-Id": '夜班 "7"'})
    [line] = [
        line
        for line in map(json.loads, logs.getvalue().splitlines())
        if line.get("operation") == "issue" and line["event"] == "call"
    ]
    stored = (await site.entry(reply.id))["requestId"]
    sent = site.sim.arrivals("issue")[0].request_id
    assert [reply.headers["X-Request-Id"], line["requestId"], stored, sent] == ['夜班 "7"'] * 4


async def test_a_missing_or_blank_request_id_is_generated(site):
    replies = [await site.call("dogPage", headers=headers) for headers in ({}, {"X-Request-Id": ""})]
    returned = [reply.headers["X-Request-Id"] for reply in replies]
    assert returned == [arrival.request_id for arrival in site.sim.arrivals("dogPage")]
    assert len(set(map(uuid.UUID, returned))) == 2


async def test_a_request_id_never_deduplicates(site):
    for key in ("a", "b"):
        await site.call(*ISSUE, key=key, headers={"X-Request-Id": "same"})
    assert len(site.sim.patrols("TM-001")) == 2


async def test_preferences_follow_rfc_7240(site):
    for number, (prefer, applied) in enumerate(
        [
            ("WAIT = 30", "wait=30"),
            ('lenient, wait="30";x=1, wait=5', "wait=30"),
            ("wait=999", "wait=120"),
            ("wait=soon", None),
            ("wait=30s", "wait=30"),
            ("lenient; wait=2min", "wait=120"),
        ]
    ):
        reply = await site.call(*ISSUE, key=f"k{number}", headers={"Prefer": prefer})
        assert (reply.status, reply.headers.get("Preference-Applied")) == (200, applied)


async def test_a_key_counts_under_any_spelling_of_its_name(site):
    first = await site.call(*ISSUE, key="k")
    for name in ("X-Idempotency-Key", "idempotency_key", "IdempotencyKey", "HTTP_X_IDEMPOTENCY_KEY"):
        again = await site.call(*ISSUE, headers={name: "k"})
        assert (again.id, again.headers["Idempotent-Replayed"]) == (first.id, "true")
    assert (await site.call(*ISSUE, key="k", headers={"X-Idempotency-Key": "k"})).id == first.id
    assert (
        "given twice" in (await site.call(*ISSUE, key="k", headers={"X-Idempotency-Key": "j"})).json["detail"]
    )
    assert len(site.sim.arrivals("issue")) == 1


async def test_the_other_headers_count_under_any_spelling_too(site):
    for past in ("2020-03-02T08:00:00Z", "Mon, 02 Mar 2020 08:00:00 GMT", "1583136000", "1583136000000"):
        assert (await site.call(*ISSUE, headers={"X-Not-After": past})).code == "EXPIRED"
    first = await site.call(*ISSUE, headers={"X-Prefer": "wait=5", "Request-Id": "r-1"})
    assert (first.headers["Preference-Applied"], first.headers["X-Request-Id"]) == ("wait=5", "r-1")
    again = await site.call(*ISSUE, headers={"X-Repeat-Of": first.id.upper()})
    assert (await site.entry(again.id))["repeatOf"] == first.id

    site.fault("drop_before", "dogPage")
    assert (await site.call("dogPage", headers={"Retry-Policy": "never"})).status == 502
    await site.call(*PAN, headers={"X-Stop-After": "500ms"})
    await asyncio.sleep(1)
    assert [arrival.fields["value"] for arrival in site.sim.arrivals("cameraCtrl")] == [1, 0]


async def test_a_slip_for_one_of_our_headers_is_refused_by_name(site, refused):
    for name, ours in {
        "Idempotence-Key": "Idempotency-Key",
        "Idempotent-Key": "Idempotency-Key",
        "X-Idempotency-Token": "Idempotency-Key",
        "Idempotency": "Idempotency-Key",
        "Idenpotency-Key": "Idempotency-Key",
        "X-Deduplication-Id": "Idempotency-Key",
        "X-Idem-Key": "Idempotency-Key",
        **dict.fromkeys(("Not-Afer", "X-Gateway-Not-After", "Not-Valid-After"), "Not-After"),
        **dict.fromkeys(("Stop-After-Seconds", "X-Auto-Stop-After", "Stop-Aftr"), "Stop-After"),
        "X-First-Try": "First-Try-Age",
        "Respond-Async": "Prefer",
    }.items():
        await refused(site.call(*ISSUE, headers={name: "k"}), name, f"the nearest known one is {ours}")
    await refused(site.call(*PAN, headers={"Stop-After-Ms": "500"}), "Stop-After-Ms", "Stop-After")


async def test_the_headers_of_browsers_and_proxies_are_not_taken_for_ours(site):
    names = (
        "Referer Retry-After X-Retry-Count X-Request-Start X-Correlation-Id X-SSL-Client-NotAfter Priority"
    )
    headers = dict.fromkeys([*names.split(), "X-Envoy-Retry-On", "Request-Id"], "1") | {"X-Request-Id": "r"}
    reply = await site.call(*ISSUE, headers=headers)
    assert (reply.outcome, reply.headers["X-Request-Id"]) == ("succeeded", "r")
    assert (await site.call("dogPage", key="k", headers={"Idempotent-Key": "k"})).data


async def test_a_guard_that_a_write_would_ignore_is_refused(site, refused):
    hook = {"url": f"{site.url}/hook"}
    await refused(
        site.post("/v1/webhooks", hook, headers={"Idempotency-Key": "k"}), "Idempotency-Key", "not supp"
    )
    assert (await site.get("/v1/webhooks")).json["items"] == []


async def test_a_query_string_that_would_be_ignored_is_refused(site, refused):
    await refused(site.call("taskPage?taskCode=T1"), "?taskCode", "no query string, only a JSON body")
    await refused(site.call("result/resource?type=1"), "?type", "no query string")
    await refused(site.call("issue?idempotencyKey=k", ISSUE[1]), "?idempotencyKey", "no query string")
    await refused(site.post("/v1/ledger/confirm?id=1"), "?id", "no query string")
    assert (await site.call("dogPage?")).data
    assert (await site.get("/metrics?format=text")).status == 200


@pytest.mark.parametrize(
    ("query", "headers", "dropped"),
    [("?why=private", {}, "?why"), ("", {"Idempotent-Key": "k"}, "Idempotent-Key")],
)
async def test_a_stop_goes_despite_either(site, query, headers, dropped):
    reply = await site.call(HALT[0] + query, HALT[1], headers=headers)
    entry = await site.entry(reply.id)
    assert (reply.outcome, entry["history"][0]["detail"]) == ("succeeded", dropped)
    assert "private" not in json.dumps(entry)
