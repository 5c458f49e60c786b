import asyncio
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import inspect

from gateway.commands.ports import LedgerUnavailable
from gateway.store import schema
from gateway.store.database import Database
from gateway.store.locks import holding
from gateway.store.schema import MIGRATIONS, migrate, revision
from gateway.store.tables import meta, metadata
from gateway.store.tokens import create_token, read_tokens
from policies.rights import Role
from tests.databases import sqlite_only
from tests.site import ISSUE, eventually
from tests.store.rows import column


def next_release(folder, after, then="pass"):
    """This release's migrations, and one more."""
    migrations = shutil.copytree(MIGRATIONS, folder / "migrations")
    (migrations / "versions" / "next.py").write_text(
        f"from alembic import op\nrevision, down_revision = 'next', {after!r}\n"
        f"def upgrade():\n    op.execute('CREATE TABLE novel (id INTEGER)')\n    {then}\n"
    )
    return migrations


async def table_names(database):
    async with database.reading() as connection:
        return await connection.run_sync(lambda sync: inspect(sync).get_table_names())


async def test_the_migrations_add_up_to_the_tables(database):
    async with database.reading() as connection:
        differences = await connection.run_sync(
            lambda sync: compare_metadata(MigrationContext.configure(sync), metadata)
        )
    assert differences == []


async def test_instances_that_start_together_make_one_schema(database_url):
    databases = [Database(database_url) for _ in range(3)]
    try:
        await asyncio.gather(*map(migrate, databases))
        assert await column(databases[0], meta.c.id) == [1]
    finally:
        for database in databases:
            await database.close()


async def test_a_newer_schema_is_refused(database, tmp_path):
    await migrate(database, next_release(tmp_path, await revision(database)))
    with pytest.raises(LedgerUnavailable, match="newer than this release"):
        await migrate(database)


async def test_a_standby_does_not_take_over_a_ledger_that_a_newer_release_migrated(
    database, start_site, tmp_path
):
    async with holding(database):
        standby = await start_site()
        await schema.upgrade(database, migrations=next_release(tmp_path, await revision(database)))
    await eventually(lambda: "newer than this release" in (standby.gateway.links["ledger"].detail or ""))
    assert (await standby.call(*ISSUE)).code == "LEDGER_UNAVAILABLE"
    assert await column(database, meta.c.epoch) == [0]


@sqlite_only
async def test_a_migration_backs_sqlite_up_first(database, tmp_path):
    await create_token(database, "early", Role.READER)
    old = await revision(database)
    await migrate(database, next_release(tmp_path, old))
    copy = Path(f"{database.file}.before-upgrade-from-{old}")
    with closing(sqlite3.connect(copy)) as connection:
        assert connection.execute("SELECT * FROM alembic_version").fetchall() == [(old,)]
        assert connection.execute("SELECT caller FROM tokens").fetchall() == [("early",)]
    assert "novel" in await table_names(database)
    assert len(await read_tokens(database)) == 1


async def test_a_migration_that_fails_changes_nothing(database, tmp_path):
    old = await revision(database)
    with pytest.raises(ZeroDivisionError):
        await migrate(database, next_release(tmp_path, old, then="1 / 0"))
    assert await revision(database) == old
    assert "novel" not in await table_names(database)


@pytest.mark.virtual_time
async def test_nothing_is_migrated_beneath_a_running_gateway(site, database, tmp_path):
    with pytest.raises(LedgerUnavailable, match="stop the gateway"):
        await migrate(database, next_release(tmp_path, await revision(database)))
    assert "novel" not in await table_names(database)
