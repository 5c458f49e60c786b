"""The recipe "Lock out for maintenance"."""

import re

import pytest

from tests.recipes.reader import Shell, blocks, swapped
from tests.site import FORWARD, ISSUE, eventually

pytestmark = pytest.mark.real_time

TOKEN, PLACE, RELEASE = blocks("Lock out for maintenance")


async def test_the_robot_halts_and_nothing_moves_it_until_after_the_release(site, tmp_path, database_url):
    shell, robot = Shell(tmp_path / "home").beside(site, database_url), site.sim.station.robots["DOG-001"]
    shell.variables["STATION_GATEWAY_TOKEN"] = await shell.output(TOKEN)
    await site.gateway.tokens.refresh()
    await site.call(*ISSUE)
    [run] = site.sim.patrols("TM-001")
    assert robot.activity == "patrol"

    said = await shell.output(PLACE)
    lockout = re.match(r"Lockout (\S+) of DOG-001 .* is in force", said)[1]
    await eventually(lambda: (run.status, robot.activity) == ("3", "rest"))
    refused = await site.call(*FORWARD, key="during the work")
    assert refused.code == "LOCKED_OUT" and re.search("fitter-1.*Cable work in bay 3", refused.json["detail"])
    assert (await site.request("DELETE", f"/v1/lockouts/{lockout}", caller="other")).status == 403

    await shell.output(swapped(RELEASE, "ID", lockout))
    assert (await site.call(*FORWARD, key="during the work")).code == "LOCKED_OUT"
    assert (run.status, robot.activity) == ("3", "rest")
    await site.until_definite("taskCtrl", {"taskExecuteCode": run.code, "command": 3}, key="afterwards")
    assert (run.status, robot.activity) == ("2", "patrol")
