import asyncio
import time

import pytest
from sqlalchemy import insert

from gateway.clock import Clock
from gateway.commands.ports import Waiting
from gateway.store import retention, tables
from gateway.store.entry_rows import rows_of
from gateway.store.retention import Retention
from gateway.store.spent_keys import digest_of
from gateway.store.tables import entries, events, meta, steps, targets
from policies.elapsed import DAY
from policies.states import UNRESOLVED, State
from policies.tries import Identity, Try
from tests.site import DISABLE, FORWARD, HALT, ISSUE, PAN, PATIENCE, eventually
from tests.store.rows import column, entry, opening

NOW = time.time()
_READING = insert(tables.clock_readings)
OLD, RECENT = NOW - 100 * DAY, NOW - 80 * DAY


@pytest.fixture(autouse=True)
def short_steps(monkeypatch):
    monkeypatch.setattr(retention, "STEP", 3)
    monkeypatch.setattr(retention, "_BETWEEN_STEPS", 0)


@pytest.fixture
def left_of(database, writer):
    """The entries that a sweep leaves, of those given."""

    async def sweep(*given, also=(), days=90):
        await writer.write([*opening(*given), *also, *running(NOW - 101 * DAY, NOW)])
        await Retention(database, writer, Clock(), days * DAY).sweep(NOW)
        ids = await column(database, entries.c.id)
        return [each for each in given if each.id in ids]

    return sweep


def running(since, until):
    """The clock's readings that a gateway would have left in that time."""
    return [(_READING, {"at": at}) for at in range(int(since), int(until), 7200)]


def chain(*links):
    return [
        link._replace(
            first_try_at=links[0].created_at,
            repeat_of=links[n - 1].id if n else None,
            repeated_by=links[n + 1].id if link is not links[-1] else None,
        )
        for n, link in enumerate(links)
    ]


async def test_old_settled_entries_go_with_their_history_and_unresolved_ones_stay(database, left_of):
    old = [entry(("issue", {"taskCode": state.value}), at=OLD, state=state) for state in State]
    recent = entry(at=RECENT, state="succeeded")
    left = await left_of(*old, recent)
    assert left == [*(each for each in old if each.state in UNRESOLVED), recent]
    for wanted in (steps.c.entry_id, targets.c.entry_id, tables.robots.c.entry_id):
        assert await column(database, wanted) == sorted(each.id for each in left)


@pytest.mark.parametrize(
    "tie",
    [
        {"changed_at": RECENT},
        {"tried_at": RECENT},
        {"watch_until": NOW + 60},
        {"stop_due": OLD},
        {"over_at": None},
        {"suspends_clearing": True},
    ],
    ids=min,
)
async def test_an_old_entry_stays_if_lately_settled_or_tried_or_if_work_is_left_with_it(left_of, tie):
    kept = entry(PAN, at=OLD, state="applied", **tie)
    assert await left_of(kept, entry(PAN, at=OLD, state="applied")) == [kept]


@pytest.mark.parametrize("kept", [0, 4, 7, None])
async def test_a_chain_goes_whole_or_stays_whole(left_of, kept):
    links = chain(
        *(entry(at=OLD + n, state="not_sent", tried_at=RECENT if n == kept else OLD) for n in range(8))
    )
    assert await left_of(*links) == ([] if kept is None else links)


@pytest.mark.parametrize("state", ["needs_review", "not_applied", "not_sent"])
async def test_a_stop_stays_while_it_forbids_the_retry_of_a_kept_entry(left_of, state):
    move = entry(FORWARD, at=OLD, state=state, changed_at=RECENT)
    earlier, later = (entry(HALT, at=at, state="succeeded") for at in (OLD - 1, OLD + 1))
    elsewhere = entry(DISABLE, at=OLD + 1, state="succeeded")
    assert await left_of(move, earlier, later, elsewhere) == [move, later]


async def test_a_stop_goes_with_the_command_that_it_forbade(left_of):
    assert (
        await left_of(entry(FORWARD, at=OLD, state="not_sent"), entry(HALT, at=OLD + 1, state="succeeded"))
        == []
    )


