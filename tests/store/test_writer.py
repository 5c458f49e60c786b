import asyncio
import random

import pytest
from sqlalchemy import select

from gateway.commands.ports import Conflict, LedgerUnavailable, Step
from gateway.store.entry_rows import rows_of
from gateway.store.tables import entries, events, holds, meta, steps
from gateway.store.writer import NewEvent
from policies.entry import Change
from policies.states import State
from tests.databases import postgres_only
from tests.store.rows import column, contents, entry, opening


def issue(number):
    return "issue", {"taskCode": f"TM-{number}"}


def step(old, state):
    change = Change(State(state), "gateway", "")
    return list(rows_of(Step(old, old.after(change, 0), change, 0)))


def event(data="{}"):
    return [NewEvent("status.changed", data)]


async def outcomes(*writes):
    return [
        type(outcome) if outcome else None
        for outcome in await asyncio.gather(*writes, return_exceptions=True)
    ]


async def test_a_scope_has_one_holder_until_it_is_settled(database, writer):
    rivals = [entry() for _ in range(10)]
    assert await outcomes(*(writer.write(opening(rival)) for rival in rivals)) == [None] + [Conflict] * 9
    assert await column(database, entries.c.id) == [rivals[0].id]

    await writer.write(step(rivals[0], "succeeded"))
    await writer.write(opening(rivals[1]))
    assert await column(database, holds.c.entry_id) == [rivals[1].id]


async def test_a_batch_takes_all_its_scopes_or_none(database, writer):
    holder = entry(issue(2))
    await writer.write(opening(holder))
    with pytest.raises(Conflict):
        await writer.write(opening(entry(("removeTaskModelByCodes", {"taskCodes": ["TM-1", "TM-2"]}))))
    assert await column(database, holds.c.entry_id) == [holder.id]


async def test_of_two_changes_from_one_version_only_one_commits(database, writer):
    doubtful = entry(state="unknown")
    await writer.write(opening(doubtful))
    racing = (writer.write(step(doubtful, state)) for state in ("applied", "not_applied"))
    assert await outcomes(*racing) == [None, Conflict]
    assert await column(database, entries.c.state) == ["applied"]
    assert await column(database, steps.c.version) == [1, 2]


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param({"caller": None}, id="constraint"),
        pytest.param({"caller": "\ud800"}, id="not UTF-8"),
        pytest.param({"answered": "perhaps"}, id="wrong type"),
        pytest.param({"platform_status": 2**70}, id="out of range"),
        pytest.param({"caller": "a\0b"}, id="NUL", marks=postgres_only),
        pytest.param(
            {"key": random.Random(0).randbytes(9000).hex()}, id="too large to index", marks=postgres_only
        ),
    ],
)
async def test_one_bad_item_fails_alone(database, writer, fault):
    batch = [entry(issue(n), **(fault if n == 3 else {})) for n in range(8)]
    failed = await outcomes(*(writer.write(opening(each), event()) for each in batch))
    assert [n for n, kind in enumerate(failed) if kind] == [3]
    assert LedgerUnavailable not in failed
    assert await column(database, entries.c.id) == sorted(each.id for each in batch if each is not batch[3])
    assert await column(database, events.c.cursor) == list(range(1, 8))


async def test_a_writer_of_an_earlier_epoch_writes_nothing(database, start_writer):
    old, new = await start_writer(), await start_writer()
    before = await contents(database)
    with pytest.raises(LedgerUnavailable, match="taken over"):
        await old.write(opening(entry()), event())
    assert await contents(database) == before
    await new.write(opening(entry()))


async def test_an_instance_whose_lease_ran_out_does_not_fence_its_successor(database, start_writer):
    old, new = await start_writer(), await start_writer()
    with pytest.raises(LedgerUnavailable, match="lock"):
        await old.begin_epoch(lambda: False)
    await new.write(opening(entry()))


async def test_a_reader_that_tails_the_log_sees_every_cursor(database, writer):
    async def write(name):
        for n in range(20):
            clashing = opening(entry()) if n % 5 == 0 else ()
            await writer.write(events=event(f'"{name}-{n}"') * 2)
            await outcomes(writer.write([*clashing, *clashing], event() if clashing else ()))

    writing, seen = asyncio.gather(*map(write, "abcde")), [0]
    while len(seen) <= 200:
        async with database.reading() as connection:
            newer = select(events.c.cursor).where(events.c.cursor > seen[-1]).order_by(events.c.cursor)
            seen += await connection.scalars(newer)
    await writing
    assert seen == list(range(201))
    assert await column(database, meta.c.last_cursor) == [200]


async def test_a_write_is_committed_whole_though_its_asker_is_cancelled(database, writer):
    async def write(new):
        await writer.write(opening(new), event())

    batch, chance = [entry(issue(n)) for n in range(60)], random.Random(1)
    for new in batch:
        asker = asyncio.create_task(write(new))
        for _ in range(chance.randint(1, 30)):
            await asyncio.sleep(0)
        asker.cancel()
    await writer.write()
    ids = sorted(new.id for new in batch)
    for wanted in (entries.c.id, steps.c.entry_id, holds.c.entry_id):
        assert await column(database, wanted) == ids
    assert await column(database, events.c.cursor) == list(range(1, 61))


async def test_a_commit_waits_for_the_disk(database):
    setting, wanted = ("PRAGMA synchronous", 2) if database.file else ("SHOW synchronous_commit", "on")
    async with database.transaction() as connection:
        assert (await connection.exec_driver_sql(setting)).scalar() == wanted
