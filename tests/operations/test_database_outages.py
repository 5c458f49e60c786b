"""PostgreSQL behind a proxy that can refuse, or swallow all that passes."""

import asyncio
import contextlib

import pytest
from sqlalchemy import make_url

from gateway.simulator import Simulator
from gateway.store.stop_journal import FileJournal
from tests.databases import postgres_only
from tests.operations.support import metric
from tests.site import ENABLE, HALT, ISSUE, Site, eventually

pytestmark = [postgres_only, pytest.mark.real_polling]


class Proxy:
    def __init__(self, url):
        self._url = make_url(url)
        self._writers, self._swallowed, self._pumps = set(), set(), set()
        self._state = "up"

    async def start(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        return self._url.set(port=self._server.sockets[0].getsockname()[1]).render_as_string(False)

    def become(self, state):
        """Connections that have hung never come back, and are never closed, as after a failover."""
        self._state = state
        if state == "hanging":
            self._swallowed |= self._writers
        elif state == "down":
            for writer in self._writers:
                writer.transport.abort()

    async def _serve(self, reader, writer):
        self._pumps.add(asyncio.current_task())
        self._writers.add(writer)
        if self._state == "down":
            writer.transport.abort()
        elif self._state == "up":
            far_reader, far_writer = await asyncio.open_connection(self._url.host, self._url.port)
            self._writers.add(far_writer)
            await asyncio.gather(self._pump(reader, far_writer), self._pump(far_reader, writer))

    async def _pump(self, reader, writer):
        with contextlib.suppress(OSError):
            while data := await reader.read(65536):
                if writer not in self._swallowed:
                    writer.write(data)
        if writer not in self._swallowed:
            writer.close()

    async def close(self):
        self._server.close()
        while not all(pump.done() for pump in self._pumps):
            self.become("down")
            await asyncio.wait(self._pumps, timeout=0.1)
        self.become("down")


@pytest.fixture
async def proxied(database_url):
    proxy = Proxy(database_url)
    async with Simulator() as sim, contextlib.AsyncExitStack() as exits:
        site = Site(sim, await proxy.start(), {"commands": {"wait": 2}})
        exits.push_async_callback(proxy.close)
        exits.push_async_callback(site.close)
        await site.start()
        yield site, proxy


@pytest.mark.parametrize("outage", ["down", "hanging"])
async def test_without_the_database_queries_and_stops_pass_and_commands_resume_by_themselves(proxied, outage):
    site, proxy = proxied
    await asyncio.gather(
        *(site.entries() for _ in range(8))
    )  # Fills the pool with connections that will die.
    site.fault("hold", "switchTaskModelStatus")
    in_flight = asyncio.create_task(site.call(*ENABLE))
    await site.sim.arrived("switchTaskModelStatus", 1)
    proxy.become(outage)
    site.sim.release()

    refused, halt, query, listing = await asyncio.gather(
        site.call(*ISSUE, key="k"), site.call(*HALT), site.call("time"), site.get("/v1/ledger")
    )
    assert (refused.status, refused.code, refused.json["resultUnknown"]) == (503, "LEDGER_UNAVAILABLE", False)
    assert (halt.outcome, query.status, listing.code) == ("succeeded", 200, "LEDGER_UNAVAILABLE")
    assert (await in_flight).outcome == "succeeded"
    await eventually(lambda: site.gateway.links["ledger"].status == "reconnecting")
    assert [(await site.get(path)).status for path in ("/healthz", "/readyz", "/health")] == [200, 200, 503]
    assert (await site.call(*ISSUE)).code == "LEDGER_UNAVAILABLE"
    assert await metric(site, "connected", component="ledger") == 0
    await eventually(lambda: site.gateway.commands.unrecorded_count == 2)
    assert await metric(site, "unrecorded") == 2
    assert site.sim.arrivals("issue") == []

    proxy.become("up")
    assert (await site.until_definite(*ISSUE, key="k")).outcome == "succeeded"
    assert len(site.sim.arrivals("issue")) == 1

    async def all_are_recorded():
        return {halt.id, in_flight.result().id} < {
            entry["id"] for entry in await site.entries(state="succeeded")
        }

    await eventually(all_are_recorded)
    assert (await site.get("/health")).status == 200


async def test_shutdown_does_not_wait_for_a_database_that_hangs(proxied, logs):
    site, proxy = proxied
    site.fault("hold", ENABLE[0])
    in_flight = asyncio.create_task(site.call(*ENABLE))
    await site.sim.arrived(ENABLE[0])
    proxy.become("hanging")
    site.sim.release()
    halt = await site.call(*HALT)
    assert (halt.outcome, (await in_flight).outcome) == ("succeeded", "succeeded")
    await asyncio.wait_for(site.stop(), 60)
    assert b"outcomes not recorded" in logs.getvalue()
    [kept] = FileJournal(site.settings.stops_folder(site.settings.binding)).read()
    assert (kept.entry.id, kept.delivery.envelope["success"]) == (halt.id, True)
