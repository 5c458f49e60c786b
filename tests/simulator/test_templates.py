import pytest

NEW = {"taskName": "Evening", "pointCodes": "P-002-1, P-003-2", "endAction": "2"}


async def planned(api):
    page = await api.data("taskPage", showUnExecuted=True)
    return sorted((row["planStartTime"], row["status"]) for row in page["records"])


async def test_a_template_gets_its_robots_from_its_points(api, sim):
    code = await api.data("onlySaveTaskModel", **NEW, priority=3)
    detail = await api.data("taskModelByCode", taskCode=code)
    assert (detail["dogCode"], detail["isEnable"], sim.log[0].made) == ("DOG-002,DOG-003", "1", code)
    assert detail["createTime"] == "2026-03-02 10:00:00"
    assert (await api.data("modelPage", taskName="even", priority="3", isEnable=1))["records"] == [detail]


@pytest.mark.parametrize(("unique", "count"), [(False, 2), (True, 1)])
async def test_whether_names_are_unique_is_a_switch(api, sim, unique, count):
    sim.options.unique_template_names, sim.options.null_create_data = unique, True
    for _ in range(2):
        assert (await api.envelope("onlySaveTaskModel", **NEW))["data"] is None
    assert len(sim.station.templates.named("Evening")) == count


async def test_disabling_clears_waiting_runs_and_enabling_brings_none_back(api):
    running, waiting = await api.issue(), await api.issue()
    await api.data("switchTaskModelStatus", taskCode="TM-001", isEnable=0)
    assert "disabled" in await api.refusal("issue", taskCode="TM-001")
    await api.data("switchTaskModelStatus", taskCode="TM-001", isEnable=1)
    assert await api.statuses() == {running: "2", waiting: "4"}


async def test_a_batch_delete_can_be_partial(api, sim):
    await api.refusal("removeTaskModelByCodes", taskCodes=["TM-001", "nothing", "TM-002"])
    listed = {row["taskCode"] for row in (await api.data("modelPage"))["records"]}
    assert listed & {"TM-001", "TM-002"} == {"TM-002"}
    assert sim.log[0].changed == ("TM-001",)


async def test_a_live_plan_makes_runs_until_it_is_disabled(api, clock):
    assert await api.issue("TM-PERIODIC") is None
    assert await planned(api) == [("2026-03-03 02:00:00", "5")]
    clock.now += 86_400
    await api.data("switchTaskModelStatus", taskCode="TM-PERIODIC", isEnable=0)
    clock.now += 5 * 86_400
    assert await planned(api) == [("2026-03-03 02:00:00", "1"), ("2026-03-04 02:00:00", "4")]


async def test_scheduled_rows_can_stay_unseen_until_they_are_due(api, sim, clock):
    sim.options.scheduled_rows = "when_due"
    await api.issue("TM-PERIODIC")
    assert await planned(api) == []
    clock.now += 16 * 3600
    assert await planned(api) == [("2026-03-03 02:00:00", "2")]


@pytest.mark.parametrize(
    ("plan", "first"),
    [
        ({"executeType": 2, "fixedStartTime": "2026-03-05 08:00:00"}, "2026-03-05 08:00:00"),
        ({"executeType": 3, "cycleExecuteTime": "09:00:00", "cycleWeek": "1,7"}, "2026-03-08 09:00:00"),
        ({"executeType": 3, "cycleExecuteTime": "09:00:00", "cycleMonth": "5"}, "2026-05-01 09:00:00"),
        ({"executeType": 4, "intervalNumber": 30, "intervalType": 3}, "2026-03-02 10:30:00"),
    ],
)
async def test_each_kind_of_plan_has_its_first_run(api, plan, first):
    await api.issue(await api.data("onlySaveTaskModel", **NEW, **plan))
    assert await planned(api) == [(first, "5")]


async def test_the_log_has_no_trace_of_other_actors(api, sim):
    await api.issue("TM-PERIODIC")
    sim.station.run_scheduler()
    sim.station.issue("TM-PERIODIC")
    assert [run.issued_by for run in sim.patrols("TM-PERIODIC")] == ["caller", "scheduler", "other"]
    assert len(sim.log) == 1
