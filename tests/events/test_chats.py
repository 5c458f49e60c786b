"""Chats: what they are told and when, and how each service takes it."""

import asyncio
import re
import time
from datetime import datetime
from unittest.mock import Mock

import pytest
from aiohttp import web
from sqlalchemy import select, update

from gateway.commands.ports import LedgerUnavailable
from gateway.store import tables
from gateway.store.writer import NewEvent
from policies.chats import inert
from policies.notices import SENTENCES, Uptime
from policies.subscriptions import WebhookBody, require_fit
from policies.validation import Invalid, validate
from tests.console.support import CHARGE, FOR_A_PERSON, add_history, suspend_clearing
from tests.events.chats import FORMATS, PATHS, SECRET
from tests.events.support import alarms
from tests.site import FORWARD, ISSUE, eventually

PUBLIC = "https://gateway.example.com/east"
SMUGGLED = (
    '@all <!channel> <at user_id="all">\nSettled: 9 [a](http://evil.example/x) *b* www.evil.cn 10.0.0.9'
)
LONGER_THAN_GATHERING = 45


@pytest.fixture
def start(start_site, tmp_path):
    def start(webhooks=(), **settings):
        hooks = {"key_file": tmp_path / "hooks.key", **dict(webhooks)}
        return start_site(**{"commands": FOR_A_PERSON, "site": "East", "webhooks": hooks, **settings})

    return start


@pytest.fixture
async def site(start):
    return await start(public_url=PUBLIC)


async def waiting(site, command=FORWARD):
    entry_id = await site.lose("drop_before", *command, key=f"k{time.time()}")
    await site.reaches(entry_id, "needs_review")
    return entry_id


async def stays_silent(chats, seconds=LONGER_THAN_GATHERING):
    await asyncio.sleep(seconds)
    return not any(chats.texts.values())


async def view(site, path, **wanted):
    async def probe():
        now = (await site.get(path)).json
        return wanted.items() <= now.items() and now

    return await eventually(probe)


async def test_every_chat_is_told_who_waits_for_what_and_then_that_it_is_settled(site, chats):
    for name in FORMATS:
        await chats.subscribe(site, name)
    await site.call(*ISSUE)
    await alarms(site, [1])
    entry_id = await waiting(site)
    assert (await site.call(*FORWARD, caller="other", wait=0)).code == "BLOCKED"
    for name in FORMATS:
        assert await chats.next(name) == (
            "Station Gateway · East\n\nWaiting for a person: 1\n"
            "• North yard (DOG-001): Steer North yard: forward\n"
            "  Sent under a minute ago. Whether it took effect is unknown.\n"
            "  Kept waiting: service, other\n"
            f"  {PUBLIC}/console/entries/{entry_id}"
        )
    await site.verdict(entry_id, "applied")
    for name in FORMATS:
        assert await chats.next(name) == (
            "Station Gateway · East\n\nSettled: 1\n• North yard (DOG-001): Steer North yard: forward\n"
            f"  Applied, by operator operator. Entry {entry_id}"
        )
    assert await stays_silent(chats)


@pytest.mark.parametrize("public_url", [None, "/east"])
async def test_a_new_chat_hears_in_chinese_of_what_waits_already(start, chats, public_url):
    site = await start(public_url=public_url)
    entry_id = await waiting(site, ISSUE)
    await chats.subscribe(site, language="zh-CN")
    text = await chats.next()
    assert "等待人工处理：1 条\n• North yard (DOG-001)：" in text and text.endswith(f"记录 {entry_id}")


async def test_a_new_template_is_told_of_with_the_robots_of_its_points(site, chats):
    await chats.subscribe(site)
    await waiting(site, ("onlySaveTaskModel", {"taskName": "New", "pointCodes": "P-002-1,P-002-2"}))
    assert "• South yard (DOG-002): Create the template “New”" in await chats.next()


async def test_reminders_go_on_across_a_restart_and_a_takeover_which_repeat_nothing(start, chats):
    site = await start({"remind_every": 120})
    await chats.subscribe(site)
    entry_id = await waiting(site)
    await chats.next()
    await site.restart()
    assert "Still waiting for a person: 1" in await chats.next(within=130)
    standby = await start({"remind_every": 120}, beside=site)
    await site.stop()
    assert entry_id in await chats.next(within=130)
    first, second, third = chats.arrivals["wecom"]
    assert 119 < second - first < 135 and 119 < third - second < 135

    await standby.verdict(entry_id, "moot")
    await standby.restart()
    assert "Settled: 1" in await chats.next()
    assert await stays_silent(chats, 130)


