"""Backing a ledger up. A backup is one SQLite file, whichever database it came from."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import URL, MetaData, delete, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from gateway.commands.ports import LedgerUnavailable
from gateway.store.bindings import current_binding
from gateway.store.database import Database
from gateway.store.files import sync_folder
from gateway.store.schema import known_revision, upgrade
from gateway.store.sqlite_files import copy_sqlite, is_damaged
from policies.custody import Binding

_ROWS_AT_ONCE = 500


async def back_up(database: Database, target: Path) -> Binding | None:
    """Copy one moment of the ledger, without a lock. `target` appears only when it is whole and on the disk.

    Returns the site that the backup belongs to, if its format records that.
    """
    with writing_beside(target):
        if await asyncio.to_thread(target.exists):
            raise LedgerUnavailable(f"{target} exists already: give the backup a new name")
        found = await known_revision(database)
        if found is None:
            raise LedgerUnavailable("this database holds no ledger: check --config")
        with TemporaryDirectory(dir=target.parent, prefix=".backup-") as folder:
            draft = Path(folder, "ledger.db")
            if database.file:
                await asyncio.to_thread(copy_sqlite, database.file, draft)
            else:
                async with opened(draft) as copy:
                    await upgrade(copy, found)
                    async with database.long_transaction() as source, copy.long_transaction() as sink:
                        await copy_rows(source, sink)
            if await asyncio.to_thread(is_damaged, draft):
                raise LedgerUnavailable("the ledger is damaged, so no backup was made")
            await asyncio.to_thread(_publish, draft, target)
    with suppress(LedgerUnavailable):
        return await current_binding(database)
    return None


def _publish(draft: Path, target: Path) -> None:
    with closing(sqlite3.connect(draft)) as connection:
        connection.execute("PRAGMA journal_mode=DELETE")  # So that it opens on read-only media.
    draft.rename(target)
    sync_folder(target.parent)


async def copy_rows(source: AsyncConnection, sink: AsyncConnection) -> None:
    """Replace every row of `sink`, of the same revision. The SQLite side names the tables: it holds no others."""
    schema = MetaData()
    await (source if source.dialect.name == "sqlite" else sink).run_sync(schema.reflect)
    for table in reversed(schema.sorted_tables):
        await sink.execute(delete(table))
    for table in schema.sorted_tables:
        async with source.stream(select(table)) as result:
            async for rows in result.mappings().partitions(_ROWS_AT_ONCE):
                await sink.execute(insert(table), [dict(row) for row in rows])


@asynccontextmanager
async def opened(file: Path) -> AsyncIterator[Database]:
    """A SQLite file as a database of its own."""
    database = Database(URL.create("sqlite", database=str(file)).render_as_string())
    try:
        yield database
    finally:
        await database.close()


@contextmanager
def writing_beside(target: Path) -> Iterator[None]:
    """Report the system's errors as failures to write in the folder of `target`."""
    try:
        yield
    except OSError as error:
        raise LedgerUnavailable(f"cannot write in {target.absolute().parent}: {error.strerror}") from None
