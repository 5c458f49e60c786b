"""What the engine may expect of any `Store`: SQLite or PostgreSQL, and the simulation's in memory."""

import asyncio
import contextlib
from dataclasses import replace

import pytest

from gateway.clock import Clock, new_id
from gateway.commands.ports import (
    MAX_RECALLED,
    Conflict,
    LedgerUnavailable,
    LockoutStep,
    Note,
    Spent,
    Step,
    UnrecordedStop,
    Waiting,
)
from gateway.store.database import Database
from gateway.store.ledger import SqlStore
from gateway.store.schema import migrate
from gateway.store.writer import Writer
from policies.command import Command
from policies.delivery import Delivery
from policies.drives import Drive
from policies.entry import Change, Entry
from policies.lockouts import Lockout
from policies.states import State
from policies.tries import Identity, Try
from tests.sim.database import MemoryDatabase
from tests.sim.store import MemoryStore


@pytest.fixture(params=["sql", "memory"])
async def take_over(request, database_url):
    """Each call gives the store of another instance, which begins an epoch on the same database."""
    async with contextlib.AsyncExitStack() as exits:
        if request.param == "sql":
            exits.push_async_callback((database := Database(database_url)).close)
            await migrate(database)
        else:
            database = MemoryDatabase(lambda: 0)

        async def start():
            if request.param == "sql":
                store = SqlStore(database, writer := Writer(database, Clock()))
                exits.push_async_callback(store.close)
                await writer.begin_epoch()
            else:
                store = writer = MemoryStore(database)
                store.begin_epoch()
            running = asyncio.create_task(writer.run())
            exits.push_async_callback(lambda: asyncio.gather(running, return_exceptions=True))
            exits.callback(store.end_epoch, "the test is over")
            return store

        yield start


@pytest.fixture
async def store(take_over):
    return await take_over()


def issue(code="TM-1"):
    return Command.of("issue", {"taskCode": code})


def control(run, command="4"):
    return Command.of("taskCtrl", {"taskExecuteCode": run, "command": command})


def opening(command, at, state=State.SENDING, caller="planner", key=None, **fields):
    times = dict.fromkeys(("created_at", "first_try_at", "tried_at", "changed_at"), at)
    entry = Entry(new_id(at), command, caller, key, "r", **times, changed_by="gateway", state=state, **fields)
    return Step(None, entry, Change(state, "gateway", "Recorded."), at)


def following(step, state, reason="Changed.", *, owns_result=True, **updates):
    change = Change(state, "gateway", reason, updates=updates, owns_result=owns_result)
    return Step(step.new, step.new.after(change, step.at + 1), change, step.at + 1)


async def written(store, *steps):
    for step in steps:
        await store.write([step])
    return [step.new for step in steps]


async def test_an_entry_is_read_back_as_it_was_last_written(store):
    first = opening(issue(), 10, key="k", baseline={"runs": ["TE-0"]}, not_after=99.5)
    reply = {"success": True, "code": 200, "msg": "OK", "data": "TE-1"}
    *_, entry = await written(store, first, following(first, State.SUCCEEDED, reply=reply, result="TE-1"))
    assert await store.get(entry.id) == entry
    assert await store.get(new_id(5)) is None


async def test_a_write_counts_only_once_committed_and_even_if_cancelled(store):
    store.write([step := opening(issue(), 10)]).cancel()
    await store.write([])
    assert await store.get(step.new.id) == step.new


async def test_a_step_leaves_notes_alone(store):
    await store.write([first := opening(issue(), 10)])
    await store.write([Note(first.new.id, "answered", True), Note(first.new.id, "tried_at", 12)])
    [entry] = await written(store, following(first, State.UNKNOWN))
    assert await store.get(entry.id) == entry._replace(answered=True, tried_at=12)


async def test_a_scope_has_one_holder(store):
    holder, second = opening(issue(), 10), opening(issue(), 20)
    await written(store, holder, unknown := following(holder, State.UNKNOWN))
    with pytest.raises(Conflict):
        await store.write([second])
    await written(store, cleared := following(unknown, State.NOT_APPLIED), second)
    with pytest.raises(Conflict):
        await store.write([following(cleared, State.NEEDS_REVIEW)])


