"""Create, enable, disable and delete are confirmed by the template's detail and the list."""

import pytest

from tests.confirmers.losses import (
    BOTH_LOSSES,
    NEVER_ARRIVED,
    OPEN,
    REPLY_LOST,
    judged,
    last_look,
    outcome,
    told,
)
from tests.site import DISABLE, ENABLE

NAME, POINTS = "Oil gauges", ["P-001-2", "P-001-1"]
CREATE = ("onlySaveTaskModel", {"taskName": NAME, "pointCodes": ",".join(POINTS)})
both_losses = pytest.mark.parametrize(("loss", "state"), BOTH_LOSSES)
each_not_found = pytest.mark.parametrize("not_found", ["failure", "null"])


def delete(*codes):
    return "removeTaskModelByCodes", {"taskCodes": list(codes)}


def made(site):
    return site.sim.arrivals("onlySaveTaskModel")[-1].made


@both_losses
@pytest.mark.parametrize("order", ["newest_first", "oldest_first"])
async def test_a_create_is_found_among_pages_of_equal_and_similar_names(start_site, order, loss, state):
    site = await start_site({"page_order": order})
    add = site.sim.station.add_template
    for number in range(120):
        add(NAME if number % 2 else f"{NAME} {number}", point_codes=POINTS)
    entry = await outcome(site, loss, *CREATE, lambda: add(f"{NAME} too", point_codes=POINTS))
    assert (entry["state"], entry["result"]) == (state, made(site))


async def test_a_create_with_a_plan_is_matched_on_it(site):
    plan = {
        "executeType": 3,
        "cycleWeek": "7,1",
        "cycleExecuteTime": "02:30:00",
        "priority": 2,
        "isEnable": 1,
    }
    entry = await outcome(site, REPLY_LOST, CREATE[0], CREATE[1] | plan)
    assert (entry["state"], entry["result"]) == ("applied", made(site))


@pytest.mark.parametrize(("unique", "state"), [(False, "applied"), (True, "not_applied")])
async def test_a_create_whose_name_is_taken(start_site, unique, state):
    site = await start_site({"unique_template_names": unique})
    site.sim.station.add_template(NAME, point_codes=POINTS)
    assert (await outcome(site, REPLY_LOST, *CREATE))["state"] == state


async def test_another_clients_template_of_that_name_is_not_taken(site):
    def add_another():
        site.sim.station.add_template(NAME, point_codes=["P-001-3"])

    assert told(await outcome(site, NEVER_ARRIVED, *CREATE, add_another), "may be another's")


async def test_two_identical_new_templates_go_to_a_person(site):
    entry = await outcome(
        site, REPLY_LOST, *CREATE, lambda: site.sim.station.add_template(NAME, point_codes=POINTS)
    )
    assert told(entry, "may be another's")
    assert len(last_look(entry)["evidence"]["after"]["matching"]) == 2


async def test_a_create_that_was_deleted_since_is_not_cleared(site):
    entry = await outcome(site, REPLY_LOST, *CREATE, lambda: site.call(*delete(made(site))))
    assert told(entry, "a later delete")


async def test_a_create_that_succeeds_without_a_code_gets_one(start_site):
    site = await start_site({"null_create_data": True})
    assert (await site.call(*CREATE)).data == made(site)


async def test_a_create_without_a_baseline_goes_to_a_person(site):
    site.fault("502_before", "modelPage")
    assert told(await outcome(site, REPLY_LOST, *CREATE), "could not be read beforehand")


@both_losses
@pytest.mark.parametrize("command", [ENABLE, DISABLE], ids=["enable", "disable"])
@pytest.mark.parametrize("rows", ["terminated", "vanish"])
async def test_the_flag_decides(start_site, rows, command, loss, state):
    site = await start_site({"cancelled_rows": rows})
    for template in ("TM-001", "TM-001", "TM-SIMILAR"):
        site.sim.station.issue(template)
    site.sim.station.enable_template("TM-001", command is DISABLE)
    assert (await outcome(site, loss, *command))["state"] == state


@pytest.mark.parametrize("repeated", ["accept", "refuse"])
async def test_an_enable_whose_goal_held_already(start_site, repeated):
    site = await start_site({"repeated_command": repeated})
    assert (await outcome(site, REPLY_LOST, *ENABLE))["state"] == "applied"


async def test_a_disable_that_left_runs_waiting_goes_to_a_person(site):
    def set_the_flag_alone():
        site.sim.station.templates.get("TM-001").enabled = False

    site.sim.station.issue("TM-001")
    site.sim.station.issue("TM-001")
    assert told(await outcome(site, NEVER_ARRIVED, *DISABLE, set_the_flag_alone), "still waiting")


@each_not_found
async def test_switching_a_template_that_is_gone_is_moot(start_site, not_found):
    site = await start_site({"not_found": not_found})
    entry = await outcome(site, REPLY_LOST, *DISABLE, lambda: site.sim.station.delete_template("TM-001"))
    assert entry["state"] == "moot"


@both_losses
@each_not_found
@pytest.mark.parametrize("count", [1, 120])
async def test_a_delete_is_confirmed_by_a_complete_list(start_site, count, not_found, loss, state):
    site = await start_site({"not_found": not_found})
    codes = [site.sim.station.add_template(f"Round {number}") for number in range(150)]
    assert (await outcome(site, loss, *delete(*codes[1 : count + 1])))["state"] == state


async def test_a_refused_detail_does_not_mean_gone(site):
    site.fault("refuse", "taskModelByCode", count=None)
    assert (await outcome(site, NEVER_ARRIVED, *delete("TM-001")))["state"] == "not_applied"


async def test_a_template_missed_by_a_shuffled_list_is_not_gone(site):
    codes = [site.sim.station.add_template("Round") for _ in range(250)]
    entry = await outcome(
        site, NEVER_ARRIVED, *delete(*codes), lambda: setattr(site.sim.options, "page_order", "shuffled")
    )
    assert entry["state"] == OPEN


@each_not_found
async def test_a_delete_that_halts_halfway_is_partial_item_by_item(start_site, not_found):
    site = await start_site({"not_found": not_found})
    entry = await judged(site, (await site.call(*delete("TM-001", "TM-NONE", "TM-002"))).id)
    items = {"TM-001": "applied", "TM-NONE": "moot", "TM-002": "not_applied"}
    assert (entry["state"], entry["items"]) == ("partial", items)
