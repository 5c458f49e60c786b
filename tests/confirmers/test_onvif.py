"""Reading a camera over ONVIF: what is asked, of whom, and what a failure gives away."""

import subprocess
import sys
from contextlib import asynccontextmanager, nullcontext

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from pydantic import ValidationError

from confirmers import CameraStatus, NoEvidence
from gateway.platform.cameras import Cameras, MissingExtra
from gateway.settings import CameraSettings
from gateway.simulator import Options, Simulator

CAM = "CAM-001"
PASSWORD = Options().camera_password


@pytest.fixture
async def simulator():
    async with Simulator(Options()) as sim:
        yield sim


@asynccontextmanager
async def reading(url, password=PASSWORD):
    cameras = Cameras({CAM: CameraSettings(onvif_url=str(url), username="operator", password=password)})
    try:
        yield cameras
    finally:
        await cameras.close()


async def relayed(request, simulator):
    """The simulated camera's answer, which advertises its own port and not the relay's."""
    async with aiohttp.request("POST", simulator.onvif_url(CAM), data=await request.read()) as answer:
        return web.Response(status=answer.status, body=await answer.read(), content_type=answer.content_type)


async def test_it_only_reads_and_shakes_hands_once(simulator):
    simulator.station.move_camera(CAM, 0.5, -0.25, 0.75)
    async with reading(simulator.onvif_url(CAM)) as cameras:
        assert await cameras.status(CAM) == CameraStatus(0.5, -0.25, 0.75, False, False)
        simulator.station.start_camera(CAM, 4)
        assert (await cameras.status(CAM)).head_moving
        assert await cameras.status("CAM-002") is None
    asked = [operation for _, operation in simulator.onvif_calls]
    assert asked == ["GetSystemDateAndTime", "GetCapabilities", "GetProfiles", "GetStatus", "GetStatus"]


@pytest.mark.parametrize(
    ("omitted", "status"),
    [
        ({"position"}, CameraStatus(None, None, None, False, False)),
        ({"move_status"}, CameraStatus(0, 0, 0, None, None)),
        ({"pan_tilt"}, CameraStatus(None, None, 0, None, False)),
        ({"zoom"}, CameraStatus(0, 0, None, False, None)),
        ({"position", "move_status"}, CameraStatus()),
    ],
)
async def test_an_omitted_part_is_none(simulator, omitted, status):
    simulator.options.onvif_omit = omitted
    async with reading(simulator.onvif_url(CAM)) as cameras:
        assert await cameras.status(CAM) == status


async def test_the_login_is_stamped_by_the_cameras_clock(simulator):
    simulator.options.clock_offset_seconds, simulator.options.max_skew_seconds = 7200, 60
    async with reading(simulator.onvif_url(CAM)) as cameras:
        assert (await cameras.status(CAM)).pan == 0


async def test_a_clock_that_is_no_date_is_passed_over(simulator):
    simulator.options.onvif_clock = "unset"
    async with reading(simulator.onvif_url(CAM)) as cameras:
        assert (await cameras.status(CAM)).pan == 0


@pytest.mark.parametrize("media", ["media2", "none"])
async def test_without_the_media_service_the_pose_is_still_read_in_its_space(simulator, media):
    simulator.options.onvif_media, simulator.options.onvif_space = media, "profile_degrees"
    simulator.station.move_camera(CAM, 0.5, 0, 0)
    async with reading(simulator.onvif_url(CAM)) as cameras:
        assert (await cameras.status(CAM)).pan == 90


@pytest.mark.parametrize(
    ("media", "refused", "reason"),
    [
        ("media", "GetSystemDateAndTime", None),
        ("media", "GetCapabilities", None),
        ("none", "GetServices", None),
        ("none", "GetConfigurations", "set `profile`"),
        ("media", "GetProfiles", "set `profile`"),
    ],
)
async def test_a_call_that_the_camera_lacks_is_done_without_or_the_fix_is_named(
    simulator, media, refused, reason
):
    simulator.options.onvif_media = media

    async def relay(request):
        return (
            web.Response(status=404) if refused in await request.text() else await relayed(request, simulator)
        )

    async with RawTestServer(relay) as server, reading(server.make_url("/")) as cameras:
        with pytest.raises(NoEvidence, match=reason) if reason else nullcontext():
            assert (await cameras.status(CAM)).pan == 0


