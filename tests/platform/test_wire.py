"""Replies as a Java service writes them, and connections as a platform leaves them, at a real socket."""

import asyncio
import contextlib
import gzip
import json
import zlib

import pytest

from gateway.clock import Clock
from gateway.platform.client import Platform
from gateway.platform.errors import ConnectionLost, Unreadable
from gateway.settings import LimitSettings, PlatformSettings
from gateway.telemetry import Metrics, Tracing
from policies.command import Command
from tests.platform.wire import answering, http, raw_server, reset

TOKEN = "hush7Q-token"
TEXT = f'{{"success":true,"code":200,"msg":"成功😀 {TOKEN}","data":"TE-1"}}'
UTF8 = TEXT.encode()
FILE = {"filePath": "map/a.bin", "type": 1}
FILE_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/octet-stream\r\n\r\n"


@contextlib.asynccontextmanager
async def client_of(server):
    async with server as url:
        settings = PlatformSettings(url=url, access_token=TOKEN)
        platform = Platform(settings, LimitSettings(), Clock(), Tracing(), Metrics())
        try:
            yield platform
        finally:
            await platform.close()


def send(platform):
    command = Command.of("issue", {"taskCode": "TM-001"})
    return platform.send(command, "id", lambda: None, connect_within=5, listen=5)


def with_member(member):
    return http(b"{" + member + b"," + UTF8[1:])


UNICODE = ("utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "utf-32-be", "utf-32-le")
READABLE = {
    **{name: http(TEXT.encode(name)) for name in UNICODE},
    "GB18030": http(TEXT.encode("gb18030"), "Content-Type: application/json;charset=GB18030"),
    "UTF-8 labelled otherwise": http(UTF8, "Content-Type: text/html;charset=ISO-8859-1"),
    "an unknown label": http(UTF8, "Content-Type: application/json;charset=nothing"),
    "Java's modified UTF-8": http(TEXT.replace("😀", "\ud83d\ude00").encode(errors="surrogatepass")),
    "escapes": http(json.dumps(json.loads(TEXT)).encode("utf-16")),
    "half a character": with_member(rb'"x":"\ud83d \uDE00 \\ud83d"'),
    "half a character, raw": with_member(b'"x":"\xed\xa0\xbd"'),
    "big numbers": with_member(b'"x":[1e999,' + b"9" * 999 + b"]"),
    "a name twice": with_member(f'"msg":"{TOKEN}","code":500'.encode()),
    "blank lines first": http(b"\xef\xbb\xbf\r\n " + UTF8),
    "an error page after it": http(UTF8 + f'{{"success":false,"msg":"{TOKEN}"}}<p>{TOKEN}'.encode()),
    "gzip": http(gzip.compress(UTF8), "Content-Encoding: gzip"),
    "GZIP": http(gzip.compress(UTF8), "Content-Encoding: GZIP"),
    "deflate": http(zlib.compress(UTF8), "Content-Encoding: deflate"),
    "no length": b"HTTP/1.0 200\r\n\r\n" + UTF8,
    "an interim answer": b"HTTP/1.1 100 Continue\r\n\r\n" + http(UTF8),
    "a large cookie": http(UTF8, "Set-Cookie: a=" + "b" * 20_000),
    "many headers": http(UTF8, *(f"X-{n}: 1" for n in range(300))),
    "a header twice": http(UTF8, *["Content-Type: application/json", "Server: x"] * 2),
}


@pytest.mark.parametrize("form", READABLE)
async def test_each_form_is_read_masked_and_relayed_in_utf8(form):
    async with client_of(answering(READABLE[form])) as platform:
        delivery, reply = await send(platform), await platform.query("time", {}, "id")
    expected = {"success": True, "code": 200, "msg": "成功😀 <redacted>", "data": "TE-1"}
    assert (delivery.envelope, reply.success, reply.body) == (expected, True, delivery.body)
    assert expected.items() <= json.loads(reply.body.decode()).items()
    assert TOKEN.encode() not in reply.body


async def test_what_is_kept_has_all_its_digits_and_only_whole_characters():
    body = rb'{"success":true,"code":200,"msg":"a\ud83d","data":123456789012345678901234567890}'
    async with client_of(answering(http(body))) as platform:
        delivery = await send(platform)
    assert (delivery.envelope["msg"], delivery.envelope["data"]) == ("a\ufffd", "1234567890" * 3)
    assert delivery.body == body


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(TEXT.encode("gb18030"), id="a charset that is not named"),
        pytest.param(b'{"success":false,"code":401}' + UTF8, id="a failure and then a success"),
        pytest.param(b'{"success":true,"code":200,"data":NaN}', id="NaN"),
        pytest.param(b'{"data":' + b"[" * 100_000, id="endless nesting"),
        pytest.param(TEXT.encode("utf-16")[:-3], id="cut short"),
    ],
)
async def test_what_cannot_be_read_with_certainty_is_unreadable(body):
    async with client_of(answering(http(body))) as platform:
        assert (await send(platform)).code == "UNREADABLE_REPLY"
        with pytest.raises(Unreadable):
            await platform.query("time", {}, "id")


class Collected(bytearray):
    """A download's sink."""

    async def start(self, length):
        pass

    async def write(self, piece):
        self.extend(piece)


@pytest.mark.parametrize("path", ["time", "result/resource"])
async def test_after_a_restart_the_second_attempt_takes_no_connection_from_the_pool(path):
    """A restarted host knows nothing of its old connections, and resets each one only when it is used."""
    known, dead, resets, together = set(), set(), [], asyncio.Barrier(5)

    async def answer(writer):
        if writer in dead:
            resets.append(writer)
            reset(writer)
            return
        known.add(writer)
        if not dead:
            await together.wait()
        writer.write(http(UTF8, "Content-Type: application/json"))

    async with client_of(raw_server(answer)) as platform:

        def call():
            return platform.query(path, {}, "id") if path == "time" else platform.download(FILE, "id", None)

        await asyncio.gather(*(call() for _ in range(5)))
        dead |= known
        assert [(await call()).success for _ in range(3)] == [True] * 3
    assert (len(resets), len(known - dead)) == (1, 1)


@pytest.mark.parametrize("resets", [1, 2])
async def test_a_reset_is_not_taken_for_the_end_of_a_download_without_a_length(resets):
    sink, arrivals = Collected(), []

    async def answer(writer):
        arrivals.append(writer)
        is_cut = len(arrivals) <= resets
        writer.write(FILE_HEAD + (b"first" if is_cut else b"first second"))
        reset(writer) if is_cut else writer.close()

    async with client_of(raw_server(answer)) as platform:
        with pytest.raises(ConnectionLost) if resets == 2 else contextlib.nullcontext():
            await platform.download(FILE, "id", sink)
    assert (sink, len(arrivals)) == (b"first" if resets == 2 else b"first second", 2)
