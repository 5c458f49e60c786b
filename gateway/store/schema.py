"""Bringing a database to this release's schema."""

import asyncio
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from gateway.store.database import PATIENCE, Database, LedgerUnavailable, translated
from gateway.store.locks import lock_for

MIGRATIONS = Path(__file__).with_name("migrations")


async def migrate(database: Database, migrations: Path = MIGRATIONS) -> None:
    """Upgrade under the instance lock, so never beneath a running gateway. A newer schema is refused."""
    known = [script.revision for script in ScriptDirectory(str(migrations)).walk_revisions()]
    lock = lock_for(database)
    give_up = time.monotonic() + 2 * PATIENCE
    while (found := await revision(database)) != known[0]:
        if found is not None and found not in known:
            raise LedgerUnavailable(
                f"the ledger's schema ({found}) is newer than this release: upgrade the gateway"
            )
        if time.monotonic() > give_up:
            raise LedgerUnavailable("the ledger needs a migration: stop the gateway that is using it first")
        try:
            if await lock.acquire():
                keeping = asyncio.create_task(lock.keep())
                try:
                    if await revision(database) == found:  # Nobody else did it in the meantime.
                        await _upgrade(database, migrations, found)
                    continue
                finally:
                    keeping.cancel()
                    await asyncio.wait([keeping])
        finally:
            await lock.release()
        await asyncio.sleep(0.1)


async def revision(database: Database) -> str | None:
    async with database.reading() as connection:
        return await connection.run_sync(lambda sync: MigrationContext.configure(sync).get_current_revision())


async def _upgrade(database: Database, migrations: Path, found: str | None) -> None:
    def upgrade(connection: Connection) -> None:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(migrations).replace("%", "%%"))
        command.upgrade(config, "head")

    if database.file and found:
        await asyncio.to_thread(
            copy_sqlite, database.file, Path(f"{database.file}.before-upgrade-from-{found}")
        )
    async with database.transaction(timeout=None) as connection:
        await connection.run_sync(upgrade)


def copy_sqlite(source: Path, target: Path) -> None:
    """A consistent copy in one file, also of a ledger that is being written."""
    with translated():
        target.touch(0o600)
    try:
        with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(target)) as copy:
            original.backup(copy)
    except sqlite3.Error as error:
        raise LedgerUnavailable(f"cannot copy the ledger to {target} ({error.sqlite_errorname})") from None
