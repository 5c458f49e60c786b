"""The demo has live events without a broker, and room for a newcomer's first patrol."""

import time
from contextlib import aclosing
from functools import partial

import pytest

from gateway.client import Client
from gateway.demo.night import fill_the_queue
from gateway.demo.stage import staged
from gateway.demo.stories import STORIES
from gateway.simulator import Options
from tests.site import ISSUE


async def test_a_patrol_in_the_demo_ends_in_events_and_results():
    async with staged(0) as stage, Client(stage.server.url, stage.tokens["service"]) as client:
        code = (await client.command(*ISSUE)).data
        stage.sim.station.raise_alarm("DOG-001")
        stage.sim.station.finish(code)
        types = set()
        async with aclosing(aiter(client.events(None, ["task.*", "robot.*"]))) as events:
            async for event in events:
                types.add(event.type)
                if (event.type, event.data.get("status")) == ("task.status", "1"):
                    break
        assert types == {"task.status", "task.route", "task.result", "robot.alarm"}
        assert len(await client.results(code)) == 4


@pytest.mark.virtual_time
async def test_after_its_stories_the_first_example_is_quick_and_gives_pictures(monkeypatch):
    monkeypatch.setattr("gateway.testing.stage.Options", partial(Options, clock=time.time))
    async with staged(0) as stage, Client(stage.server.url, stage.tokens["operator"]) as client:
        for story in STORIES:
            assert [line async for line in story(stage)]
        await fill_the_queue(stage)
        run = await client.patrol("TM-001", key="round-2026-03-02-08", timeout=1)
        await run.wait(20)
        paths = [file.file_path for result in await run.results() for file in result.files]
        starts = [stage.sim.station.file(path).read()[:10] for path in paths]
    assert starts == [b"\xff\xd8\xff\xe0\x00\x10JFIF"] * 8
