"""What a confirmer is given for each scripted answer of the platform."""

import pytest

from confirmers import NoEvidence, Refused
from confirmers.settings import ConfirmSettings
from gateway.commands.ports import Lane
from gateway.platform.cameras import Cameras
from gateway.platform.site import PlatformSite, Reads


@pytest.fixture
async def platform_site(platform):
    reads = Reads(platform, 2)
    yield PlatformSite(reads, Cameras({}), Lane.BACKGROUND, ConfirmSettings())
    await reads.close()


@pytest.mark.parametrize(
    ("body", "data"),
    [('{"success":true,"code":200,"data":[1]}', [1]), ('{"success":"true","code":"200"}', None)],
)
async def test_a_success_gives_its_data(platform_site, script, body, data):
    script.answer("time", body)
    assert await platform_site.query("time") == data


@pytest.mark.parametrize(
    ("status", "body", "kind", "words"),
    [
        (200, '{"success":false,"code":5,"msg":"private"}', Refused, "failure envelope"),
        (200, '{"success":true,"code":5,"msg":"private"}', NoEvidence, "neither success nor failure"),
        (200, '{"data":"private"}', NoEvidence, "neither success nor failure"),
        (200, "<html>private", NoEvidence, "not a JSON object"),
        (404, '{"success":false,"code":5,"msg":"private"}', NoEvidence, "HTTP 404"),
    ],
)
async def test_anything_else_is_no_evidence_and_is_not_quoted(
    platform_site, script, status, body, kind, words
):
    script.answer("time", body, status=status)
    with pytest.raises(NoEvidence, match=words) as error:
        await platform_site.query("time")
    assert error.type is kind
    assert "private" not in str(error.value)


@pytest.mark.parametrize(
    ("operation", "fields", "words"),
    [
        ("issue", {"taskCode": "TM-001"}, "not one of the platform's queries"),
        ("result/resource", {"filePath": "a", "type": 1}, "not one of the platform's queries"),
        ("noSuchThing", {}, "not one of the platform's queries"),
        ("dogPos", {}, "dogCode"),
    ],
)
async def test_only_a_valid_query_is_sent(platform_site, script, operation, fields, words):
    with pytest.raises(NoEvidence, match=words):
        await platform_site.query(operation, **fields)
    assert script.requests == {}


@pytest.mark.parametrize(
    ("url", "public"),
    [
        ("rtsp://cam/1", "rtsp://cam/1"),
        ("rtsp://admin:p@ss/w0rd@cam:554/1", "rtsp://cam:554/1"),
        ("admin:other@cam/1", "cam/1"),
        ("rtsp://cam/live?channel=1&k=abc&subtype=0#abc", "rtsp://cam/live?channel=1&subtype=0"),
        ("rtsp://cam/live?pwd=a@b", None),
        ("rtsp://cam/user=admin_password=abc_channel=1", None),
        ("rtsp://cam/hunter%32/1", None),
    ],
)
async def test_a_camera_is_listed_without_its_login(platform_site, script, url, public):
    camera = {"code": "CAM-001", "password": "hunter2", "streamUrl": url}
    script.answer("streamPage", payload={"success": True, "code": 200, "data": {"records": [camera]}})
    assert await platform_site.query("streamPage") == {"records": [{"code": "CAM-001", "streamUrl": public}]}
