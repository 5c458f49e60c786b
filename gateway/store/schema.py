"""Bringing a database to this release's schema."""

import asyncio
import time
from functools import cache
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from gateway.commands.ports import LedgerUnavailable
from gateway.store.database import PATIENCE, Database
from gateway.store.locks import holding
from gateway.store.sqlite_files import copy_sqlite

MIGRATIONS = Path(__file__).with_name("migrations")


class NewerSchema(LedgerUnavailable):
    """A later release has migrated the ledger. No waiting mends that."""


async def migrate(database: Database, migrations: Path = MIGRATIONS) -> None:
    """Upgrade under the instance lock, so never beneath a running gateway. A newer schema is refused."""
    give_up = time.monotonic() + PATIENCE
    while (found := await known_revision(database, migrations)) != _revisions(migrations)[0]:
        if time.monotonic() > give_up:
            raise LedgerUnavailable("the ledger needs a migration: stop the gateway that is using it first")
        async with holding(database) as lock:
            if not lock:
                await asyncio.sleep(0.1)  # Two that start together: the other one is doing it.
            elif await revision(database) == found:
                if database.file and found:
                    copy = Path(f"{database.file}.before-upgrade-from-{found}")
                    await asyncio.to_thread(copy_sqlite, database.file, copy)
                await upgrade(database, migrations=migrations)


@cache
def _revisions(migrations: Path) -> list[str]:
    """Newest first."""
    return [script.revision for script in ScriptDirectory(str(migrations)).walk_revisions()]


async def revision(database: Database) -> str | None:
    """The ledger's format. None for a database that holds no ledger."""
    async with database.reading(any_site=True) as connection:
        return await connection.run_sync(lambda sync: MigrationContext.configure(sync).get_current_revision())


async def known_revision(database: Database, migrations: Path = MIGRATIONS) -> str | None:
    found = await revision(database)
    if found is not None and found not in _revisions(migrations):
        raise NewerSchema(f"the ledger's schema ({found}) is newer than this release: upgrade the gateway")
    return found


async def require_current(database: Database) -> None:
    if await known_revision(database) != _revisions(MIGRATIONS)[0]:
        raise LedgerUnavailable("the ledger's schema is older than this release: restart the gateway")


async def upgrade(database: Database, to: str = "head", migrations: Path = MIGRATIONS) -> None:
    """Run the migrations in one transaction. The caller holds the lock, or owns the database."""

    def run(connection: Connection) -> None:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(migrations).replace("%", "%%"))
        command.upgrade(config, to)

    async with database.long_transaction() as connection:
        await connection.run_sync(run)
