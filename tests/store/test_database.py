import asyncio
import gc
import warnings

import pytest
from sqlalchemy import select

from gateway.commands.ports import LedgerUnavailable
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


def test_an_old_sqlite_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr("sqlite3.sqlite_version", "3.34.1")
    with pytest.raises(LedgerUnavailable, match=r"SQLite 3\.34\.1, .* 3\.35 or later"):
        Database(f"sqlite:///{tmp_path}/ledger.db")
