"""`station-gateway ledger`, against a running gateway."""

import asyncio
import csv
import json
from datetime import datetime
from unittest.mock import AsyncMock

import pytest
from rich.cells import cell_len
from sqlalchemy import text
from typer.testing import CliRunner

from gateway.cli import app
from gateway.robot_index import Found
from tests.console.support import (
    CHARGE,
    FOR_A_PERSON,
    add_history,
    failed_dispatch,
    in_doubt,
    suspend_clearing,
)
from tests.site import FORWARD, HALT, ISSUE


@pytest.fixture
async def site(start_site):
    return await start_site(commands=FOR_A_PERSON)


@pytest.fixture
def ledger(site):
    async def run(*arguments, typed=None):
        env = {"STATION_GATEWAY_URL": site.url, "STATION_GATEWAY_TOKEN": site.tokens["operator"]}
        return await asyncio.to_thread(
            CliRunner().invoke, app, ["ledger", *arguments], input=typed, env=env, catch_exceptions=False
        )

    return run


async def test_list_filters_and_prints_a_line_for_each_entry(site, ledger):
    done, lost = (await site.call(*ISSUE, key="k")).id, await in_doubt(site, CHARGE)
    _, first, second = (await ledger("list")).stdout.splitlines()
    assert first.startswith(lost) and "needs_review" in first and "charge DOG-001" in first
    assert second.startswith(done)
    today = datetime.fromisoformat((await site.entry(done))["createdAt"]).astimezone().date()
    for options, found in [
        (["--in-doubt"], [lost]),
        (["--state", "Needs-Review", "--state", "moot"], [lost]),
        (["--key", "k", "--since", "2020-01-01"], [done]),
        (["--until", "2020-01-01 08:00"], []),
        (["--until", "9999-12-31"], [lost, done]),
        (["--key", "k", "--since", "2020/1/1 8:00:00 AM", "--until", f"{today:%Y/%m/%d}"], [done]),
        (["--until", f"{today} 00:00"], []),
        (["--state", "UNKNOWN,Needs review", "--token", f'"{site.tokens["operator"]}"\r\n'], [lost]),
    ]:
        assert [
            entry["id"] for entry in json.loads((await ledger("list", "--json", *options)).stdout)
        ] == found


async def test_list_goes_past_one_page_and_says_when_it_stops_short(site, ledger):
    ids = await add_history(site.gateway.database, range(1000, 2010))
    listed = await ledger("list", "--json", "--limit", "1005")
    assert [entry["id"] for entry in json.loads(listed.stdout)] == ids[
        :4:-1
    ] and "older entries" in listed.stderr


async def test_list_may_miss_entries_if_any_of_its_pages_may(site, ledger, monkeypatch):
    await add_history(site.gateway.database, [1000, 1001])
    monkeypatch.setattr("gateway.cli.ledger.PAGE", 1)
    searches = [Found(["DOG-001"], is_whole) for is_whole in (False, True)]
    monkeypatch.setattr(site.gateway.robots, "find", AsyncMock(side_effect=searches))
    listed = await ledger("list", "--robot", "North yard")
    assert listed.exit_code == 3 and "may miss entries" in listed.stderr


async def test_show_prints_history_and_evidence_and_lets_no_text_control_the_terminal(site, ledger):
    entry_id = await in_doubt(site, CHARGE)
    await site.verdict(entry_id, "moot", note="[bold]已核实\x1b[2J")
    shown = (await ledger("show", f" {entry_id.upper()}")).stdout
    assert "[bold]已核实\\x1b[2J" in shown and "The connection broke" in shown and "BEFORE" in shown


async def test_confirm_exits_with_4_until_a_verdict_and_a_second_verdict_is_refused(site, ledger):
    entry_id = await in_doubt(site)
    assert (await ledger("confirm", entry_id)).exit_code == 4
    assert "in doubt (1)" in (await ledger("confirm", "--all")).stdout
    given = await ledger("verdict", entry_id, "Applied", "--note", "Saw it", "--json")
    assert (given.exit_code, json.loads(given.stdout)["state"]) == (0, "applied")
    assert (await ledger("confirm", entry_id)).exit_code == 0
    second = await ledger("verdict", entry_id, "moot", "--note", "Late")
    assert second.exit_code == 1 and "by operator:operator" in second.stderr


async def test_repeat_asks_first_and_sends_once(site, ledger):
    entry_id = await in_doubt(site, ISSUE)
    assert (await ledger("repeat", entry_id, "--yes")).exit_code == 1
    await site.clear(entry_id)
    declined = await ledger("repeat", entry_id, typed="n\n")
    assert (
        declined.exit_code == 1 and "ago: issue TM-001" in declined.stderr and not site.sim.patrols("TM-001")
    )

    sent = await ledger("repeat", entry_id, "--yes", "--json")
    again = await ledger("repeat", entry_id, "--yes")
    [run] = site.sim.patrols("TM-001")
    assert (sent.exit_code, json.loads(sent.stdout)["result"]) == (0, run.code)
    assert again.exit_code == 1 and "already sent again" in again.stderr


