"""What many listeners cost, and that serving them from memory loses no event."""

import asyncio

import pytest
from sqlalchemy import update

from gateway.commands.ports import LedgerUnavailable
from gateway.store.events import CursorGone
from gateway.store.tables import meta
from policies.events import Audience, types_of
from tests.events.support import alarms, numbers_of, page, remove_through
from tests.site import ISSUE

ALARMS, ROUTES = Audience(types_of(["robot.alarm"])), Audience(types_of(["task.route"]))
WAIT = {"Prefer": "wait=100"}


@pytest.fixture
def reader(site):
    return site.gateway.events


@pytest.fixture
def reads(reader, monkeypatch):
    """The names of the log's reads. Each takes `reads.seconds` longer."""

    class Reads(list):
        seconds = 0

    def noting(read):
        async def noted(*arguments):
            reads.append(read.__name__)
            found = await read(*arguments)
            await asyncio.sleep(reads.seconds)
            return found

        return noted

    reads = Reads()
    for name in ("floor", "newest", "has", "batch"):
        monkeypatch.setattr(reader.log, name, noting(getattr(reader.log, name)))
    return reads


async def follow(reader, cursor, count):
    """The pages that bring so many alarms."""
    pages = []
    while sum(map(len, pages)) < count:
        events, cursor = await reader.page(cursor, ALARMS, 100, 60)
        pages.append([event.cursor for event in events])
    return pages


async def test_listeners_sleep_through_other_events_and_their_cursor_still_passes_them(
    site, reader, monkeypatch
):
    start, woken = await reader.start("now"), []
    listeners = asyncio.gather(*(reader.page(start, ROUTES, 10, 5) for _ in range(500)))
    await asyncio.sleep(1)
    wake = site.gateway.pacer.wake
    monkeypatch.setattr(site.gateway.pacer, "wake", lambda sleeper: (woken.append(sleeper), wake(sleeper)))
    await site.call(*ISSUE, key="k")
    await alarms(site, range(3))
    await asyncio.sleep(1)
    assert woken == []
    assert await listeners == [([], await reader.start("now"))] * 500


async def test_long_polls_that_keep_up_make_no_read_of_their_own(site, reads):
    after = (await page(site, after="now"))["nextCursor"]
    for number in range(3):
        reads.clear()
        polls = asyncio.gather(*(page(site, headers=WAIT, after=after) for _ in range(30)))
        await asyncio.sleep(0.1)
        await alarms(site, [number])
        found = await polls
        assert [numbers_of(each["items"]) for each in found] == [[number]] * 30
        assert reads in (["batch"], ["batch"] * 2)
        after = found[0]["nextCursor"]


async def test_a_queue_of_listeners_at_a_slow_database_is_no_outage(site, reader, reads):
    start = await reader.start("now")
    await alarms(site, range(20))
    reads.seconds = 0.5
    cursors = [str(start + number) for number in range(20)]
    found = await asyncio.gather(*map(reader.start, [*cursors, *["now", None] * 250]))
    assert found == [*map(int, cursors), *[start + 20, 0] * 250]
    assert len(reads) == 23


async def test_now_is_never_taken_from_a_read_that_began_earlier(site, reader, reads):
    reads.seconds = 1
    earlier = asyncio.create_task(reader.start("now"))
    await asyncio.sleep(0.5)
    await alarms(site, [1])
    assert await reader.start("now") == await earlier + 1


async def test_many_listeners_get_a_run_of_events_in_few_pages_and_a_lone_one_gets_each_at_once(site, reader):
    for listeners, fewest, most in ((1, 50, 50), (500, 2, 6)):
        start = await reader.start("now")
        following = asyncio.gather(*(follow(reader, start, 50) for _ in range(listeners)))
        for number in range(50):
            await asyncio.sleep(0.01)
            await alarms(site, [number])
        for pages in await following:
            assert [cursor for each in pages for cursor in each] == list(range(start + 1, start + 51))
            assert fewest <= len(pages) <= most


@pytest.mark.parametrize("text", ["", "x" * 100_000], ids=["many", "large"])
async def test_a_burst_of_several_batches_reaches_a_sleeper_without_pause(site, reader, text):
    start, count = await reader.start("now"), 30 if text else 700
    following = asyncio.create_task(follow(reader, start, count))
    await asyncio.sleep(0.1)
    await alarms(site, range(count), text)
    pages = await asyncio.wait_for(following, 0.5)
    assert [cursor for each in pages for cursor in each] == list(range(start + 1, start + count + 1))


async def test_a_plain_page_has_what_was_just_committed_although_sleepers_are_not_told_yet(site, reader):
    start = await reader.start("now")
    following = asyncio.gather(*(follow(reader, start, 2) for _ in range(500)))
    for number in (1, 2):
        await asyncio.sleep(0.1)
        await alarms(site, [number])
    assert numbers_of((await page(site, after=start))["items"]) == [1, 2]
    await following


async def test_a_cursor_inside_a_gap_is_gone_also_where_memory_spans_it(site, reader):
    start = await reader.start("now")
    following = asyncio.create_task(follow(reader, start, 1))
    await asyncio.sleep(0.1)
    await site.gateway.writer.write([(update(meta), {"last_cursor": 10**12})])
    await alarms(site, [1])
    assert await following == [[10**12 + 1]]
    with pytest.raises(CursorGone):
        await reader.start(str(start + 1))


@pytest.mark.parametrize("error", [CursorGone, LedgerUnavailable])
async def test_sleepers_hear_when_the_log_fails_them(site, reader, error):
    start = await reader.start("now")
    listeners = asyncio.gather(
        *(reader.page(start, ROUTES, 10, 60) for _ in range(50)), return_exceptions=True
    )
    await asyncio.sleep(0.1)
    if error is CursorGone:
        await remove_through(site, start + 1)
    else:
        site.gateway.database.refusal = "it is another site's"
    assert {type(ending) for ending in await asyncio.wait_for(listeners, 2)} == {error}
    site.gateway.database.refusal = None


async def test_a_long_poll_ends_when_its_caller_leaves(site, logs):
    poll = asyncio.create_task(page(site, headers=WAIT, after="now"))
    await asyncio.sleep(1)
    poll.cancel()
    await asyncio.sleep(1)
    assert b'"operation":"listEvents"' in logs.getvalue()
