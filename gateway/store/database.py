"""Connections to SQLite or PostgreSQL, set up for durability, and the errors that the rest sees."""

import asyncio
import os
import sqlite3
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

import aiosqlite
from sqlalchemy import Connection, event, make_url
from sqlalchemy.exc import (
    DataError,
    DBAPIError,
    DisconnectionError,
    IntegrityError,
    SQLAlchemyError,
    StatementError,
)
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine
from sqlalchemy.pool import ConnectionPoolEntry, QueuePool

from gateway.commands.ports import Conflict, LedgerUnavailable
from gateway.masking import Mask
from gateway.store.ledger_file import LedgerFile
from gateway.store.masked_columns import read_through

PATIENCE = 5.0
"""Seconds that the database gets for one read or one transaction."""
SESSION_LIFE = 3.0
"""PostgreSQL ends a silent session that holds a lock after this long, so a frozen instance holds none."""
WRITER = "station-gateway writer"

_KEPT_STATEMENTS = 32
"""For each SQLite connection. Each length of an `IN` list is another statement, of 160 bytes an item."""
_BAD_VALUE = ("22", "23", "54")  # SQLSTATE classes: bad data, a constraint, a value too large to index.
_UNHURRIED = (
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
    "SET LOCAL statement_timeout = 0",
    "SET LOCAL idle_in_transaction_session_timeout = 0",
    "SET LOCAL application_name = 'station-gateway maintenance'",
)


@contextmanager
def translated() -> Iterator[None]:
    """Turn a driver's error into `Conflict`, for bad data, or else `LedgerUnavailable`."""
    try:
        yield
    except DBAPIError as error:
        cause = error.orig and (error.orig.__cause__ or error.orig)
        name = getattr(cause, "sqlite_errorname", type(cause).__name__)
        if (
            isinstance(error, IntegrityError | DataError)
            or str(getattr(cause, "sqlstate", ""))[:2] in _BAD_VALUE
        ):
            raise Conflict(name) from None
        raise LedgerUnavailable(f"the database failed ({name})") from None
    except StatementError as error:
        raise Conflict(type(error.orig).__name__) from None
    except sqlite3.Error as error:
        raise LedgerUnavailable(f"the database failed ({type(error).__name__})") from None
    except TimeoutError:
        raise LedgerUnavailable("the database does not answer") from None
    except Exception as error:
        # SQLAlchemy does not wrap all that asyncpg raises.
        if isinstance(error, SQLAlchemyError | OSError) or type(error).__module__.startswith("asyncpg"):
            raise LedgerUnavailable(f"the database cannot be reached ({type(error).__name__})") from None
        raise


