"""The simulator's station behind a simulated network, and a stand-in for the gateway's HTTP session to it."""

import asyncio
from collections import defaultdict

import aiohttp
import orjson

from gateway.platform.connections import before_first_byte
from gateway.simulator import Fault, Options
from gateway.simulator.calls import CallHandler
from gateway.simulator.commands import COMMANDS
from gateway.simulator.station import Station
from tests.proof.record import Span
from tests.proof.truth import Arrival
from tests.sim.loop import now, outside, resolve

TOKEN = Options().access_token


class Platform:
    """Part of the world: what has been sent to it goes on, whatever befalls the sender."""

    def __init__(self, options, delay, spans):
        self.delay = delay
        """Gives the seconds of one way to or from it."""
        self.connect_delay = 0
        self.outages = 0
        self.options = Options(**options, clock=now)
        self.station = Station(self.options)
        self.calls = CallHandler(self.station, self._begin_outage)
        self._spans = spans
        self._open = {}
        self._commands = defaultdict(list)

    def order(self, fault: Fault):
        self._begin_outage(fault) if fault.immediate else self.calls.orders.add(fault)

    def _begin_outage(self, fault):
        self.outages += 1
        self._spans.append(Span("outage", now(), now() + fault.seconds))
        for reply in list(self._open):
            self._close(reply, None)
        outside(fault.seconds, lambda: setattr(self, "outages", self.outages - 1))

    def send(self, path, request_id, body, listen, **way):
        """The future of the reply, or of None if the connection breaks. The sender listens for so long.

        `way` is what the sender adds to the record of the arrival.
        """
        reply = asyncio.get_running_loop().create_future()
        way = self._open[reply] = way | {"left_at": now(), "ended_at": now() + listen}
        outside(self.delay(), lambda: asyncio.create_task(self._serve(reply, way, path, request_id, body)))
        return reply

    async def _serve(self, reply, way, path, request_id, body):
        if reply in self._open:
            arrival = self.calls.receive(path, request_id, body)
            if path in COMMANDS:
                self._commands[request_id].append((arrival, way))
            self._close(reply, await self.calls.answer(arrival, TOKEN, body))

    def _close(self, reply, answer):
        if way := self._open.pop(reply, None):
            way["ended_at"] = min(way["ended_at"], now())
            outside(self.delay(), resolve, reply, answer)

    def commands(self, request_id=None):
        """The commands that have arrived, all or those with one request id, as the oracles read them."""
        ids = [request_id] if request_id else self._commands
        found = (pair for each in ids for pair in self._commands.get(each, ()))
        return [
            Arrival(**{name: getattr(arrival, name) for name in arrival.__slots__}, **way)
            for arrival, way in sorted(found, key=lambda pair: pair[0].seq)
        ]


class Session:
    """As much of `gateway.platform.connections.Session` as the client uses, with the same errors."""

    def __init__(self, platform, instance, *, for_commands):
        self._platform, self._instance, self._for_commands = platform, instance, for_commands

    def post(self, url, *, data, headers, timeout, allow_redirects):
        return _Response(self._exchange(url, data, headers, timeout))

    async def _exchange(self, url, data, headers, timeout):
        platform, way = self._platform, {"sender": self._instance.name, "dialled_at": now()}
        if self._for_commands or platform.outages:  # A query finds a connection that was kept open.
            seconds = 2 * platform.delay() + platform.connect_delay
            await asyncio.sleep(min(seconds, timeout.connect))
            if platform.outages or seconds > timeout.connect:
                raise aiohttp.ConnectionTimeoutError
        if self._for_commands:
            before_first_byte.get()()
        body, listen = orjson.loads(data), timeout.sock_read
        way["left_by_wall"] = self._instance.machine.time()
        async with asyncio.timeout(listen):
            reply = await platform.send(url.name, headers["X-Request-Id"], body, listen, **way)
        if reply is None:
            raise aiohttp.ServerDisconnectedError
        return reply

    async def close(self):
        pass


class _Response:
    """What `post` gives, the response that it becomes, and that one's `content`."""

    charset = None
    content = property(lambda self: self)

    def __init__(self, exchange):
        self._exchange = exchange

    async def __aenter__(self):
        reply = await self._exchange
        self.status, self._is_cut, self._parts = reply.status, reply.cut, [b"", reply.body]
        return self

    async def __aexit__(self, *_):
        pass

    async def readany(self):
        if self._is_cut:
            raise aiohttp.ClientPayloadError
        return self._parts.pop()
