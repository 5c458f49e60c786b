"""A gateway process behind a real RocketMQ. Run through `.ci/rocketmq/run tests/events`."""

import asyncio
import json
import random
from collections import Counter

import pytest

from tests.events.support import ALARM, RESULT, ROUTE, STATUS, all_events, numbers_of
from tests.processes import Deployment
from tests.rocketmq.broker import Outgoing
from tests.rocketmq.watching import probe_until
from tests.site import eventually

EXECUTIONS, POINTS, QUEUES = 200, 20, 4
BAD_BODIES = {b" ": "empty", b'{"planted": ': "not_json", b"null": "wrong_shape", b"\xff\xfe": "not_utf8"}


def file(execution, point, kind):
    return {"fileType": kind, "filePath": f"{execution}/{point}/{kind}.jpg"}


def reading(execution, point):
    return f"{execution[3:]}.{point[2:]}0"


def messages_of(execution):
    """Tag and fields of the 45 messages of one patrol."""
    run = {"taskExecuteCode": execution}
    yield ROUTE, run | {"taskPath": [f"{n},0,0,0" for n in range(600)]}  # Long enough to be compressed.
    yield ALARM, {"alarmCode": execution}
    for status in (5, 2, 1):
        yield STATUS, run | {"status": status}
    for point in (f"P-{n:02}" for n in range(POINTS)):
        capture = run | {
            "devicePointCode": point,
            "confidence": "1",
            "fileList": [file(execution, point, "2")],
        }
        yield RESULT, capture
        findings = {"confidence": 0.9, "alarmLevel": 2, "patrolValue": reading(execution, point)}
        yield RESULT, capture | findings | {"fileList": [file(execution, point, "5")]}


def traffic(executions):
    """9,000 sound messages, 100 bad ones and 900 duplicates, shuffled over the queues."""
    chance = random.Random(5)
    bodies = []
    for tag, fields in (one for execution in executions for one in messages_of(execution)):
        text = json.dumps(fields)
        bodies.append((tag, (json.dumps(text) if chance.random() < 0.3 else text).encode()))
    bodies += [(RESULT, body) for body in BAD_BODIES for _ in range(25)]
    distinct = [(tag, body, f"ID{n:08}") for n, (tag, body) in enumerate(bodies)]
    sent = distinct + chance.choices(distinct, k=900)
    chance.shuffle(sent)
    return [Outgoing(body, tag, chance.randrange(QUEUES), id) for tag, body, id in sent]


@pytest.mark.timeout(900)
async def test_10000_messages_end_as_the_right_results_across_a_broker_restart_and_a_kill(
    cluster, tmp_path, database_url
):
    executions = [f"EX-{n}" for n in range(EXECUTIONS)]
    sent = traffic(executions)
    assert len(sent) == 10_000
    topic = await asyncio.to_thread(cluster.create_topic, queues=QUEUES)
    broker = {"name_server": cluster.name_server, "group": "gateway", "topic": topic}

    async def taken():
        lines = (await gateway.get("/metrics")).body.decode().splitlines()
        return sum(
            float(line.split()[1]) for line in lines if line.startswith("station_gateway_messages_total")
        )

    async def has_taken(count):
        return await taken() >= count

    async with Deployment(tmp_path, database_url, rocketmq=broker) as site:
        gateway = site.gateway()
        await asyncio.to_thread(cluster.publish, topic, sent[:4000])
        await gateway.start()
        await eventually(lambda: has_taken(500), 120)
        await gateway.kill()

        await asyncio.to_thread(cluster.publish, topic, sent[4000:8000])
        await gateway.start()
        await eventually(lambda: has_taken(500), 120)
        gateway.freeze()  # So that the broker dies with messages unread, however quick the gateway is.
        await asyncio.to_thread(cluster.stop, kill=True)
        gateway.thaw()
        before_restart = await taken()
        await asyncio.to_thread(cluster.start)
        await asyncio.to_thread(cluster.create_topic, topic, queues=QUEUES)
        ends = [Outgoing(b"{}", ROUTE, queue) for queue in range(QUEUES)]
        await asyncio.to_thread(cluster.publish, topic, sent[8000:] + ends)

        async def has_read_every_queue():
            await asyncio.sleep(0.5)
            routes = await all_events(gateway, type="task.route")
            return sum(event["data"]["taskExecuteCode"] is None for event in routes) == QUEUES

        await eventually(has_read_every_queue, 300)
        assert before_restart < 4000, "the restart came too late to test anything"
        for execution in executions:
            await check_results(gateway, execution)
        await check_events(gateway, executions)
        aside = (await gateway.get("/v1/messages/set-aside")).json
        assert aside["counts"] == dict.fromkeys(BAD_BODIES.values(), 25)
        assert (await gateway.get("/health")).json["broker"]["status"] == "connected"
        assert await gateway.terminate() == 0
        assert not [word for word in ("planted", "task failed") if word in gateway.output.read_text()]


