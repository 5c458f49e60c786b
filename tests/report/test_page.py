"""The report in the console and from the command line."""

import asyncio
import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect
from typer.testing import CliRunner

from gateway.cli import app
from gateway.commands.ports import LedgerUnavailable, LockoutStep
from gateway.console.report import account
from gateway.store import periods
from gateway.store.access import row_of
from policies.elapsed import DAY
from policies.lockouts import Lockout
from tests.console.support import (
    CHARGE,
    FOR_A_PERSON,
    MARKUP,
    RESET,
    add_history,
    failed_dispatch,
    in_doubt,
    suspend_clearing,
)
from tests.report.support import account_of, table
from tests.site import FORWARD, ISSUE, eventually
from tests.store.make_ledger import LEDGERS
from tests.store.test_released_ledgers import unpacked

SINCE = {"from": "2020-01-01"}


@pytest.fixture
async def site(start_site):
    return await start_site(commands=FOR_A_PERSON, site=MARKUP[:40])


@pytest.fixture
async def console(site, visit):
    return await visit(site)


async def test_it_counts_by_robot_and_caller_and_lists_what_people_did(site, console, monkeypatch):
    monkeypatch.setattr(periods, "PAGE", 2)
    await site.call("issue", {"taskCode": "TM-JOINT"}, caller="other")
    await site.call(*RESET)
    await site.call("ptzReset", {"cameraCode": "none"})
    cleared = await in_doubt(site, CHARGE)
    await site.verdict(cleared, "not_applied", note=MARKUP)
    await site.post(f"/v1/ledger/{cleared}/repeat")
    await in_doubt(site, FORWARD)

    source = (await console.get("/report/page", **SINCE)).source
    assert table(source, "robots") == [
        ["North yard (DOG-001)", *"53000101"],
        ["South yard (DOG-002)", *"11000000"],
        ["No robot is known", *"10010000"],
    ]
    assert table(source, "callers") == [
        ["other", *"11000000"],
        ["service", *"52010101"],
        ["All", *"63010101"],
    ]
    assert [row[:2] for row in table(source, "doubts")] == [["operator operator", "1"], ["Nobody yet", "1"]]
    [(when, *verdict)] = table(source, "verdicts")
    assert cleared in when and verdict == [
        "Send North yard to charge",
        "Not applied operator operator",
        MARKUP,
    ]
    assert table(source, "other-steps")[0][2:] == ["operator operator", "Sent a command again."]
    assert "<img" not in source and "Retention" not in source


async def test_a_template_that_was_never_made_counts_for_the_robots_of_its_points(site):
    await in_doubt(site, ("onlySaveTaskModel", {"taskName": "North yard round 2", "pointCodes": "P-002-1"}))
    assert [*(await account_of(site)).by_robot] == ["DOG-002"]


async def test_an_acknowledgement_is_no_verdict_even_on_an_entry_that_has_one(site, console):
    entry_id, _ = await failed_dispatch(site)
    await site.verdict(entry_id, "moot", note="Not needed")
    assert "is recorded" in (await console.post(f"/entries/{entry_id}/acknowledge", done="Cancelled")).text
    source = (await console.get("/report/page", **SINCE)).source
    assert [row[-1] for row in table(source, "verdicts")] == ["Not needed"]
    assert [row[-1] for row in table(source, "other-steps")] == [
        "An operator acknowledged its alerts. Cancelled"
    ]
    assert [row[:2] for row in table(source, "doubts")] == [["operator operator", "1"]]


async def test_a_verdict_belongs_to_the_period_in_which_it_was_given(site):
    entry_id = await in_doubt(site)
    midnight = site.gateway.clock.now()
    await site.verdict(entry_id, "moot")
    before, after = await account_of(site, until=midnight), await account_of(site, since=midnight)
    assert (before.by_caller, before.verdicts) == ({"service": {"moot": 1}}, [])
    assert (after.by_caller, [each.entry_id for each in after.verdicts]) == ({}, [entry_id])


