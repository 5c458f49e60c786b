"""The lock that makes one instance active for a ledger."""

import asyncio
import fcntl
import os
import time
from pathlib import Path
from typing import Protocol

from sqlalchemy import NullPool, text
from sqlalchemy.ext.asyncio import AsyncConnection

from gateway.store.database import PATIENCE, SESSION_LIFE, Database, translated

_ADVISORY_KEY = 0x53_47_57_31
_HEARTBEAT = 0.25
_LEASE = SESSION_LIFE - 0.5


class InstanceLock(Protocol):
    async def acquire(self) -> bool:
        """Take the lock if it is free."""

    async def keep(self) -> None:
        """Run for as long as the lock is held; raise `LedgerUnavailable` when it is lost."""

    def is_held(self) -> bool:
        """Whether no other instance can have taken over yet. It does no I/O."""

    async def release(self) -> None: ...


def lock_for(database: Database) -> InstanceLock:
    return FileLock(database.file) if database.file else AdvisoryLock(database)


class FileLock:
    """The kernel holds it until the process ends, frozen or not."""

    def __init__(self, ledger: Path) -> None:
        self._path = ledger.with_name(f"{ledger.name}.lock")
        self._descriptor: int | None = None

    async def acquire(self) -> bool:
        with translated():
            descriptor = os.open(self._path, os.O_CREAT | os.O_RDWR, 0o600)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(descriptor)
                return False
        self._descriptor = descriptor
        return True

    async def keep(self) -> None:
        await asyncio.Event().wait()

    def is_held(self) -> bool:
        return self._descriptor is not None

    async def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


class AdvisoryLock:
    """Held by a session that the server ends when it falls silent. Our lease runs out before that."""

    def __init__(self, database: Database) -> None:
        self._engine = database.engine(poolclass=NullPool, isolation_level="AUTOCOMMIT")
        self._session: AsyncConnection | None = None
        self._renewed = (float("-inf"), float("-inf"))

    async def acquire(self) -> bool:
        with translated():
            async with asyncio.timeout(PATIENCE):
                self._session = await self._engine.connect()
                await self._session.execute(text(f"SET idle_session_timeout = '{SESSION_LIFE}s'"))
                return await self._renew(f"SELECT pg_try_advisory_lock({_ADVISORY_KEY})")

    async def keep(self) -> None:
        while True:
            await asyncio.sleep(_HEARTBEAT)
            with translated():
                async with asyncio.timeout(_LEASE - _HEARTBEAT):
                    await self._renew("SELECT true")

    async def _renew(self, statement: str) -> bool:
        assert self._session is not None
        asked = (time.monotonic(), time.time())
        held = bool(await self._session.scalar(text(statement)))
        if held:
            self._renewed = asked
        return held

    def is_held(self) -> bool:
        # The monotonic clock stands still in a suspended machine, and the other one can be set back.
        return max(time.monotonic() - self._renewed[0], time.time() - self._renewed[1]) < _LEASE

    async def release(self) -> None:
        session, self._session = self._session, None
        self._renewed = (float("-inf"), float("-inf"))
        if session is not None:
            await session.invalidate()  # Unlike `close`, it does not wait long for a server that hangs.
            await session.close()
