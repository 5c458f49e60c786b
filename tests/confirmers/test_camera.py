"""Camera commands are confirmed by the camera's pose, from ONVIF or from named robot-state keys."""

import asyncio

import pytest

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
from tests.site import PAN, PAN_STOP

CAM, DOG = "CAM-001", "DOG-001"
RESET = ("ptzReset", {"cameraCode": CAM})
HOME = {"home": {"pan": 0, "tilt": 0}}
KEYS = {"robot": DOG, "pan_key": "ptzPan", "tilt_key": "ptzTilt", "zoom_key": "ptzZoom"}
COMMANDS = {"start": PAN, "stop": PAN_STOP, "reset": RESET}

both_losses = pytest.mark.parametrize(("loss", "state"), BOTH_LOSSES)
each_loss = pytest.mark.parametrize("loss", [REPLY_LOST, NEVER_ARRIVED])
each_command = pytest.mark.parametrize("name", COMMANDS)


def control(ctrl_type, command, value=1):
    return "cameraCtrl", {"cameraCode": CAM, "ctrlType": ctrl_type, "command": command, "value": value}


@pytest.fixture
def start_camera(start_site):
    """A site whose camera is at rest, away from home and from its limits."""

    async def start(onvif=True, ptz=HOME, **options):
        def cameras(sim):
            login = {"username": sim.options.camera_username, "password": sim.options.camera_password}
            return {CAM: {"onvif_url": sim.onvif_url(CAM), **login}} if onvif else {}

        options = {"ptz_reset_seconds": 0, "extra_state_keys": True, **options}
        site = await start_site(options, cameras=cameras, confirm={"ptz": {CAM: ptz}})
        site.sim.station.move_camera(CAM, 0.2, 0.2, 0.4)
        return site

    return start


def prepared(site, name):
    if name == "stop":
        site.sim.station.start_camera(CAM, 4)
    return COMMANDS[name]


@both_losses
@pytest.mark.parametrize(("ctrl_type", "command"), [*((3, way) for way in range(1, 9)), (4, 1), (4, 2)])
async def test_each_direction_is_confirmed(start_camera, ctrl_type, command, loss, state):
    assert (await outcome(await start_camera(), loss, *control(ctrl_type, command)))["state"] == state


@both_losses
@pytest.mark.parametrize("name", ["stop", "reset"])
async def test_a_stop_and_a_reset_are_confirmed(start_camera, name, loss, state):
    site = await start_camera()
    entry = await outcome(site, loss, *prepared(site, name))
    assert entry["state"] == state
    assert {"pan", "tilt", "zoom"} <= last_look(entry)["evidence"]["after"].keys()


@pytest.mark.parametrize(("must_match", "state"), [(False, "applied"), (True, "not_applied")])
async def test_a_stop_that_names_another_direction(start_camera, must_match, state):
    site = await start_camera(camera_stop_must_match=must_match)
    await site.call(*PAN)
    assert (await outcome(site, REPLY_LOST, *control(3, 1, 0)))["state"] == state


async def test_a_turning_head_does_not_hide_that_the_zoom_stopped(start_camera):
    site = await start_camera()
    site.sim.station.start_camera(CAM, 4)
    site.sim.station.start_camera(CAM, 1, ctrl_type=4)
    assert (await outcome(site, REPLY_LOST, *control(4, 1, 0)))["state"] == "applied"


@pytest.mark.parametrize(
    ("command", "loss", "state"), [(4, REPLY_LOST, "applied"), (3, NEVER_ARRIVED, PERSON)]
)
async def test_a_pan_that_wraps_round_keeps_its_direction(start_camera, command, loss, state):
    site = await start_camera()
    site.sim.station.move_camera(CAM, 0.9999, 0, 0)
    entry = await outcome(site, loss, *control(3, command), lambda: site.sim.station.start_camera(CAM, 4))
    assert entry["state"] == state


@each_loss
async def test_a_start_at_the_end_of_travel_is_never_cleared(start_camera, loss):
    site = await start_camera()
    site.sim.station.move_camera(CAM, 0, 1, 0)
    assert (await outcome(site, loss, *control(3, 1)))["state"] == PERSON


@pytest.mark.parametrize("name", ["start", "stop"])
async def test_another_controller_turning_it_another_way_needs_a_person(start_camera, name):
    site = await start_camera()
    entry = await outcome(site, NEVER_ARRIVED, *COMMANDS[name], lambda: site.sim.station.start_camera(CAM, 3))
    assert entry["state"] == PERSON


@pytest.mark.parametrize("name", ["start", "reset"])
async def test_another_controller_aiming_it_needs_a_person(start_camera, name):
    site = await start_camera()
    entry = await outcome(
        site, NEVER_ARRIVED, *COMMANDS[name], lambda: site.sim.station.move_camera(CAM, 0.5, 0.2, 0.4)
    )
    assert entry["state"] == PERSON


