"""Searching the ledger, its chart, and its export."""

import csv
import io
import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import event

from gateway.console import search
from gateway.console.chart import chart
from gateway.console.language import Language
from policies.states import State
from tests.console.support import CHARGE, RESET, add_history, in_doubt
from tests.databases import sqlite_only
from tests.site import ISSUE

MARCH_2 = datetime.fromisoformat("2026-03-02T00:00+08:00").timestamp()


async def test_each_field_narrows_the_search(site, console):
    charge = (await site.call(*CHARGE, key="k 1", headers={"X-Request-Id": "r-1"})).id
    patrol = (await site.call(*ISSUE, caller="other")).id
    camera = await in_doubt(site, RESET)
    south = (await site.call("chargeCtrl", {"dogCode": "DOG-002", "command": 1})).id
    for query, found in [
        ({}, [south, camera, patrol, charge]),
        ({"requestId": " r-1 "}, [charge]),
        ({"key": "k 1"}, [charge]),
        ({"caller": "other"}, [patrol]),
        ({"state": "in_doubt"}, [camera]),
        ({"state": "In doubt"}, [camera]),
        ({"state": "Unknown"}, [camera]),
        ({"state": "needs_review"}, [camera]),
        ({"state": "SUCCEEDED", "lang": "en"}, [south, patrol, charge]),
        ({"robot": "north  YARD"}, [camera, patrol, charge]),
        ({"robot": "dog-001", "state": "succeeded", "caller": "service"}, [charge]),
        ({"robot": "south"}, [south]),
        ({"robot": "South yard", "state": "in_doubt"}, []),
        ({"robot": "%"}, []),
    ]:
        assert (await console.get("/history", **query)).ids == found, query


async def test_days_and_times_are_the_readers_own(site, console):
    ids = await add_history(site.gateway.database, [MARCH_2 + s for s in (-1, 0, 86399, 86400)])
    console.http.headers["Cookie"] = "station_zone=Asia/Shanghai"
    page = await console.get("/history", **{"from": "2026-03-02", "to": "2026-03-02"})
    assert page.ids == [ids[2], ids[1]] and "23:59:59" in page.text
    page = await console.get("/history", **{"from": "2026/3/2", "to": "2026年3月2日"})
    assert page.ids == [ids[2], ids[1]] and page.source.count('value="2026-03-02"') == 2


@pytest.mark.parametrize(
    "query",
    [
        {"from": "3/2"},
        {"to": "9999-12-31"},
        {"from": "2026-03-03", "to": "2026-03-02"},
        {"state": "x"},
        {"status": "unknown"},
        {"from": "2026-03-02 08:00"},
        {"key": "a\0b"},
        {"from": "2026-03-02", "zone": "../Mars"},
    ],
)
async def test_a_filter_that_cannot_be_meant_is_refused_and_not_ignored(console, query):
    for path in ("/history", "/history.csv"):
        page = await console.get(path, **query)
        assert page.status == 400 and 'role="alert">' in page.source.partition("<main")[2]


async def test_paging_and_export_reach_every_match_across_windows(site, console, monkeypatch):
    monkeypatch.setattr(search, "WINDOW", 60)
    database = site.gateway.database
    wanted = await add_history(database, range(1000, 1070), caller="other")
    await add_history(database, range(2000, 2130))
    wanted += await add_history(database, range(3000, 3005), caller="other")

    found, texts, path = [], [], "/history?robot=DOG-001&caller=other"
    while path:
        page = await console.get(path)
        found += page.ids
        texts.append(page.text)
        older = re.search(r'rel="next" href="/console([^"]+)"', page.source)
        path = older and older[1].replace("&amp;", "&")
    assert found == wanted[::-1]
    assert any("Older entries are not searched yet" in text for text in texts)
    export = await console.get("/history.csv", robot="DOG-001", caller="other")
    assert [row[0] for row in csv.reader(io.StringIO(export.source))][1:] == found


async def test_the_chart_counts_each_outcome_in_its_own_bar(site, console):
    await add_history(site.gateway.database, [MARCH_2 + hour * 3600 for hour in (0, 0.5, 30)])
    await add_history(site.gateway.database, [MARCH_2 + 60], state="not_applied")
    console.http.headers["Cookie"] = "station_zone=Asia/Shanghai"
    bars = re.findall(
        r"<title>Mar (\d)\S* .*?(\d\d:\d\d) · (.*?)</title>", (await console.get("/history")).source
    )
    assert bars == [
        ("2", "00:00", "Succeeded 2"),
        ("2", "00:00", "No effect 1"),
        ("3", "06:00", "Succeeded 1"),
    ]


async def test_the_chart_begins_where_the_examined_entries_do(site, console, monkeypatch):
    monkeypatch.setattr(search, "WINDOW", 3)
    await add_history(site.gateway.database, [MARCH_2 + minute * 60 for minute in range(10)])
    console.http.headers["Cookie"] = "station_zone=Asia/Shanghai"
    page = await console.get("/history")
    assert axes(page) == (["0", "1"], ["00:07", "00:08", "00:09"]) and "back to Mar 2" in page.text


