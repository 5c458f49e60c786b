"""The recipe "Get alarms in a chat", against a stand-in for DingTalk."""

import json
import os
import shutil

import pytest

from gateway.simulator.station.executions import Execution
from gateway.testing.relay import relaying
from tests.events.chats import PATHS, SECRET, Chats
from tests.events.support import web_server
from tests.recipes.reader import Shell, blocks, swapped

ADD, TEST, NOTICE = blocks("Get alarms in a chat")


@pytest.mark.skipif(not (shutil.which("curl") or os.getenv("CI")), reason="needs curl on PATH")
async def test_the_group_hears_of_the_point_and_the_robot_that_alarmed(
    start_site, tmp_path, database_url, monkeypatch
):
    monkeypatch.setattr(Execution, "alarmed", lambda _, index: index == 1)
    site, chats = await start_site(webhooks={"key_file": tmp_path / "hooks.key"}), Chats()
    shell, station = Shell(tmp_path / "home").beside(site, database_url), site.sim.station
    async with web_server(chats.handle) as url, relaying(site.sim, site.gateway.intake):
        add = swapped(ADD, "https://oapi.dingtalk.com/robot/send?access_token=...", url + PATHS["dingtalk"])
        hook = json.loads(await shell.output(swapped(add, "SEC...", SECRET)))
        assert json.loads(await shell.output(swapped(TEST, "ID", hook["id"])))["delivered"]
        assert "This is a test" in await chats.next("dingtalk")

        [code] = station.issue("TM-001")
        station.finish(code)
        station.raise_alarm("DOG-001", "90003", "机器狗偏离路网")
        heard = await chats.next("dingtalk")

    rows = (await site.call("taskPointResultPage", {"taskExecuteCode": code})).data["records"]
    [row] = [row for row in rows if row["alarmLevel"]]
    told = NOTICE.strip()
    for shown, true in {
        "Oil gauge": row["devicePointName"],
        "86.5": row["patrolValue"],
        "TE-310": code,
    }.items():
        told = swapped(told, shown, true)
    assert heard == told
