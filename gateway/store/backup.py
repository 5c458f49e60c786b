"""Backing a ledger up and restoring it. A backup is one SQLite file, whichever database it came from."""

import asyncio
import os
import sqlite3
import time
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
from sqlalchemy import URL, MetaData, delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from gateway.commands.ports import LedgerUnavailable
from gateway.store.database import Database
from gateway.store.locks import InstanceLock, holding
from gateway.store.schema import copy_sqlite, known_revision, revision, upgrade
from gateway.store.tables import events, meta, tokens
from gateway.store.tokens import Token, read_tokens

_ROWS_AT_ONCE = 500
_RESTORED = {"component": "ledger", "status": "disconnected", "detail": "restored from a backup"}


@dataclass(frozen=True, slots=True)
class Restored:
    kept: Path | None
    """Where the ledger that was replaced now is."""
    unchecked: list[Token]
    """Valid tokens that the replaced ledger could not vouch for: they may have been revoked since."""


async def back_up(database: Database, target: Path) -> None:
    """It takes no lock and changes nothing. `target` appears only when it is whole and on the disk."""
    with _files(target):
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
                async with _opened(draft) as copy:
                    await upgrade(copy, found)
                    async with database.long_transaction() as source, copy.long_transaction() as sink:
                        await _copy_rows(source, sink)
            if await asyncio.to_thread(_is_damaged, draft):
                raise LedgerUnavailable("the ledger is damaged, so no backup was made")
            await asyncio.to_thread(_publish, draft, target)


def _publish(draft: Path, target: Path) -> None:
    with closing(sqlite3.connect(draft)) as connection:
        connection.execute("PRAGMA journal_mode=DELETE")  # So that it opens on read-only media.
    draft.rename(target)
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


async def restore(database: Database, backup: Path) -> Restored:
    """Replace the ledger, whole or not at all. Commands are then held until an operator acknowledges it."""
    async with holding(database) as lock:
        if not lock:
            raise LedgerUnavailable("a gateway is using this ledger: stop it, and every standby, first")
        beside = database.file or backup
        kept = Path(
            f"{beside}.before-restore-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{uuid.uuid4().hex[:4]}"
        )
        with _files(kept), TemporaryDirectory(dir=beside.parent, prefix=".restore-") as folder:
            file = Path(folder, "ledger.db")
            async with _opened(file) as draft:
                await _read_backup(backup, file, draft)
                replaced = await _keep(database, kept)
                unchecked = await _mark_restored(draft, database if await revision(database) else None)
                if database.file:
                    await asyncio.to_thread(copy_sqlite, file, database.file)
                else:
                    await _fill_postgres(draft, database, lock)
    return Restored(kept if replaced else None, unchecked)


async def _read_backup(backup: Path, file: Path, draft: Database) -> None:
    if not await asyncio.to_thread(os.access, backup, os.R_OK):
        raise LedgerUnavailable(f"cannot read {backup}")
    if await asyncio.to_thread(_is_damaged, backup):
        raise LedgerUnavailable(f"{backup} is not a backup, or is damaged")
    await asyncio.to_thread(copy_sqlite, backup, file)
    if await known_revision(draft) is None:
        raise LedgerUnavailable(f"{backup} holds no ledger")
    await upgrade(draft)


async def _keep(database: Database, kept: Path) -> bool:
    """False where there is nothing to keep. A damaged file is moved away, which leaves an empty database."""
    if database.file and _is_damaged(database.file):
        _move_away(database.file, kept)
    elif await revision(database) is None:
        return False
    elif database.file:  # Whatever its schema, so that a restore can undo an upgrade.
        await asyncio.to_thread(copy_sqlite, database.file, kept)
    else:
        await back_up(database, kept)
    return True


def _move_away(file: Path, kept: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{file}{suffix}").rename(f"{kept}{suffix}")
    file.touch(0o600)


async def _mark_restored(draft: Database, replaced: Database | None) -> list[Token]:
    """Tokens stay as they are now. Epoch and cursor move past any that were ever given out."""
    now = time.time()
    async with draft.long_transaction() as connection:
        marks, current = [(await connection.execute(select(meta.c.epoch, meta.c.last_cursor))).one()], []
        if replaced:
            async with replaced.reading() as old:
                marks += await old.execute(select(meta.c.epoch, meta.c.last_cursor))
                current = [dict(row) for row in (await old.execute(select(tokens))).mappings()]
        if current:
            await connection.execute(insert(tokens).prefix_with("OR REPLACE"), current)
        cursor = max(int(now * 1e6), *(mark.last_cursor + 1 for mark in marks))
        epoch = max(mark.epoch for mark in marks) + 1
        await connection.execute(update(meta).values(restored_at=now, last_cursor=cursor, epoch=epoch))
        # The end of the log must be an event, or a reader could not start from there.
        event = {
            "id": f"evt_{uuid.uuid4().hex}",
            "type": "status.changed",
            "data": orjson.dumps(_RESTORED).decode(),
        }
        await connection.execute(insert(events).values(cursor=cursor, at=now, **event))
    known = {row["id"] for row in current}
    valid = (token for token in (await read_tokens(draft)).values() if token.revoked_at is None)
    return [token for token in valid if token.id not in known]


async def _fill_postgres(draft: Database, database: Database, lock: InstanceLock) -> None:
    await upgrade(database)
    async with draft.long_transaction() as source, database.long_transaction() as sink:
        await _copy_rows(source, sink)
        if not lock.is_held():
            raise LedgerUnavailable("the lock on the ledger was lost, so nothing was restored")


async def _copy_rows(source: AsyncConnection, sink: AsyncConnection) -> None:
    """The SQLite side names the tables: it is of the same revision, and holds nothing but the ledger."""
    schema = MetaData()
    await (source if source.dialect.name == "sqlite" else sink).run_sync(schema.reflect)
    for table in reversed(schema.sorted_tables):
        await sink.execute(delete(table))
    for table in schema.sorted_tables:
        async with source.stream(select(table)) as result:
            async for rows in result.mappings().partitions(_ROWS_AT_ONCE):
                await sink.execute(insert(table), [dict(row) for row in rows])


def _is_damaged(file: Path) -> bool:
    try:
        with closing(sqlite3.connect(file)) as connection:
            return bool(connection.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",))
    except sqlite3.Error as error:
        if error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return True
        raise LedgerUnavailable(f"cannot read {file}: {error}") from None


@asynccontextmanager
async def _opened(file: Path) -> AsyncIterator[Database]:
    database = Database(URL.create("sqlite", database=str(file)).render_as_string())
    try:
        yield database
    finally:
        await database.close()


@contextmanager
def _files(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LedgerUnavailable(f"cannot write in {target.absolute().parent}: {error.strerror}") from None
