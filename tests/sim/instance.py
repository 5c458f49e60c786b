"""One gateway process: the parts that `gateway.service` joins for commands, and its start and shutdown."""

import asyncio
import contextlib
from types import SimpleNamespace
from unittest import mock

from gateway.clock import Clock
from gateway.commands.ports import Lane
from gateway.commands.service import CommandService
from gateway.pacing import Pacer
from gateway.permits import Permits
from gateway.platform import client
from gateway.platform.cameras import Cameras
from gateway.platform.connections import GatedConnector
from gateway.platform.monitor import Monitor
from gateway.platform.queries import Queries
from gateway.platform.site import PlatformSite, Reads
from gateway.plugins import load_plugins
from gateway.status import Link
from gateway.telemetry import Metrics, Tracing
from tests.sim.api import Api, EntryViews, MemoryAccess, Tokens
from tests.sim.journal import MemoryJournal
from tests.sim.lease import Lease
from tests.sim.loop import EPOCH, Process
from tests.sim.platform import Session
from tests.sim.store import MemoryStore


class Machine:
    """The `TimeSource` of the processes that run on it, one after another."""

    def __init__(self, name):
        self.name = name
        self.offset = 0.0
        """How far its system clock is ahead of the true time."""
        self.instance = None
        self.starts = 0
        self.disk = {}
        """Its journal of stops."""
        self.loop = asyncio.get_running_loop()
        self.monotonic = self.loop.time

    def time(self):
        return EPOCH + self.loop.seconds + self.offset


class _WitnessedClock(Clock):
    """The real clock, with the true time of each reading, so that the ledger's times need not be trusted."""

    def __init__(self, world, machine, name):
        super().__init__(machine, world.dice(f"{name} clock"))
        self._world, self._name, self._loop = world, name, machine.loop

    def now(self):
        self._world.true_times[reading := Clock.now(self)] = EPOCH + self._loop.seconds
        return reading

    def new_id(self, at):
        self._world.authors[entry_id := super().new_id(at)] = self._name
        return entry_id


class Instance:
    """It stands in for `gateway.service.Gateway`, with the attributes that the handlers use."""

    def __init__(self, world, machine):
        machine.instance, machine.starts = self, machine.starts + 1
        self.name, self.machine = f"{machine.name}{machine.starts}", machine
        self.process, self._lock = Process(), world.lock
        self.is_listening = False
        self.has_ended = asyncio.Event()
        self._terminating = asyncio.Event()

        self.settings = settings = world.settings
        self.clock = _WitnessedClock(world, machine, self.name)
        self.metrics, self.tracing, self.tokens = Metrics(), Tracing(), Tokens(world.rights)
        store = MemoryStore(world.database)
        self.entries = EntryViews(store, world.database.tables)
        self.instance = Lease(self.name, world.lock, store, world.dice(f"{self.name} lease"))

        def open_session(settings, limit, connector=object, **_):
            return Session(world.platform, self, for_commands=issubclass(connector, GatedConnector))

        with mock.patch.object(client, "open_session", open_session):
            self.platform = client.Platform(
                settings.platform, settings.limits, self.clock, self.tracing, self.metrics
            )
        self.queries = Queries(self.platform, settings)
        reads = Reads(self.platform, settings.limits)
        sites = {lane: PlatformSite(reads, Cameras({}), lane, settings.confirm) for lane in Lane}
        self.commands = CommandService(
            store=store,
            transport=self.platform,
            journal=MemoryJournal(machine.disk, world.database, world.dice(f"{self.name} journal")),
            lease=self.instance,
            clock=self.clock,
            plugins=load_plugins(world.entry_points),
            sites=sites,
            timing=settings.commands,
            tracing=self.tracing,
        )
        self.permits = Permits(sites[Lane.BASELINE], self.commands.ledger, self.clock)
        # No check of a verdict's code: its operator takes that from the platform's own log.
        self.review = SimpleNamespace(
            detail=self.entries.detail, give_verdict=self.commands.operators.give_verdict
        )
        self.commands.ledger.listeners.append(self.queries.notice)
        self.instance.jobs.append(self.commands.run)
        self.pacer = Pacer(self.clock.now, lambda: bool(self.commands.ledger.state.uncommitted))
        self.access = MemoryAccess(self.commands, store, world.database.tables)
        self.api = Api(self)
        self.process.spawn(self._run())

    @property
    def is_ready(self):
        """What `/readyz` would say."""
        return self.is_listening and self.process.is_running and self.instance.is_active

    async def _run(self):
        commands, lease, timing = self.commands, self.instance, self.settings.commands
        leasing = asyncio.create_task(lease.run(commands.recover, commands.ledger.close))
        await lease.decided.wait()
        link = Link("platform")
        link.listeners.append(lambda link: commands.notice_platform(link.status))
        journalling = asyncio.create_task(commands.unrecorded.run())
        monitor = asyncio.create_task(Monitor(self.platform, link).run())
        self.is_listening = True

        await self._terminating.wait()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(commands.drain(), timing.reply_timeout)
        self.is_listening = False
        await self.api.finish(timing.wait + 1)
        await commands.drain()
        monitor.cancel()
        journalling.cancel()
        lease.stop()
        await leasing
        await commands.close()
        self.kill()

    def terminate(self):
        self._terminating.set()

    def kill(self):
        """End it where it stands. The kernel closes its connections and frees its lock."""
        self.process.suspend()
        self.is_listening = False
        self.api.break_connections()
        self.instance.has_ended = True  # Its last request for the lock may still be on its way.
        self._lock.release(self.instance)
        self.has_ended.set()
