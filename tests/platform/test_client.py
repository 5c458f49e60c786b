"""What the platform's client makes of scripted answers, and which calls it refuses to make."""

import pytest

from gateway.platform.errors import HttpError, Unreadable
from policies.catalogue import OPERATIONS, Kind
from policies.command import Command

FILE = {"filePath": "map/DOG-001.bin", "type": 1}


@pytest.fixture
def kept(platform, script):
    """What the ledger may keep of a command's envelope."""

    async def send(**envelope):
        script.answer("issue", payload=envelope)
        command = Command.of("issue", {"taskCode": "TM-001"})
        return (await platform.send(command, "id", lambda: None, connect_within=1, listen=1)).envelope

    return send


@pytest.mark.parametrize(
    ("message", "redacted"),
    [
        ("机器人离线", "机器人离线"),
        ("the-app-key, the-secret-key", "<redacted>, <redacted>"),
        ('{"accessToken": "a b", "n": 1}', '{"accessToken": <redacted>, "n": 1}'),
        ("/x?sign=abc&n=1", "/x?sign=<redacted>&n=1"),
        ("Authorization: Bearer abc refused", "Authorization: <redacted> refused"),
        ("password='never closed", "password=<redacted>"),
        ("a\0b", "ab"),
        pytest.param("x" * 495 + "the-secret-key", "x" * 495 + "<reda", id="a credential across the cut"),
        ({"password": "abc"}, None),
    ],
)
async def test_a_message_is_kept_without_secrets(kept, message, redacted):
    assert (await kept(success=False, code=1, msg=message))["msg"] == redacted


@pytest.mark.parametrize(
    ("data", "code"),
    [(" TE-1 ", "TE-1"), (7, "7"), ("", None), (True, None), (1.5, None), (["TE-1"], None), ("a\nb", None),
     pytest.param("x" * 1000, None, id="too long")],
)  # fmt: skip
async def test_data_is_kept_only_if_it_can_be_a_code(kept, data, code):
    envelope = await kept(success=True, code=200, data=data, debug="dropped")
    assert envelope == {"success": True, "code": 200, "msg": None, "data": code}


@pytest.mark.parametrize(("given", "code"), [("-5", -5), ("E5", None), ("9" * 19, None), (None, None)])
async def test_a_refusal_keeps_a_code_that_is_a_number_and_no_data(kept, given, code):
    envelope = await kept(success=False, code=given, data="TE-1")
    assert (envelope["code"], envelope["data"]) == (code, None)


@pytest.mark.parametrize(
    ("status", "hint"), [(302, True), (401, True), (403, True), (404, False), (500, True), (502, False)]
)
async def test_an_http_error_outweighs_its_body_and_may_point_to_credentials(platform, script, status, hint):
    script.answer("time", payload={"success": True, "code": 200}, status=status)
    with pytest.raises(HttpError) as error:
        await platform.query("time", {}, "id")
    assert (error.value.status, "credentials" in str(error.value)) == (status, hint)


@pytest.mark.parametrize("content_type", ["application/json; charset=utf-8", "application/problem+json"])
async def test_json_in_place_of_a_file_is_a_reply(platform, script, content_type):
    script.answer("result/resource", '{"success":false}', content_type=content_type)
    assert (await platform.download(FILE, "id", sink=None)).body == b'{"success":false}'


async def test_a_web_page_in_place_of_a_file_is_not_passed_on(platform, script):
    script.answer("result/resource", "<html>", content_type="text/html", headers={"Content-Length": "6"})
    with pytest.raises(Unreadable, match="neither a file nor an envelope"):
        await platform.download(FILE, "id", sink=None)


@pytest.mark.parametrize(
    "data",
    [b'"\xff"', b'"a\nb"', b"[1,]", b"01", b"NaN", b'"\\x"', b"[" * 5000 + b"]" * 5000],
    ids=lambda data: repr(data[:8]),
)
async def test_a_flaw_anywhere_in_a_reply_makes_it_unreadable(platform, script, data):
    script.answer("time", b'{"success":true,"code":200,"data":%s}' % data)
    with pytest.raises(Unreadable):
        await platform.query("time", {}, "id")


async def test_only_a_query_can_be_sent_as_one(platform, script):
    for path in (path for path, operation in OPERATIONS.items() if operation.kind is not Kind.QUERY):
        for call in (platform.query, platform.read):
            with pytest.raises(ValueError, match="is not a query"):
                await call(path, {}, "id")
    assert (script.requests, platform.callers_waiting) == ({}, 0)
