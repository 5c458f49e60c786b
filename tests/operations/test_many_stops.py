"""Stops in great numbers: all are sent, all are told, and none gives way to another."""

import asyncio
import contextlib
import resource
from collections import Counter

import aiohttp
import pytest

from gateway.open_files import share_open_files
from tests.operations.support import dropped, request, silent_callers
from tests.site import HALT, ISSUE, eventually
from tests.virtual_time import Stopwatch

OTHER_HALT = ("controlDog", {**HALT[1], "dogCode": "DOG-002"})


def allow_files(monkeypatch, count):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (count, count))


async def test_a_thousand_stops_at_once_on_a_slow_platform_are_all_sent_and_all_told(site):
    site.fault("slow_reply", "controlDog", seconds=2, count=None)
    with Stopwatch() as took:
        replies = await asyncio.gather(*(site.call(*HALT, key=f"stop-{n}") for n in range(1000)))
    assert Counter((reply.status, reply.outcome) for reply in replies) == {(200, "succeeded"): 1000}
    assert len(site.sim.arrivals("controlDog")) == 1000
    assert took.seconds < 3


async def test_stops_that_hang_neither_hold_up_a_new_one_nor_give_way_to_it(start_site):
    site = await start_site(limits={"stop_connections": 2})
    site.fault("hold", "controlDog", count=5)
    hanging = [await site.call(*HALT, wait=0) for _ in range(5)]
    with Stopwatch() as took:
        assert (await site.call(*OTHER_HALT)).outcome == "succeeded"
    assert took.seconds < 0.1
    site.sim.release()
    for stop in hanging:
        await site.reaches(stop.id, "succeeded")


async def test_when_no_file_is_left_the_oldest_sent_stop_is_no_longer_listened_to(site):
    site.gateway.platform.most_stops = 2
    site.fault("hold", "controlDog", count=2)
    hanging = [await site.call(*HALT, wait=0) for _ in range(2)]
    assert (await site.call(*OTHER_HALT)).outcome == "succeeded"

    async def given_up():
        return [entry["id"] for entry in await site.entries() if entry["code"] == "REPLY_TIMEOUT"]

    assert await eventually(given_up, site.settings.commands.reply_timeout / 2) == [hanging[0].id]


async def test_a_stop_that_is_not_yet_sent_never_gives_up_its_file(site):
    site.gateway.platform.most_stops = 2
    await asyncio.gather(*(site.call(*HALT) for _ in range(20)))
    assert len(site.sim.arrivals("controlDog")) == 20


@pytest.fixture
def slow_to_accept(monkeypatch):
    """`slow_to_accept(seconds)`: the platform takes one command's connection in that time, as a full backlog does."""

    def slow_down(seconds):
        connect, turn = aiohttp.TCPConnector._create_connection, asyncio.Lock()

        async def in_turn(connector, *args):
            if connector.force_close:
                async with turn:
                    await asyncio.sleep(seconds)
            return await connect(connector, *args)

        monkeypatch.setattr(aiohttp.TCPConnector, "_create_connection", in_turn)

    return slow_down


async def test_a_stop_goes_on_connecting_while_the_platform_is_taking_others(site, slow_to_accept):
    slow_to_accept(0.4)
    replies = await asyncio.gather(*(site.call(*HALT) for _ in range(20)))
    assert [reply.outcome for reply in replies] == ["succeeded"] * 20


async def test_a_stop_is_soon_told_of_a_platform_that_takes_none(site, slow_to_accept):
    slow_to_accept(1000)
    with Stopwatch() as took:
        assert (await site.call(*HALT)).code == "NOT_SENT"
    assert took.seconds < site.settings.platform.connect_timeout + 1


async def test_a_crowd_of_commands_does_not_cost_a_stop_its_answer(start_site):
    site = await start_site(limits={"connections": 16})
    site.fault("hold", "issue")
    site.fault("hold", "controlDog")
    crowd = request(site, "/remoteApi/issue", ISSUE[1])
    async with silent_callers(site, 11, crowd):
        await site.sim.arrived("issue", 1)
        stop = asyncio.create_task(site.call(*HALT))
        await site.sim.arrived("controlDog", 1)
        async with contextlib.AsyncExitStack() as later:
            for _ in range(40):
                await later.enter_async_context(silent_callers(site, 1, crowd))
                await asyncio.sleep(0.01)  # In virtual time: its request is read before the next one comes.
            site.sim.release()
            assert (await stop).outcome == "succeeded"
    assert await dropped(site, "connections", 30)


@pytest.mark.parametrize(
    ("allowed", "callers", "stops"),
    [(1024, 160, 256), (4096, 1744, 1744), (8800, 4096, 4096), (524288, 4096, 16384)],
)
async def test_stops_get_a_file_for_each_caller_and_those_that_are_spare(
    site, monkeypatch, allowed, callers, stops
):
    allow_files(monkeypatch, allowed)
    assert share_open_files(site.settings) == (callers, stops)