async def test_a_repeat_exits_with_4_if_it_is_lost_too_and_with_1_after_a_stop(site, ledger):
    entry_id = await in_doubt(site, FORWARD)
    await site.clear(entry_id)
    await site.call(*HALT)
    assert (await ledger("repeat", entry_id, "--yes")).exit_code == 1

    entry_id = await in_doubt(site, FORWARD, key="k")
    await site.clear(entry_id)
    site.fault("drop_before", "controlDog")
    assert (await ledger("repeat", entry_id, "--yes")).exit_code == 4


async def test_export_replaces_a_file_only_with_a_whole_export(site, ledger, tmp_path):
    await site.call("onlySaveTaskModel", {"taskName": "一号", "pointCodes": "P-001-1"})
    file = tmp_path / "out.csv"
    assert (await ledger("export", "-o", str(file))).exit_code == 0
    assert [row["target"] for row in csv.DictReader(file.read_text("utf-8-sig").splitlines())] == ["一号"]
    assert (await ledger("export", "-o", str(file), "--state", "lost")).exit_code == 2
    assert file.read_bytes() == (await ledger("export")).stdout_bytes
    assert (await ledger("export", "-o", str(tmp_path / "no" / "out.csv"))).exit_code == 2


async def test_acknowledging_a_restore_lets_commands_through(site, ledger):
    async with site.gateway.database.transaction() as connection:
        await connection.execute(text("UPDATE meta SET restored_at = 1"))
    await site.restart()
    assert (await site.call(*ISSUE)).status == 503
    assert (await ledger("acknowledge-restore")).exit_code == 0
    assert (await site.call(*ISSUE)).status == 200


async def test_each_kind_of_failure_has_its_exit_code_and_names_its_cause(site, ledger):
    for arguments, code, cause in [
        (["show", "0" * 20], 1, "no ledger entry"),
        (["show", "../x"], 2, "hexadecimal"),
        (["confirm"], 2, "--all"),
        (["list", "--since", "yesterday"], 2, "2026-03-02"),
        (["list", "--since", "2/3/2026"], 2, "month first"),
        (["verdict", "0" * 20, "done", "--note", "x"], 2, "'not_applied'"),
        (["verdict", "0" * 20, "Not-Applied", "--note", "x"], 1, "no ledger entry"),
        (["list", "--token", "wrong"], 2, "token is unknown"),
        (["list", "--url", "ftp://127.0.0.1"], 2, "--url must be"),
        (["confirm", "--all", "--token", site.tokens["service"]], 2, "role operator"),
    ]:
        result = await ledger(*arguments)
        assert result.exit_code == code and cause in result.stderr, arguments
    await site.stop()
    result = await ledger("list")
    assert result.exit_code == 3 and "cannot be reached" in result.stderr


async def test_resume_clearing_says_whether_it_was_suspended(site, ledger):
    assert (await ledger("resume-clearing")).stdout == "It was not suspended.\n"
    proof = await suspend_clearing(site)
    assert (await ledger("resume-clearing", "--token", site.tokens["service"])).exit_code == 2
    assert (await site.get("/health")).json["clearingSuspended"] == ["issue"]

    resumed = await ledger("resume-clearing")
    assert (resumed.exit_code, resumed.stdout) == (0, "Automatic clearing is on again.\n")
    assert (await site.get("/health")).json["clearingSuspended"] == []
    assert (await site.entry(proof))["history"][-1]["by"] == "operator:operator"


async def test_list_aligns_wide_characters_and_keeps_a_large_batch_to_its_own_line(site, ledger):
    await site.call("batchCancelTask", {"taskExecuteCodeList": [f"TE-{n}" for n in range(50)]})
    for name in ("一号", "no\x1brth"):
        await site.call("onlySaveTaskModel", {"taskName": name, "pointCodes": "P-001-1"})
    heading, narrow, wide, batch = (await ledger("list")).stdout.splitlines()
    assert "create no\\x1brth " in narrow and "TE-0," in batch and ",TE-49  service" in batch
    starts = {cell_len(line.partition("service")[0]) for line in (narrow, wide)}
    assert starts == {heading.index("CALLER")} and len(narrow) < len(batch)


async def test_an_alert_is_listed_until_it_is_acknowledged_and_a_repeat_warns_of_its_run(site, ledger):
    entry_id, run = await failed_dispatch(site)
    _, line = (await ledger("alerts")).stdout.splitlines()
    assert line.startswith(entry_id) and "failed to dispatch" in line
    assert "Rang the yard" in (await ledger("acknowledge", entry_id, "--note", "Rang the yard")).stdout
    assert (await ledger("acknowledge", entry_id, "--note", "Again")).exit_code == 1
    assert "No alert is open" in (await ledger("alerts")).stderr

    refused = await ledger("verdict", entry_id, "applied", "--note", "x", "--result", "TE-7")
    assert refused.exit_code == 1 and "lists no run" in refused.stderr
    await site.clear(entry_id)
    assert f"A look found {run}" in (await ledger("repeat", entry_id, typed="n\n")).stderr
