"""Each of `[limits]` takes effect at a reload."""

import asyncio

import pytest
from aiohttp import web

from gateway.commands.ports import Lane
from gateway.settings import MIB
from tests.operations.support import dropped, envelope, metric, request, server, silent_callers
from tests.operations.test_many_stops import allow_files
from tests.site import eventually
from tests.virtual_time import Stopwatch

POOLS = {
    "query_connections": ("taskPage", lambda n: {"pageNo": n}),
    "download_connections": ("result/resource", lambda n: {"filePath": f"map/{n}.bin", "type": 1}),
    "command_connections": ("switchTaskModelStatus", lambda n: {"taskCode": f"TM-00{n}", "isEnable": 1}),
}


@pytest.fixture
async def site(start_reloadable):
    return await start_reloadable()


async def test_rate_holds_and_a_reload_fills_no_bucket(site):
    async def passed():
        return [(await site.call("time")).status for _ in range(4)].count(200)

    for rate, count in ((2, 2), (2, 0), (0, 4)):
        await site.reload(limits={"rate": rate})
        assert await passed() == count


@pytest.mark.parametrize("pool", POOLS)
async def test_a_pool_grows_for_those_that_wait_and_shrinks_without_ending_a_call(start_reloadable, pool):
    site, (path, body) = await start_reloadable(limits={pool: 1}), POOLS[pool]

    async def sent():
        await asyncio.sleep(0.5)
        return len(site.sim.arrivals(path))

    def crowd():
        return asyncio.gather(*(site.call(path, body(n)) for n in (1, 2, 3, 4)))

    site.fault("hold", path, count=4)
    first = crowd()
    assert await sent() == 1
    await site.reload(limits={pool: 4})
    assert await sent() == 4
    await site.reload(limits={pool: 2})
    site.sim.release()
    assert [reply.status for reply in await first] == [200] * 4

    for limit, total in ((2, 6), (1, 9)):  # Its connections were in use when it shrank, and then idle.
        if limit == 1:
            await site.reload(limits={pool: limit})
        site.fault("hold", path, count=limit)
        later = crowd()
        assert await sent() == total
        site.sim.release()
        assert [reply.status for reply in await later] == [200] * 4


async def test_confirmation_reads_and_rate(site):
    def reads(lane):
        return asyncio.gather(*(site.gateway.sites[lane].query("taskPage", pageNo=n) for n in range(1, 12)))

    await site.reload(limits={"confirmation_reads": 2, "confirmation_rate": 10})
    with Stopwatch() as took:
        await reads(Lane.BACKGROUND)
    assert took.seconds >= 1
    site.fault("hold", "taskPage", count=2)
    waiting = reads(Lane.AWAITED)
    await asyncio.sleep(1)
    assert len(site.sim.arrivals("taskPage")) == 11 + 2
    site.sim.release()
    await waiting


async def test_stop_connections(site, monkeypatch):
    allow_files(monkeypatch, 4096)
    await site.reload(limits={"stop_connections": 3000})
    assert site.gateway.platform.most_stops == 3000


async def test_reply_bytes_and_cache_bytes(start_reloadable):
    async def answer(_):
        return web.Response(body=envelope("x" * 2000))

    async with server(answer) as url:
        site = await start_reloadable(platform={"url": url})
        assert (await site.call("dogPage")).data and await metric(site, "cache_bytes") > 0
        await site.reload(limits={"cache_bytes": 0})
        assert (await site.call("dogPage")).data and await metric(site, "cache_bytes") == 0
        await site.reload(limits={"reply_bytes": 1000})
        assert "limits.reply_bytes" in (await site.call("dogPage")).json["detail"]


async def test_connections(site):
    await site.reload(limits={"connections": 16})
    async with silent_callers(site, 40):
        assert await metric(site, "connections") <= 16


async def test_buffer_bytes(site):
    await site.reload(limits={"buffer_bytes": MIB})
    async with silent_callers(site, 4, request(site, "/remoteApi/issue", "x" * (MIB // 2), length=MIB)):
        await eventually(lambda: dropped(site, "memory", 3), 5)


async def test_caller_timeout_for_headers_and_for_a_body(site):
    await site.reload(limits={"caller_timeout": 1})
    slow = request(site, "/remoteApi/issue", {}, length=99)
    async with silent_callers(site, 1), silent_callers(site, 1, slow):
        await asyncio.sleep(3)
        assert await dropped(site, "time") and await metric(site, "calls_total", status="400") == 1


async def test_idle_timeout(site):
    await site.reload(limits={"idle_timeout": 1})
    async with silent_callers(site, 1, request(site, "/healthz")) as (caller,):
        await asyncio.sleep(0.1)
        caller.resume_reading()
        await eventually(caller.is_closing, 5)
