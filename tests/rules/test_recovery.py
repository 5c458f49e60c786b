"""What many open entries cost the platform once it is back."""

import asyncio
from collections import Counter

from gateway.commands.grouped_semaphore import GroupedSemaphore
from tests.rules.support import ASYNC
from tests.site import eventually


async def test_looks_after_an_outage_share_their_reads_and_keep_to_the_rate(site):
    many, station = 90, site.sim.station
    for number in range(many):
        code = station.add_template(f"Round {number}", f"DOG-00{number % 3 + 1}")
        site.fault("drop_before", "issue", match={"taskCode": code})
        await site.call("issue", {"taskCode": code}, headers=ASYNC)
    await site.sim.arrived("issue", count=many)
    site.fault("outage")
    await asyncio.sleep(60)
    since = len(site.sim.log)
    site.sim.end_outage()

    async def all_are_cleared():
        return len(await site.entries(state="not_applied")) == many

    await eventually(all_are_cleared, 200)
    reads = [read for read in site.sim.log[since:] if read.path != "time"]
    assert Counter(read.path for read in reads)["taskModelByCode"] == 2 * many  # Two looks must agree.
    assert len(reads) < 4 * many  # Each of three looks searches once or three times.
    assert (
        max(Counter(int(read.time) for read in reads).values()) <= site.settings.limits.confirmation_rate + 1
    )


async def test_waiters_of_one_kind_enter_together_and_a_cancelled_one_takes_no_room():
    turns, entered, leave = GroupedSemaphore(1), [], asyncio.Semaphore(0)

    async def enter(name):
        async with turns.take(name[0]):
            entered.append(name)
            await leave.acquire()

    tasks = [asyncio.create_task(enter(name)) for name in ("a1", "b1", "c1", "b2", "c2", "b3")]
    await eventually(lambda: "a1" in entered)
    leave.release()
    await eventually(lambda: "b1" in entered)
    tasks[3].cancel()
    tasks.append(asyncio.create_task(enter("b4")))
    for _ in tasks:
        leave.release()
    await asyncio.wait(tasks)
    assert entered == ["a1", "b1", "b3", "c1", "c2", "b4"]
