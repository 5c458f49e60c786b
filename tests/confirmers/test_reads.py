"""Answers that the simulator never gives, but that the platform does not rule out."""

import asyncio
import itertools
import json
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from confirmers import telemetry
from confirmers.settings import ConfirmSettings
from tests.confirmers.losses import NEVER_ARRIVED, OPEN, PERSON, REPLY_LOST, last_look, outcome, told
from tests.platform.script import Script
from tests.site import ISSUE


@pytest.fixture
async def altered(start_site):
    """A site where, after `site.alter(operation, change)`, that operation's `data` passes through `change`."""
    site = await start_site()
    with Script(site.sim.url, passthrough_unmatched=True) as script:
        site.alter = script.alter
        yield site
        await site.stop()


def each_row(**fields):
    return lambda page: page | {"records": [row | fields for row in page["records"]]}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda page: {"records": []}, "did not give its total"),
        (lambda page: {"total": page["total"]}, "changed while it was read"),
        (lambda page: page | {"total": 1_000_000}, "too many to read"),
        (lambda page: None, "unexpected shape"),
        (each_row(taskExecuteCode=None), "changed while it was read"),
        (each_row(taskCode=None), "does not name its template"),
    ],
)
async def test_a_flawed_page_is_no_evidence(altered, change, words):
    entry = await outcome(altered, REPLY_LOST, *ISSUE, lambda: altered.alter("taskPage", change))
    assert entry["state"] == OPEN
    assert words in last_look(entry)["detail"]


async def test_numbers_and_text_are_interchangeable(altered):
    altered.alter(
        "taskPage", lambda page: each_row(status=2, sendStatus="1")(page) | {"total": str(page["total"])}
    )
    altered.alter("taskModelByCode", lambda template: template | {"executeType": "1", "isEnable": 1})
    altered.alter("time", lambda text: text[:16])
    assert (await outcome(altered, REPLY_LOST, *ISSUE))["state"] == "applied"


async def test_a_template_that_can_no_longer_be_issued_casts_doubt(altered):
    def flip():
        altered.alter("taskModelByCode", lambda template: template | {"repeatable": "0"})

    assert told(await outcome(altered, NEVER_ARRIVED, *ISSUE, flip), "as if it had been")


async def test_an_unlisted_template_that_is_still_served_may_not_be_deleted(altered):
    altered.alter("modelPage", lambda page: {"records": [], "total": 0})
    entry = await outcome(altered, NEVER_ARRIVED, "removeTaskModelByCodes", {"taskCodes": ["TM-001"]})
    assert told(entry, "may not have been deleted")


@pytest.mark.parametrize("field", [{"createTime": "2020-01-01 00:00:00"}, {"pointCodes": "P-001-1"}])
async def test_a_new_template_that_is_too_old_or_lacks_a_point_is_not_adopted(altered, field):
    altered.alter("modelPage", each_row(**field))
    body = {"taskName": "Gauges", "pointCodes": "P-001-1,P-001-2"}
    assert told(await outcome(altered, REPLY_LOST, "onlySaveTaskModel", body), "may be another's")


async def test_reordered_points_are_the_same_points(altered):
    altered.alter("modelPage", each_row(pointCodes="P-001-2, P-001-1"))
    body = {"taskName": "Gauges", "pointCodes": "P-001-1,P-001-2"}
    assert (await outcome(altered, REPLY_LOST, "onlySaveTaskModel", body))["state"] == "applied"


async def test_a_missing_charge_key_does_not_mean_not_charging(altered):
    altered.alter("getDogStateData", lambda state: state | {"props": None})
    entry = await outcome(altered, REPLY_LOST, "chargeCtrl", {"dogCode": "DOG-001", "command": "1"})
    assert told(entry, "does not report whether it charges")


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"position_unit": 1}, "must be set together"),
        ({"posture": {"key": "k", "lying": 0, "standing": "0"}}, "must differ"),
        ({"ptz": {"CAM": {"pan_key": "pan"}}}, "robot goes with"),
    ],
)
def test_half_a_setting_is_refused(table, words):
    with pytest.raises(ValidationError, match=words):
        ConfirmSettings.model_validate(table)


@pytest.mark.parametrize(("later", "moving"), [("08:00:00.012", None), ("08:00:01.000", False)])
async def test_two_reports_from_almost_the_same_moment_do_not_show_rest(monkeypatch, later, moving):
    """A cache that freezes just after the first report gives a newer one, in which nothing has had time to move."""
    times = itertools.chain(["08:00:00.000"], itertools.repeat(later))

    async def query(*_, **__):
        return json.dumps({"x": "1", "y": "1", "time": f"2026-03-02 {next(times)}"})

    monkeypatch.setattr(telemetry, "asyncio", SimpleNamespace(sleep=lambda _: asyncio.sleep(0)))
    site = SimpleNamespace(query=query, settings=ConfirmSettings())
    assert await telemetry.is_moving(site, "DOG-001", patient=False) is moving


def growing(until):
    """A list of several pages whose total rises with each read, until that time of the event loop."""
    totals, rows = itertools.count(101), [{"taskExecuteCode": str(number)} for number in range(100)]

    def change(page):
        is_growing = asyncio.get_running_loop().time() < until
        return {"records": rows, "total": next(totals)} if is_growing else page

    return change


@pytest.mark.parametrize(("burst", "codes"), [(0.1, [200]), (4, ["NOT_SENT", 200])])
async def test_a_list_that_grows_during_the_look_before_a_repeat_calls_no_person(altered, burst, codes):
    entry = await outcome(altered, NEVER_ARRIVED, *ISSUE)
    assert entry["state"] == "not_applied"

    altered.alter("taskPage", growing(until=asyncio.get_running_loop().time() + burst))
    for code in codes:
        assert (await altered.call(*ISSUE)).code == code
        await asyncio.sleep(burst)

    assert PERSON not in [step["state"] for step in (await altered.entry(entry["id"]))["history"]]
    assert len(altered.sim.patrols("TM-001")) == 1
