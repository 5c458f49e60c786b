"""The platform's messages, from their arrival to events and results."""

import asyncio
import dataclasses
import time

import pytest
from sqlalchemy import func, insert, select

from gateway.commands.ports import LedgerUnavailable
from gateway.rocketmq import Queue
from gateway.store.tables import message_ids
from policies.elapsed import DAY
from policies.events import Event
from policies.run_views import ResultPage
from tests.events.support import (
    ALARM,
    RESULT,
    STATUS,
    all_events,
    closed_port,
    message,
    numbers_of,
    page,
    subscribed,
)
from tests.site import ISSUE, eventually
from tests.store.test_retention import pass_days

POINT = {"taskExecuteCode": "EX-1", "devicePointCode": "P-1"}
CAPTURE = POINT | {"confidence": "1", "fileList": [{"fileType": 2, "filePath": "a.jpg"}]}
ANALYSIS = POINT | {"confidence": "0.9", "alarmLevel": 2, "fileList": [{"fileType": 5, "filePath": "b.jpg"}]}


async def results(site, code="EX-1", **query):
    return (await site.get("/v1/results", caller="reader", params={"taskExecuteCode": code, **query})).json


async def test_a_patrol_ends_as_typed_events_and_results_even_if_its_messages_come_backwards(site):
    published = subscribed(site)
    code = (await site.call(*ISSUE, key="k")).data
    site.sim.station.raise_alarm("DOG-001")
    site.sim.station.finish(code)
    await site.gateway.intake.receive(published[::-1])

    events = await all_events(site, type="task.*,robot.*")
    assert {Event.model_validate(event).root.type for event in events} == {
        *("task.status", "task.result", "task.route", "robot.alarm")
    }
    site.fault("refuse", "taskPointResultPage")  # So that only the messages count.
    found = await results(site, code)
    assert ResultPage.model_validate(found).task.status == "1"
    truth = (await site.call("taskPointResultPage", {"taskExecuteCode": code})).data["records"]
    assert len(truth) == 4
    assert {
        item["devicePointCode"]: (item["confidence"], len(item["fileList"])) for item in found["items"]
    } == {row["devicePointCode"]: (str(row["confidence"]), len(row["fileList"])) for row in truth}


async def test_a_redelivery_is_dropped_even_after_a_restart(site):
    first, twin = message(ALARM, {"alarmCode": 1}), message(ALARM, {"alarmCode": 1})
    await asyncio.gather(*(site.gateway.intake.receive([first, first]) for _ in range(3)))
    await site.restart()
    await site.gateway.intake.receive([first, twin])

    assert numbers_of(await all_events(site, type="robot.alarm")) == [1, 1]
    assert b'messages_total{outcome="duplicate"} 1.0' in (await site.get("/metrics")).body


async def test_two_bodies_under_one_id_are_two_messages(site):
    for code in (1, 2, 1):
        await site.gateway.intake.receive([message(ALARM, {"alarmCode": code}, id="REUSED")])
    assert numbers_of(await all_events(site, type="robot.alarm")) == [1, 2]


async def test_an_id_from_the_first_format_still_drops_its_redelivery(site):
    await site.gateway.writer.write([(insert(message_ids), {"id": "OLD", "at": time.time()})])
    await site.gateway.intake.receive([message(ALARM, {"alarmCode": 1}, id="OLD")])
    assert await all_events(site, type="robot.alarm") == []


@pytest.mark.parametrize(
    ("changes", "topic", "is_news"),
    [
        pytest.param({}, "t", False, id="replayed"),
        pytest.param({"offset": 8}, "t", True, id="old but unread"),
        pytest.param({"stored_ms": 1}, "t", True, id="at a reused offset"),
        pytest.param({"offset": 8, "stored_ms": -400 * DAY * 1000}, "t", True, id="clock set back"),
        pytest.param({"queue": Queue("broker-b", 0)}, "t", True, id="another queue"),
        pytest.param({}, "u", True, id="another topic"),
    ],
)
async def test_a_replay_is_told_from_news_after_its_id_is_gone(site, changes, topic, is_news):
    now_ms = int(time.time() * 1000)
    old = [
        dataclasses.replace(message(ALARM, {"alarmCode": n}), offset=n, stored_ms=now_ms - 7 + n)
        for n in (6, 7)
    ]
    await site.gateway.intake.receive(old, "t")
    await pass_days(site, 100)
    await site.restart()
    async with site.gateway.database.reading() as connection:
        assert await connection.scalar(select(func.count()).select_from(message_ids)) == 0

    after = (await page(site, after="now"))["nextCursor"]
    last = dataclasses.replace(old[1], **changes | {"stored_ms": now_ms + changes.get("stored_ms", 0)})
    await site.gateway.intake.receive(old[:1], "t")
    await site.gateway.intake.receive([last], topic)
    assert numbers_of(await all_events(site, type="robot.alarm", after=after)) == [7] * is_news
    assert (
        f'messages_total{{outcome="too_old"}} {2 - is_news}.0' in (await site.get("/metrics")).body.decode()
    )


@pytest.mark.parametrize("order", [1, -1])
async def test_the_last_event_of_a_point_is_its_merged_result(site, order):
    for one in [message(RESULT, CAPTURE), message(RESULT, ANALYSIS, ms=9)][::order]:
        await site.gateway.intake.receive([one])
    [result] = (await results(site))["items"]
    assert (result["confidence"], result["alarmLevel"]) == ("0.9", "2")
    assert [file["filePath"] for file in result["fileList"]] == ["a.jpg", "b.jpg"]
    assert (await all_events(site, type="task.result"))[-1]["data"] == result


