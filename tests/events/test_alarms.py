"""The platform's alarms: when a result makes one, and how a chat puts them."""

import time

import pytest

from tests.events.support import ALARM, BORN, RESULT, all_events, message


@pytest.fixture
async def site(start_site, tmp_path):
    return await start_site(webhooks={"key_file": tmp_path / "hooks.key"})


async def publish(site, *bodies, tag=RESULT, age=0):
    ms = int((time.time() - age) * 1000) - BORN
    await site.gateway.intake.receive([message(tag, body, ms=ms + n) for n, body in enumerate(bodies)])


def result(point, level, **more):
    return {
        "taskExecuteCode": "EX-1",
        "dogCode": "DOG-001",
        "devicePointCode": point,
        "alarmLevel": level,
    } | more


async def test_a_point_alarms_once_and_again_only_if_its_level_rises(site):
    await publish(site, *(result(f"fine {level}", level) for level in (0, None, "", "high", -1)))
    await publish(site, result("P-1", 2), result("P-1", "2", patrolValue="80"))
    await site.restart()
    await publish(site, result("P-1", 2, confidence="0.9"), result("P-1", 3, confidence="0.8"))
    await publish(site, result("P-1", 4), result(None, 1))  # A late capture does not outrank its analysis.
    alarms = [event["data"] for event in await all_events(site, type="task.alarm")]
    found = [(alarm["devicePointCode"], alarm["alarmLevel"]) for alarm in alarms]
    assert found == [("P-1", "2"), ("P-1", "3"), (None, "1")]


async def test_the_most_serious_of_many_comes_first_and_the_rest_are_on_the_platform(site, chats):
    await chats.subscribe(site, types=["task.*"])
    await publish(site, result("P-0", 4, patrolValue="open"), *(result(f"P-{n}", 1) for n in range(1, 8)))
    _, _, heading, first, second, *_, last = (await chats.next()).splitlines()
    assert (heading, last) == ("Alarms at inspection points: 8", "• 3 more: see the platform.")
    assert first == "• Emergency alarm at P-0: open. Found by North yard (DOG-001) on the run EX-1."
    assert second.startswith("• Early warning at P-7")


async def test_an_alarm_that_waited_on_the_broker_says_how_old_it_is(site, chats):
    await chats.subscribe(site, types=["robot.alarm"])
    await publish(site, {"dogCode": "DOG-002", "alarmCode": 90003}, tag=ALARM, age=7200)
    assert (await chats.next()).endswith("• Alarm from South yard (DOG-002): 90003 (2 hours ago)")


async def test_alarms_in_chinese(site, chats):
    await chats.subscribe(site, types=["task.alarm"], language="zh")
    await publish(site, result("P-1", 3, devicePointName="油位表", patrolValue="86.5", patrolUnit="℃"))
    assert (
        "巡检点报警：1 条\n• 油位表 严重报警：86.5 ℃。由 North yard (DOG-001) 在任务 EX-1 中发现。"
        in await chats.next()
    )