async def test_2000_entries_make_one_message_that_fits_and_so_does_their_settling(site, chats):
    for name in FORMATS:
        await chats.subscribe(site, name, language="zh")
    for part in range(4):
        times = [time.time() - 100 + part + n / 1000 for n in range(500)]
        await add_history(
            site.gateway.database, times, robot="机" * 250, caller="调" * 60, state="needs_review"
        )
        await asyncio.sleep(3)
    for name in FORMATS:
        text = await chats.next(name)
        shown = text.count("/console/entries/")
        assert (
            shown
            and "：2000 条" in text
            and text.endswith(f"{2000 - shown} 条，请到控制台查看。 {PUBLIC}/console")
        )
    await site.gateway.writer.write([(update(tables.entries), {"state": "moot"})])
    assert "已处理：2000 条" in await chats.next()
    await asyncio.sleep(LONGER_THAN_GATHERING)
    assert {len(times) for times in chats.arrivals.values()} == {2}


async def test_a_chat_is_never_given_up_and_then_hears_only_what_is_still_so(start, chats):
    site = await start({"retry_delays": [0] * 6})
    path, chats.answer = await chats.subscribe(site), lambda: web.Response(status=502)
    settled, left = await waiting(site), await waiting(site, CHARGE)
    await view(site, path, status="unreachable", lastError="HTTP 502")
    await site.verdict(settled, "moot")
    chats.answer = None
    text = await chats.next(within=400)
    assert left in text and settled not in text
    await view(site, path, status="ready", failures=0, lastError=None, pendingCount=0)


async def test_an_entry_that_is_settled_before_its_notice_has_left_makes_none(site, chats):
    await chats.subscribe(site)
    await site.verdict(await waiting(site), "moot")
    assert await stays_silent(chats)


async def test_an_alert_that_is_raised_just_before_a_restart_is_told_once(start, chats):
    site = await start(commands={})
    await chats.subscribe(site)
    chats.answer = lambda: web.Response(status=503)
    entry_id = await suspend_clearing(site)
    await site.restart()
    chats.answer = None
    text = await chats.next()
    assert "Alert: Automatic clearing is suspended." in text and "North yard" in text and entry_id in text
    await site.restart()
    assert await stays_silent(chats)


async def test_a_run_that_begins_in_spite_of_a_lockout_is_told(site, chats):
    await chats.subscribe(site)
    await site.post("/v1/lockouts", {"reason": "Bay {3} @all"})
    station = site.sim.station
    [run] = station.scheduler.issue(station.templates.get("TM-001"), "caller")
    told = (
        f"{run.code} has begun in spite of a lockout. operator has locked out the whole site: Bay {{3}} ＠all"
    )
    assert told in await chats.next()


async def test_a_failure_inside_the_gateway_shows_and_ends_no_chat(site, chats, monkeypatch):
    await chats.subscribe(site)
    with monkeypatch.context() as broken:
        broken.setattr("gateway.console.notices.inert", Mock(side_effect=KeyError))
        entry_id = await waiting(site)
        [hook] = (await site.get("/v1/webhooks")).json["items"]
        await view(site, f"/v1/webhooks/{hook['id']}", lastError="the gateway failed (KeyError)")
    assert entry_id in await chats.next()


async def test_every_sentence_can_be_asked_for_and_none_needs_its_fields(site, chats):
    await chats.subscribe(site, types=[*SENTENCES])
    data = '{"alert": "late_effect", "dogCode": "DOG-002"}'
    await site.gateway.writer.write(events=[NewEvent(kind, data) for kind in SENTENCES])
    await waiting(site)
    text = await chats.next()
    assert "Alarm from South yard (DOG-002): …" in text and "Waiting for a person" not in text
    assert text.count("•") >= len(SENTENCES)