async def test_a_version_has_one_successor(store):
    await written(store, first := opening(issue(), 10), following(first, State.UNKNOWN))
    for again in (first, following(first, State.SUCCEEDED)):
        with pytest.raises(Conflict):
            await store.write([again])
    assert (await store.get(first.new.id)).state is State.UNKNOWN


async def test_a_code_has_one_owner(store):
    first, second = opening(issue("TM-1"), 10), opening(issue("TM-2"), 20)
    *_, owner = await written(store, first, second, following(first, State.SUCCEEDED, result="TE-1"))
    with pytest.raises(Conflict):
        await store.write([following(second, State.SUCCEEDED, result="TE-1")])
    disputed = following(second, State.SUCCEEDED, result="TE-1", owns_result=False)
    await written(store, disputed, following(disputed, State.SUCCEEDED, result="TE-1"))
    assert await store.makers_of(["execution:TE-1", "template:TE-1", "execution:TE-2"]) == [owner]


async def test_a_refused_write_leaves_nothing_and_spares_those_beside_it(store):
    await store.write([opening(issue(), 10)])
    lost, kept = opening(issue("TM-2"), 20), opening(issue("TM-2"), 40)
    refused, beside = store.write([lost, opening(issue(), 30)]), store.write([kept])
    with pytest.raises(Conflict):
        await refused
    await beside
    assert await store.on_targets(["TM-2"], 0) == [kept.new]


async def test_an_instance_that_was_taken_over_cannot_write(take_over):
    former, active = await take_over(), await take_over()
    for _ in range(2):
        with pytest.raises(LedgerUnavailable):
            await former.write([opening(issue(), 10)])
    [entry] = await written(active, opening(issue(), 20))
    assert await former.on_targets(["TM-1"], 0) == [entry]


async def test_the_end_of_an_epoch_fails_the_writes_that_wait(store):
    waiting = store.write([opening(issue(), 10)])
    store.end_epoch("it is over")
    for write in (waiting, store.write([])):
        with pytest.raises(LedgerUnavailable, match="it is over"):
            await write
    assert await store.standing() == (0, [], [])


async def test_a_key_leads_to_its_callers_newest_entry(store):
    callers = ("planner", "planner", "scada")
    steps = (opening(issue(), at, State.NOT_SENT, caller, "k") for at, caller in enumerate(callers, 1))
    _, newest, _ = await written(store, *steps)
    assert await store.by_key("planner", "k") == newest
    assert await store.by_key("console", "k") is None


async def test_entries_are_found_by_target_and_time(store):
    batch = Command.of("batchCancelTask", {"taskExecuteCodeList": ["TE-1", "TE-2"]})
    commands = (control("TE-1"), control("TE-1", "3"), batch, control("TE-3"))
    _, resume, cancel, _ = await written(store, *(opening(each, at) for at, each in enumerate(commands, 1)))
    assert sorted(await store.on_targets(["TE-1", "TE-2"], 2)) == [resume, cancel]
    assert await store.stops_since(["TE-1"], 2) == [cancel]


async def test_a_search_keeps_the_newest(store):
    steps = [opening(control("TE-1"), at) for at in range(1, MAX_RECALLED + 2)]
    await store.write(steps)
    for found in (await store.on_targets(["TE-1"], 0), await store.stops_since(["TE-1"], 0)):
        assert sorted(found) == [step.new for step in steps[1:]]


async def test_unmakers_are_the_later_stops_that_may_concern_what_it_made(store):
    _, maker, _, own, of_nobody, *_ = await written(
        store,
        opening(control("TE-1"), 1),
        opening(issue(), 2, State.SUCCEEDED, result="TE-1"),
        opening(issue(), 3, State.SUCCEEDED, result="TE-2"),
        opening(control("TE-1"), 4),
        opening(control("TE-9"), 5),
        opening(control("TE-2"), 6),
        opening(control("TE-1"), 7, State.REJECTED),
        opening(control("TE-1", "2"), 8),
    )
    assert sorted(await store.unmakers_after(maker)) == [own, of_nobody]


