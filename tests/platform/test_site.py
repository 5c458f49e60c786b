"""What a confirmer is given for each scripted answer of the platform."""

import asyncio

import pytest

from confirmers import NoEvidence, Refused
from confirmers.reads import parse
from confirmers.settings import ConfirmSettings
from gateway.commands.ports import Lane
from gateway.platform.camera_secrets import without_camera_secrets
from gateway.platform.cameras import Cameras
from gateway.platform.site import PlatformSite, Reads
from gateway.settings import LimitSettings
from policies.records import StateItem

HARMLESS = [
    "w=640&h=480&bitrate=2048000&id=34020000001320000001&mode=realTime&type=mainStream",
    "videocodec=h264&resolution=1920x1080&fps=25&audio=0&videokeyframeinterval=30",
    "transportmode=unicast&profile=Profile_1",
    "profileToken=MediaProfile000&streamprofile=Quality",
    "app=live&stream=34020000001320000001_34020000001310000001&vhost=__defaultVhost__",
    "starttime=20260302T080000Z&endtime=2026_03_02_09_00_00",
    "src=%E5%8C%97%E9%97%A8&rtsp_transport=tcp&bitrate=512k&multicast&video=",
]
SECRET = [
    *(
        "streamToken=eyJhbGci.e30.x",
        "deviceToken=0f8a7c6e",
        "app_token=abc",
        "mima=Admin_123",
        "admin:Admin123",
    ),
    *("token=abc", "wsSecret=1", "auth_key=1", "loginpas=abc", "user=admin", "%70wd=abc", "code=ABCDEF"),
    *("play=0f8a7c6e5d4b3a29", "play=xK9fQ2", "play=123456", "0f8a7c6e5d4b3a29", "play=YWRtaW46eA=="),
    *("play=hunter2", "stream=a-hunter%32", "channel=1;pwd=abc", "src=rtsp%3A%2F%2Fme%3Aabc%40cam"),
]


@pytest.fixture
async def platform_site(platform):
    reads = Reads(platform, LimitSettings(confirmation_reads=2))
    yield PlatformSite(reads, Cameras({}), Lane.BACKGROUND, ConfirmSettings())
    await reads.close()


@pytest.mark.parametrize(
    ("body", "data"),
    [('{"success":true,"code":200,"data":[1]}', [1]), ('{"success":"true","code":"200"}', None)],
)
async def test_a_success_gives_its_data(platform_site, script, body, data):
    script.answer("time", body)
    assert await platform_site.query("time") == data


async def test_confirmers_that_share_a_read_each_get_data_of_their_own(platform_site, script):
    script.answer("time", '{"success":true,"code":200,"data":[1]}')
    one, other = await asyncio.gather(platform_site.query("time"), platform_site.query("time"))
    one.clear()
    assert other == [1]


@pytest.mark.parametrize(
    ("status", "body", "kind", "words"),
    [
        (200, '{"success":false,"code":5,"msg":"private"}', Refused, "failure envelope"),
        (200, '{"code":401,"msg":"private"}', Refused, "failure envelope"),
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
        *((f"rtsp://cam/live?{query}",) * 2 for query in HARMLESS),
        *((f"rtsp://cam/live?tcp&{query}", "rtsp://cam/live?tcp") for query in SECRET),
        ("rtsp://cam/live?pwd=a@b", None),
        ("rtsp://cam/user=admin_password=abc_channel=1", None),
        ("rtsp://cam/hunter%32/1", None),
    ],
)
async def test_a_camera_is_listed_without_its_login(platform_site, script, url, public):
    camera = {"code": "CAM-001", "password": "hunter2", "streamUrl": url}
    script.answer("streamPage", payload={"success": True, "code": 200, "data": {"records": [camera]}})
    assert await platform_site.query("streamPage") == {"records": [{"code": "CAM-001", "streamUrl": public}]}


@pytest.mark.parametrize(
    ("given", "public"),
    [
        (b'{"password":"hunter2","password":null}', b'{"password":null}'),
        (b'{"streamUrl":"rtsp://a:hunter2@cam","streamUrl":"rtsp://cam"}', b'{"streamUrl":"rtsp://cam"}'),
        (b'{"data":[{"password":"hunter2"}],"data":[]}', b'{"data":[]}'),
        (b'{"password":123456,"streamUrl":"rtsp://cam/123456"}', b'{"streamUrl":null}'),
        (b'{"password":"x","n":[35.60,1e999,%s]}' % (b"9" * 30), b'{"n":[35.60,1e999,%s]}' % (b"9" * 30)),
        (rb'{"password":"x","name":"\ud83d"}', '{"name":"\ufffd"}'.encode()),
        (b'{ "password": "", "n": 1.0 }', b'{ "password": "", "n": 1.0 }'),
    ],
)
def test_unusual_json_hides_no_camera_password_and_keeps_its_numbers(given, public):
    assert without_camera_secrets(given) == public


@pytest.mark.parametrize(("value", "text"), [("true", "true"), ("7", "7"), ("9" * 30, "9" * 30)])
async def test_any_scalar_is_read_where_text_belongs(platform_site, script, value, text):
    script.answer("time", f'{{"success":true,"code":200,"data":{{"value":{value},"alarm":false}}}}')
    item = parse(StateItem, await platform_site.query("time"), "time")
    assert (item.value, item.alarm) == (text, False)
