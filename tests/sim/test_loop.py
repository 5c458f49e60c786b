"""What the simulation's crashes and freezes rest on."""

import asyncio
import gc

import pytest

from tests.sim.loop import Process, SimulationLoop, now, outside


def _run(main):
    loop = SimulationLoop()
    try:
        return loop.run_until_complete(main())
    finally:
        loop.end_tasks()
        loop.close()


async def _count(seen):
    try:
        for number in range(5):
            seen.append(number)
            await asyncio.sleep(1)
    finally:
        seen.append("finally")


def test_nothing_of_a_crashed_process_runs_again():
    """Neither a timer nor a `finally` block, though what it set off in the world goes on."""

    async def main():
        process, seen = Process(), []

        async def work():
            asyncio.get_running_loop().call_later(10, seen.append, "timer")
            outside(10, seen.append, "world")
            await _count(seen)

        process.spawn(work())
        process.after_callbacks(3, process.suspend)
        await asyncio.sleep(5)
        gc.collect()
        await asyncio.sleep(3600)
        return [*seen]

    assert _run(main) == [0, 1, "world"]


@pytest.mark.parametrize(
    ("crashes", "asks", "errors"), [(False, False, 1), (False, True, 0), (True, True, 0)]
)
def test_an_error_is_unretrieved_only_if_nothing_would_have_asked_for_it(crashes, asks, errors):
    async def fail():
        if asks:
            asyncio.current_task().add_done_callback(asyncio.Task.exception)
        raise LookupError

    async def main():
        (process := Process()).spawn(fail())
        process.after_callbacks(int(crashes), process.suspend)
        await asyncio.sleep(1)
        return len(asyncio.get_running_loop().unretrieved_errors())

    assert _run(main) == errors


def test_a_frozen_process_goes_on_where_it_was():
    async def main():
        process, seen, began = Process(), [], now()
        counting = process.spawn(_count(seen))
        await asyncio.sleep(1.5)
        process.suspend()
        await asyncio.sleep(100)
        assert seen == [0, 1]
        process.resume()
        await counting
        return seen, round(now() - began, 1)

    assert _run(main) == ([0, 1, 2, 3, 4, "finally"], 104.5)


def test_an_unretrieved_error_outlasts_the_tasks_that_end_well():
    async def fail():
        raise LookupError

    async def main():
        Process().spawn(fail())
        for _ in range(100):
            await asyncio.create_task(asyncio.sleep(1))
        return [*map(type, asyncio.get_running_loop().unretrieved_errors())]

    assert _run(main) == [LookupError]
