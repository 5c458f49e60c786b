"""The export's names, notes, alerts and zone."""

import csv
import io
from datetime import datetime

from tests.api.test_ledger_lists import rows
from tests.console.support import CHARGE, FOR_A_PERSON, RESET, in_doubt, suspend_clearing
from tests.site import ISSUE

NAME, NOTE = "=1+1 一号", '@SUM(A1)\n"Seen", twice'


async def test_each_entry_has_its_robots_templates_notes_and_alerts(start_site):
    site = await start_site(commands=FOR_A_PERSON)
    made = (await site.call("onlySaveTaskModel", {"taskName": NAME, "pointCodes": "P-001-1"})).data
    run = (await site.call("issue", {"taskCode": made})).data
    await site.call("taskCtrl", {"taskExecuteCode": run, "command": 4})
    await site.call("removeTaskModelByCodes", {"taskCodes": [made]})
    await site.call(*RESET)
    await site.verdict(await in_doubt(site, CHARGE), "moot", note=NOTE)
    await suspend_clearing(site)

    found = (await rows(site))[::-1]
    assert {(row["robots"], row["robotNames"]) for row in found} == {("DOG-001", "North yard")}
    assert [row["templateNames"] for row in found] == [f"'{NAME}"] * 4 + ["", "", "North yard round"]
    assert [row["notes"] for row in found] == [""] * 5 + [f"operator: {NOTE}", ""]
    assert [row["alerts"] for row in found] == [""] * 6 + ["clearing_suspended"]


async def test_without_the_platform_a_code_stands_for_a_name(site):
    await site.call(*CHARGE)
    site.fault("outage")
    assert [row["robotNames"] for row in await rows(site)] == ["DOG-001"]


async def test_the_console_writes_the_same_moments_in_the_viewers_zone(site, visit):
    await site.call(*ISSUE)
    console = await visit(site)
    console.http.cookie_jar.update_cookies({"station_zone": "Asia/Shanghai"})
    [local] = csv.DictReader(io.StringIO((await console.get("/history.csv")).source))
    [universal] = await rows(site)
    for column in ("createdAt", "changedAt"):
        assert local[column].endswith("+08:00") and universal[column].endswith("Z")
        assert datetime.fromisoformat(local[column]) == datetime.fromisoformat(universal[column])