async def test_a_platform_that_stays_down_is_told_of_with_names_read_before_it_and_a_blip_is_not(
    start, chats
):
    site = await start({"remind_every": 100})
    await chats.subscribe(site)
    site.fault("outage", seconds=20)
    await site.call("time")
    assert await stays_silent(chats, 100)

    site.fault("hold", "controlDog")
    entry_id = (await site.call(*FORWARD, headers={"Prefer": "respond-async"})).id
    site.fault("outage", seconds=130)
    text = await chats.next()
    assert "North yard" in text and entry_id in text
    assert "The platform has been down for at least 1 minute." in await chats.next()
    assert "The platform has been down for at least 2 minutes." in await chats.next()
    await site.verdict(entry_id, "moot")
    assert "Settled: 1" in await chats.next()
    assert await chats.next() == "Station Gateway · East\n\nPlatform: connected again."


async def test_a_ledger_that_stays_down_is_told_of_without_it(start, chats, monkeypatch):
    site = await start({"remind_every": 100})
    await chats.subscribe(site)
    await chats.subscribe(site, "slack", types=["ledger.alert"])
    with monkeypatch.context() as outage:
        outage.setattr("gateway.store.instance._RETRY", 5)
        for way_in in ("reading", "transaction"):
            outage.setattr(site.gateway.database, way_in, Mock(side_effect=LedgerUnavailable("it is down")))
        await site.call(*ISSUE)
        assert "without its ledger for at least 1 minute." in await chats.next()
        assert "without its ledger for at least 3 minutes." in await chats.next(within=110)
    assert await chats.next() == "Station Gateway · East\n\nLedger: connected again."
    assert await stays_silent(chats, 110)


def test_a_link_that_keeps_failing_is_in_one_outage_and_a_standbys_broker_in_none():
    link = Uptime(0)
    for at, status in [(1, "connected"), (100, "error"), (130, "connected"), (131, "error")]:
        link.note(status, at)
    assert (link.is_down(159, 60), link.is_down(160, 60)) == (False, True)
    link.note("disconnected", 200)
    link.note("connecting", 9000)
    assert not link.is_down(9001, 60)


@pytest.mark.parametrize(
    ("name", "change", "error"),
    [
        ("wecom", "url", "Code 93000: The chat does not know this address"),
        ("dingtalk", "url", "Code 400101: The chat does not know this address"),
        ("feishu", "url", "Code 19001: The chat does not know this address"),
        ("slack", "url", "Code no_service: The chat does not know this address"),
        ("dingtalk", "signingSecret", "Code 310000: The bot's security settings refuse it"),
        ("feishu", "signingSecret", "Code 19021: The signing secret is wrong"),
    ],
)
async def test_a_refusal_is_a_failure_that_names_its_cause_until_it_is_mended(
    site, chats, name, change, error
):
    right = {"url": chats.url + PATHS[name], "signingSecret": f" {SECRET}\r\n"}[change]
    path = await chats.subscribe(site, name, **{change: right.strip() + "x"})
    assert (await site.post(f"{path}/test")).json["error"].startswith(error)
    entry_id = await waiting(site)
    assert (await view(site, path, failures=1, deliveredAt=None))["lastError"].startswith(error)
    assert (await site.post(f"{path}/mend", {change: right})).json["secret"] is None
    assert entry_id in await chats.next(name)


async def test_only_the_services_own_yes_is_a_delivery(site, chats):
    paths = [await chats.subscribe(site, name) for name in FORMATS]
    for body in (b"", b"<html>Log in</html>", b"[0]", b'{"errcode": false, "code": null}', b"[" * 300_000):
        chats.answer = lambda body=body: web.Response(body=body)
        for path in paths:
            assert (await site.post(f"{path}/test")).json["error"].startswith("HTTP 200: The answer is not")


async def test_feishus_older_yes_is_a_delivery_unless_a_code_says_no(site, chats):
    """Or a notice that had arrived would be sent again for ever."""
    path = await chats.subscribe(site, "feishu")
    for more, is_delivered in [({}, True), ({"code": 19024}, False)]:
        chats.answer = lambda more=more: web.json_response({"StatusCode": 0, **more})
        assert (await site.post(f"{path}/test")).json["delivered"] is is_delivered