async def test_all_alerts_are_counted_and_a_persons_answer_to_one_is_no_verdict(site, console, monkeypatch):
    await suspend_clearing(site)
    await site.post("/v1/ledger/resume-clearing")
    second = await site.call("issue", {"taskCode": "TM-002"})
    await eventually(lambda: site.alerts(second.id))
    monkeypatch.setattr(account, "MOST_ALERTS", 1)
    source = (await console.get("/report/page", **SINCE)).source
    assert table(source, "alert-counts") == [["Automatic clearing is suspended", "2"]]
    assert len(table(source, "alerts")) == len(table(source, "other-steps")) == 1
    assert "The newest 1 are listed" in source and 'id="verdicts"' not in source


async def test_the_lockouts_that_were_in_force_during_the_period_are_listed(site, console):
    start = datetime(2020, 1, 1, tzinfo=UTC).timestamp()
    for lockout in (
        Lockout("0", "DOG-002", "Before it", "ann", start - 3 * DAY, False, "ann", start - 2 * DAY),
        Lockout("1", "DOG-001", MARKUP, "ann", start + DAY, False, "bo", start + 2 * DAY),
        Lockout("2", None, "Storm", "bo", start + 3 * DAY, breaches=("TE-7",)),
    ):
        await site.gateway.writer.write([row_of(LockoutStep(lockout, None))])
    assert table((await console.get("/report/page", **SINCE)).source, "lockouts") == [
        ["2020-01-02 00:00:00 ann", "North yard (DOG-001)", "2020-01-03 00:00:00 bo", MARKUP],
        [
            "2020-01-04 00:00:00 bo",
            "The whole site",
            "Still in force",
            "Storm Runs that began in spite of it: TE-7",
        ],
    ]


async def test_days_are_whole_and_the_viewers(site, console):
    start = datetime(2024, 3, 2, tzinfo=ZoneInfo("Asia/Shanghai")).timestamp()
    await add_history(site.gateway.database, [start - 0.001, start, start + DAY - 0.001, start + DAY])
    console.http.cookie_jar.update_cookies({"station_zone": "Asia/Shanghai"})
    report = await console.get("/report/page", **{"from": "2024年3月2日", "to": "2024/3/2", "download": "1"})
    assert table(report.source, "callers")[0][:2] == ["service", "2"]
    assert report.headers["Content-Disposition"] == 'attachment; filename="report-2024-03-02.html"'
    for first, last, cause in [
        ("", "", "Write a date"),
        ("2024-03-02", "9999-12-31", "Write a date"),
        ("2024-03-02", "2024-03-01", "after the last"),
        ("2999-01-01", "", "has not begun"),
    ]:
        refused = await console.get("/report/page", **{"from": first, "to": last})
        assert refused.status == 400 and cause in refused.text


async def test_it_says_where_retention_has_removed_part_of_the_period(start_site, visit):
    site = await start_site(retention={"days": 1})
    await site.call(*RESET)
    start = site.gateway.clock.now()
    for hours in range(0, 30, 2):
        await site.gateway.retention.sweep(start + hours * 3600)
    await site.call(*CHARGE)
    console = await visit(site)
    cut = await console.get("/report/page", **SINCE)
    assert "Retention has removed" in cut.text and table(cut.source, "callers")[-1][:2] == ["All", "1"]
    whole = await console.get("/report/page", **{"from": f"{site.gateway.clock.now():.6f}"})
    assert whole.status == 200 and "Retention" not in whole.text


@pytest.fixture
def report(tmp_path):
    """`report(database, platform, *options)`: the command's result, and the page."""

    def run(database, platform, *options, output=tmp_path / "report.html"):
        config = tmp_path / "gateway.toml"
        config.write_text(
            f'database = "{database}"\n[platform]\nurl = "{platform}"\naccess_token = "sim-token"'
        )
        arguments = ["report", "-c", str(config), "--since", "2020-01-01", "-o", str(output), *options]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False, env={"COLUMNS": "300"})
        return result, output.read_text() if result.exit_code == 0 else None

    return run