async def test_a_stop_stays_while_a_call_that_came_before_it_is_still_being_blocked(left_of):
    holder, stop = entry(at=NOW, state="unknown"), entry(DISABLE, at=OLD + 1, state="succeeded")
    [blocked] = rows_of(Waiting(holder.id, Try(Identity("other", "key:k"), OLD, NOW), True))
    assert await left_of(holder, stop, also=[blocked]) == [holder, stop]


async def test_events_go_from_the_start_of_the_log_and_the_floor_follows(database, left_of):
    ages = [*[OLD] * 7, RECENT, OLD]
    rows = [{"cursor": n, "id": str(n), "type": "t", "at": at, "data": "{}"} for n, at in enumerate(ages, 1)]
    await left_of(also=[(insert(events), row) for row in rows])
    assert await column(database, events.c.cursor) == [8, 9]
    assert await column(database, meta.c.floor_cursor) == [7]


async def test_platform_messages_go_but_their_ids_outlive_the_brokers_copy(database, left_of):
    ages = [NOW - days * DAY for days in (30, 20, 10, 9, 4, 0.9)]
    rows = {
        tables.message_ids: lambda n: {"id": n},
        tables.results: lambda n: {"execution": "E", "point": n, "data": "{}", "ranks": "{}"},
        tables.task_statuses: lambda n: {"execution": n, "data": "{}"},
        tables.set_aside: lambda n: {
            "id": n,
            "message_id": n,
            "tag": "",
            "queue": "",
            "queue_offset": 0,
            "reason": "",
        },
    }
    await left_of(
        also=[(insert(table), row(str(at)) | {"at": at}) for table, row in rows.items() for at in ages],
        days=1,
    )
    for table in rows:
        assert await column(database, table.c.at) == ages[-2 if table is tables.message_ids else -1 :]


async def test_the_active_instance_sweeps_by_itself(database, start_site):
    site = await start_site(retention={"days": 2})
    old, recent = (entry(at=NOW - days * DAY, state="succeeded") for days in (3, 1))
    await site.gateway.writer.write([*opening(old, recent), *running(NOW - 4 * DAY, NOW)])

    async def only_the_recent_one_is_left():
        return [each["id"] for each in await site.entries()] == [recent.id]

    await eventually(only_the_recent_one_is_left)


async def pass_days(site, days):
    """Sweep as if the gateway had run for so long."""
    await site.gateway.writer.write(running(now := time.time(), later := now + days * DAY))
    await site.gateway.retention.sweep(later)


async def test_a_key_outlives_its_entry_and_refuses_all_but_a_stop(site):
    await site.call(*ISSUE, key="k")
    await site.call(*HALT, key="halt")
    await asyncio.sleep(PATIENCE)
    await pass_days(site, 91)
    await site.restart()
    assert await site.entries() == []
    for command in (ISSUE, FORWARD):
        refusal = await site.call(*command, key="k")
        assert (refusal.status, refusal.code) == (422, "IDEMPOTENCY_KEY_EXPIRED")
    assert len(site.sim.arrivals("issue")) == 1
    assert (await site.call(*HALT, key="halt")).outcome == "succeeded"
    assert (await site.call(*FORWARD, key="k", caller="other")).outcome == "succeeded"


def test_a_keys_digest_never_changes():
    assert digest_of("调度", "round-1") == -6025268853409602384


async def test_an_event_that_a_wrong_clock_dated_ahead_keeps_no_older_ones(database, left_of):
    ages = [NOW + 2000 * DAY, OLD, NOW + 2000 * DAY, RECENT]
    rows = [{"cursor": n, "id": str(n), "type": "t", "at": at, "data": "{}"} for n, at in enumerate(ages, 1)]
    await left_of(also=[(insert(events), row) for row in rows])
    assert await column(database, events.c.cursor) == [3, 4]


async def test_a_cursor_from_before_the_floor_is_gone_and_the_log_goes_on(site):
    for _ in range(2):
        await site.call(*HALT)
    before = (await site.get("/v1/events")).json
    await pass_days(site, 91)
    after = await site.call(*ISSUE)
    assert (await site.get("/v1/events", params={"after": before["items"][0]["cursor"]})).status == 410
    rest = (await site.get("/v1/events", params={"after": before["nextCursor"]})).json["items"]
    assert [event["data"]["id"] for event in rest] == [after.id]