async def test_history_gives_the_reasons_of_doubt_and_the_last_change(store):
    await written(
        store,
        first := opening(issue(), 10),
        lost := following(first, State.UNKNOWN, "Lost."),
        asked := following(lost, State.NEEDS_REVIEW, "Asked."),
        settled := following(asked, State.MOOT),
        following(settled, State.MOOT),
    )
    assert await store.reasons_in_doubt(first.new.id) == ["Lost.", "Asked."]
    assert (await store.standing()).last_change == settled.at


async def test_a_new_instance_is_given_what_still_matters(store):
    stop, done = control("TE-1"), {"state": State.SUCCEEDED, "answered": True, "over_at": 1}
    live = await written(
        store,
        opening(issue(), 1),
        opening(stop, 2, **done, stop_due=3),
        opening(stop, 3, **done, watch_until=4),
        opening(stop, 4, State.MOOT, answered=True),
        opening(issue(), 5, **done, suspends_clearing=True),
        opening(stop, 51, State.SUCCEEDED, over_at=1),
        opening(issue(), 52, **done),
        opening(control("TE-1", "3"), 53, **done),
    )
    await written(store, opening(issue(), 6, State.SUCCEEDED, over_at=1), opening(stop, 54, **done))
    assert await store.live(since=50) == live


async def test_a_moot_entry_holds_its_scope_until_a_change_without_a_line_of_history(store):
    await store.write([first := opening(issue(), 1)])
    await store.write([moot := following(first, State.MOOT, held=True)])
    with pytest.raises(Conflict):
        await store.write([opening(issue(), 5)])
    await store.write([following(moot, State.MOOT, None, held=False)])
    await store.write([opening(issue(), 6)])
    assert (await store.get(first.new.id)).version == 2


async def test_a_posted_stop_needs_no_epoch_and_keeps_its_delivery(take_over):
    standby, active = await take_over(), await take_over()
    tries = [Try(Identity("planner", "key:a"), 1, 2)]
    stop = UnrecordedStop(opening(control("TE-1"), 3).new, ("reason",), tries)
    delivered = stop._replace(delivery=Delivery(4, "CONNECTION_LOST", sent_at=3.5))
    for posted, kept in ((stop, stop), (delivered, delivered), (stop, delivered)):
        await standby.post_stop(posted)
        assert await active.posted_stops() == [kept]
    await active.drop_stop(stop.entry.id)
    assert await active.posted_stops() == []


async def test_posted_tries_need_no_epoch_and_keep_their_earliest_time(take_over):
    standby, active = await take_over(), await take_over()
    a, b = (Identity("planner", f"key:{name}") for name in "ab")
    await standby.post_tries([Try(a, 2, 2), Try(b, 3, 3)])
    await standby.post_tries([Try(a, 4, 5)])
    assert await active.tries(0, 9) == await active.posted_tries(0, 9) == [Try(b, 3, 3), Try(a, 2, 5)]
    assert await active.posted_tries(4, 9) == await active.posted_tries(0, 1) == [Try(a, 2, 5)]


@pytest.mark.parametrize("count", [39, 40, 83])
async def test_many_tries_are_posted_at_once(store, count):
    names = [Identity("planner", f"key:{number}") for number in range(count)]
    await store.post_tries([Try(name, 1.25 + at, 1.25 + at) for at, name in enumerate(names)])
    await store.post_tries([Try(name, 500 + at, 500.5 + at) for at, name in enumerate(names)])
    assert await store.posted_tries(0, 99) == [
        Try(name, 1.25 + at, 500.5 + at) for at, name in enumerate(names)
    ]


