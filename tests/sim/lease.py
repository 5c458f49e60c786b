"""The lock that makes one instance active, and the life cycle of `gateway.store.instance` around it."""

import asyncio
import contextlib
import math

from gateway.commands.ports import LedgerUnavailable
from gateway.store.instance import STANDING_BY
from gateway.tasks import Tasks
from tests.proof.record import Span
from tests.sim.loop import now

RETRY = 0.25


class Lock:
    """Part of the world. Its holder loses it by a crash, and on PostgreSQL by a long freeze or an outage."""

    def __init__(self):
        self.holder = None
        self.restored_at = None
        self.terms = []
        """Each holder's time with it."""
        self._released = asyncio.Event()

    def acquire(self, lease):
        if self.holder is None and not lease.has_ended:
            self.holder = lease
            self.terms.append(Span(lease.name, now(), math.inf))
        return self.holder is lease

    def release(self, holder):
        if self.holder is holder:
            self.terms[-1] = self.terms[-1]._replace(until=now())
            self.holder = None
            self._released.set()
            self._released = asyncio.Event()

    async def released(self):
        if self.holder:
            await self._released.wait()


class Lease:
    """One instance's `Lease`. It waits for events where the real one polls, which would cost most of a run."""

    def __init__(self, name, lock, store, dice):
        self.name = name
        self._lock, self._store, self._dice = lock, store, dice
        self._stopping = asyncio.Event()
        self.is_active = self.has_ended = False
        self.is_standby = True
        self.restored_at = None
        self.decided = asyncio.Event()
        self.jobs = []

    def is_held(self):
        return self._lock.holder is self

    async def run(self, recover, lost):
        while not self._stopping.is_set():
            with contextlib.suppress(LedgerUnavailable):
                if await self._store.read(lambda: self._lock.acquire(self)):
                    await self._serve(recover, lost)
                else:
                    self.is_standby = True
                    lost(STANDING_BY)
                    self.decided.set()
                    await _first_of(self._lock.released(), self._stopping.wait())
            self.decided.set()
            self._lock.release(self)
            await asyncio.sleep(self._dice.uniform(0, RETRY))

    async def _serve(self, recover, lost):
        """One epoch. It ends when the lock is lost, a write fails, or the gateway stops."""
        if not self.is_held():
            return
        self._store.begin_epoch()
        tasks, why = Tasks(LedgerUnavailable), "the gateway is shutting down"
        keeping, writing = tasks.spawn(self._keep()), asyncio.create_task(self._store.run())
        writing.add_done_callback(_expect_outage)
        try:
            self.restored_at = self._lock.restored_at
            await recover()
            self.is_active, self.is_standby = True, False
            self.decided.set()
            jobs, stopping = [tasks.spawn(job()) for job in self.jobs], tasks.spawn(self._stopping.wait())
            await asyncio.wait([keeping, writing, stopping], return_when=asyncio.FIRST_COMPLETED)
            if not stopping.done():
                (writing if writing.done() else keeping).result()
                raise LedgerUnavailable("the ledger is being read afresh")
            for job in jobs:
                job.cancel()
            await self._store.write([])
        except LedgerUnavailable as error:
            why = str(error)
        finally:
            self.is_active = False
            lost(why)
            self._store.end_epoch(why)
            await tasks.close()
            with contextlib.suppress(LedgerUnavailable):
                await writing

    async def _keep(self):
        """The loss shows at the next heartbeat. Until then only `is_held` and the epoch stand guard."""
        while self.is_held():
            await self._lock.released()
        await asyncio.sleep(self._dice.uniform(0, RETRY))
        raise LedgerUnavailable("another instance has taken over")

    async def acknowledge_restore(self):
        await self._store.write([])
        self.restored_at = self._lock.restored_at = None

    def stop(self):
        self._stopping.set()


async def _first_of(*waits):
    tasks = [asyncio.create_task(wait) for wait in waits]
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()


def _expect_outage(writing):
    """The writer ends with `LedgerUnavailable`, which a process that is killed just then never hears of."""
    with contextlib.suppress(LedgerUnavailable, asyncio.CancelledError):
        writing.result()