async def test_a_turn_long_afterwards_is_not_taken_for_a_late_effect(start_camera):
    site = await start_camera()
    entry = await outcome(site, NEVER_ARRIVED, *PAN)
    await asyncio.sleep(300)
    await site.post("/v1/ledger/confirm")  # So that its watch's next look is far off, and sees no jump.
    await asyncio.sleep(5)
    site.sim.station.move_camera(CAM, 0.5, 0.2, 0.4)
    assert (await judged(site, entry["id"]))["state"] == "not_applied"
    site.sim.station.start_camera(CAM, 4)
    assert (await judged(site, entry["id"]))["state"] == PERSON


async def test_a_camera_that_was_turning_already_proves_nothing(start_camera):
    site = await start_camera()
    site.sim.station.start_camera(CAM, 4)
    assert told(await outcome(site, NEVER_ARRIVED, *PAN), "moving already")


@pytest.mark.parametrize(
    ("before", "state"), [([PAN], PERSON), ([PAN, control(3, 4, 0)], "applied"), ([control(3, 3)], "applied")]
)
async def test_an_earlier_start_explains_a_turn_only_if_it_went_that_way_and_was_not_stopped(
    start_camera, before, state
):
    site = await start_camera(onvif=False, ptz=KEYS)
    for command in before:
        await site.call(*command)
    lost = await lose(site, REPLY_LOST, *PAN)
    assert (await site.decided(lost))["state"] == state


async def test_a_reversed_axis_is_read_the_other_way(start_camera):
    site = await start_camera(ptz={"reversed": ["pan"]})
    entry = await outcome(site, NEVER_ARRIVED, *PAN, lambda: site.sim.station.start_camera(CAM, 3))
    assert entry["state"] == "applied"


@pytest.mark.parametrize(
    ("omitted", "name", "lost", "never_arrived"),
    [
        (["move_status"], "start", "applied", PERSON),
        (["move_status"], "stop", "applied", "not_applied"),
        (["move_status"], "reset", "applied", "not_applied"),
        (["position"], "start", PERSON, PERSON),
        (["position"], "stop", "applied", PERSON),
        (["position"], "reset", PERSON, PERSON),
        (["zoom"], "start", "applied", "not_applied"),
        *((["pan_tilt"], name, PERSON, PERSON) for name in COMMANDS),
        (["position", "move_status"], "stop", PERSON, PERSON),
    ],
)
@each_loss
async def test_omitted_parts_are_no_evidence(start_camera, omitted, name, lost, never_arrived, loss):
    site = await start_camera(onvif_omit=omitted)
    entry = await outcome(site, loss, *prepared(site, name))
    assert entry["state"] == (lost if loss == REPLY_LOST else never_arrived)


@each_command
@both_losses
async def test_state_keys_stand_in_for_onvif(start_camera, name, loss, state):
    """They have no word for idle and no known limits, so they never clear a start."""
    site = await start_camera(onvif=False, ptz=HOME | KEYS)
    entry = await outcome(site, loss, *prepared(site, name))
    assert entry["state"] == (PERSON if (name, loss) == ("start", NEVER_ARRIVED) else state)


@each_command
@pytest.mark.parametrize("onvif", [True, False], ids=["ONVIF", "state keys"])
async def test_an_offline_source_settles_nothing(start_camera, onvif, name):
    site = await start_camera(onvif=onvif, ptz=HOME | KEYS, offline_robot="accept")
    entry = await outcome(
        site, NEVER_ARRIVED, *prepared(site, name), lambda: site.sim.station.set_offline(DOG)
    )
    assert entry["state"] == (OPEN if onvif else PERSON)


@each_command
@each_loss
async def test_without_a_source_a_person_is_told_what_to_watch_and_no_pose_is_read(start_camera, name, loss):
    site = await start_camera(onvif=False)
    assert told(await outcome(site, loss, *prepared(site, name)), "Watch its video")
    assert {arrival.path for arrival in site.sim.log if arrival.request_id.startswith("confirm-")} == {
        "time",
        "streamPage",
    }


@pytest.mark.parametrize("command", [control(4, 3), control(4, 4, 0), control(4, 5, None), control(5, 1)])
async def test_focus_and_the_other_lens_go_straight_to_a_person(start_camera, command):
    site = await start_camera()
    assert told(await outcome(site, REPLY_LOST, *command), "Watch the video")
    assert (CAM, "GetStatus") not in site.sim.onvif_calls


async def test_a_reset_without_a_home_pose_needs_a_person(start_camera):
    assert told(await outcome(await start_camera(ptz={}), REPLY_LOST, *RESET), "no home pose")
