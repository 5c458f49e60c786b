"""Robot commands are confirmed by fresh positions and state, and a trip is never called not applied."""

import asyncio
import math

import pytest

from confirmers.telemetry import may_name
from tests.confirmers.losses import (
    BOTH_LOSSES,
    NEVER_ARRIVED,
    OPEN,
    PERSON,
    REPLY_LOST,
    judged,
    last_look,
    lose,
    outcome,
    told,
)
from tests.site import FORWARD, HALT

DOG = "DOG-001"
CHARGE = ("chargeCtrl", {"dogCode": DOG, "command": "1"})
CANCEL_CHARGE = ("chargeCtrl", {"dogCode": DOG, "command": "2"})
LIE_DOWN = ("controlDog", {"dogCode": DOG, "type": 2, "command": 15})
STAND_UP = ("controlDog", {"dogCode": DOG, "type": 2, "command": 16})
MODE = ("controlDog", {"dogCode": DOG, "type": 1, "command": 6, "value": "1"})

INSTANT = {"walk_speed": math.inf, "charge_seconds": 0, "move_seconds": 0, "extra_state_keys": True}
CONFIRM = {
    "position_unit": 1,
    "position_tolerance": 30,
    "mode": {"key": "controlMode", "values": {"0": "0", "1": "1"}},
    "posture": {"key": "motionState", "lying": "lying", "standing": "standing"},
}
each_loss = pytest.mark.parametrize("loss", [REPLY_LOST, NEVER_ARRIVED])


def go_to(x=1500, y=0):
    return "setPosToDog", {"dogCode": DOG, "edgeCode": "EDGE-001-1", "x": x, "y": y}


@pytest.fixture
async def site(start_site):
    return await start_site(INSTANT, confirm=CONFIRM)


@pytest.mark.parametrize("command", [CHARGE, go_to()], ids=["charge", "go to"])
@pytest.mark.parametrize(("loss", "state"), [(REPLY_LOST, "applied"), (NEVER_ARRIVED, OPEN)])
async def test_a_trip_is_confirmed_by_its_end_and_never_cleared(site, command, loss, state):
    assert (await outcome(site, loss, *command))["state"] == state


@pytest.mark.parametrize("command", [CHARGE, go_to()], ids=["charge", "go to"])
async def test_a_long_trip_is_settled_even_after_a_person_was_called(start_site, command):
    site = await start_site({"walk_speed": 3, "charge_seconds": 500}, confirm=CONFIRM)
    entry_id = await lose(site, REPLY_LOST, *command)
    await asyncio.sleep(site.settings.commands.review_after)
    assert told(await judged(site, entry_id), "on its way")
    assert (await site.reaches(entry_id, "applied", within=300))["changedBy"].startswith("confirmer:")


@pytest.mark.parametrize(
    ("position", "target", "unit", "x"),
    [("cm", "m", 0.01, 15), ("pixel", "cm", 5, 1500), ("pixel", "pixel", 1, 300)],
)
async def test_the_target_is_compared_in_the_road_maps_unit(start_site, position, target, unit, x):
    options = INSTANT | {"position_unit": position, "target_unit": target}
    site = await start_site(options, confirm={"position_unit": unit, "position_tolerance": x / 50})
    entry = await outcome(site, REPLY_LOST, *go_to(x))
    evidence = last_look(entry)["evidence"]
    assert (entry["state"], evidence["after"]["x"], evidence["goal"]) == ("applied", x, {"x": x, "y": 0})


@pytest.mark.parametrize(("off_by", "state"), [(29, "applied"), (31, OPEN)])
async def test_the_tolerance_decides(site, off_by, state):
    entry = await outcome(site, REPLY_LOST, *go_to(), lambda: site.sim.station.move_robot(DOG, 1500, off_by))
    assert entry["state"] == state


async def test_without_a_unit_a_person_decides(start_site):
    assert told(await outcome(await start_site(INSTANT), REPLY_LOST, *go_to()), "unit of positions")


async def test_a_blocked_robot_is_not_cleared(start_site):
    site = await start_site({"walk_speed": 0}, confirm=CONFIRM)
    assert (await outcome(site, REPLY_LOST, *go_to()))["state"] == OPEN


async def test_a_robot_that_was_there_already_proves_nothing(site):
    assert (await outcome(site, NEVER_ARRIVED, *go_to(10)))["state"] == "moot"


async def test_a_robot_that_another_steers_past_the_point_has_not_arrived(start_site):
    site = await start_site({"walk_speed": 10}, confirm=CONFIRM | {"position_tolerance": 1000})

    def steer_past():
        site.sim.station.move_robot(DOG, 600, 0)
        site.sim.station.move_robot(DOG, 9000, 0, walk=True)

    entry = await outcome(site, NEVER_ARRIVED, *go_to(), steer_past)
    assert (entry["state"], "still moving" in last_look(entry)["reason"]) == (OPEN, True)