async def test_an_old_status_is_neither_stored_nor_passed_on(site):
    for status, ms in [(3, 5), (2, 1), (2, 8)]:
        await site.gateway.intake.receive(
            [message(STATUS, {"taskExecuteCode": "EX-1", "status": status}, ms=ms)]
        )
    assert [event["data"]["status"] for event in await all_events(site, type="task.status")] == ["3", "2"]
    assert (await results(site))["task"]["publishedAt"].endswith(".008000Z")


async def test_messages_without_codes_are_passed_on_and_not_merged_with_each_other(site):
    await site.gateway.intake.receive(
        [message(RESULT, {"taskExecuteCode": "EX-1", "patrolValue": n}) for n in (1, 2)]
    )
    assert [event["data"]["patrolValue"] for event in await all_events(site, type="task.result")] == [
        "1",
        "2",
    ]
    found = await results(site)
    assert (found["task"], found["items"], found["nextCursor"]) == (None, [], None)


async def test_results_come_in_pages(site):
    codes = ["P,1", "P-2", "p&3", "点 4", "点5"]
    await site.gateway.intake.receive([message(RESULT, POINT | {"devicePointCode": code}) for code in codes])
    seen, cursor = [], ""
    while cursor is not None:
        found = await results(site, limit=2, cursor=cursor)
        seen, cursor = seen + [item["devicePointCode"] for item in found["items"]], found["nextCursor"]
    assert seen == codes


async def test_an_unreadable_message_is_set_aside_without_its_body_and_holds_up_nothing(site, logs, tmp_path):
    broken = message(RESULT, b'{"planted": ')
    inflated = dataclasses.replace(message(ALARM, b""), body=None, fault="too_large")
    batch = [broken, message(ALARM, {"alarmCode": 1, "alarmContent": "\0", "unknown": "planted"}), inflated]
    await site.gateway.intake.receive(batch)
    await site.gateway.intake.receive(batch)

    assert numbers_of(await all_events(site, type="robot.alarm")) == [1]
    first = (await site.get("/v1/messages/set-aside?limit=1")).json
    second = (await site.get(f"/v1/messages/set-aside?cursor={first['nextCursor']}")).json
    assert first["counts"] == {"not_json": 1, "too_large": 1}
    assert {
        (one["id"], one["tag"], one["offset"], one["reason"]) for one in first["items"] + second["items"]
    } == {
        (broken.id, RESULT, broken.offset, "not_json"),
        (inflated.id, ALARM, inflated.offset, "too_large"),
    }
    assert b'messages_set_aside_total{reason="not_json"} 1.0' in (await site.get("/metrics")).body
    assert b"planted" not in b"".join(
        [logs.getvalue(), *(file.read_bytes() for file in tmp_path.glob("ledger*"))]
    )
    assert (await site.get("/v1/messages/set-aside", caller="service")).status == 403


async def test_a_sound_copy_of_a_damaged_message_is_taken(site):
    sound = message(ALARM, {"alarmCode": 1})
    await site.gateway.intake.receive([dataclasses.replace(sound, body=None, fault="crc")])
    await site.gateway.intake.receive([sound])
    assert numbers_of(await all_events(site, type="robot.alarm")) == [1]


async def test_a_message_that_the_store_did_not_take_is_not_acknowledged(site):
    one = message(ALARM, {"alarmCode": 1})
    intake = site.gateway.intake
    await site.stop()
    with pytest.raises(LedgerUnavailable):
        await intake.receive([one])
    await site.start()
    await site.gateway.intake.receive([one])
    assert numbers_of(await all_events(site, type="robot.alarm")) == [1]


async def between_looks(site, entry_id):
    """Return just after a look at the entry, once the next is seconds away unless something brings it forward."""
    await asyncio.sleep(10)
    await site.sim.arrived("taskPage", len(site.sim.arrivals("taskPage")) + 1)
    await asyncio.sleep(0.1)
    assert any(step["by"].startswith("confirmer") for step in (await site.entry(entry_id))["history"])


async def test_a_status_message_wakes_the_confirmer_that_it_concerns(site):
    published = subscribed(site)
    entry_id = await site.lose("act_late", *ISSUE, key="k")
    await between_looks(site, entry_id)
    site.sim.release()
    await eventually(lambda: published)
    assert (await site.entry(entry_id))["state"] == "unknown"

    await site.gateway.intake.receive(published)
    assert (await site.reaches(entry_id, "applied", within=1))["result"] == site.sim.patrols("TM-001")[0].code


async def test_an_old_message_proves_nothing(site):
    published = subscribed(site)
    site.sim.station.finish(site.sim.station.issue("TM-001")[0])
    entry_id = await site.lose("drop_before", *ISSUE, key="k")
    await between_looks(site, entry_id)

    reads = len(site.sim.arrivals("taskPage"))
    await site.gateway.intake.receive(published)
    await asyncio.wait_for(site.sim.arrived("taskPage", reads + 1), 1)
    assert (await site.post(f"/v1/ledger/{entry_id}/confirm")).json["state"] == "unknown"


async def test_a_broker_that_cannot_be_reached_shows_in_health_and_events_and_stops_no_command(start_site):
    with closed_port() as port:
        site = await start_site(rocketmq={"name_server": f"127.0.0.1:{port}", "group": "gateway"})
        await eventually(lambda: site.gateway.links["broker"].detail)
        health = await site.get("/health")
        assert (health.status, health.json["broker"]["status"]) == (503, "connecting")
        assert (await site.call(*ISSUE, key="k")).outcome == "succeeded"
        changes = [item["data"] for item in (await page(site, type="status.changed"))["items"]]
        assert {"component": "broker", "status": "connecting", "detail": None} in changes
        await site.stop()