class Database:
    def __init__(self, url: str, mask: Mask | None = None) -> None:
        """`mask` applies to the platform's words in all that is read through `reading`."""
        self.url = make_url(url)
        self.file = Path(self.url.database or "") if self.url.drivername == "sqlite" else None
        if self.file:
            _require_recent_sqlite()
            with translated():
                self.file.parent.mkdir(parents=True, exist_ok=True)
                if not self.file.exists():
                    os.close(os.open(self.file, os.O_CREAT | os.O_WRONLY, 0o600))
        elif not find_spec("asyncpg"):
            raise LedgerUnavailable('PostgreSQL needs the extra "postgres": pip install ".[postgres]"')
        else:
            from gateway.store.postgres import Sessions

            self._sessions = Sessions(self.url, PATIENCE)
        self.refusal: str | None = None
        """Why this gateway may not use the ledger in it, but for its tokens."""
        self.watched: LedgerFile | None = None
        self._generation = 0
        self._opened: list[aiosqlite.Connection] = []
        self._writes = self._engine(WRITER, pool_size=1, max_overflow=2)
        self._reads = self._engine(
            "station-gateway",
            pool_size=8,
            max_overflow=0,
            isolation_level="AUTOCOMMIT",
            skip_autocommit_rollback=True,
        )
        if mask:
            read_through(mask, self._reads)
        if self.file:
            event.listen(self._writes.sync_engine, "begin", _begin_immediate)
            event.listen(self._reads.sync_engine, "connect", _keep_few_pages)

    def _engine(self, name: str, **options: Any) -> AsyncEngine:
        if self.file:
            url = self.url.set(drivername="sqlite+aiosqlite")
            kept = {"cached_statements": _KEPT_STATEMENTS}
            engine = create_async_engine(url, hide_parameters=True, connect_args=kept, **options)
            # Its `terminate`, cancelled, stops the driver's thread twice and leaves a task waiting for ever.
            engine.dialect.do_terminate = engine.dialect.do_close  # type: ignore[method-assign]
            event.listen(engine.sync_engine, "connect", self._keep_track, insert=True)
            event.listen(engine.sync_engine, "connect", self._configure_sqlite)
        else:
            connect = partial(self.session, name)
            engine = create_async_engine(
                "postgresql+asyncpg://", async_creator=connect, hide_parameters=True, **options
            )
            event.listen(engine.sync_engine, "checkout", self._refuse_forgotten)
        return engine

    def _keep_track(self, connection: Any, _: object) -> None:
        """Note a connection for `close`. A pool misses one that is in use, or whose opening was cancelled."""
        self._opened = [*filter(_is_open, self._opened), connection.driver_connection]

    def _configure_sqlite(self, connection: Any, _: object) -> None:
        """Set up a new connection, and refuse it if the file has been changed from outside while it opened.

        A watched file is in WAL mode already. Asking for that again on one that is being overwritten would
        wait out the busy timeout, for a lock that the other connections never give up.
        """
        connection.isolation_level = None  # The driver's own BEGIN is deferred, which loses racing updates.
        cursor = connection.cursor()
        for pragma in (
            f"busy_timeout={PATIENCE * 1000:.0f}",
            *(() if self.watched else ("journal_mode=WAL",)),
            "synchronous=FULL",
            "foreign_keys=ON",
            "wal_autocheckpoint=8000",  # Pages. Most are written again and again; a checkpoint copies only the last.
        ):
            cursor.execute(f"PRAGMA {pragma}")
        cursor.close()
        if self.watched:
            self.watched.check()

    async def session(self, name: str, **settings: str) -> Any:
        """A PostgreSQL connection of the driver's own, shown under `name` in pg_stat_activity."""
        settings |= {
            "application_name": name,
            "synchronous_commit": "on",
            "statement_timeout": f"{PATIENCE}s",
            "idle_in_transaction_session_timeout": f"{SESSION_LIFE}s",
        }
        return await self._sessions.open(settings)

    @property
    def is_in_use(self) -> bool:
        return any(cast(QueuePool, engine.pool).checkedout() for engine in (self._reads, self._writes))

    def forget_connections(self) -> None:
        """Use no pooled connection again. After a failover, each could hang for `PATIENCE`."""
        self._generation += 1

    def _refuse_forgotten(self, _: object, record: ConnectionPoolEntry, __: object) -> None:
        if record.info.setdefault("generation", self._generation) != self._generation:
            raise DisconnectionError

    async def watch_file(self) -> None:
        """From here on, notice when a SQLite ledger's file is deleted, replaced or overwritten."""
        if self.file and not self.watched:
            with translated():
                await asyncio.to_thread((watched := LedgerFile(self.file)).open)
            self.watched = watched

    async def mend_file(self, *, holds_lock: bool) -> Path | None:
        """See `LedgerFile.mend`."""
        assert self.watched
        await self._disconnect()
        with translated():
            return await asyncio.to_thread(self.watched.mend, holds_lock=holds_lock)

    def _require_usable(self, any_site: bool) -> None:
        if self.watched:
            self.watched.check()
        if self.refusal and not any_site:
            raise LedgerUnavailable(self.refusal)

    @asynccontextmanager
    async def reading(self, *, any_site: bool = False) -> AsyncIterator[AsyncConnection]:
        with translated():
            self._require_usable(any_site)
            async with asyncio.timeout(PATIENCE), self._reads.connect() as connection:
                yield connection

    @asynccontextmanager
    async def transaction(self, *, any_site: bool = False) -> AsyncIterator[AsyncConnection]:
        """A transaction that checks no epoch. What only the active instance may write goes through `Writer`."""
        with translated():
            self._require_usable(any_site)
            # SQLite is never interrupted: its thread would go on, and commit behind our back.
            async with asyncio.timeout(None if self.file else PATIENCE), self._writes.begin() as connection:
                yield connection

    @asynccontextmanager
    async def long_transaction(self) -> AsyncIterator[AsyncConnection]:
        """A transaction with one snapshot and no time limit, for a migration, backup or restore."""
        with translated():
            async with self._writes.begin() as connection:
                for statement in () if self.file else _UNHURRIED:
                    await connection.exec_driver_sql(statement)
                yield connection

    async def close(self) -> None:
        await self._disconnect()
        if self.watched:
            watched, self.watched = self.watched, None
            await asyncio.to_thread(watched.close)

    async def _disconnect(self) -> None:
        await self._reads.dispose()
        await self._writes.dispose()
        if not self.file:
            await self._sessions.close()
        # A cancelled user closes its own in the background, and closing one twice at once hangs.
        for _ in range(100):
            if any(map(_is_open, self._opened)):
                await asyncio.sleep(0.02)
        for connection in filter(_is_open, self._opened):
            await connection.close()


def _require_recent_sqlite() -> None:
    if sqlite3.sqlite_version_info < (3, 35):  # The first with RETURNING.
        raise LedgerUnavailable(
            f"this Python has SQLite {sqlite3.sqlite_version}, and a ledger or backup needs 3.35 or later"
        )


def _is_open(connection: aiosqlite.Connection) -> bool:
    try:
        return connection.total_changes >= 0
    except (ValueError, sqlite3.ProgrammingError):
        return False


def _begin_immediate(connection: Connection) -> None:
    connection.exec_driver_sql("BEGIN IMMEDIATE")


def _keep_few_pages(connection: Any, _: object) -> None:
    """Keep a reader's cache small. Every commit empties it, and its thread would keep the memory."""
    connection.cursor().execute("PRAGMA cache_size=-256")
