"""Messages to feed a gateway, and the far ends of its events."""

import asyncio
import contextlib
import itertools
import json
import socket
from dataclasses import dataclass

from aiohttp import web
from sqlalchemy import delete, update

from gateway.rocketmq import Message, Queue
from gateway.store.tables import events, meta

STATUS, RESULT = "uploadHttpRemoteTaskStatus", "uploadHttpRemoteResult"
ROUTE, ALARM = "uploadHttpRemoteRoute", "uploadHttpRemoteAlarm"
BORN = 1_800_000_000_000

_numbers = itertools.count()


def message(tag, body, *, ms=0, id=None):
    number = next(_numbers)
    raw = body if isinstance(body, bytes) else json.dumps(body).encode()
    return Message(id or f"M{number}", tag, Queue("broker-a", 0), number, BORN + ms, BORN + ms, raw)


def subscribed(site):
    """The list to which the simulator's messages are appended."""
    published = []
    site.sim.subscribe(
        lambda one: published.append(Message(one.id, one.tag, Queue("sim", 0), 0, one.born_ms, 0, one.body))
    )
    return published


async def alarms(site, numbers, text=""):
    """A `robot.alarm` event for each number, which is its `alarmCode`."""
    await site.gateway.intake.receive(
        [message(ALARM, {"alarmCode": n, "alarmContent": text}) for n in numbers]
    )


def numbers_of(items):
    return [int(item["data"]["alarmCode"]) for item in items]


async def page(site, caller="operator", headers=None, **query):
    reply = await site.get("/v1/events", caller=caller, headers=headers, params=query)
    assert reply.status == 200, reply.body
    return reply.json


async def all_events(site, **query):
    found = []
    while True:
        more = await page(site, limit=1000, **query)
        if more["nextCursor"] == query.get("after"):
            return found
        found += more["items"]
        query["after"] = more["nextCursor"]


async def remove_through(site, cursor):
    """As retention does."""

    async def work(transaction):
        await transaction.connection.execute(delete(events).where(events.c.cursor <= int(cursor)))
        await transaction.connection.execute(update(meta).values(floor_cursor=int(cursor)))

    await site.gateway.writer.transact(work)


@contextlib.contextmanager
def closed_port():
    """A port of our own that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def free_port():
    with closed_port() as port:
        return port


@contextlib.asynccontextmanager
async def web_server(handle):
    """Yields its URL."""
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handle)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


@dataclass
class Delivery:
    path: str
    headers: dict
    body: bytes
    status: int | None


class Receiver:
    """Answers with `status` and `headers`, or not at all while `status` is None."""

    def __init__(self):
        self.url = None
        self.status, self.headers = 204, {}
        self.deliveries = []

    async def handle(self, request):
        delivery = Delivery(request.raw_path, dict(request.headers), await request.read(), self.status)
        self.deliveries.append(delivery)
        if delivery.status is None:
            await asyncio.Future()
        return web.Response(status=delivery.status, headers=self.headers)

    @property
    def taken(self):
        return numbers_of(json.loads(one.body) for one in self.deliveries if one.status == 204)


class Cutter:
    """A TCP proxy to `site`, wherever that listens now. It can cut connections, also in mid-message."""

    def __init__(self, site):
        self._site = site
        self._pumps = set()
        self._writers = set()
        self.budget = None
        """Called for each connection: how many bytes of answers pass before it is cut."""

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._connect, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *exception):
        self._server.close()
        self.cut()
        await asyncio.gather(*self._pumps)

    def cut(self):
        for writer in self._writers:
            writer.transport.abort()

    async def _connect(self, reader, writer):
        self._pumps.add(asyncio.current_task())
        self._writers.add(writer)
        with contextlib.suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection(
                "127.0.0.1", self._site.url.rpartition(":")[2]
            )
            budget = self.budget() if self.budget else None
            await asyncio.gather(_pump(reader, far_writer, None), _pump(far_reader, writer, budget))
        writer.close()


async def _pump(reader, writer, budget):
    with contextlib.suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data[:budget])
            await writer.drain()
            if budget is not None and (budget := budget - len(data)) <= 0:
                break
    writer.close()
