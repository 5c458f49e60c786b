"""Events on a WebSocket."""

import asyncio
import socket

import aiohttp
import pytest

from gateway.store.tokens import revoke_tokens
from tests.events.support import alarms, numbers_of, page, remove_through
from tests.site import ISSUE, eventually


def connect(site, caller="reader", autoping=True, **query):
    headers = {"X-Access-Token": site.tokens[caller]}
    return site.http.ws_connect(f"{site.url}/v1/events/ws", headers=headers, params=query, autoping=autoping)


async def close_code(ws):
    async for _ in ws:
        pass
    return ws.close_code


async def test_it_sends_what_has_waited_and_then_what_happens(site):
    await alarms(site, range(300))
    async with connect(site, type="robot.alarm,ledger.*") as ws:
        await site.call(*ISSUE, key="not for a reader")
        await alarms(site, range(300, 310))
        got = [await ws.receive_json() for _ in range(310)]
    assert got == (await page(site, type="robot.alarm", limit=1000))["items"]


@pytest.mark.parametrize(("query", "status"), [({"after": "99999"}, 410), ({"type": "nothing"}, 400)])
async def test_a_bad_request_is_refused_before_the_upgrade(site, query, status):
    with pytest.raises(aiohttp.WSServerHandshakeError) as refused:
        await connect(site, **query)
    assert refused.value.status == status


async def test_a_plain_request_is_told_where_to_go(site):
    reply = await site.get("/v1/events/ws")
    assert (reply.status, reply.json["errors"][0]["field"]) == (400, "Upgrade")


@pytest.mark.real_polling
async def test_it_closes_when_its_token_is_revoked(site):
    async with connect(site) as ws:
        await revoke_tokens(site.gateway.database, "reader")
        assert await close_code(ws) == 4401


async def test_it_closes_at_shutdown(site):
    async with connect(site) as ws:
        code, _ = await asyncio.gather(close_code(ws), site.stop())
    assert code == 1001


async def test_pings_carry_the_cursor_and_a_silent_caller_is_dropped(site):
    await alarms(site, [1])
    newest = (await page(site))["nextCursor"]
    async with connect(site, autoping=False, type="task.route", after="now") as ws:
        ping = await ws.receive()
        assert (ping.type, ping.data) == (aiohttp.WSMsgType.PING, f"cursor={newest}".encode())
        assert await close_code(ws) == 4408


async def test_a_caller_that_answers_pings_stays(site):
    async with connect(site, autoping=False, type="robot.alarm") as ws:
        for _ in range(18):
            await ws.pong((await ws.receive()).data)
        await alarms(site, [1])
        while (message := await ws.receive()).type is aiohttp.WSMsgType.PING:
            pass
        assert numbers_of([message.json()]) == [1]


async def stalled(site):
    """A socket whose caller reads nothing after the handshake."""
    raw = socket.socket()
    raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    raw.connect(("127.0.0.1", int(site.url.rpartition(":")[2])))
    reader, writer = await asyncio.open_connection(sock=raw, limit=1024)
    writer.write(
        f"GET /v1/events/ws?type=robot.alarm HTTP/1.1\r\nHost: gateway\r\nX-Access-Token: {site.tokens['other']}\r\n"
        "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
        "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n".encode()
    )
    assert b" 101 " in await reader.readuntil(b"\r\n\r\n")
    return reader, writer


@pytest.mark.real_polling
async def test_a_stalled_caller_holds_up_nobody_and_is_not_buffered_for(site, monkeypatch, logs):
    transports, prepare = [], aiohttp.web.WebSocketResponse.prepare

    def noting(response, request):
        transports.append(request.transport)
        return prepare(response, request)

    monkeypatch.setattr(aiohttp.web.WebSocketResponse, "prepare", noting)
    _, writer = await stalled(site)
    try:
        async with connect(site, type="robot.alarm") as ws:
            await alarms(site, range(160), "x" * 100_000)
            assert numbers_of([await ws.receive_json() for _ in range(160)]) == list(range(160))
        assert (await site.call(*ISSUE, key="k")).outcome == "succeeded"
        assert 0 < transports[0].get_write_buffer_size() < 1_000_000

        await revoke_tokens(site.gateway.database, "other")
        await eventually(lambda: b'"closed":"TOKEN_INVALID"' in logs.getvalue())
        assert transports[0].get_write_buffer_size() == 0
    finally:
        writer.close()


async def test_a_caller_that_falls_out_of_the_log_is_told(site):
    reader, writer = await stalled(site)
    try:
        await alarms(site, range(160), "x" * 100_000)
        await remove_through(site, (await page(site, after="now"))["nextCursor"])
        tail = b""
        while not tail.endswith(b"CURSOR_GONE"):
            data = await reader.read(1 << 20)
            assert data, "it closed without saying why"
            tail = (tail + data)[-20:]
        assert tail.endswith((4410).to_bytes(2) + b"CURSOR_GONE")
    finally:
        writer.close()


async def test_callers_that_leave_during_a_read_cost_no_connection_to_the_database(site, logs):
    await alarms(site, range(600))
    for n in range(60):
        async with connect(site, after=str(n + 1)):
            pass
    await eventually(lambda: logs.getvalue().count(b'"operation":"streamEvents"') == 60)
    assert site.gateway.database._reads.pool.checkedout() <= 1, "only the tokens' refresh may hold one"
    assert b'"level":"error"' not in logs.getvalue()
    assert len((await page(site, type="robot.alarm", limit=1000))["items"]) == 600
