"""The lock that makes one instance active for a ledger."""

import asyncio
import fcntl
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Protocol

from gateway.commands.ports import LedgerUnavailable
from gateway.store.database import PATIENCE, SESSION_LIFE, WRITER, Database, translated
from gateway.tasks import Tasks

_HEARTBEAT = 0.25
_LEASE = SESSION_LIFE - 0.5
_NEVER = (float("-inf"), float("-inf"))
_TAKE = f"SELECT WHERE pg_try_advisory_lock({0x53_47_57_31})"
# An instance that froze in the middle of a statement would keep its row locks for as long as it is frozen.
_END_STALE_WRITES = f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND application_name = '{WRITER}'
    AND xact_start < now() - interval '1 second'
"""


class InstanceLock(Protocol):
    async def acquire(self) -> bool:
        """Take the lock if it is free."""

    async def keep(self) -> None:
        """Run for as long as the lock is held; raise `LedgerUnavailable` when it is lost."""

    def is_held(self) -> bool:
        """Whether no other instance can have taken over yet. It does no I/O."""

    async def release(self) -> None: ...


def lock_for(database: Database) -> InstanceLock:
    return FileLock(database.file, database) if database.file else AdvisoryLock(database)


class FileLock:
    """SQLite's: a lock on a file, which the kernel holds until the process ends, frozen or not."""

    def __init__(self, ledger: Path, database: Database) -> None:
        self._database = database
        self._path = ledger.with_name(f"{ledger.name}.lock")
        self._descriptor: int | None = None

    async def acquire(self) -> bool:
        with translated():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self._path, os.O_CREAT | os.O_RDWR, 0o600)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                os.close(descriptor)
                if isinstance(error, BlockingIOError):
                    return False
                raise
        self._descriptor = descriptor
        return True

    async def keep(self) -> None:
        while self._descriptor is not None:
            await asyncio.sleep(_HEARTBEAT)
            with translated():
                if self._database.watched:
                    self._database.watched.check()
                if os.fstat(self._descriptor).st_nlink == 0:  # Another instance could lock a new one.
                    raise LedgerUnavailable("the ledger's lock file was deleted")

    def is_held(self) -> bool:
        return self._descriptor is not None

    async def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


class AdvisoryLock:
    """PostgreSQL's: held by a session that the server ends when it falls silent. Our lease runs out first.

    It sends only simple queries: between preparing a statement and running it, a session never counts as idle.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._session: Any = None
        self._renewed = _NEVER

    async def acquire(self) -> bool:
        with translated():
            async with asyncio.timeout(PATIENCE):
                if self._session is None:  # A standby asks again and again on one session.
                    self._session = await self._database.session(
                        "station-gateway lock", idle_session_timeout=f"{SESSION_LIFE}s"
                    )
                if not await self._renew():
                    return False
                await self._session.execute(_END_STALE_WRITES)
                return True

    async def keep(self) -> None:
        while True:
            await asyncio.sleep(_HEARTBEAT)
            if not await self._renew():
                raise LedgerUnavailable("another instance has taken over")

    async def _renew(self) -> bool:
        asked = (time.monotonic(), time.time())
        with translated():
            async with asyncio.timeout(_LEASE - _HEARTBEAT):
                held: bool = await self._session.execute(_TAKE) == "SELECT 1"
        self._renewed = asked if held else _NEVER
        return held

    def is_held(self) -> bool:
        # The monotonic clock stands still in a suspended machine, and the other one can be set back.
        return max(time.monotonic() - self._renewed[0], time.time() - self._renewed[1]) < _LEASE

    async def release(self) -> None:
        session, self._session, self._renewed = self._session, None, _NEVER
        if session is not None:
            await session.close()


@asynccontextmanager
async def holding(database: Database) -> AsyncIterator[InstanceLock | None]:
    """The lock, for work that must not happen beneath a gateway. None if another process has it."""
    lock, tasks = lock_for(database), Tasks(LedgerUnavailable)
    try:
        if await lock.acquire():
            tasks.spawn(lock.keep())
            yield lock
        else:
            yield None
    finally:
        await tasks.close()
        await lock.release()