async def test_a_twins_spent_tries_are_gone_and_its_next_begin_afresh(store):
    [holder], twin = await written(store, opening(issue(), 1)), Identity("sdk", "twin:1")
    await store.write([Waiting(holder.id, Try(twin, 2, 3), blocked=True)])
    await store.write([Spent(Try(twin, 2, 4))])
    assert await store.tries(0, 9) == []
    await store.write([Waiting(holder.id, Try(twin, 6, 6), blocked=True)])
    assert await store.tries(0, 9) == [Try(twin, 6, 6)]


async def test_tries_keep_their_first_time_and_their_last(store):
    [holder] = await written(store, opening(issue(), 1))
    a, b, c = (Identity("planner", f"key:{name}") for name in "abc")
    for tried in (Try(a, 2, 2), Try(b, 3, 3), Try(c, 4, 4), Try(a, 5, 5)):
        await store.write([Waiting(holder.id, tried, blocked=tried.identity is a)])
    assert await store.tries(since=0, limit=2) == [Try(c, 4, 4), Try(a, 2, 5)]
    assert await store.tries(since=4.5, limit=9) == [Try(a, 2, 5)]
    with pytest.raises(Conflict):
        await store.write([Waiting(new_id(9), Try(a, 9, 9), blocked=True)])


def placing(at, robot="DOG-1", **fields):
    return LockoutStep(Lockout(new_id(at), robot, "检修", "fitter", at, **fields), "placed")


def releasing(step, at):
    return LockoutStep(step.lockout._replace(released_by="operator", released_at=at), "released")


async def test_a_successor_reads_a_lockout_as_it_was_last_written(take_over):
    store, first, whole_site = await take_over(), placing(1.25), placing(2, None, runs={})
    seen = first.lockout._replace(stop=True, runs={"TE-1": "running"}, breaches=("TE-1",))
    await store.write([first, whole_site])
    assert (await store.standing()).lockouts == [first.lockout, whole_site.lockout]
    await store.write([LockoutStep(seen, "breached", ("TE-1",))])
    assert (await (await take_over()).standing()).lockouts == [seen, whole_site.lockout]


@pytest.mark.parametrize("together", [False, True])
async def test_a_released_lockout_stays_so_whatever_is_written_later(store, together):
    released = releasing(placed := placing(1), 2)
    steps = [placed, released, LockoutStep(placed.lockout._replace(stop=True), None), releasing(placed, 3)]
    for batch in [steps] if together else [[step] for step in steps]:
        await store.write(batch)
    assert (await store.standing()).lockouts == [released.lockout]


async def test_standing_has_the_last_release_of_each_robot_and_of_the_site(store):
    placed = [
        placing(at, robot) for at, robot in enumerate(("DOG-1", "DOG-1", "DOG-2", None, None, "DOG-1"), 1)
    ]
    released = [releasing(step, at) for step, at in zip(placed, (14, 13, 12, 10, 11), strict=False)]
    await store.write([*placed, *released])
    bearing = (released[0], released[2], released[4], placed[5])
    assert (await store.standing()).lockouts == [step.lockout for step in bearing]


async def test_standing_has_the_drives_whose_end_is_not_recorded(store):
    over, live = (Drive(new_id(at), "DOG-1", "joystick", at, sequence=7) for at in (1, 2.5))
    await store.write([over, live, step := opening(control("TE-1"), 3, drive=live.id)])
    await store.write([replace(over, ended_at=4, ended_by="gateway", ending="silence")])
    [read] = (await store.standing()).drives
    assert (read.id, read.robot, read.driver, read.began_at) == (live.id, "DOG-1", "joystick", 2.5)
    assert (read.ended_at, (await store.get(step.new.id)).drive) == (None, live.id)


async def test_no_lockout_or_drive_is_left_by_a_refused_write_or_a_former_instance(take_over):
    former, active = await take_over(), await take_over()
    records = [placing(1), Drive(new_id(2), "DOG-1", "joystick", 2)]
    with pytest.raises(LedgerUnavailable):
        await former.write(records)
    await active.write([opening(issue(), 3)])
    with pytest.raises(Conflict):
        await active.write([*records, opening(issue(), 4)])
    assert (await active.standing())[1:] == ([], [])
