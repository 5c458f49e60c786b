"""The cameras, read by an ONVIF client that this project did not write."""

from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import pytest

onvif = pytest.importorskip("onvif")
zeep = pytest.importorskip("zeep")

RIGHT = {"cameraCode": "CAM-002", "ctrlType": 3, "command": 4}


@asynccontextmanager
async def connect(sim, password="sim-camera-password"):
    address = urlsplit(sim.onvif_url("CAM-002"))
    camera = onvif.ONVIFCamera(
        address.hostname, address.port, "operator", password, no_cache=True, adjust_time=True
    )
    try:
        yield camera
    finally:
        await camera.close()


@pytest.fixture
async def status(sim):
    async with connect(sim) as camera:
        await camera.update_xaddrs()
        [profile] = await (await camera.create_media_service()).GetProfiles()
        ptz = await camera.create_ptz_service()
        yield lambda: ptz.GetStatus({"ProfileToken": profile.token})


async def test_a_camera_moves_until_it_is_stopped_and_resets_to_home(api, sim, clock, status):
    async def after(seconds):
        clock.now += seconds
        now = await status()
        return now.Position.PanTilt.x, now.Position.Zoom.x, now.MoveStatus.PanTilt, now.MoveStatus.Zoom

    await api.data("cameraCtrl", **RIGHT, value=1)
    await api.data("cameraCtrl", cameraCode="CAM-002", ctrlType=4, command=1, value=1)
    assert await after(4) == (0.2, 0.2, "MOVING", "MOVING")
    await api.data("cameraCtrl", **RIGHT, value=0)
    assert await after(100) == (0.2, 1, "IDLE", "MOVING")
    await api.data("ptzReset", cameraCode="CAM-002")
    assert await after(1) == (0, 0, "IDLE", "IDLE")
    assert sim.onvif_calls[-1] == ("CAM-002", "GetStatus")


async def test_optional_fields_can_be_left_out(sim, status):
    sim.options.onvif_omit = {"move_status", "zoom"}
    now = await status()
    assert (now.MoveStatus, now.Position.Zoom, now.Position.PanTilt.x) == (None, None, 0)
    sim.options.onvif_omit = {"position", "pan_tilt"}
    now = await status()
    assert (now.Position, now.MoveStatus.PanTilt, now.MoveStatus.Zoom) == (None, None, "IDLE")


async def test_capabilities_name_the_ptz_service(sim):
    async with connect(sim) as camera:
        capabilities = await camera.get_capabilities()
    assert capabilities["PTZ"]["XAddr"] == sim.onvif_url("CAM-002").replace("device_", "ptz_")


async def test_a_wrong_password_is_refused(sim):
    async with connect(sim, "wrong") as camera:
        with pytest.raises(zeep.exceptions.Fault, match="NotAuthorized"):
            await camera.update_xaddrs()


@pytest.mark.parametrize("must_match", [False, True])
async def test_whether_a_stop_must_match_its_start_is_a_switch(api, sim, must_match):
    sim.options.camera_stop_must_match = must_match
    await api.data("cameraCtrl", **RIGHT, value=1)
    await api.data("cameraCtrl", **RIGHT | {"command": 1}, value=0)
    assert sim.station.cameras["CAM-002"].turning is must_match
