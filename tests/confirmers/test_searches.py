"""No verdict rests on a search whose meaning is unknown, and an accepted command tests the search."""

import pytest

from confirmers import Case, Finding, Neighbour
from confirmers.create import CreateConfirmer
from confirmers.issue import IssueConfirmer
from confirmers.settings import ConfirmSettings
from policies.command import Command
from policies.states import State
from tests.confirmers.losses import NEVER_ARRIVED, PERSON, REPLY_LOST, outcome, told
from tests.simulator.test_searches import MISSED
from tests.site import DISABLE, ISSUE

SEARCHES = [
    *(({"name_search": search}, name) for search, name in MISSED.items()),
    ({"name_search": "ignored"}, "Bay"),
    ({"run_names": "generated"}, "Bay"),
]
each_search = pytest.mark.parametrize(("options", "name"), SEARCHES, ids=[*MISSED, "ignored", "generated"])
POINTS = ["P-001-1"]


def create(name):
    return "onlySaveTaskModel", {"taskName": name, "pointCodes": ",".join(POINTS)}


def search_by_name(site, search):
    return lambda: setattr(site.sim.options, "name_search", search)


class Reader:
    """The port that a confirmer looks through, for cases that a test sets up itself."""

    settings = ConfirmSettings()

    def __init__(self, site):
        self._site = site

    async def query(self, operation, **fields):
        return (await self._site.call(operation, fields)).data


async def finding(site, confirmer, call, baseline, **case):
    case = Case(Command.of(*call), baseline, **{"age": 100, "quiet": True} | case)
    return (await confirmer.judge(case, Reader(site))).finding


def later(*call):
    return (Neighbour(Command.of(*call), State.SUCCEEDED, None, later=True),)


@each_search
async def test_a_lost_issue_and_create_are_healed_within_the_call(start_site, options, name):
    site = await start_site(options)
    site.fault(REPLY_LOST, "onlySaveTaskModel")
    code = (await site.call(*create(name))).data
    site.fault(REPLY_LOST, "issue")
    run = (await site.call("issue", {"taskCode": code})).data
    assert [template.code for template in site.sim.station.templates.named(name)] == [code]
    assert [patrol.code for patrol in site.sim.patrols(code)] == [run]


async def test_a_name_with_a_comma_makes_one_patrol(start_site):
    site = await start_site({"name_search": "comma_list"})
    code = site.sim.station.add_template("Bay 1,2")
    site.fault(REPLY_LOST, "issue")
    await site.until_definite("issue", {"taskCode": code}, key="k")
    assert len(site.sim.patrols(code)) == 1


@pytest.mark.parametrize("call", [ISSUE, create("Gauges")], ids=["issue", "create"])
async def test_what_a_search_missed_beforehand_is_not_new(start_site, call):
    site = await start_site({"name_search": "misses"})
    site.sim.station.issue("TM-001")
    site.sim.station.add_template("Gauges", point_codes=POINTS)
    entry = await outcome(site, NEVER_ARRIVED, *call, search_by_name(site, "substring"))
    assert entry["state"] == "not_applied"


async def test_a_template_that_a_search_misses_is_not_deleted(start_site):
    site = await start_site({"name_search": "misses"})
    entry = await outcome(site, NEVER_ARRIVED, "removeTaskModelByCodes", {"taskCodes": ["TM-001"]})
    assert entry["state"] == "not_applied"


async def test_waiting_runs_that_a_search_misses_are_not_cleared(start_site):
    def set_the_flag_alone():
        site.sim.station.templates.get("TM-001").enabled = False

    site = await start_site({"name_search": "misses"})
    site.sim.station.issue("TM-001")
    site.sim.station.issue("TM-001")
    assert told(await outcome(site, NEVER_ARRIVED, *DISABLE, set_the_flag_alone), "still waiting")


async def test_a_finished_run_on_another_robot_is_not_taken_for_no_run(start_site):
    def hand_it_over():
        site.sim.patrols("TM-001")[0].robots = ("DOG-002",)

    site = await start_site({"patrol_seconds": 0})
    assert told(await outcome(site, REPLY_LOST, *ISSUE, hand_it_over), "another robot")


@pytest.mark.parametrize("stored", ["bay a&b 东区", "Bay  A&amp;B 东区", "Bay A", "Bay A&B ??"])
async def test_a_template_stored_under_an_altered_name_is_not_taken_for_none(site, stored):
    def alter():
        site.sim.station.templates.named("Bay A&B 东区")[0].name = stored

    assert (await outcome(site, REPLY_LOST, *create("Bay A&B 东区"), alter))["state"] == PERSON


@pytest.mark.parametrize(("exists", "expected"), [(True, Finding.ASK_PERSON), (False, Finding.NOT_APPLIED)])
async def test_a_baseline_that_was_searched_by_name_makes_nothing_new(site, exists, expected):
    """These are as release 0.1.0 stored them, after a search that missed."""
    now = (await site.call("time")).data
    runs = {"code": "TM-001", "name": "North yard round", "plan": 1, "enabled": "1", "repeatable": "1"}
    runs |= {"joint": False, "today": now[:10], "runs": {}}
    if exists:
        site.sim.station.issue("TM-001")
        site.sim.station.add_template("Gauges", point_codes=POINTS)
    assert await finding(site, IssueConfirmer(), ISSUE, runs) is expected
    assert (
        await finding(site, CreateConfirmer(), create("Gauges"), {"time": now[:19], "codes": []}) is expected
    )


@pytest.mark.parametrize("with_code", [True, False])
async def test_an_accepted_run_that_is_unlisted_at_quiet_is_not_applied(site, with_code):
    confirmer = IssueConfirmer()
    site.sim.station.issue("TM-001")
    baseline = await confirmer.baseline(Command.of(*ISSUE), Reader(site))
    site.sim.options.hidden_runs = True
    [run] = site.sim.station.issue("TM-001")

    async def seen(baseline=baseline, **case):
        result = run if with_code else None
        return await finding(site, confirmer, ISSUE, baseline, acknowledged=True, result=result, **case)

    assert await seen() is Finding.NOT_APPLIED
    assert await seen(None) is (Finding.NOT_APPLIED if with_code else Finding.ASK_PERSON)
    assert await seen(quiet=False) is Finding.NOT_YET
    assert await seen(neighbours=later(*DISABLE)) is Finding.NOT_YET
    cancel = later("batchCancelTask", {"taskExecuteCodeList": [run]})
    assert await seen(neighbours=cancel) is (Finding.MOOT if with_code else Finding.NOT_YET)
    site.sim.station.enable_template("TM-001", False)
    assert await seen() is Finding.NOT_YET


async def test_an_accepted_template_that_is_unlisted_at_quiet_is_not_applied(site):
    confirmer, call = CreateConfirmer(), create("Gauges")
    baseline = await confirmer.baseline(Command.of(*call), Reader(site))

    async def seen(**case):
        return await finding(site, confirmer, call, baseline, acknowledged=True, **case)

    assert await seen() is Finding.NOT_APPLIED
    assert await seen(quiet=False) is Finding.NOT_YET
    assert await seen(neighbours=later("removeTaskModelByCodes", {"taskCodes": ["TM-9"]})) is Finding.NOT_YET
