import asyncio
import json

import pytest

from gateway.simulator import Options, Simulator

from .conftest import START


def parse(message):
    body = json.loads(message.body)
    return json.loads(body) if isinstance(body, str) else body


async def test_a_patrol_publishes_all_four_types_and_each_result_twice(api, sim, clock):
    sim.options.alarm_every = 1
    messages = []
    sim.subscribe(messages.append)
    code = await api.issue()
    clock.now += 100
    stored = (await api.data("taskPointResultPage", taskExecuteCode=code))["records"][-1]

    tags = [message.tag.removeprefix("uploadHttpRemote") for message in messages]
    assert tags == ["TaskStatus", "Route", "Alarm", *["Result"] * 8, "TaskStatus"]
    assert len({message.id for message in messages}) == len(messages)
    assert (parse(messages[-1])["status"], messages[-1].born_ms) == ("1", (START + 60) * 1000)
    capture, analysis = map(parse, messages[3:5])
    assert capture["devicePointCode"] == analysis["devicePointCode"] == stored["devicePointCode"]
    assert (capture["confidence"], "alarmLevel" in capture, len(capture["fileList"])) == ("1", False, 1)
    assert (analysis["patrolValue"], len(analysis["fileList"])) == (stored["patrolValue"], 2)


@pytest.mark.parametrize(("switch", "forms"), [("none", {dict}), ("some", {dict, str}), ("all", {str})])
async def test_double_encoding_is_a_switch(sim, switch, forms):
    sim.options.double_encoded = switch
    messages = []
    sim.subscribe(messages.append)
    sim.station.finish(*sim.station.issue("TM-001"))
    assert {type(json.loads(message.body)) for message in messages} == forms


async def test_messages_come_while_nobody_calls():
    finished = asyncio.Event()
    async with Simulator(Options(patrol_seconds=0.01)) as sim:
        sim.subscribe(lambda message: parse(message).get("status") == "1" and finished.set())
        sim.station.issue("TM-001")
        assert await asyncio.wait_for(finished.wait(), 30)


async def test_a_failing_subscriber_harms_nothing_and_can_be_removed(api, sim, caplog):
    unsubscribe = sim.subscribe(lambda message: 1 / 0)
    await api.issue()
    unsubscribe()
    await api.issue("TM-002")
    assert (list((await api.statuses()).values()), len(caplog.records)) == (["2", "2"], 2)
