"""Request ids, and the other headers that a caller may send."""

import json
import uuid

from tests.site import ISSUE, PAN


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
    for seconds in ("0", "-1", "NaN", "5s", "3601"):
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
        ]
    ):
        reply = await site.call(*ISSUE, key=f"k{number}", headers={"Prefer": prefer})
        assert (reply.status, reply.headers.get("Preference-Applied")) == (200, applied)
