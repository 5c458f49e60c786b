"""The ledger's filters, pages and CSV export."""

import csv
import io
import json
from datetime import datetime, timedelta, timezone

import pytest

from tests.site import DISABLE, ISSUE


@pytest.fixture
async def four(site):
    """The ids of four entries, oldest first."""
    replies = [
        await site.call(*ISSUE, key="a&b=c", headers={"X-Request-Id": "r-0"}),
        await site.call("issue", {"taskCode": "TM-002"}, caller="other"),
        await site.call("issue", {"taskCode": "100%_"}),
        await site.call(*DISABLE),
    ]
    return [reply.id for reply in replies]


async def rows(site, query="", **options):
    reply = await site.get(f"/v1/ledger.csv?{query}", **options)
    assert (
        reply.body.startswith(b"\xef\xbb\xbf") and reply.headers["Content-Type"] == "text/csv; charset=utf-8"
    )
    return list(csv.DictReader(io.StringIO(reply.body.decode("utf-8-sig"), newline="")))


async def test_filters_choose_the_same_entries_as_json_and_as_csv(site, four):
    third = datetime.fromisoformat((await site.entry(four[2]))["createdAt"])
    in_china = third.astimezone(timezone(timedelta(hours=8))).isoformat()  # Its `+` is left unescaped.
    for query, numbers in {
        "": [3, 2, 1, 0],
        "state=&caller=": [3, 2, 1, 0],
        "state=rejected": [2],
        "state=rejected&state=succeeded": [3, 2, 1, 0],
        "state=unknown,%20rejected": [2],
        "state=REJECTED": [2],
        "state[]=Rejected&state[]=Needs%20review": [2],
        "state=in-doubt": [],
        "operation=switchTaskModelStatus": [3],
        "operation=issueTask": [2, 1, 0],
        "target=TM-001": [3, 0],
        "target=TM-00_": [],
        "target=100%25_": [2],
        "caller=other": [1],
        "requestId=r-0": [0],
        "idempotencyKey=a%26b%3Dc": [0],
        "target=TM-001&operation=issue": [0],
        f"since={in_china}": [3, 2],
        "since=2020/3/2%208:00%20UTC&until=Mon,%2002%20Mar%202020%2009:00:00%20GMT": [],
        "since=1583136000000": [3, 2, 1, 0],
        f"until={third:%Y-%m-%dT%H:%M:%S.%fZ}": [1, 0],
    }.items():
        wanted = [four[number] for number in numbers]
        assert [entry["id"] for entry in (await site.get(f"/v1/ledger?{query}")).json["items"]] == wanted, (
            query
        )
        assert [row["id"] for row in await rows(site, query)] == wanted, query


async def test_a_service_sees_only_its_own_entries(site, four):
    assert [entry["id"] for entry in (await site.get("/v1/ledger", caller="other")).json["items"]] == [
        four[1]
    ]
    assert [row["id"] for row in await rows(site, caller="other")] == [four[1]]
    assert (await site.get(f"/v1/ledger/{four[0]}", caller="other")).status == 404
    for path in ("/v1/ledger", "/v1/ledger.csv"):
        assert (await site.get(f"{path}?caller=service", caller="other")).status == 403


async def test_pages_neither_skip_nor_repeat_while_entries_are_added(site, four):
    first = (await site.get("/v1/ledger?limit=2")).json
    await site.call("issue", {"taskCode": "TM-003"})
    last = (await site.get(f"/v1/ledger?limit=2&cursor={first['nextCursor']}")).json
    assert [entry["id"] for entry in first["items"] + last["items"]] == four[::-1]
    assert last["nextCursor"] is None


async def test_a_bad_query_is_refused_by_name_and_cause(site, refused):
    for query, field, cause in [
        ("status=unknown", "status", "the nearest known one is state"),
        ("state=lost", "state", "needs_review"),
        ("operation=dogPage", "operation", "must be one of issue"),
        ("since=2026-03-02", "since", "with an offset"),
        ("until=03/02/2026", "until", "RFC 3339"),
        ("limit=0", "limit", "greater than or equal to 1"),
        ("limit=1001", "limit", "less than or equal to 1000"),
        ("limit=NaN", "limit", "integer"),
        ("limit=1&limit=2", "limit", "is given twice"),
        ("cursor=page2", "cursor", "pattern"),
        ("target=a%00b", "target", "NUL"),
        ("timestamp=1", "timestamp", "is not a known field"),
        (f"requestId={'r' * 256}", "requestId", "at most 255"),
    ]:
        await refused(site.get(f"/v1/ledger?{query}"), field, cause)
    await refused(site.get("/v1/ledger.csv?state=lost"), "state", "needs_review")


async def test_callers_text_stays_text_in_a_spreadsheet(site):
    name = '=1+1;"夜班",\n@A1'
    body = {"taskName": name, "pointCodes": "P-001-1"}
    await site.call("onlySaveTaskModel", body, key="+86 7", headers={"X-Request-Id": "-2"})
    [row] = await rows(site)
    assert (row["target"], row["idempotencyKey"], row["requestId"]) == (f"'{name}", "'+86 7", "'-2")
    assert json.loads(row["request"])["taskName"] == name
