"""Long work that shares the event loop."""

import asyncio
from types import SimpleNamespace

import pytest

from gateway import tasks


@pytest.mark.virtual_time
@pytest.mark.parametrize(("seconds", "before"), [(0.002, 3), (0.02, 1), (0, 9)])
async def test_a_call_of_many_turns_gets_through_after_one_slice_of_a_long_list(monkeypatch, seconds, before):
    done = []
    monkeypatch.setattr(tasks, "time", SimpleNamespace(monotonic=lambda: len(done) * seconds))

    async def stop():
        for _ in range(20):
            await asyncio.sleep(0)
        return len(done)

    other = asyncio.create_task(stop())
    assert await tasks.map_in_slices(lambda item: done.append(item) or -item, range(9)) == [*range(0, -9, -1)]
    assert await other == before