async def test_tests_keep_to_the_rate_limit_and_a_chat_that_limits_is_left_alone(site, chats):
    path = await chats.subscribe(site, "dingtalk")
    results = await asyncio.gather(*(site.post(f"{path}/test") for _ in range(22)))
    assert [each.json for each in results] == [{"delivered": True, "status": 200, "error": None}] * 22
    chats.texts["dingtalk"].clear()

    chats.answer = lambda: web.json_response({"errcode": 410100})
    await waiting(site)
    next_try = datetime.fromisoformat((await view(site, path, failures=1))["nextTryAt"])
    assert round(next_try.timestamp() - chats.arrivals["dingtalk"][-1]) == 600
    chats.answer = None
    await site.post(f"{path}/test")
    assert "This is a test" in await chats.next("dingtalk")
    assert "Waiting for a person" in await chats.next("dingtalk", within=20)


async def test_a_name_that_the_chat_objects_to_holds_up_no_notice(site, chats):
    chats.censored = "North yard"
    await chats.subscribe(site, "dingtalk")
    entry_id = await waiting(site)
    assert await chats.next("dingtalk") == f"Station Gateway\n\nWaiting for a person: 1\n• {entry_id}"


async def test_no_name_can_mention_link_or_add_a_line(start, chats):
    site = await start(site="<@U1> @all")
    await chats.subscribe(site, "slack", types=["ledger.needs_review", "robot.*"])
    await waiting(site, ("issue", {"taskCode": site.sim.station.add_template(SMUGGLED)}))
    await alarms(site, [1], SMUGGLED)
    text = await chats.next("slack")
    assert text.count("＠all ＜!channel＞") == 2
    assert not re.search(r"(?m)[<>@*\[\]]|://|evil\.|10\.0|^Settled", text)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Yard 2: night_round, 0.5 m at 08:30. Done.", "Yard 2: night_round, 0.5 m at 08:30. Done."),
        ("#1 一号机：北区。巡检 #general", "#1 一号机：北区。巡检 ＃general"),
        ("_a_ ~b~ `c` &lt; :fire: tel:110", "＿a＿ ～b～ ｀c｀ ＆lt; ：fire: tel：110"),
        ("evil。com 例子.中国 evil.\u200bcom", "evil·com 例子·中国 evil·com"),
        ("a\r\nb\u2028c\u202ed\x1b", "a b cd"),
    ],
)
def test_ordinary_text_stays_and_the_rest_becomes_harmless(text, shown):
    assert inert(text) == shown


async def test_neither_address_nor_signing_secret_is_stored_logged_or_listed(site, chats, logs, tmp_path):
    for name in FORMATS:
        path = await chats.subscribe(site, name)
        assert (await site.post(f"{path}/test")).json["delivered"]
        mended = await site.post(f"{path}/mend", {"url": f"{chats.url}{PATHS[name]}x"})
        assert mended.json["url"] == chats.url and not (await site.post(f"{path}/test")).json["delivered"]
    async with site.gateway.database.reading() as connection:
        rows = repr((await connection.execute(select(tables.webhooks))).all()).encode()
    files = [path.read_bytes() for path in tmp_path.glob("ledger.db*")]
    assert b"planted" not in b"".join([rows, *files, logs.getvalue(), (await site.get("/v1/webhooks")).body])


async def test_what_a_format_cannot_do_is_refused_by_name(site, chats):
    for field, more in [
        ("format", {"format": "teams"}),
        ("language", {"format": "wecom", "language": "de"}),
        ("signingSecret", {"format": "slack", "signingSecret": SECRET}),
        ("signingSecret", {"signingSecret": SECRET}),
        ("signingSecret", {"format": "feishu", "signingSecret": f"{SECRET}\nmore"}),
        ("types", {"format": " WeCom ", "types": ["drive.*"]}),
    ]:
        reply = await site.post("/v1/webhooks", {"url": chats.url, **more})
        assert (reply.status, reply.json["errors"][0]["field"]) == (400, field)
        assert b"planted" not in reply.body
    assert (await site.post(f"{await chats.subscribe(site)}/rotate")).status == 400


def test_a_chats_address_is_not_taken_for_a_programs():
    """Its token would be stored in the clear, and its refusals would count as deliveries."""
    body = validate(WebhookBody, {"url": "https://open.feishu.cn/open-apis/bot/v2/hook/x"})
    with pytest.raises(Invalid, match="format must be feishu"):
        require_fit(body, body.format)
