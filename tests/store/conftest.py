import asyncio
import contextlib
import shutil

import pytest

from gateway.clock import Clock
from gateway.commands.ports import LedgerUnavailable
from gateway.store.database import Database
from gateway.store.schema import migrate
from gateway.store.writer import Writer
from tests.site import prepare_ledger


@pytest.fixture
async def empty_database(database_url):
    database = Database(database_url)
    yield database
    await database.close()


@pytest.fixture(scope="session")
def migrated_file(tmp_path_factory):
    """A SQLite ledger without even a token. Copying it costs far less than a migration for each test."""
    file = tmp_path_factory.mktemp("migrated") / "ledger.db"
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        runner.run(prepare_ledger(f"sqlite:///{file}", {}))
    return file


@pytest.fixture
async def database(empty_database, migrated_file):
    if empty_database.file and not empty_database.file.stat().st_size:
        shutil.copyfile(migrated_file, empty_database.file)
    await migrate(empty_database)
    return empty_database


@pytest.fixture
async def start_writer(database):
    """Each call gives a running writer, with an epoch of its own."""
    running = {}

    async def start():
        writer = Writer(database, Clock())
        await writer.begin_epoch()
        running[writer] = asyncio.create_task(writer.run())
        return writer

    yield start
    for writer, task in running.items():
        writer.end_epoch("the test is over")
        with contextlib.suppress(LedgerUnavailable):
            await task


@pytest.fixture
async def writer(start_writer):
    return await start_writer()
