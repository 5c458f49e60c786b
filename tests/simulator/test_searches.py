"""The switches that make a list miss what exists."""

import pytest

from tests.site import ISSUE

MISSED = {
    "comma_list": "Bay 1,2",
    "sql_like": "Bay A\\B",
    "regex": "Bay (east)",
    "lower_case": "Gate",
    "no_spaces": "Bay 1",
    "ascii_only": "一号主变",
    "misses": "gate",
}


async def totals(site, **filters):
    return [(await site.call(page, filters)).data["total"] for page in ("taskPage", "modelPage")]


@pytest.mark.parametrize(("search", "name"), MISSED.items())
async def test_a_search_misses_the_very_name_that_it_was_given(site, search, name):
    site.sim.station.issue(site.sim.station.add_template(name))
    assert await totals(site, taskName=name) == [1, 1]
    site.sim.options.name_search = search
    assert await totals(site, taskName=name) == [0, 0]
    assert await totals(site) == [1, 7]


@pytest.mark.parametrize(
    ("search", "wanted", "templates"),
    [
        ("comma_list", "Joint sweep,x", 1),
        ("sql_like", "J_int%p", 1),
        ("regex", "^j.*p$", 1),
        ("ignored", "x", 6),
    ],
)
async def test_a_search_finds_other_names(start_site, search, wanted, templates):
    assert await totals(await start_site({"name_search": search}), taskName=wanted) == [0, templates]


async def test_a_run_may_have_a_name_of_its_own(start_site):
    site = await start_site({"run_names": "generated"})
    site.sim.station.issue("TM-JOINT")
    assert await totals(site, taskName="Joint sweep") == [0, 1]


async def test_a_run_issued_while_runs_are_hidden_is_never_listed(start_site):
    site = await start_site({"hidden_runs": True})
    await site.call(*ISSUE)
    site.sim.options.hidden_runs = False
    [listed] = site.sim.station.issue("TM-002")
    assert [row["taskExecuteCode"] for row in (await site.call("taskPage")).data["records"]] == [listed]
    assert [run.status for run in site.sim.patrols("TM-001")] == ["2"]
