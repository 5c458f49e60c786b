import math

import pytest


async def test_a_patrol_runs_leaves_results_and_ends_at_the_charger(api, clock):
    code = await api.issue()
    clock.now += 30
    [row] = (await api.data("taskPage"))["records"]
    assert (row["status"], row["taskProgress"], row["startTime"]) == ("2", "2/4", "2026-03-02 10:00:00")

    clock.now += 50
    [row] = (await api.data("taskPage"))["records"]
    results = (await api.data("taskPointResultPage", taskExecuteCode=code))["records"]
    assert (row["status"], row["endTime"], len(results)) == ("1", "2026-03-02 10:01:00", 4)
    assert await api.download(results[0]["fileList"][0]["filePath"])
    assert (await api.state())["batteryData.chargeState.title"] == "1"


async def test_a_second_issue_queues_out_of_sight_and_then_runs(api, clock):
    first, second = await api.issue(), await api.issue()
    assert await api.statuses(showUnExecuted=False) == {first: "2"}
    assert await api.statuses() == {first: "2", second: "5"}
    clock.now += 61
    assert await api.statuses() == {first: "1", second: "2"}


@pytest.mark.parametrize(("seconds", "status"), [(0, "1"), (math.inf, "2")])
async def test_a_patrol_can_be_instant_or_endless(api, sim, clock, seconds, status):
    sim.options.patrol_seconds = seconds
    code = await api.issue()
    clock.now += min(seconds, 1e6)
    assert await api.statuses() == {code: status}


async def test_a_pause_stops_the_robot_and_the_patrols_time(api, clock):
    code = await api.issue()
    clock.now += 10
    await api.data("taskCtrl", taskExecuteCode=code, command="2")
    clock.now += 1000
    assert (await api.statuses(), (await api.position())["x"]) == ({code: "3"}, "1000.00")
    await api.data("taskCtrl", taskExecuteCode=code, command="3")
    clock.now += 49
    assert await api.statuses() == {code: "2"}
    clock.now += 1
    assert await api.statuses() == {code: "1"}


@pytest.mark.parametrize(("switch", "accepted"), [("refuse", False), ("accept", True)])
async def test_a_command_in_the_wrong_state_changes_nothing(api, sim, switch, accepted):
    sim.options.wrong_state = switch
    code = await api.issue()
    await api.data("taskCtrl", taskExecuteCode=code, command="4")
    assert (await api.envelope("taskCtrl", taskExecuteCode=code, command="3"))["success"] is accepted
    assert (sim.log[-1].changed, await api.statuses()) == ((), {code: "4"})


@pytest.mark.parametrize(("switch", "status"), [("terminated", "4"), ("vanish", None)])
async def test_batch_cancel_halts_at_a_failure_and_undoes_nothing(api, sim, switch, status):
    sim.options.cancelled_rows = switch
    running, waiting = await api.issue(), await api.issue()
    await api.refusal("batchCancelTask", taskExecuteCodeList=[waiting, "nothing", running])
    assert (sim.log[-1].accepted, sim.log[-1].changed) == (False, (waiting,))
    statuses = await api.statuses()
    assert (statuses[running], statuses.get(waiting), len(sim.patrols("TM-001"))) == ("2", status, 2)


async def test_with_null_data_only_the_log_has_the_code(api, sim):
    sim.options.null_issue_data = True
    assert await api.issue() is None
    assert await api.statuses() == {sim.log[0].made: "2"}


async def test_a_run_that_waits_too_long_is_overdue(api, sim, clock):
    sim.options.overdue_seconds = 30
    first, second = await api.issue(), await api.issue()
    clock.now += 100
    assert await api.statuses() == {first: "1", second: "6"}


@pytest.mark.parametrize(
    ("switch", "robots"), [("one", ["DOG-001,DOG-002"]), ("per_robot", ["DOG-001", "DOG-002"])]
)
async def test_the_rows_of_a_joint_patrol_are_a_switch(api, sim, switch, robots):
    sim.options.joint_rows = switch
    await api.issue("TM-JOINT")
    assert sorted(row["dogCode"] for row in (await api.data("taskPage"))["records"]) == robots


async def test_filters_are_fuzzy_on_the_name_and_exact_otherwise(api):
    north, similar, south = await api.issue(), await api.issue("TM-SIMILAR"), await api.issue("TM-002")
    assert set(await api.statuses(taskName="North yard round")) == {north, similar}
    assert set(await api.statuses(dogCode="DOG-002")) == {south}
    assert set(await api.statuses(status="5", statusArr="1,3")) == {similar}
    assert set(await api.statuses(sendStatus=1)) == {north, south}


async def test_dates_are_the_platforms_and_the_end_day_is_a_switch(api, sim):
    sim.options.utc_offset_hours = -5
    code = await api.issue()
    day = {"patrolStartTime": "2026-03-01", "patrolEndTime": "2026-03-01"}
    assert (await api.statuses(**day), await api.statuses(patrolStartTime="2026-03-02")) == ({code: "2"}, {})
    sim.options.end_day_included = False
    assert await api.statuses(**day) == {}


async def test_page_order_is_a_switch_and_shuffled_rows_move_between_pages(api, sim):
    sim.station.seed_history(250, task_code="TM-001")
    oldest_first = [run.code for run in sim.patrols("TM-001")]

    async def scan(order):
        sim.options.page_order = order
        return [code for page in (1, 2, 3, 4) for code in await api.statuses(pageNo=page, pageSize=500)]

    assert await scan("oldest_first") == oldest_first != sorted(oldest_first)
    assert await scan("newest_first") == oldest_first[::-1]
    shuffled = await scan("shuffled")
    assert len(set(shuffled)) < len(shuffled) == 250


async def test_a_long_history_can_be_narrowed_by_day_and_name(api, sim):
    sim.station.seed_history(100_000, days=1000, task_code="TM-001")
    day = {"patrolStartTime": "2026-02-01", "patrolEndTime": "2026-02-01"}
    assert (await api.data("taskPage"))["total"] == 100_000
    assert (await api.data("taskPage", taskName="north", **day))["total"] == 100
    assert (await api.data("taskPage", taskName="south", **day))["total"] == 0
