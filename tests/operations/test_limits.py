import asyncio
import resource

import pytest
from aiohttp import web

from gateway.settings import MIB
from gateway.settings_file import BadSettings
from tests.operations.support import dropped, envelope, metric, request, server, silent_callers
from tests.site import ENABLE, HALT, ISSUE, eventually


@pytest.fixture
async def large_platform():
    async def answer(call):
        size = {"taskPage": 7 * MIB, "dogPage": 100_000}.get(call.path.rpartition("/")[2])
        return web.Response(body=envelope("x" * size if size else 1))

    async with server(answer) as url:
        yield {"url": url}


@pytest.mark.parametrize(
    "sent", [b"", b"POST /remoteApi/time HTTP/1.1\r\nHost: gate"], ids=["nothing", "half"]
)
async def test_a_caller_that_does_not_finish_its_headers_is_dropped(site, sent):
    async with silent_callers(site, 3, sent):
        await eventually(lambda: dropped(site, "time", 3))


async def test_a_header_that_trickles_in_does_not_put_the_limit_off(site):
    async with silent_callers(site, 1, request(site, "/healthz") + b"GET /") as (caller,):
        await eventually(lambda: caller.write(b"x") or caller.is_closing())
    assert await dropped(site, "time")


async def test_a_slow_body_is_refused_and_nothing_is_sent(site):
    async with silent_callers(site, 1, request(site, "/remoteApi/issue", ISSUE[1], length=99)):
        await eventually(lambda: metric(site, "calls_total", operation="issue", status="400"))
    assert site.sim.arrivals("issue") == []


async def test_waiting_for_an_answer_or_between_calls_is_not_dawdling(site):
    await asyncio.gather(site.get("/healthz"), site.get("/healthz"))
    site.fault("slow_reply", "issue", seconds=1.5 * site.settings.limits.caller_timeout)
    assert (await site.call(*ISSUE, wait=60)).outcome == "succeeded"
    assert not await dropped(site, "time")


async def test_an_idle_connection_is_closed(site):
    async with silent_callers(site, 1, request(site, "/healthz")) as (caller,):
        caller.resume_reading()
        await eventually(caller.is_closing)


async def test_a_caller_that_takes_no_answers_is_dropped(site):
    async with silent_callers(site, 1, request(site, "/metrics") * 1000):
        await eventually(lambda: dropped(site, "time"))


async def test_answers_that_are_not_taken_cannot_fill_the_memory(start_site, large_platform):
    site = await start_site(platform=large_platform, limits={"buffer_bytes": 8 * MIB})
    async with silent_callers(site, 12) as callers:
        for page, caller in enumerate(callers, 1):
            caller.write(request(site, "/remoteApi/taskPage", {"pageNo": page}))
        await eventually(lambda: dropped(site, "memory", 6))
        assert len((await site.call("taskPage")).data) == 7 * MIB


@pytest.mark.parametrize("path", ["dogPage", "taskPage"], ids=["whole", "in pieces"])
async def test_an_idle_connection_does_not_keep_its_last_answer(
    start_site, large_platform, monkeypatch, path
):
    site = await start_site(platform=large_platform, limits={"cache_bytes": 0})
    held = []

    class Body(bytes):
        def __del__(self):
            held.pop()

    async def query(*arguments, query=site.gateway.platform.query, **options):
        reply = await query(*arguments, **options)
        held.append(path)
        return reply._replace(body=Body(reply.body))

    monkeypatch.setattr(site.gateway.platform, "query", query)
    assert all(reply.data for reply in await asyncio.gather(*(site.call(path) for _ in range(4))))
    await asyncio.sleep(1)
    assert held == []


async def test_large_requests_that_never_end_cannot_fill_the_memory(start_site):
    site = await start_site(limits={"buffer_bytes": MIB})
    async with silent_callers(site, 10, request(site, "/remoteApi/issue", "x" * (MIB // 2), length=MIB)):
        await eventually(lambda: dropped(site, "memory", 9))
        assert (await site.call(*HALT)).outcome == "succeeded"


async def test_a_body_far_past_the_limit_still_gets_its_refusal(site):
    whole = request(site, "/remoteApi/issue", "x" * 12 * MIB) + request(site, "/readyz")
    async with silent_callers(site, 1, whole):
        await eventually(lambda: metric(site, "calls_total", operation="isReady"))
    assert await metric(site, "calls_total", status="413") == 1


async def test_a_platform_reply_past_the_limit_is_refused_and_frees_its_turn(start_site, large_platform):
    site = await start_site(platform=large_platform, limits={"reply_bytes": MIB})
    for reply in await asyncio.gather(*(site.call("taskPage") for _ in range(20))):
        assert (reply.code, "limits.reply_bytes" in reply.json["detail"]) == ("PLATFORM_ERROR", True)


@pytest.mark.parametrize("crowd", ["silent", "queries", "long polls", "commands"])
async def test_no_crowd_of_connections_keeps_out_a_stop_or_costs_a_command_its_answer(start_site, crowd):
    site = await start_site(limits={"connections": 16})
    site.fault("hold", "issue")
    site.fault("hold", "dogPos", count=None)
    in_flight = asyncio.create_task(site.call(*ISSUE))
    await site.sim.arrived("issue", 1)
    data = {
        "silent": b"",
        "queries": request(site, "/remoteApi/dogPos", {"dogCode": "DOG-001"}),
        "long polls": request(site, "/v1/events?type=robot.alarm").replace(
            b"Host", b"Prefer: wait=60\r\nHost"
        ),
        "commands": request(site, "/remoteApi/issue", ISSUE[1]),
    }
    async with silent_callers(site, 60, data[crowd]):
        assert (await site.call(*HALT)).outcome == "succeeded"  # On a new connection: the other is in use.
        assert await metric(site, "connections") <= 16
        assert await dropped(site, "connections", 40)
    site.sim.release()
    assert (await in_flight).outcome == "succeeded"


async def test_queries_cannot_take_the_platform_from_commands_nor_commands_from_stops(start_site):
    site = await start_site(limits={"query_connections": 2, "command_connections": 2})
    site.fault("hold", "dogPos", count=None)
    site.fault("hold", "issue", count=None)
    crowd = [asyncio.create_task(site.call("dogPos", {"dogCode": "DOG-001"})) for _ in range(10)]
    await site.sim.arrived("dogPos", 2)
    assert (await site.call(*ENABLE)).outcome == "succeeded"
    crowd += [asyncio.create_task(site.call("issue", {"taskCode": f"TM-00{n}"})) for n in (1, 2, 3)]
    await site.sim.arrived("issue", 2)
    assert (await site.call(*HALT)).outcome == "succeeded"
    assert len(site.sim.arrivals("issue")) == 2
    site.sim.clear_faults()
    site.sim.release()
    await asyncio.gather(*crowd)


async def test_the_rate_limit_is_for_each_caller_and_spares_stops(start_site):
    site = await start_site(limits={"rate": 0.001})
    assert [(await site.call(*call)).status for call in (ENABLE, ISSUE, ("time",), HALT)] == [
        200,
        429,
        429,
        200,
    ]
    assert (await site.call("time", caller="other")).status == 200


async def test_too_few_file_descriptors_are_refused_at_the_start(start_site, monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (512, 512))
    with pytest.raises(BadSettings, match="8800 open files"):
        await start_site()