@pytest.mark.parametrize("command", [go_to(), HALT], ids=["go to", "cancel motion"])
async def test_a_patrol_that_stands_at_the_point_proves_nothing(site, command):
    def patrol():
        site.sim.options.walk_speed = 0
        site.sim.station.move_robot(DOG, 1500, 0)
        site.sim.station.issue("TM-001")

    assert told(await outcome(site, NEVER_ARRIVED, *command, patrol), "A run is steering")


@pytest.mark.parametrize("command", [HALT, CANCEL_CHARGE], ids=["motion", "return"])
@pytest.mark.parametrize(("loss", "state"), [(REPLY_LOST, "applied"), (NEVER_ARRIVED, PERSON)])
async def test_a_cancel_is_confirmed_by_rest(start_site, command, loss, state):
    site = await start_site({"charge_seconds": 300})
    site.sim.station.move_robot(DOG, 30_000, 0, walk=command is HALT)
    if command is CANCEL_CHARGE:
        site.sim.station.send_to_charge(DOG)
    assert (await outcome(site, loss, *command))["state"] == state


async def test_a_robot_that_reached_its_charger_was_not_stopped_and_has_no_return_left_to_cancel(site):
    site.sim.station.send_to_charge(DOG)
    assert (await outcome(site, NEVER_ARRIVED, *CANCEL_CHARGE))["state"] == "moot"


async def test_a_robot_that_reached_its_point_was_not_stopped(site):
    await site.call(*go_to())
    assert (await outcome(site, NEVER_ARRIVED, *HALT))["state"] == "moot"


@each_loss
async def test_a_move_goes_to_a_person_with_both_poses(site, loss):
    entry = await outcome(site, loss, *FORWARD)
    evidence = last_look(entry)["evidence"]
    assert told(entry, "has moved" if loss == REPLY_LOST else "hardly changed")
    assert (evidence["after"]["x"] > evidence["before"]["x"]) == (loss == REPLY_LOST)
    assert {type(evidence["after"][key]) for key in ("x", "y", "yaw")} == {float}


async def test_another_controllers_move_settles_nothing(site):
    entry = await outcome(site, NEVER_ARRIVED, *FORWARD, lambda: site.sim.station.move_robot(DOG, 30, 0))
    assert told(entry, "nobody else was steering")


@pytest.mark.parametrize(("loss", "state"), BOTH_LOSSES)
@pytest.mark.parametrize("command", [MODE, LIE_DOWN, STAND_UP], ids=["mode", "lie down", "stand up"])
async def test_mode_and_posture_are_read_from_the_named_keys(site, command, loss, state):
    if command is STAND_UP:
        await site.call(*LIE_DOWN)
    assert (await outcome(site, loss, *command))["state"] == state


@each_loss
@pytest.mark.parametrize("command", [MODE, LIE_DOWN], ids=["mode", "posture"])
@pytest.mark.parametrize(("reported", "named"), [(True, False), (False, True)])
async def test_a_key_that_is_not_named_or_not_reported_needs_a_person(
    start_site, reported, named, command, loss
):
    site = await start_site({"extra_state_keys": reported}, confirm=CONFIRM if named else {})
    assert told(await outcome(site, loss, *command), "Look at")


ALL = {"charge": CHARGE, "go to": go_to(), "halt": HALT, "cancel return": CANCEL_CHARGE, "move": FORWARD}
each_command = pytest.mark.parametrize("command", [*ALL.values(), LIE_DOWN], ids=[*ALL, "posture"])


@each_loss
@each_command
@pytest.mark.parametrize("empty", [False, True], ids=["frozen", "empty"])
async def test_a_stale_position_cache_settles_nothing(site, empty, command, loss):
    site.sim.station.freeze_position(DOG, empty=empty)
    assert (await outcome(site, loss, *command))["state"] == PERSON


@each_command
@pytest.mark.parametrize("offline", ["refuse", "accept"])
async def test_an_offline_robot_settles_nothing(start_site, offline, command):
    """Its last report shows the goal of the charge, and a robot at rest."""
    site = await start_site(INSTANT | {"offline_robot": offline}, confirm=CONFIRM)
    site.sim.station.send_to_charge(DOG)
    site.sim.station.set_offline(DOG)
    assert (await outcome(site, REPLY_LOST, *command))["state"] in (OPEN, PERSON)


async def test_a_robot_that_goes_offline_after_the_send_is_not_cleared(start_site):
    """Its last report is newer than the baseline, yet older than the command's effect."""
    site = await start_site(INSTANT | {"offline_robot": "accept"}, confirm=CONFIRM)
    entry = await outcome(site, NEVER_ARRIVED, *LIE_DOWN, lambda: site.sim.station.set_offline(DOG))
    assert told(entry, "may be offline")
    site.sim.station.set_offline(DOG, False)
    assert (await judged(site, entry["id"]))["state"] == "not_applied"


@pytest.mark.parametrize(
    ("listed", "may_be_its"),
    [("DOG-002, DOG-001", True), ("dog-001", True), (" ", True), ("DOG-0011", False)],
)
def test_a_run_is_matched_to_its_robot_as_a_lockout_is(listed, may_be_its):
    assert may_name(listed, DOG) is may_be_its
