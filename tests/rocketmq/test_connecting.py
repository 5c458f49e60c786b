"""Settings, and servers that are no working RocketMQ. Needs no Java."""

import asyncio
import contextlib
import json
import socket

import pytest

from gateway.rocketmq import RocketMQError
from gateway.rocketmq.source import Address

from .watching import consumer, consuming, probed, until
from .wire import json_frame, route


async def read_header(reader):
    data = await reader.readexactly(int.from_bytes(await reader.readexactly(4)))
    return json.loads(data[4 : 4 + int.from_bytes(data[:4])])


def sized(frame):
    return len(frame).to_bytes(4) + frame


@contextlib.asynccontextmanager
async def answering(answer):
    """A server that sends `answer` after the first request. Yields its address and the headers it gets."""
    headers, handlers = [], []

    async def serve(reader, writer):
        handlers.append(asyncio.current_task())
        with contextlib.closing(writer), contextlib.suppress(EOFError, OSError):
            headers.append(await read_header(reader))
            writer.write(answer)
            while True:
                headers.append(await read_header(reader))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", headers
        await asyncio.gather(*handlers)


@pytest.fixture
def closed_port():
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"name_servers": " ; "}, "no NameServer"),
        ({"name_servers": "http://localhost:9876"}, "host:port"),
        ({"name_servers": "localhost:98765"}, "host:port"),
        ({"name_servers": "localhost:1 localhost:2"}, "host:port"),
        ({"broker_address": "localhost:x"}, "host:port"),
        ({"name_servers": "fd00::5:9000"}, r"ambiguous: write \[fd00::5\]:9000 or \[fd00::5:9000\]"),
        ({"name_servers": "fd00::5:98765"}, "host:port"),
        ({"group": "my.group"}, "group"),
        ({"tags": ["a || b"]}, "each tag"),
        ({"access_key": "alone"}, "secret key"),
        ({"start": "last"}, "start"),
        ({"reconnect": (0, 30)}, "above 0"),
    ],
)
def test_a_bad_setting_is_named(settings, named):
    good = {"name_servers": "localhost:9876", "group": "g", "topic": "t", "tags": ["a"]}
    with pytest.raises(ValueError, match=named):
        consumer(**good | settings, handle=print, on_status=print)


@pytest.mark.parametrize(
    ("text", "host", "port"),
    [
        ("[fd00::5]:1", "fd00::5", 1),
        ("[fd00::5]", "fd00::5", 9876),
        ("fd00::5", "fd00::5", 9876),
        ("::1", "::1", 9876),
        ("fd00::5:9876", "fd00::5", 9876),
        ("FD00::5：19876", "fd00::5", 19876),
        ("fd00:0:0:0:0:0:0:5:1", "fd00:0:0:0:0:0:0:5", 1),
        ("fe80::5%eth0:1", "fe80::5%eth0", 1),
    ],
)
def test_an_ipv6_address_needs_no_brackets_where_it_has_one_meaning(text, host, port):
    assert Address.parse(text, 9876) == Address(host, port)


@pytest.mark.parametrize("form", ["{0};{1}", " {0} , {1}; ", "{0}；{1}"])
async def test_name_servers_are_tried_in_turn_however_they_are_listed(form, closed_port):
    async with answering(sized(json_frame(route(f'{{0:"{closed_port}"}}')))) as (address, _):
        report = await probed(form.format(closed_port, address), "g", "t")
    [error] = report.errors
    assert (report.queue_count, report.backlog) == (4, None) and f"cannot connect to {closed_port}" in error


async def test_a_name_server_that_lacks_the_topic_does_not_hide_one_that_has_it(closed_port):
    async with (
        answering(sized(json_frame(code=17))) as (fresh, _),
        answering(sized(json_frame(route(f'{{0:"{closed_port}"}}')))) as (informed, _),
    ):
        assert (await probed(f"{fresh};{informed}", "g", "t")).queue_count == 4


async def test_the_broker_address_replaces_the_advertised_one(closed_port):
    async with (
        answering(sized(json_frame(route(f'{{0:"{closed_port}"}}')))) as (name_server, _),
        answering(sized(json_frame(code=16))) as (broker, _),
        consuming(name_server, "g", "t", broker_address=broker) as seen,
    ):
        await seen.status("error", f"{broker} answered request 34 with code 16: no permission")


async def test_another_protocol_is_named_as_such():
    async with answering(b"HTTP/1.1 400 Bad Request\r\n\r\n") as (address, _):
        with pytest.raises(RocketMQError, match="does not speak RocketMQ"):
            await probed(address, "g", "t")


async def test_a_silent_server_times_out():
    async with answering(b"") as (address, _):
        with pytest.raises(RocketMQError, match=r"did not answer|timed out"):
            await probed(address, "g", "t", timeout=0.2)


async def test_a_servers_own_requests_are_declined_unless_one_way():
    requests = sized(json_frame(code=220, flag=2, opaque=8)) + sized(json_frame(code=307, flag=0, opaque=9))
    async with answering(requests) as (address, headers), consuming(address, "g", "t"):
        await until(lambda: len(headers) >= 2)
    assert [(h["code"], h["flag"], h["opaque"]) for h in headers[1:]] == [(3, 1, 9)]


async def test_pauses_double_up_to_the_longest_even_if_on_status_raises(closed_port, monkeypatch):
    pauses, statuses = [], []

    async def sleep(seconds):
        pauses.append(seconds)
        if len(pauses) == 7:
            raise asyncio.CancelledError

    def on_status(status, detail):
        statuses.append((status, detail.partition(closed_port)[0]))
        raise RuntimeError

    monkeypatch.setattr(asyncio, "sleep", sleep)
    with pytest.raises(asyncio.CancelledError):
        await consumer(closed_port, "g", "t", [], handle=print, on_status=on_status).run()
    assert pauses == [1, 2, 4, 8, 16, 30, 30]
    assert statuses == [
        ("connecting", ""),
        ("connecting", "NameServer: cannot connect to "),
        ("disconnected", ""),
    ]
