"""The loop that the tests of rules run on."""

import asyncio
import time

import pytest
from sqlalchemy import text

from gateway.clock import Clock
from gateway.store.database import Database
from tests.virtual_time import Stopwatch

pytestmark = pytest.mark.virtual_time
DAY = 24 * 3600


async def test_a_day_passes_at_once_on_every_clock():
    clocks = (time.time, time.monotonic, lambda: time.time_ns() / 1e9, Clock().now)
    before = [read() for read in clocks]
    await asyncio.sleep(DAY)
    assert [round(read() - then) for read, then in zip(clocks, before, strict=True)] == [DAY] * 4


async def test_no_time_passes_while_a_thread_is_at_work():
    async with asyncio.timeout(0.01):
        await asyncio.to_thread(time.sleep, 0.05)


async def test_the_loop_waits_for_its_threads_to_end_whatever_the_timeout():
    await asyncio.to_thread(int)
    with Stopwatch() as took:
        await asyncio.get_running_loop().shutdown_default_executor(300)
    assert took.seconds < 300


async def test_no_time_passes_while_the_database_is_at_work(database_url):
    count = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200000) SELECT max(i) FROM n"
    database = Database(database_url)
    with Stopwatch() as took:
        async with database.transaction() as connection:
            assert await connection.scalar(text(count)) == 200_000
            async with asyncio.timeout(DAY), connection.stream(text(count)) as rows:  # As a backup reads.
                assert await rows.scalar() == 200_000
    await database.close()
    assert took.seconds < 0.01
