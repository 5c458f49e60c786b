"""Connections to SQLite or PostgreSQL, set up for durability, and the errors that the rest sees."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, event, make_url
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, SQLAlchemyError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

PATIENCE = 5.0
"""Seconds that the database gets for one read or one transaction."""
SESSION_LIFE = 3.0
"""PostgreSQL ends a silent session that holds a lock after this long, so a frozen instance holds none."""


class LedgerUnavailable(Exception):
    """The database failed, or this instance may not write to it. Its text quotes no data."""


class Conflict(Exception):
    """A constraint refused one write. The database is well."""


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except (IntegrityError, DataError) as error:
        raise Conflict(type(error.orig).__name__) from None
    except DBAPIError as error:
        cause = getattr(error.orig, "sqlite_errorname", None) or getattr(error.orig, "sqlstate", None)
        raise LedgerUnavailable(f"the database failed ({cause or type(error.orig).__name__})") from None
    except TimeoutError:
        raise LedgerUnavailable("the database does not answer") from None
    except Exception as error:
        # SQLAlchemy does not wrap what asyncpg raises while connecting.
        if isinstance(error, SQLAlchemyError | OSError) or type(error).__module__.startswith("asyncpg"):
            raise LedgerUnavailable(f"the database cannot be reached ({type(error).__name__})") from None
        raise


class Database:
    def __init__(self, url: str) -> None:
        self.url = make_url(url)
        self.file = Path(self.url.database or "") if self.url.drivername == "sqlite" else None
        if self.file:
            with translated():
                self.file.parent.mkdir(parents=True, exist_ok=True)
                if not self.file.exists():
                    os.close(os.open(self.file, os.O_CREAT | os.O_WRONLY, 0o600))
        elif not find_spec("asyncpg"):
            raise LedgerUnavailable('PostgreSQL needs the extra "postgres": pip install ".[postgres]"')
        self._writes = self.engine(pool_size=1, max_overflow=2)
        self._reads = self.engine(pool_size=4, max_overflow=8, isolation_level="AUTOCOMMIT")
        if self.file:
            event.listen(self._writes.sync_engine, "begin", _begin_immediate)

    def engine(self, **options: Any) -> AsyncEngine:
        if self.file:
            url = self.url.set(drivername="sqlite+aiosqlite")
            engine = create_async_engine(url, hide_parameters=True, **options)
            event.listen(engine.sync_engine, "connect", _configure_sqlite)
            return engine
        server = {
            "application_name": "station-gateway",
            "synchronous_commit": "on",
            "idle_in_transaction_session_timeout": f"{SESSION_LIFE}s",
        }
        query = {"ssl" if name == "sslmode" else name: value for name, value in self.url.query.items()}
        url = self.url.set(drivername="postgresql+asyncpg", query=query)
        arguments = {"timeout": PATIENCE, "server_settings": server}
        return create_async_engine(url, hide_parameters=True, connect_args=arguments, **options)

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[AsyncConnection]:
        with translated():
            async with asyncio.timeout(PATIENCE), self._reads.connect() as connection:
                yield connection

    @asynccontextmanager
    async def transaction(self, timeout: float | None = PATIENCE) -> AsyncIterator[AsyncConnection]:
        """For the writer and for administration. The running gateway writes only through its `Writer`."""
        with translated():
            # SQLite is never interrupted: its thread would go on, and commit behind our back.
            async with asyncio.timeout(None if self.file else timeout), self._writes.begin() as connection:
                yield connection

    async def close(self) -> None:
        await self._reads.dispose()
        await self._writes.dispose()


def _configure_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # The driver's own BEGIN is deferred, which loses racing updates.
    cursor = connection.cursor()
    for pragma in (
        f"busy_timeout={PATIENCE * 1000:.0f}",
        "journal_mode=WAL",
        "synchronous=FULL",
        "foreign_keys=ON",
    ):
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()


def _begin_immediate(connection: Connection) -> None:
    connection.exec_driver_sql("BEGIN IMMEDIATE")
