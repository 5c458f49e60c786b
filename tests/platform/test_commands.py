"""A command's way to the platform, at a real socket: what is written, and when."""

import asyncio
import socket

import pytest

from gateway.commands.ports import HeldBack
from policies.command import Command
from tests.platform.test_wire import TOKEN, UTF8, client_of, send
from tests.platform.wire import answering, http, raw_server

ISSUE = Command.of("issue", {"taskCode": "TM-001"})


class Listener:
    """A server that reads only when the test tells it to, so that the event loop need not turn."""

    async def __aenter__(self):
        self._socket = socket.create_server(("127.0.0.1", 0))
        self._socket.settimeout(5)
        self.host = f"127.0.0.1:{self._socket.getsockname()[1]}"
        return f"http://{self.host}/web"

    async def __aexit__(self, *_):
        self._socket.close()

    def take(self):
        """What the next connection has sent so far. It is then closed."""
        with self._socket.accept()[0] as connection:
            connection.setblocking(False)
            return connection.recv(65536)


async def test_the_request_has_left_before_anything_else_can_follow_the_gate():
    listener, taken, loop = Listener(), [], asyncio.get_running_loop()

    def gate():
        loop.call_soon(lambda: taken.append(listener.take()))

    async with client_of(listener) as platform:
        for request_id in ("first", "第二"):
            delivery = await platform.send(ISSUE, request_id, gate, connect_within=5, listen=5)
            assert delivery.code == "CONNECTION_LOST"
            head, _, body = taken.pop().decode().partition("\r\n\r\n")
            line, *headers = head.split("\r\n")
            assert (line, body) == ("POST /web/remoteApi/issue HTTP/1.1", '{"taskCode":"TM-001"}')
            assert sorted(headers) == [
                "Accept-Encoding: identity",
                "Accept: application/json",
                "Connection: close",
                f"Content-Length: {len(body)}",
                "Content-Type: application/json; charset=utf-8",
                f"Host: {listener.host}",
                "User-Agent: station-gateway",
                f"X-Access-Token: {TOKEN}",
                f"X-Request-Id: {request_id}",
            ]


async def test_a_command_that_is_held_back_writes_nothing_to_its_connection():
    def gate():
        raise HeldBack("EXPIRED")

    async with client_of(listener := Listener()) as platform:
        assert (await platform.send(ISSUE, "id", gate, connect_within=5, listen=5)).code == "EXPIRED"
        await asyncio.sleep(0)
        assert listener.take() == b""


async def test_each_command_has_a_connection_of_its_own_though_the_platform_would_keep_it():
    peers = set()

    async def answer(writer):
        peers.add(writer)
        writer.write(http(UTF8, "Connection: keep-alive"))

    async with client_of(raw_server(answer)) as platform:
        assert [(await send(platform)).code for _ in range(3)] == [None] * 3
    assert len(peers) == 3


async def test_an_interim_answer_is_passed_over():
    async with client_of(answering(b"HTTP/1.1 102 Processing\r\n\r\n" + http(UTF8))) as platform:
        assert (await send(platform)).envelope["data"] == "TE-1"


@pytest.mark.parametrize("part", [b"", http(UTF8)[:20], http(UTF8)[:-1]])
async def test_a_reply_that_stalls_is_given_up(part):
    async def answer(writer):
        writer.write(part)

    async with client_of(raw_server(answer)) as platform:
        delivery = await platform.send(ISSUE, "id", lambda: None, connect_within=5, listen=0.05)
    assert delivery.code == "REPLY_TIMEOUT"


async def test_a_reply_that_trickles_is_given_up_though_it_never_stalls():
    async def answer(writer):
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")
        while not writer.is_closing():
            writer.write(b" ")
            await asyncio.sleep(0.02)

    async with client_of(raw_server(answer)) as platform:
        delivery = await platform.send(ISSUE, "id", lambda: None, connect_within=0.4, listen=0.1)
        assert (delivery.code, asyncio.current_task().cancelling()) == ("REPLY_TIMEOUT", 0)


async def test_a_header_cannot_add_lines_to_the_request():
    async with client_of(Listener()) as platform:
        with pytest.raises(ValueError, match="injection"):
            await platform.send(ISSUE, "id\r\nX-More: 1", pytest.fail, connect_within=5, listen=5)


@pytest.mark.parametrize(
    ("addresses", "code"),
    [
        (["127.0.0.1"], None),
        (["127.0.0.2", "127.0.0.1"], None),
        (["127.0.0.2"], "PLATFORM_UNREACHABLE"),
        (["127.0.0.2", "127.0.0.3"], "PLATFORM_UNREACHABLE"),
    ],
)
async def test_any_address_of_the_platforms_name_will_do(monkeypatch, addresses, code):
    async def resolve(_, host, port, traces=None):
        return [{"host": address, "port": port} for address in addresses]

    monkeypatch.setattr("aiohttp.TCPConnector._resolve_host", resolve)
    async with client_of(answering(http(UTF8))) as platform:
        assert (await send(platform)).code == code
