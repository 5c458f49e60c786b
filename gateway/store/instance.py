"""Standing by, becoming the active instance, and starting over whenever the ledger is lost."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

import structlog
from sqlalchemy import select, update

from gateway.commands.ports import LedgerUnavailable
from gateway.status import Link
from gateway.store.bindings import WrongSite, verify
from gateway.store.database import Database
from gateway.store.high_water import HighWaterMark
from gateway.store.locks import lock_for
from gateway.store.schema import NewerSchema, require_current
from gateway.store.tables import meta
from gateway.store.writer import Writer
from gateway.tasks import Tasks
from policies.custody import Binding

log = structlog.get_logger()

_RETRY = 0.25
_RETRY_PREPARING = 1.0
STANDING_BY = "this instance is standing by for the active one"


class Instance:
    def __init__(
        self, database: Database, writer: Writer, link: Link, binding: Binding, mark: HighWaterMark
    ) -> None:
        self._database = database
        self._writer = writer
        self._link = link
        self._binding = binding
        self._mark = mark
        database.refusal = "the ledger has not been opened yet"
        writer.on_events.append(mark.reached)
        self._lock = lock_for(database)
        self._stopping = asyncio.Event()
        self.is_standby = True
        """Another instance is known to be active. A database that is down does not change this."""
        self.restored_at: float | None = None
        """Set while a restore awaits an operator's acknowledgement."""
        self.decided = asyncio.Event()
        """Set once the first try for the ledger has ended, either way, or the start no longer waits for it."""
        self.jobs: list[Callable[[], Coroutine[Any, Any, None]]] = [mark.run]
        """What only the active instance does. Each runs until it is cancelled."""

    def is_held(self) -> bool:
        return self._lock.is_held()

    async def prepare(self, work: Callable[[], Awaitable[None]], lost: Callable[[str], None]) -> None:
        """Do `work`, which must come before `run`, trying until the database allows it or the gateway stops.

        A failure that waiting cannot mend is raised if the start is not yet `decided`. Later it is only
        reported, since the gateway is by then passing stops.
        """
        while not self._stopping.is_set():
            try:
                await work()
                return
            except Exception as error:
                may_pass = isinstance(error, LedgerUnavailable) and not isinstance(error, NewerSchema)
                if not may_pass and not self.decided.is_set():
                    raise
                is_ours = isinstance(error, LedgerUnavailable)
                why = str(error) if is_ours else f"the ledger could not be opened ({type(error).__name__})"
                if why != self._link.detail:
                    log.error("waiting for the ledger", cause=why, exc_info=None if is_ours else error)
                self._link.report("reconnecting" if may_pass else "error", why)
                lost(why)
            self.decided.set()
            self._database.forget_connections()
            await self._pause(_RETRY_PREPARING)

    async def run(self, recover: Callable[[], Awaitable[None]], lost: Callable[[str], None]) -> None:
        while not self._stopping.is_set():
            pause = _RETRY
            try:
                if await self._stand_by(lost):
                    await self._serve(recover, lost)
            except WrongSite as error:
                self._link.report("error", str(error))
                lost(str(error))
                pause = _RETRY_PREPARING
            except LedgerUnavailable as error:
                self._link.report("reconnecting", str(error))
                lost(str(error))
            except Exception as error:
                log.error("the ledger could not be taken up", exc_info=error)
                self._link.report("error", f"the ledger could not be taken up ({type(error).__name__})")
            self.decided.set()
            await self._lock.release()
            self._database.forget_connections()
            await self._pause(pause)
        with contextlib.suppress(LedgerUnavailable):
            await self._mend_file()

    async def _mend_file(self) -> None:
        """Put a SQLite ledger back under its name, if it has lost that."""
        if self._database.watched and self._database.watched.needs_mending:
            try:
                intruder = await self._database.mend_file(holds_lock=await self._lock.acquire())
            finally:
                await self._lock.release()
            self._database.watched.check()
            log.warning(
                "the ledger's file was changed from outside, and is whole again",
                otherFileKeptAs=intruder and str(intruder),
            )

    async def _stand_by(self, lost: Callable[[str], None]) -> bool:
        """Until the lock is ours, which is True, or the gateway stops."""
        while not self._stopping.is_set():
            await self._mend_file()
            await verify(self._database, self._binding)  # Another site's gateway must not take the lock.
            if await self._lock.acquire():
                return True
            self.is_standby = True
            lost(STANDING_BY)
            self._link.report("connected")
            self.decided.set()
            await self._pause()
        return False

    async def _pause(self, seconds: float = _RETRY) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)

    async def _serve(self, recover: Callable[[], Awaitable[None]], lost: Callable[[str], None]) -> None:
        """One epoch. It ends when the lock is lost, a write fails, or the gateway stops."""
        tasks = Tasks(LedgerUnavailable)
        keeping = tasks.spawn(self._lock.keep())
        writing, why = None, "the gateway is shutting down"
        try:
            await require_current(self._database)  # A newer release may have migrated it in the meantime.
            await verify(self._database, self._binding)
            await self._mark.check()
            await self._writer.begin_epoch(self._lock.is_held)
            writing = asyncio.create_task(self._writer.run())
            async with self._database.reading() as connection:
                self.restored_at = await connection.scalar(select(meta.c.restored_at))
            await recover()
            self.is_standby = False
            self._link.report("connected")
            self.decided.set()
            log.info("this instance is active")
            jobs = [tasks.spawn(job()) for job in self.jobs]
            stopping = tasks.spawn(self._stopping.wait())
            ended, _ = await asyncio.wait([keeping, writing, stopping], return_when=asyncio.FIRST_COMPLETED)
            if stopping not in ended:
                ended.pop().result()
                raise LedgerUnavailable("the ledger is being read afresh")
            for job in jobs:
                job.cancel()
            await self._writer.write()  # What is waiting goes first.
        except LedgerUnavailable as error:
            why = str(error)
            self._link.report("reconnecting", why)  # Now: the transaction under way may take long to fail.
            raise
        finally:
            lost(why)
            self._writer.end_epoch(why)
            await tasks.close()
            if writing:
                with contextlib.suppress(LedgerUnavailable):
                    await writing
            await self._mark.save()

    async def acknowledge_restore(self) -> None:
        await self._writer.write([(update(meta), {"restored_at": None})])
        self.restored_at = None

    def stop(self) -> None:
        self._stopping.set()
