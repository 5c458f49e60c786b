"""Against ipycam, an ONVIF server that shares no code with this project. `.ci/onvif/run` runs these."""

import asyncio
import os
import sys

import aiohttp
import pytest

from confirmers import Case, Command, Finding, NoEvidence
from confirmers.camera import CameraConfirmer
from confirmers.settings import ConfirmSettings
from gateway.platform.cameras import Cameras
from gateway.settings import CameraSettings

pytestmark = pytest.mark.skipif("IPYCAM_PATH" not in os.environ, reason="run .ci/onvif/run")

# Its ONVIF and control routes only: no discovery, and no video.
SERVER = """
from ipycam import CameraConfig, IPCamera, IPCameraHTTPHandler
from ipycam.camera import ReusableThreadingTCPServer

server = ReusableThreadingTCPServer(("127.0.0.1", 0), IPCameraHTTPHandler)
port = server.server_address[1]
config = CameraConfig(local_ip="127.0.0.1", onvif_port=port, username="viewer", password="lens-cap")
IPCameraHTTPHandler.camera = IPCamera(config)
print(port, flush=True)
server.serve_forever()
"""


class Ipycam:
    """The camera as a confirmer's `Site`, and its own control route to move it by."""

    settings = ConfirmSettings(sample_gap=0.3, ptz={"CAM": {"home": {"pan": 0, "tilt": 0, "zoom": 0}}})

    def __init__(self, url):
        self.url = url
        self.cameras = Cameras({"CAM": CameraSettings(onvif_url=url, username="viewer", password="lens-cap")})
        self.camera = self.cameras.status

    async def do(self, action, **speeds):
        url = self.url.replace("//", "//viewer:lens-cap@") + "/api/ptz"
        async with aiohttp.request("POST", url, json={"action": action, **speeds}) as answer:
            return await answer.json()

    async def judge(self, command, baseline=None):
        return (await CameraConfirmer().judge(Case(command, baseline, age=5, quiet=True), self)).finding


@pytest.fixture
async def ipycam(tmp_path):
    env = {**os.environ, "PYTHONPATH": os.environ["IPYCAM_PATH"]}
    server = await asyncio.create_subprocess_exec(
        sys.executable, "-c", SERVER, stdout=asyncio.subprocess.PIPE, env=env, cwd=tmp_path
    )
    try:
        camera = Ipycam(f"http://127.0.0.1:{int(await server.stdout.readline())}")
        yield camera
        await camera.cameras.close()
    finally:
        server.kill()
        await server.communicate()


def pan_right(value):
    return Command.of("cameraCtrl", {"cameraCode": "CAM", "ctrlType": 3, "command": 4, "value": value})


async def test_the_pose_is_read(ipycam):
    await ipycam.do("zoom_to", value=0.25)
    status = await ipycam.camera("CAM")
    assert (status.pan, status.tilt, status.zoom) == (0, 0, 0.25)


async def test_a_wrong_password_is_named(ipycam):
    cameras = Cameras({"CAM": CameraSettings(onvif_url=ipycam.url, username="viewer", password="other")})
    with pytest.raises(NoEvidence, match="refused the username or password"):
        await cameras.status("CAM")
    await cameras.close()


async def test_a_start_a_stop_and_a_reset_are_judged(ipycam):
    """ipycam's `MoveStatus` is neither IDLE nor MOVING, so a start without effect goes to a person."""
    start, stop, reset = pan_right(1), pan_right(0), Command.of("ptzReset", {"cameraCode": "CAM"})
    baseline = await CameraConfirmer().baseline(start, ipycam)
    assert await ipycam.judge(start, baseline) is Finding.ASK_PERSON

    await ipycam.do("move", pan=0.05)
    assert await ipycam.judge(start, baseline) is Finding.APPLIED
    assert await ipycam.judge(stop) is Finding.NOT_APPLIED

    await ipycam.do("stop")
    assert await ipycam.judge(stop) is Finding.APPLIED

    baseline = await CameraConfirmer().baseline(reset, ipycam)
    assert await ipycam.judge(reset, baseline) is Finding.NOT_APPLIED
    await ipycam.do("home")
    assert await ipycam.judge(reset, baseline) is Finding.APPLIED