async def test_a_wrong_password_is_named_and_not_shown(simulator, caplog):
    caplog.set_level("DEBUG")
    async with reading(simulator.onvif_url(CAM), "hunter2") as cameras:
        with pytest.raises(NoEvidence, match=r"^the camera refused the username or password$"):
            await cameras.status(CAM)
    assert "hunter2" not in caplog.text
    assert "UsernameToken" not in caplog.text


async def test_a_camera_that_comes_back_is_read_again(simulator):
    async with reading(simulator.onvif_url(CAM)) as cameras:
        for _ in range(2):
            simulator.station.set_offline("DOG-001")
            with pytest.raises(NoEvidence, match="cannot be reached"):
                await cameras.status(CAM)
            simulator.station.set_offline("DOG-001", False)
            assert (await cameras.status(CAM)).pan == 0


async def test_an_advertised_address_lends_only_its_path(simulator):
    paths = []

    async def relay(request):
        paths.append(request.path)
        return await relayed(request, simulator)

    async with RawTestServer(relay) as server, reading(server.make_url("/")) as cameras:
        await cameras.status(CAM)
    assert paths[-2:] == ["/onvif/media_service", "/onvif/ptz_service"]
    assert len(paths) == len(simulator.onvif_calls)


async def test_a_redirect_is_not_followed(simulator):
    async def redirect(request):
        return web.Response(status=307, headers={"Location": simulator.onvif_url(CAM)})

    async with RawTestServer(redirect) as server, reading(server.make_url("/")) as cameras:
        with pytest.raises(NoEvidence, match="redirect"):
            await cameras.status(CAM)
    assert not simulator.onvif_calls


async def test_an_http_digest_challenge_is_answered(simulator):
    async def guard(request):
        if request.headers.get("Authorization", "").startswith('Digest username="operator"'):
            return await relayed(request, simulator)
        return web.Response(status=401, headers={"WWW-Authenticate": 'Digest realm="cam", nonce="1"'})

    async with RawTestServer(guard) as server, reading(server.make_url("/")) as cameras:
        assert (await cameras.status(CAM)).pan == 0


async def test_another_kind_of_server_is_no_evidence():
    async def page(request):
        return web.Response(text="<html>private words</html>", content_type="text/html")

    async with RawTestServer(page) as server, reading(server.make_url("/")) as cameras:
        with pytest.raises(NoEvidence, match="not an ONVIF status") as failure:
            await cameras.status(CAM)
    assert "private" not in str(failure.value)


@pytest.mark.parametrize("url", ["192.0.2.11", "rtsp://192.0.2.11/1", "http://admin:hunter2@192.0.2.11/"])
def test_a_bad_address_is_refused_without_being_shown(url):
    with pytest.raises(ValidationError, match="onvif_url") as failure:
        CameraSettings(onvif_url=url)
    assert "hunter2" not in str(failure.value)


def test_the_extra_is_needed_only_with_a_camera(monkeypatch):
    monkeypatch.setitem(sys.modules, "onvif", None)
    Cameras({})
    with pytest.raises(MissingExtra, match=r"pip install '\.\[onvif\]'"):
        Cameras({CAM: CameraSettings(onvif_url="http://127.0.0.1:1")})


def test_loading_the_extra_leaves_logging_alone():
    script = (
        "import logging; from gateway.platform.cameras import *;"
        "Cameras({'C': CameraSettings(onvif_url='http://127.0.0.1:1')});"
        "assert not logging.root.handlers and logging.root.level == logging.WARNING"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
