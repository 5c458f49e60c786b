"""Between callers and gateway: a load balancer that follows `/readyz`, and a proxy that fails to order."""

import asyncio
import contextlib
import re
import time

import aiohttp
from yarl import URL

from gateway.client.wire import Answer

_PROBE_EVERY = 0.2
_PROBE_PATIENCE = 1.0


class Network:
    """The callers' way to real processes. The simulation has its own, with the same three methods."""

    def __init__(self, site, http, balancer, proxy):
        self._site, self._http, self._balancer, self._proxy = site, http, balancer, proxy

    def now(self):
        return time.time()

    async def order(self, **fault):
        await self._site.sim.fault(**fault)

    async def exchange(self, this, caller, method, path, body, patience, mishap):
        url = this.instance = self._balancer.chosen.url
        headers = {"X-Access-Token": self._site.tokens[caller], **this.headers}
        if mishap:
            url, headers["X-Fault"] = self._proxy.url, "{} {:.3f}".format(*mishap)
        limit = aiohttp.ClientTimeout(total=patience)
        try:
            async with self._http.request(
                method, url + path, json=body, headers=headers, timeout=limit
            ) as reply:
                return Answer(reply.status, reply.headers, await reply.json(content_type=None))
        except (aiohttp.ClientError, TimeoutError):
            return Answer()


class Balancer:
    """It stays with an instance until another one says that it is ready."""

    def __init__(self, gateways):
        self._gateways = gateways
        self.chosen = gateways[0]

    async def run(self):
        while True:
            if not await self.chosen.is_ready(_PROBE_PATIENCE):
                for other in self._gateways:
                    if other is not self.chosen and await other.is_ready(_PROBE_PATIENCE):
                        self.chosen = other
            await asyncio.sleep(_PROBE_EVERY)


class FaultyProxy:
    """Takes one request a connection, whose header `X-Fault: KIND SECONDS` says what goes wrong. None is answered."""

    def __init__(self, balancer):
        self._balancer = balancer
        self._handlers = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._handle, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *exception):
        self._server.close()
        await asyncio.gather(*self._handlers)

    async def _handle(self, reader, caller):
        self._handlers.add(task := asyncio.current_task())
        try:
            with contextlib.suppress(OSError, EOFError):
                async with asyncio.timeout(10):
                    head = await reader.readuntil(b"\r\n\r\n")
                    body = await reader.readexactly(int(re.search(rb"Content-Length: (\d+)", head)[1]))
                    kind, seconds = re.search(r"X-Fault: (\w+) (\S+)", head.decode()).groups()
                    await self._mistreat(kind, float(seconds), head + body, caller)
        finally:
            caller.close()
            self._handlers.discard(task)

    async def _mistreat(self, kind, seconds, request, caller):
        if kind == "deliver_late":  # The caller has long given up, and may have tried again.
            caller.close()
            await asyncio.sleep(seconds)
        url = URL(self._balancer.chosen.url)
        reader, gateway = await asyncio.open_connection(url.host, url.port)
        try:
            gateway.write(request[:-3] if kind == "lose_request" else request)
            await (reader.read(1) if kind in ("lose_reply", "deliver_late") else asyncio.sleep(seconds / 20))
        finally:
            gateway.close()
