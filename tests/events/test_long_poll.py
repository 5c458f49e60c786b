"""Reading the event log over HTTP."""

import asyncio

import pytest
from sqlalchemy import event, update

from gateway.store.tables import meta
from gateway.store.tokens import create_token, revoke_tokens
from policies.events import TYPES, Audience, EventPage, types_of
from policies.rights import Role
from policies.states import State
from tests.events.support import alarms, all_events, numbers_of, page, remove_through
from tests.site import ISSUE, eventually
from tests.virtual_time import Stopwatch

WAIT = {"Prefer": "wait=100"}


def test_every_state_but_sending_has_an_event_type():
    assert {f"ledger.{state}" for state in State} - set(TYPES) == {"ledger.sending"}


async def test_a_caller_hears_how_its_command_ended(site):
    site.fault("drop_after", "issue")
    reply = await site.call(*ISSUE, key="k")

    found = await page(site, "service", type="ledger.*")
    assert [(item["type"], item["data"]["id"]) for item in found["items"]] == [
        ("ledger.unknown", reply.id),
        ("ledger.applied", reply.id),
    ]
    everything = await page(site)
    assert EventPage.model_validate(everything).model_dump(mode="json") == everything


async def test_ledger_events_go_only_to_their_caller_and_to_operators(site):
    site.tokens["namesake"] = await create_token(site.gateway.database, "service", Role.READER)
    await site.call(*ISSUE, key="k")
    await alarms(site, [1])

    for caller in site.tokens:
        types = [item["type"] for item in (await page(site, caller, type="ledger.*,robot.alarm"))["items"]]
        assert types == ["ledger.succeeded"] * (caller in ("service", "operator")) + ["robot.alarm"], caller


async def test_pages_follow_one_another_without_gap_or_repeat(site):
    await alarms(site, range(700))
    seen, after = [], ""
    while items := (found := await page(site, type="robot.alarm", limit=99, after=after))["items"]:
        seen, after = seen + numbers_of(items), found["nextCursor"]
    assert seen == list(range(700))


async def test_a_page_of_large_events_is_cut_short_and_loses_none(site):
    await alarms(site, range(12), "x" * 300_000)
    assert len((await page(site, type="robot.alarm"))["items"]) < 6
    assert numbers_of(await all_events(site, type="robot.alarm")) == list(range(12))


async def test_the_cursor_passes_over_events_that_are_filtered_out(site):
    await alarms(site, range(3))
    newest = (await page(site))["items"][-1]["cursor"]
    assert await page(site, type="task.route") == {"items": [], "nextCursor": newest}


async def test_now_starts_after_all_that_has_happened(site):
    await alarms(site, [1])
    start = await page(site, after="now")
    await alarms(site, [2])
    assert (start["items"], numbers_of((await page(site, after=start["nextCursor"]))["items"])) == ([], [2])


async def test_a_long_poll_answers_as_soon_as_there_is_an_event_for_it(site):
    start = (await page(site, after="now"))["nextCursor"]
    polls = [asyncio.create_task(page(site, "other", WAIT, after=start)) for _ in range(20)]
    await site.call(*ISSUE, key="k")
    assert not any(poll.done() for poll in polls)
    await alarms(site, [7])
    with Stopwatch() as took:
        assert [numbers_of(found["items"]) for found in await asyncio.gather(*polls)] == [[7]] * 20
    assert took.seconds < 1


async def test_a_long_poll_that_hears_nothing_ends_empty(site):
    reply = await site.get("/v1/events?after=now", headers={"Prefer": "wait=0.05"})
    assert (reply.json["items"], reply.headers["Preference-Applied"]) == ([], "wait=0.05")


@pytest.fixture
def reads(site):
    """The statements that have read the event log."""
    statements = []

    @event.listens_for(site.gateway.database._reads.sync_engine, "before_cursor_execute")
    def note(connection, cursor, statement, *more):
        if "FROM events" in statement:
            statements.append(statement)

    return statements


async def test_a_long_poll_ends_at_shutdown(site, reads):
    poll = asyncio.create_task(page(site, headers=WAIT, after="now", type="task.route"))
    await eventually(lambda: reads)
    await site.stop()
    assert (await poll)["items"] == []


@pytest.mark.real_polling
async def test_a_long_poll_ends_when_its_token_is_revoked(site, reads):
    poll = asyncio.create_task(site.get("/v1/events?after=now", caller="reader", headers=WAIT))
    await eventually(lambda: reads)
    await revoke_tokens(site.gateway.database, "reader")
    assert (await poll).code == "TOKEN_INVALID"


async def test_a_commit_costs_no_read_while_nobody_listens(site, reads):
    await site.call(*ISSUE, key="k")
    await alarms(site, range(100))
    assert reads == []
    await page(site)
    assert reads


async def test_listeners_that_keep_up_share_their_reads(site, reads):
    audience, start = Audience(types_of([])), await site.gateway.events.start("now")
    listeners = asyncio.gather(*(site.gateway.events.page(start, audience, 10, wait=60) for _ in range(200)))
    await alarms(site, [1])
    assert {len(found.events) for found in await listeners} == {1}
    assert len(reads) < 50


async def test_a_standby_serves_the_active_instances_events_and_takes_no_webhook(site, start_site, receiver):
    standby = await start_site(beside=site)
    assert standby.gateway.instance.is_standby
    start = (await page(standby, after="now"))["nextCursor"]
    poll = asyncio.create_task(page(standby, headers=WAIT, after=start))
    await alarms(site, [1])
    assert numbers_of((await poll)["items"]) == [1]
    assert (await standby.post("/v1/webhooks", {"url": receiver.url})).code == "LEDGER_UNAVAILABLE"


@pytest.mark.parametrize("cursor", ["999999", "-1", "1.0", "evt_1", "9" * 40, "²"])
async def test_a_cursor_outside_the_log_is_gone(site, cursor):
    reply = await site.get("/v1/events", params={"after": cursor})
    assert (reply.status, reply.code) == (410, "CURSOR_GONE")


async def test_a_cursor_from_before_the_oldest_event_is_gone_and_not_a_silent_gap(site):
    await alarms(site, range(4))
    cursors = [item["cursor"] for item in (await page(site, type="robot.alarm"))["items"]]
    await remove_through(site, cursors[1])

    assert (await site.get("/v1/events", params={"after": cursors[0]})).status == 410
    assert numbers_of((await page(site, after=cursors[1]))["items"]) == [2, 3]
    assert numbers_of((await page(site))["items"]) == [2, 3]


async def test_a_cursor_from_before_a_restores_gap_passes_over_it_and_one_inside_it_is_gone(site):
    before = (await page(site))["nextCursor"]
    await site.gateway.writer.write([(update(meta), {"last_cursor": 10**12})])
    assert (await page(site, after="now"))["nextCursor"] == before
    await alarms(site, [1])

    assert numbers_of((await page(site, after=before))["items"]) == [1]
    for inside in (int(before) + 1, 10**12):
        assert (await site.get("/v1/events", params={"after": inside})).status == 410


async def test_a_misspelt_type_is_refused_and_not_waited_for(site):
    reply = await site.get("/v1/events?type=task.results")
    assert reply.status == 400
    assert "task.result," in reply.json["detail"]