async def check_results(gateway, execution):
    found = (await gateway.get("/v1/results", params={"taskExecuteCode": execution})).json
    names = ("devicePointCode", "confidence", "alarmLevel", "patrolValue", "fileList")
    assert [[item[name] for name in names] for item in found["items"]] == [
        [point, "0.9", "2", reading(execution, point), [file(execution, point, kind) for kind in "25"]]
        for point in (f"P-{n:02}" for n in range(POINTS))
    ]
    assert found["task"]["status"] == "1"


async def check_events(gateway, executions):
    events = await all_events(gateway)

    def of(kind):
        return [event["data"] for event in events if event["type"] == kind]

    assert Counter(alarm["alarmCode"] for alarm in of("robot.alarm")) == Counter(executions)
    routes = Counter((route["taskExecuteCode"], len(route["taskPath"])) for route in of("task.route"))
    assert routes == {(None, 0): QUEUES} | {(execution, 600): 1 for execution in executions}
    assert len(of("task.result")) == 2 * POINTS * EXECUTIONS
    assert len(of("task.alarm")) == POINTS * EXECUTIONS
    last_status = {status["taskExecuteCode"]: status["status"] for status in of("task.status")}
    assert last_status == dict.fromkeys(executions, "1")
    broker = [change["status"] for change in of("status.changed") if change["component"] == "broker"]
    assert "reconnecting" in broker and broker[-1] == "connected"


@pytest.mark.timeout(400)
async def test_a_moved_offset_is_announced_and_brings_no_old_alarm_back(cluster, tmp_path, database_url):
    topic = await asyncio.to_thread(cluster.create_topic)
    broker = {"name_server": cluster.name_server, "group": "moved", "topic": topic, "start": "latest"}

    async def publish(*codes):
        alarms = [Outgoing(b'{"alarmCode": %d}' % code, ALARM) for code in codes]
        await asyncio.to_thread(cluster.publish_batch, topic, alarms)

    async def drained():
        await probe_until(lambda report: report.backlog == 0, cluster.name_server, "moved", topic)

    async with Deployment(tmp_path, database_url, rocketmq=broker) as site:
        gateway = site.gateway()
        await publish(1, 2)
        await gateway.start()
        await drained()
        await publish(3, 4, 4)
        await drained()
        assert await gateway.terminate() == 0

        await publish(5)
        await asyncio.to_thread(cluster.set_offset, "moved", topic, 0, 500)
        await gateway.start()
        await drained()
        assert numbers_of(await all_events(gateway, type="robot.alarm")) == [3, 4, 4, 5]
        details = [event["data"]["detail"] for event in await all_events(gateway, type="status.changed")]
        assert "broker-a/0 has no offset 500 and goes on from 0, so messages may be lost" in details
        assert b"offset_moves_total 1.0" in (await gateway.get("/metrics")).body
