"""A bare HTTP connection, a server of the test's own, and reading metrics."""

import asyncio
import contextlib
import json

from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families
from yarl import URL


def request(site, path, body=None, *, length=None):
    """The bytes of a call. `length` promises more of a body than it brings."""
    data = b"" if body is None else json.dumps(body).encode()
    head = f"{'GET' if body is None else 'POST'} {path} HTTP/1.1\r\nHost: gateway\r\n"
    head += f"X-Access-Token: {site.tokens['service']}\r\nContent-Length: {length or len(data)}\r\n\r\n"
    return head.encode() + data


class Silent(asyncio.Protocol):
    """A caller that sends what it is given, and never reads."""

    def connection_made(self, transport):
        asyncio.get_running_loop().call_soon(
            transport.pause_reading
        )  # uvloop starts reading after this call.


@contextlib.asynccontextmanager
async def silent_callers(site, count, data=b""):
    url, callers = URL(site.url), []
    try:
        for _ in range(count):
            transport, _ = await asyncio.get_running_loop().create_connection(Silent, url.host, url.port)
            callers.append(transport)
            transport.write(data)
        yield callers
    finally:
        for transport in callers:
            transport.abort()


@contextlib.asynccontextmanager
async def server(handler, tls=None):
    """Gives its URL."""
    runner = web.ServerRunner(web.Server(handler, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls, backlog=1024).start()
        yield f"{'https' if tls else 'http'}://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def envelope(data):
    return json.dumps({"success": True, "code": 200, "msg": "OK", "data": data}).encode()


async def metric(site, name, **labels):
    """The sum of its series that have these labels."""
    families = text_string_to_metric_families((await site.get("/metrics")).body.decode())
    samples = (sample for family in families for sample in family.samples)
    wanted = (sample for sample in samples if sample.name == f"station_gateway_{name}")
    return sum(sample.value for sample in wanted if labels.items() <= sample.labels.items())


async def dropped(site, limit, at_least=1):
    return await metric(site, "dropped_connections_total", limit=limit) >= at_least