@pytest.mark.real_time
async def test_the_command_needs_neither_gateway_nor_platform(site, report, database_url, tmp_path):
    await site.call(*CHARGE)
    await site.gateway.writer.write()
    _, named = await asyncio.to_thread(report, database_url, site.sim.url, "--zone", "asia/shanghai")
    assert table(named, "robots")[0][:2] == ["North yard (DOG-001)", "1"] and "Asia/Shanghai" in named
    await site.stop()
    site.fault("outage")
    _, bare = await asyncio.to_thread(report, database_url, site.sim.url, "--language", "zh-CN")
    assert table(bare, "robots")[0][:2] == ["DOG-001", "1"] and "以编码代替" in bare

    with pytest.raises(LedgerUnavailable, match="belongs to"):
        await asyncio.to_thread(report, database_url, f"{site.sim.url}/other")
    with pytest.raises(LedgerUnavailable, match="no ledger"):
        await asyncio.to_thread(report, f"sqlite:///{tmp_path}/typo.db", site.sim.url)
    assert not (tmp_path / "typo.db").exists() and (tmp_path / "report.html").read_text() == bare


@pytest.mark.real_time
async def test_the_command_finds_the_robots_that_a_stopped_gateway_had_yet_to_ask_for(
    site, report, database_url
):
    run = (await site.call("issue", {"taskCode": "TM-002"})).data
    await site.call("taskCtrl", {"taskExecuteCode": run, "command": 2})
    await site.call("issue", {"taskCode": "TM-JOINT"})
    await site.call(*RESET)
    await site.stop()
    _, source = await asyncio.to_thread(report, database_url, site.sim.url)
    assert [row[:2] for row in table(source, "robots")] == [
        ["North yard (DOG-001)", "2"],
        ["South yard (DOG-002)", "3"],
    ]


@pytest.mark.real_time
async def test_the_command_names_what_is_wrong_and_replaces_only_a_page(site, report, database_url, tmp_path):
    for options, output, cause in [
        (["--until", "soon"], "a.html", "Write a date"),
        (["--zone", "Mars"], "a.html", "time zone"),
        (["--language", "fr"], "a.html", "en or zh"),
        ([], "no/a.html", "No such file"),
        ([], "gateway.toml", "no HTML page"),
    ]:
        result, _ = report(database_url, site.sim.url, *options, output=tmp_path / output)
        assert result.exit_code == 2 and cause in result.output
    for _ in range(2):
        result, _ = await asyncio.to_thread(report, database_url, site.sim.url, output=tmp_path / "march")
        assert result.exit_code == 0


@pytest.mark.real_time
async def test_a_ledger_of_the_first_format_is_counted_whole(site, report, tmp_path):
    file = unpacked(LEDGERS / "0001.sqlite.gz", tmp_path / "old.db")
    with closing(sqlite3.connect(file)) as old:
        [(entries, replies, doubts, alerts)] = old.execute(
            "SELECT count(*), count(reply), (SELECT count(DISTINCT entry_id) FROM steps WHERE state = 'unknown'),"
            " (SELECT count(*) FROM steps WHERE alert IS NOT NULL) FROM entries"
        )
    _, source = await asyncio.to_thread(report, f"sqlite:///{file}", site.sim.url)
    assert table(source, "callers")[-1][1] == str(entries) and len(table(source, "alerts")) == alerts
    assert sum(int(row[1]) for row in table(source, "doubts")) == doubts
    assert sum(int(row[1]) for row in table(source, "replies")) == replies


@pytest.mark.real_time
async def test_in_a_browser_it_is_styled_accessible_and_loads_nothing(site, open_tab):
    site.fault("drop_before", FORWARD[0])
    lost = (await site.call(*FORWARD, wait=0)).id
    await site.reaches(lost, "needs_review")
    await site.verdict(lost, "moot", note=MARKUP)
    await site.call(*ISSUE)
    tab = await open_tab(site)
    await tab.get_by_role("link", name="Report").click()
    await tab.get_by_label("Language").select_option("zh")
    await tab.get_by_role("button", name="Open the report").click()
    await expect(tab.locator("#verdicts .note")).to_have_text(MARKUP)
    await expect(tab.locator("#verdicts")).to_have_css("border-collapse", "collapse")
    await expect(tab.get_by_role("heading", level=1)).to_have_text(re.compile("指令报告$"))
    assert await tab.locator("img, script, a").count() == 0
    assert (await Axe().run(tab)).response["violations"] == []
