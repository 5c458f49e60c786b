"""A search by robot, or by the id of a retry, gives the same in the API, the console and the CLI."""

import asyncio
import csv
import io
import json
from unittest import mock

import pytest

from gateway import robot_index
from gateway.store import entry_rows
from gateway.store.tables import robots
from tests.console.support import CHARGE, RESET, in_doubt
from tests.processes import run_cli
from tests.site import DISABLE, FORWARD, ISSUE
from tests.store.rows import column


async def work(site):
    """The ids of DOG-001's entries, newest first, of every kind of target. DOG-002 gets some too."""
    run = await site.call(*ISSUE)
    made = await site.call("onlySaveTaskModel", {"taskName": "Survey", "pointCodes": "P-001-1"})
    by_hand = site.sim.station.issue("TM-001")[0]
    commands = [
        ("taskCtrl", {"taskExecuteCode": run.data, "command": 4}),
        ("taskCtrl", {"taskExecuteCode": by_hand, "command": 4}),
        ("issue", {"taskCode": "TM-JOINT"}),
        ("removeTaskModelByCodes", {"taskCodes": [made.data]}),
        ("removeTaskModelByCodes", {"taskCodes": ["TM-SIMILAR"]}),
        *(DISABLE, RESET, CHARGE),
    ]
    ids = [run.id, made.id, *[(await site.call(*command)).id for command in commands]]
    await site.call("issue", {"taskCode": "TM-002"})
    await site.call("ptzReset", {"cameraCode": "CAM-002"})
    return ids[::-1]


def ids_in(export):
    return [row["id"] for row in csv.DictReader(io.StringIO(export.removeprefix("\ufeff")))]


@pytest.mark.real_time
async def test_a_robots_entries_are_all_found_everywhere(site, visit):
    wanted = await work(site)
    await site.restart()  # Nothing is remembered.
    console, login = await visit(site), ("--url", site.url, "--token", site.tokens["operator"])
    for robot in ("DOG-001", " north YARD "):
        assert [entry["id"] for entry in await site.entries(robot=robot)] == wanted
        assert ids_in((await site.get("/v1/ledger.csv", params={"robot": robot})).body.decode()) == wanted
        assert (await console.get("/history", robot=robot)).ids == wanted
        assert ids_in((await console.get("/history.csv", robot=robot)).source) == wanted
        listed = await run_cli("ledger", "list", "--json", "--robot", robot, *login)
        assert [entry["id"] for entry in json.loads(listed.stdout)] == wanted
        assert ids_in((await run_cli("ledger", "export", "--robot", robot, *login)).stdout) == wanted
    assert (await site.entry(wanted[5]))["robots"] == ["DOG-001", "DOG-002"]


async def test_robots_are_stored_unasked_and_then_need_no_platform(site):
    wanted = await work(site)
    await asyncio.sleep(65)
    site.fault("outage")
    await site.restart()
    page = (await site.get("/v1/ledger", params={"robot": "DOG-001"})).json
    assert ([entry["id"] for entry in page["items"]], page["incomplete"]) == (wanted, False)
    assert "" not in await column(site.gateway.database, robots.c.code)


@pytest.mark.parametrize(("command", "robot"), [(RESET, "DOG-001"), (CHARGE, "North yard")])
async def test_a_search_that_may_miss_entries_says_so(site, console, command, robot):
    await site.call(*command)
    site.fault("502_before", "*", count=None)
    await site.restart()
    await console.log_in(site.tokens["operator"])
    assert (await site.get("/v1/ledger", params={"robot": robot})).json["incomplete"]
    assert (await site.get("/v1/ledger.csv", params={"robot": robot})).code == "PLATFORM_UNREACHABLE"
    page = await console.get("/history", robot=robot)
    assert "may miss entries" in page.text and "No entry matches" not in page.text
    assert (await console.get("/history.csv", robot=robot)).status == 502


async def test_the_id_of_a_retry_or_of_a_blocked_call_finds_the_entry_that_answered(site, console):
    done, holder = (await site.call(*ISSUE, key="k")).id, await in_doubt(site, FORWARD)
    await site.call(*ISSUE, key="k", headers={"X-Request-Id": "retry"})
    assert (await site.call(*FORWARD, caller="other", headers={"X-Request-Id": "blocked"})).code == "BLOCKED"
    for name, entry_id in (("retry", done), ("blocked", holder)):
        assert [entry["id"] for entry in await site.entries(requestId=name)] == [entry_id]
        assert (await console.get("/history", requestId=name)).ids == [entry_id]
    assert (await site.get("/v1/ledger", params={"requestId": "blocked"}, caller="other")).json["items"] == []


async def test_a_list_that_cannot_be_read_keeps_no_other_entry_from_being_found(site):
    site.fault("refuse", "streamPage", count=None)
    await site.call(*RESET)
    disable = await site.call(*DISABLE)
    page = (await site.get("/v1/ledger", params={"robot": "DOG-001"})).json
    assert ([entry["id"] for entry in page["items"]], page["incomplete"]) == ([disable.id], True)


async def test_entries_that_wait_for_such_a_list_are_not_all_loaded_each_time(site, monkeypatch):
    monkeypatch.setattr(robot_index, "_OLDEST_UNKNOWN", robot_index._OLDEST_UNKNOWN.limit(2))
    site.fault("refuse", "streamPage", count=None)
    resets = [(await site.call(*RESET)).id for _ in range(6)]
    disable = (await site.call(*DISABLE)).id
    with mock.patch.object(entry_rows, "entry_of", wraps=entry_rows.entry_of) as load:
        assert (await site.gateway.robots.find("DOG-001")).is_whole is False
    assert [call.args[0]["id"] for call in load.call_args_list] == [*resets[:2], disable]
    site.sim.clear_faults()
    assert [entry["id"] for entry in await site.entries(robot="DOG-001")] == [disable, *resets[::-1]]


async def test_a_robot_is_found_by_its_new_name(site):
    charge = await site.call(*CHARGE)
    assert await site.entries(robot="North yard")
    site.sim.station.robots["DOG-001"].yard.robot["dogName"] = "Transformers"
    await asyncio.sleep(11)
    assert [entry["id"] for entry in await site.entries(robot="transformers")] == [charge.id]


async def test_a_robot_is_found_however_its_code_or_name_is_typed(site):
    charge = await site.call(*CHARGE)
    for typed in ("ＤＯＧ－００１", "dog-001\u200b", "Ｎｏｒｔｈ\u3000yard"):
        assert [entry["id"] for entry in await site.entries(robot=typed)] == [charge.id]
