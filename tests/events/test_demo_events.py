"""The demo has live events without a broker."""

from contextlib import aclosing

from gateway.client import Client
from gateway.demo.stage import staged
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
