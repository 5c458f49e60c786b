import pytest

DOG = {"dogCode": "DOG-001"}
TARGET = DOG | {"edgeCode": "EDGE-001-1", "x": "1000", "y": "0"}
CHARGING = "batteryData.chargeState.title"


async def test_a_robot_walks_to_a_point_until_it_is_cancelled(api, clock):
    await api.data("setPosToDog", **TARGET)
    clock.now += 4
    await api.data("controlDog", **DOG, type=2, command=0, value="0")
    clock.now += 100
    position = await api.position()
    assert (position["x"], position["time"]) == ("400.00", "2026-03-02 10:01:44.000")


async def test_target_and_position_can_have_different_units(api, sim, clock):
    sim.options.target_unit, sim.options.position_unit = "m", "pixel"
    await api.data("setPosToDog", **TARGET | {"x": "10"})
    clock.now += 100
    assert (sim.station.robots["DOG-001"].pose.x, (await api.position())["x"]) == (1000, "200.00")


async def test_a_closed_edge_is_no_target(api):
    assert "edgeCode" in await api.refusal("setPosToDog", **TARGET | {"edgeCode": "EDGE-001-4"})


async def test_manual_moves_add_up(api, clock):
    for _ in range(2):
        await api.data("controlDog", **DOG, type=2, command=1, value="0.5", speed=3)
        clock.now += 3
    assert (await api.position())["x"] == "300.00"


@pytest.mark.parametrize(("cancel", "charging"), [(False, "1"), (True, "0")])
async def test_charging_shows_only_after_the_whole_trip(api, clock, cancel, charging):
    await api.data("chargeCtrl", **DOG, command="1")
    clock.now += 19
    assert (await api.state())[CHARGING] == "0"
    if cancel:
        await api.data("chargeCtrl", **DOG, command="2")
    clock.now += 1
    assert (await api.state())[CHARGING] == charging


async def test_mode_posture_and_camera_are_unreadable_by_default(api, sim):
    before = await api.state()
    await api.data("controlDog", **DOG, type=2, command=15, value="0")
    await api.data("controlDog", **DOG, type=1, command=6, value="1")
    sim.station.move_camera("CAM-001", pan=0.5)
    assert await api.state() == before
    sim.options.extra_state_keys = True
    state = await api.state()
    assert (state["motionState"], state["controlMode"], state["ptzPan"]) == ("lying", "1", "0.5000")


async def test_a_frozen_cache_hides_movement(api, sim, clock):
    sim.station.freeze_position("DOG-001")
    before = await api.position()
    sim.station.move_robot("DOG-001", 300, 0, walk=True)
    clock.now += 10
    assert await api.position() == before
    sim.station.freeze_position("DOG-001", empty=True)
    assert await api.data("dogPos", **DOG) is None
    sim.station.freeze_position("DOG-001", False)
    assert (await api.position())["x"] == "300.00"


@pytest.mark.parametrize(("switch", "success"), [("refuse", False), ("accept", True)])
async def test_an_offline_robot_neither_obeys_nor_reports(api, sim, clock, switch, success):
    sim.options.offline_robot = switch
    sim.station.set_offline("DOG-001")
    before = await api.position()
    assert (await api.envelope("setPosToDog", **TARGET))["success"] is success
    assert (await api.envelope("getDogStateData", **DOG))["success"] is success
    await api.issue()
    clock.now += 100
    assert (await api.position(), sim.station.robots["DOG-001"].pose.x) == (before, 0)
    assert [(run.status, run.send_status) for run in sim.patrols("TM-001")] == [("5", 2)]


@pytest.mark.parametrize(("switch", "success"), [("refuse", False), ("accept", True)])
async def test_the_answer_to_a_repeat_is_a_switch(api, sim, switch, success):
    sim.options.repeated_command = switch
    await api.data("chargeCtrl", **DOG, command="1")
    assert (await api.envelope("chargeCtrl", **DOG, command="1"))["success"] is success
    assert [arrival.changed for arrival in sim.log] == [("DOG-001",), ()]


async def test_alarms_are_filtered_by_robot_and_time(api, sim, clock):
    for code in ("1", "2"):
        sim.station.raise_alarm("DOG-001", code)
        sim.station.raise_alarm("DOG-002", code)
        clock.now += 60
    page = await api.data("alarmPage", **DOG, startTime="2026-03-02 10:00:30")
    assert [(row["dogCode"], row["alarmCode"]) for row in page["records"]] == [("DOG-001", "2")]
