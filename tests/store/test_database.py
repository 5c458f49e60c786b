import asyncio
import gc
import warnings

from sqlalchemy import select

from gateway.store.database import Database


async def test_a_read_that_is_cancelled_at_any_step_leaves_no_connection_open(database_url):
    async def read(database):
        async with database.reading() as connection:
            return await connection.scalar(select(1))

    with warnings.catch_warnings(record=True, action="always") as unclosed:
        for pause in range(12):
            database = Database(database_url)
            reads = [asyncio.create_task(read(database)) for _ in range(4)]
            await asyncio.wait(reads, return_when=asyncio.FIRST_COMPLETED, timeout=pause / 100)
            for _ in range(2):
                for each in reads:
                    each.cancel()
                await asyncio.sleep(0)
            await asyncio.wait(reads)
            assert await read(database) == 1
            await database.close()
        gc.collect()
    assert [str(warning.message) for warning in unclosed] == []
