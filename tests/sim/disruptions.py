"""What befalls a whole process, the database or the platform. Each method is a kind in `plan.DISRUPTIONS`."""

import asyncio

from gateway.simulator import Fault
from gateway.store.database import SESSION_LIFE
from tests.proof.disruptions import READS
from tests.proof.record import Span
from tests.sim.instance import Instance
from tests.sim.loop import now, outside

SLOWEST_READ = 20
_RECOVERY = 0.05
_SPAN_OF = {
    "restore": "terminate",
    "misreported_commit": "ledger_outage",
    "restart_without_ledger": "ledger_outage",
}


class Disruptions:
    def __init__(self, world, acknowledge_restore):
        self._world, self._dice = world, world.dice("disruptions")
        self._acknowledge_restore = acknowledge_restore

    async def strike(self, kind):
        since = await getattr(self, f"_{kind}")(self._world.active)
        async with asyncio.timeout(600):
            while not any(machine.instance.is_ready for machine in self._world.machines):  # noqa: ASYNC110
                await asyncio.sleep(_RECOVERY)
        if since:
            name = _SPAN_OF.get(kind, kind)
            self._world.spans.append(Span(name, since, now()))

    def _seconds(self, longest=100):
        """Mostly a moment, and sometimes longer than `settle` and `reply_timeout` together."""
        return self._dice.uniform(0.1, min(longest, self._dice.choice([1, 1, 5, 20, 100])))

    async def _interrupt(self, instance, action):
        """Do `action` to it between two of its steps, wherever in its work that is. Returns when."""
        done = asyncio.get_running_loop().create_future()
        instance.process.after_callbacks(
            self._dice.randint(1, 120), lambda: (action(), done.set_result(now()))
        )
        return await done

    async def _kill(self, instance):
        since = await self._interrupt(instance, instance.kill)
        await asyncio.sleep(self._seconds())
        instance = Instance(self._world, instance.machine)
        if self._dice.random() < 0.2:  # Again, during its recovery.
            instance.process.after_callbacks(self._dice.randint(1, 40), instance.kill)
            await instance.has_ended.wait()
            await asyncio.sleep(self._seconds(5))
            Instance(self._world, instance.machine)
        return since

    async def _terminate(self, instance):
        since = await self._interrupt(instance, instance.terminate)
        await instance.has_ended.wait()
        await asyncio.sleep(self._seconds())
        Instance(self._world, instance.machine)
        return since

    async def _restore(self, instance):
        """From a backup that lacks nothing. Commands are held until an operator has acknowledged it."""
        self._world.lock.restored_at = now()
        since = await self._terminate(instance)
        while self._world.lock.restored_at:
            await asyncio.sleep(self._seconds(20))
            await self._acknowledge_restore()
        return since

    async def _freeze(self, instance):
        since, seconds = await self._interrupt(instance, instance.process.suspend), self._seconds()
        if len(self._world.machines) > 1 and seconds > SESSION_LIFE:
            outside(SESSION_LIFE, self._world.lock.release, instance.instance)
        await asyncio.sleep(seconds)
        instance.process.resume()
        return since

    async def _clock_step(self, instance):
        offset = self._dice.choice([-1, 1]) * self._dice.choice([0, 2, 45, 3600])
        for machine in self._world.machines if self._world.plan.one_disk else [instance.machine]:
            machine.offset = offset
        return now()

    async def _outage(self, _):
        self._world.platform.order(fault := Fault("outage", seconds=self._seconds()))
        await asyncio.sleep(fault.seconds)

    async def _failing_reads(self, _):
        for path in READS:
            kind = self._dice.choice(["drop_before", "502_before", "garbled", "refuse", "slow_reply"])
            self._world.platform.order(
                Fault(kind, path, self._dice.randint(1, 12), self._seconds(SLOWEST_READ))
            )
        return now()

    async def _slow_connections(self, _):
        return await self._for_a_while(self._world.platform, "connect_delay", self._seconds(4))

    async def _slow_platform(self, _):
        """The next commands each take some seconds inside it, so that a stop can pass them."""
        self._world.platform.order(Fault("hold", count=self._dice.randint(3, 20), seconds=self._seconds(3)))

    async def _credential(self, _):
        """It expires, and is renewed."""
        return await self._for_a_while(self._world.platform.options, "access_token", "renewed")

    async def _restart_without_ledger(self, instance):
        """The stops that passed meanwhile are then only in the journal."""
        await self._interrupt(instance, lambda: None)
        outage = asyncio.create_task(self._without_ledger(instance))
        await asyncio.sleep(self._seconds(20))
        since = await self._kill(instance)
        self._world.spans.append(Span("kill", since, now()))
        return await outage

    async def _slow_commits(self, _):
        return await self._for_a_while(self._world.database, "commit_delay", self._seconds(4))

    async def _for_a_while(self, part, name, value):
        since, usual = now(), getattr(part, name)
        setattr(part, name, value)
        await asyncio.sleep(self._seconds())
        setattr(part, name, usual)
        return since

    async def _ledger_outage(self, instance):
        await self._interrupt(instance, lambda: None)
        return await self._without_ledger(instance)

    async def _without_ledger(self, instance):
        """PostgreSQL takes its lock with it. SQLite's is a file's, and stays."""
        if len(self._world.machines) > 1:
            self._world.lock.release(instance.instance)
        return await self._for_a_while(self._world.database, "is_up", False)

    async def _misreported_commit(self, instance):
        database = self._world.database
        since = await self._interrupt(instance, lambda: setattr(database, "misreports", 1))
        while database.misreports and now() < since + 10:  # noqa: ASYNC110
            await asyncio.sleep(_RECOVERY)
        database.misreports = 0
        await asyncio.sleep(2 * _RECOVERY)
        return since