def axes(page):
    """The counts up the chart's side, and the first line of each time along its foot."""
    counts = re.findall(r'class="mark-y"[^>]*>(\d+)', page.source)
    return counts, re.findall(r'(?s)class="mark-x".*?<text[^>]*>([^<]+)', page.source)


async def test_the_chart_has_round_axes_and_is_the_same_on_every_page(site, console):
    await add_history(site.gateway.database, [MARCH_2 + 3600 + n * 500 for n in range(130)])
    console.http.headers["Cookie"] = "station_zone=Asia/Shanghai"
    first = await console.get("/history")
    assert axes(first) == (["0", "2", "4", "6", "8"], [f"{hour:02}:00" for hour in range(3, 19, 3)])
    assert "the commands of 1 hour" in first.text
    older = await console.get("/history", before=first.ids[-1])
    charts = {re.search(r'(?s)id="chart".*?</section>', page.source)[0] for page in (first, older)}
    assert len(charts) == 1 and len(older.ids) == 50 and not {*older.ids} & {*first.ids}


@pytest.mark.parametrize(
    "minutes", [0, 1, 34, 35, 36, 170, 500, 2000, 6200, 12_000, 25_000, 50_000, 10**5, 10**7]
)
def test_a_chart_of_any_length_holds_every_match_and_has_a_few_times(minutes):
    hits = [search.Hit("", State.SUCCEEDED, MARCH_2 + 4321 + minutes * n * 6) for n in range(11)]
    drawn = chart(search.Window(hits, None), Language("en", ZoneInfo("Europe/Berlin")))
    assert sum(count for bar in drawn.bars for _, count, _ in bar.pieces) == 11
    assert len(drawn.bars) <= 36 and 1 <= sum(bar.is_marked for bar in drawn.bars) <= 6


async def test_an_address_that_is_passed_on_keeps_its_hours_and_not_its_language(site, console, visit):
    ids = await add_history(site.gateway.database, [MARCH_2 + s for s in (-1, 0, 86399, 86400)])
    console.http.headers["Cookie"] = "station_zone=Asia/Shanghai"
    sent = await console.get("/history", lang="zh", **{"from": "2026-03-02", "to": "2026-03-02"})
    assert 'lang="zh-Hans" data-zone' in sent.source and 'id="zone"' not in sent.source

    abroad = await visit(site)
    abroad.http.headers["Cookie"] = "station_zone=Europe/Berlin"
    got = await abroad.get("/history", **sent.url.query)
    assert got.ids == sent.ids == [ids[2], ids[1]] and "16:59:59" in got.text
    assert "days of this search are in Asia/Shanghai. The times below are in Europe/Berlin" in got.text

    async def follow(name):
        link = re.search(rf'href="/console([^"]+)">{name}', got.source)[1]
        return await abroad.get(link.replace("&amp;", "&"))

    assert [row[0] for row in csv.reader(io.StringIO((await follow("Export CSV")).source))][1:] == got.ids
    assert (await follow("Use my own days")).ids == [ids[3], ids[2]]


async def test_the_export_keeps_chinese_and_makes_no_formula(site, console):
    await site.call("onlySaveTaskModel", {"taskName": "=1+1 一号主变", "pointCodes": "P-001-1"})
    source = (await console.get("/history.csv")).source
    [row] = csv.DictReader(io.StringIO(source.removeprefix("\ufeff")))
    assert source.startswith("\ufeff") and row["target"] == "'=1+1 一号主变"


@sqlite_only
async def test_no_page_reads_more_of_a_ledger_ten_times_the_size(site, console, monkeypatch):
    """Counts the steps of SQLite's virtual machine, in hundreds."""
    monkeypatch.setattr(search, "WINDOW", 100)
    database, ticks = site.gateway.database, []

    @event.listens_for(database._reads.sync_engine, "checkout")
    def count(connection, *_):
        connection.run_async(lambda raw: raw.set_progress_handler(lambda: ticks.append(1), 100))

    filters = ["", "robot=North yard", "caller=service&robot=DOG-002", "state=succeeded&caller=none"]
    filters += [
        "state=moot&robot=DOG-001",
        "requestId=request-1500&state=succeeded",
        "key=key-1500",
        "to=1970-01-02",
    ]

    async def costs():
        measured = {}
        for path in ["", *(f"/history?{each}" for each in filters)]:
            ticks.clear()
            assert (await console.get(path)).status == 200
            measured[path] = len(ticks)
        return measured

    for start in (1000, 2000):
        await add_history(database, range(start, start + 500))
        await add_history(database, range(start + 500, start + 1000), robot="DOG-002", caller="other")
    small = await costs()
    await add_history(database, range(3000, 21_000))
    large = await costs()
    assert small["/history?"] > 10
    assert {path: cost for path, cost in large.items() if cost > 1.2 * small[path] + 10} == {}
