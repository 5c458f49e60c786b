"""A pose is read by its space, and a camera that does not know its state gives no evidence."""

import pytest
from aiohttp.test_utils import RawTestServer

from gateway.simulator import Options, Simulator
from tests.confirmers.losses import NEVER_ARRIVED, PERSON, REPLY_LOST, outcome
from tests.confirmers.test_camera import (
    CAM,
    KEYS,
    RESET,
    both_losses,
    control,
    each_command,
    each_loss,
    prepared,
    start_camera,
)
from tests.confirmers.test_onvif import reading, relayed
from tests.platform.script import Script
from tests.site import PAN, PAN_STOP

__all__ = ["start_camera"]

in_degrees = pytest.mark.parametrize("space", ["degrees", "profile_degrees"])


@both_losses
@in_degrees
@pytest.mark.parametrize("status", [{"onvif_omit": ["move_status"]}, {"onvif_status": "always_idle"}])
async def test_a_stop_is_judged_in_degrees(start_camera, status, space, loss, state):
    """Two degrees between samples would be a whole turn in the generic space."""
    site = await start_camera(onvif_space=space, ptz_speed=2 / 180, ptz={"tolerance": 1}, **status)
    assert (await outcome(site, loss, *prepared(site, "stop")))["state"] == state


@in_degrees
@pytest.mark.parametrize("command", [control(3, 3), control(3, 6), control(4, 1)], ids=["left", "both", "in"])
@pytest.mark.parametrize(("loss", "state"), [(REPLY_LOST, "applied"), (NEVER_ARRIVED, PERSON)])
async def test_a_start_in_degrees_is_never_cleared_as_the_ends_are_unknown(
    start_camera, space, command, loss, state
):
    site = await start_camera(onvif_space=space, ptz_speed=0.008)
    assert (await outcome(site, loss, *command))["state"] == state


@pytest.mark.parametrize("source", [{"onvif_space": "degrees"}, {"onvif": False, "ptz": KEYS}])
async def test_a_turn_through_the_seam_is_not_taken_for_one_the_other_way(start_camera, source):
    site = await start_camera(**source)
    site.sim.station.move_camera(CAM, 0.98, 0, 0)
    entry = await outcome(site, NEVER_ARRIVED, *control(3, 3), lambda: site.sim.station.start_camera(CAM, 4))
    assert entry["state"] == PERSON


async def test_home_is_the_same_a_whole_turn_on(start_camera):
    site = await start_camera(onvif_space="degrees", ptz={"home": {"pan": 360, "tilt": 0}})
    assert (await outcome(site, REPLY_LOST, *RESET))["state"] == "applied"


@each_command
@each_loss
@pytest.mark.parametrize(
    "options",
    [
        {"onvif_status": "unknown"},
        {"onvif_status": "error"},
        {"onvif_status": "nan"},
        {"onvif_status": "always_idle", "onvif_space": "vendor"},
        {"onvif_status": "always_idle", "onvif_space": "unnamed_degrees"},
    ],
    ids=lambda options: "-".join(options.values()),
)
async def test_a_status_that_cannot_be_read_settles_nothing(start_camera, options, name, loss):
    site = await start_camera(**options)
    if loss == REPLY_LOST and name == "reset":
        site.sim.options.ptz_reset_seconds = float("inf")  # At (0, 0), degrees would pass for generic.
    assert (await outcome(site, loss, *prepared(site, name)))["state"] == PERSON


async def test_poses_in_two_spaces_are_not_compared(start_camera):
    site = await start_camera(onvif_space="degrees")
    site.sim.station.move_camera(CAM, 0, 0, 0)
    entry = await outcome(
        site, NEVER_ARRIVED, *PAN, lambda: setattr(site.sim.options, "onvif_space", "generic")
    )
    assert entry["state"] == PERSON


async def test_a_state_key_in_alarm_is_no_pose(start_camera):
    def stuck(state):
        for item in (item for group in state["props"] for item in group["list"]):
            if item["status"] == "ptzPan":
                item.update(value="0", alarm=True)
        return state

    site = await start_camera(onvif=False, ptz=KEYS)
    site.sim.station.start_camera(CAM, 4)
    with Script(site.sim.url, passthrough_unmatched=True) as script:
        script.alter("getDogStateData", stuck)
        assert (await outcome(site, NEVER_ARRIVED, *PAN_STOP))["state"] == PERSON
        await site.stop()


WORDS = "<tt:PanTilt>IDLE</tt:PanTilt><tt:Zoom>IDLE</tt:Zoom>"
NOTHING = (None, None, None, None)


@pytest.mark.parametrize(
    ("old", "new", "read"),
    [
        (">IDLE<", "> Moving\n<", (0, True, 0, True)),
        (">IDLE<", ">idle<", (0, False, 0, False)),
        (">IDLE<", ">unknown<", NOTHING),
        (">IDLE<", ">RUNNING<", NOTHING),
        (">IDLE<", ">{{status}}<", (0, None, 0, None)),
        (">IDLE<", "><", (0, None, 0, None)),
        ("<tt:Zoom>IDLE", "<tt:Zoom>UNKNOWN", (0, False, None, None)),
        (WORDS, "UNKNOWN", NOTHING),
        (WORDS, "MOVING", (0, True, 0, True)),
        (WORDS, "IDLE", (0, None, 0, None)),
        ("<tt:UtcTime>", "<tt:Error>NO error</tt:Error><tt:UtcTime>", (0, False, 0, False)),
        ("<tt:UtcTime>", "<tt:Error/><tt:UtcTime>", (0, False, 0, False)),
        ("<tt:UtcTime>", "<tt:Error>过载</tt:Error><tt:UtcTime>", NOTHING),
        ("<tt:Position>", "<tt:Error>Stalled</tt:Error><tt:Position>", NOTHING),
        ('y="0.000000"', 'y="INF"', (None, None, 0, False)),
        ('y="0.000000"', 'y="high"', (None, None, 0, False)),
        ('<tt:Zoom x="0.000000"', '<tt:Zoom x="-1"', (0, False, None, None)),
    ],
)
async def test_what_a_camera_may_answer(old, new, read):
    async def relay(request):
        answer = await relayed(request, sim)
        answer.body = answer.body.replace(old.encode(), new.encode())
        return answer

    async with (
        Simulator(Options()) as sim,
        RawTestServer(relay) as server,
        reading(server.make_url("/")) as cameras,
    ):
        status = await cameras.status(CAM)
    assert (status.pan, status.head_moving, status.zoom, status.zoom_moving) == read
