"""`async for` over events."""

import asyncio
import random
from contextlib import aclosing

import pytest
from aiohttp import web

from gateway.client import Client, CursorGone, InvalidToken, TransportError
from gateway.store.tokens import revoke_tokens
from tests.events.support import Cutter, alarms, closed_port, page, web_server
from tests.site import eventually


def client_of(site, url=None):
    return Client(url or site.url, site.tokens["reader"])


async def take(stream, count):
    async with aclosing(aiter(stream)) as events:
        return [int((await anext(events)).data["alarmCode"]) for _ in range(count)]


async def test_cut_20_times_it_sees_each_event_once_and_in_order(site):
    chance, statuses, errors, total = random.Random(3), [], [], 1000

    async def publish():
        for start in range(0, total, 10):
            await alarms(site, range(start, start + 10))

    async with Cutter(site) as proxy, client_of(site, proxy.url) as client:
        proxy.budget = lambda: chance.randrange(1500, 8000) if statuses.count("reconnecting") < 20 else None
        stream = client.events(None, "robot.alarm", on_status=statuses.append, on_error=errors.append)
        seen, _ = await asyncio.gather(take(stream, total), publish())

    assert seen == list(range(total))
    assert statuses[:3] + statuses[-2:] == [
        "connecting",
        "connected",
        "reconnecting",
        "connected",
        "disconnected",
    ]
    assert statuses.count("reconnecting") >= 20
    assert {type(error) for error in errors} == {TransportError}


async def test_from_now_it_misses_nothing_across_a_restart_before_its_first_event(site):
    await alarms(site, [1])
    away, back = asyncio.Event(), asyncio.Event()

    async def on_status(status):
        if status == "reconnecting":
            away.set()
            await back.wait()

    async with Cutter(site) as proxy, client_of(site, proxy.url) as client:
        stream = client.events(types=["robot.alarm"], on_status=on_status)
        taking = asyncio.create_task(take(stream, 2))
        await eventually(lambda: stream.status == "connected")
        await site.restart()
        await away.wait()
        await alarms(site, [2, 3])
        back.set()
        assert await taking == [2, 3]


async def test_a_saved_cursor_goes_on_where_it_ended(site):
    await alarms(site, range(5))
    async with client_of(site) as client:
        first = client.events(None, ["robot.alarm"])
        assert await take(first, 3) + await take(client.events(first.cursor, ["robot.alarm"]), 2) == [
            0,
            1,
            2,
            3,
            4,
        ]


async def test_its_cursor_keeps_up_while_its_own_events_are_rare(site):
    async with client_of(site) as client:
        stream = client.events(types=["task.route"])
        taking = asyncio.create_task(take(stream, 1))
        await eventually(lambda: stream.status == "connected")
        await alarms(site, [1])
        newest = (await page(site))["nextCursor"]
        await eventually(lambda: stream.cursor == newest)
        taking.cancel()
        await asyncio.wait([taking])


@pytest.mark.real_polling
async def test_a_revoked_token_ends_it(site):
    errors = []
    async with client_of(site) as client:
        stream = client.events(types=["robot.alarm"], on_error=errors.append)
        taking = asyncio.create_task(take(stream, 1))
        await eventually(lambda: stream.status == "connected")
        await revoke_tokens(site.gateway.database, "reader")
        with pytest.raises(InvalidToken) as revoked:
            await taking
        assert (errors, stream.status) == ([revoked.value], "error")
        with pytest.raises(InvalidToken):
            await take(client.events(), 1)


async def test_a_cursor_that_is_gone_ends_it(site):
    async with client_of(site) as client:
        with pytest.raises(CursorGone):
            await take(client.events("999999"), 1)


async def test_closing_the_client_ends_it(site):
    async def collect():
        return [event async for event in stream]

    async with client_of(site) as client:
        stream = client.events(types=["robot.alarm"])
        collecting = asyncio.create_task(collect())
        await eventually(lambda: stream.status == "connected")
    assert (await collecting, stream.status) == ([], "disconnected")


async def test_its_pauses_grow_from_1_to_30_seconds(monkeypatch):
    pauses = []

    async def sleep(seconds):
        pauses.append(seconds)
        if len(pauses) == 7:
            await client.close()

    with closed_port() as port:
        client = Client(f"http://127.0.0.1:{port}", "token")
        with monkeypatch.context() as patch:
            patch.setattr(asyncio, "sleep", sleep)
            assert [event async for event in client.events()] == []
    assert pauses == [1, 2, 4, 8, 16, 30, 30]


@pytest.mark.virtual_time
async def test_it_leaves_a_silent_server_and_drops_what_is_sent_twice():
    connections = []

    async def handle(request):
        if not request.path.endswith("/ws"):
            return web.json_response({"items": [], "nextCursor": "0"})
        connections.append(socket := web.WebSocketResponse())
        await socket.prepare(request)
        for n in range(len(connections)):
            event = {
                "id": f"evt_{n}",
                "cursor": str(n),
                "type": "robot.alarm",
                "timestamp": "2026-03-02T08:00:00Z",
            }
            await socket.send_json(event | {"data": {"alarmCode": n}})
        await socket.receive()
        return socket

    async with web_server(handle) as url, Client(url, "token") as client:
        assert await take(client.events(), 3) == [0, 1, 2]
