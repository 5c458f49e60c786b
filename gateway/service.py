"""The running gateway: its parts, and the order in which they start and stop."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

import orjson

from gateway.access import Access
from gateway.access_metrics import AccessMetrics
from gateway.clock import Clock
from gateway.clock_check import ClockCheck
from gateway.commands.ports import Lane
from gateway.commands.service import CommandService
from gateway.events.chat import Compose, NoticeSources
from gateway.events.intake import Intake
from gateway.events.reader import EventReader
from gateway.events.watch import Watch
from gateway.events.webhooks import Webhooks
from gateway.inventory import Inventory
from gateway.ledger_metrics import LedgerMetrics
from gateway.masking import Mask
from gateway.pacing import Pacer
from gateway.permits import Permits
from gateway.platform.cameras import Cameras
from gateway.platform.client import Platform
from gateway.platform.monitor import Monitor
from gateway.platform.queries import Queries
from gateway.platform.site import PlatformSite, Reads
from gateway.plugins import Plugin, load_plugins
from gateway.review import Review
from gateway.robot_index import RobotIndex
from gateway.runs.poll import RunPoll
from gateway.runs.results import Results
from gateway.runs.search import Search
from gateway.runs.site import CallersSite
from gateway.settings import Settings
from gateway.status import Link
from gateway.store.database import PATIENCE, Database
from gateway.store.entries import Entries
from gateway.store.events import EventLog
from gateway.store.high_water import HighWaterMark
from gateway.store.instance import Instance
from gateway.store.ledger import SqlStore
from gateway.store.lockout_copy import LockoutCopy
from gateway.store.notices import NoticeReader
from gateway.store.retention import Retention
from gateway.store.schema import migrate
from gateway.store.stop_journal import FileJournal
from gateway.store.token_cache import TokenCache
from gateway.store.token_copy import TokenCopy
from gateway.store.token_use import TokenUse
from gateway.store.writer import NewEvent, Writer
from gateway.tasks import Tasks
from gateway.telemetry import Metrics, Tracing
from policies.elapsed import DAY

_LONGEST_START = PATIENCE + 1
"""Seconds that the start waits for the ledger, such as for a long migration. No stop gets in meanwhile."""


class Gateway:
    def __init__(
        self, settings: Settings, plugins: Mapping[str, Plugin], compose: Compose, exits: AsyncExitStack
    ) -> None:
        """Each part's clean-up goes on `exits`, and so runs in the opposite order."""
        self.settings = settings
        self.clock = Clock()
        self.clock_check = ClockCheck(self.clock, settings.state_file("clock"))
        self.metrics = Metrics()
        self.tracing = Tracing(settings.site)
        exits.push_async_callback(asyncio.to_thread, self.tracing.close)
        self.links = {name: Link(name) for name in ("ledger", "platform")}
        self.closing = asyncio.Event()
        """Set when shutdown begins. Whatever waits on a caller's behalf for long should end."""

        self.mask = mask = Mask.of(settings.platform)
        self.database = Database(settings.database, mask)
        exits.push_async_callback(self.database.close)
        self.tokens = TokenCache(self.database, TokenCopy(settings))
        exits.push_async_callback(self.tokens.close)
        self.writer = Writer(self.database, self.clock)
        self.entries = Entries(self.database, self.writer)
        store = SqlStore(self.database, self.writer)
        exits.push_async_callback(store.close)
        mark = HighWaterMark(self.database, settings.state_file("mark"))
        self.instance = Instance(self.database, self.writer, self.links["ledger"], settings.binding, mark)
        self.token_use = TokenUse(self.tokens, self.database, self.writer)
        exits.push_async_callback(self.token_use.close)
        self.instance.jobs.append(self.token_use.keep_warning)

        self.cameras = Cameras(settings.cameras)
        exits.push_async_callback(self.cameras.close)
        self.platform = Platform(settings.platform, settings.limits, self.clock, self.tracing, self.metrics)
        exits.push_async_callback(self.platform.close)
        self.queries = Queries(self.platform, settings)
        exits.push_async_callback(self.queries.close)
        self.reads = reads = Reads(self.platform, settings.limits)
        exits.push_async_callback(reads.close)
        self.sites = {lane: PlatformSite(reads, self.cameras, lane, settings.confirm) for lane in Lane}

        self.inventory = Inventory(
            self.sites[Lane.AWAITED], self.links["platform"], self.database, self.clock
        )
        exits.push_async_callback(self.inventory.close)
        self.robots = RobotIndex(self.database, self.writer, self.sites[Lane.BACKGROUND], self.inventory)
        exits.push_async_callback(self.robots.close)
        self.instance.jobs.append(self.robots.run)

        self.commands = CommandService(
            store=store,
            transport=self.platform,
            journal=FileJournal(settings.stops_folder(settings.binding)),
            lease=self.instance,
            plugins=plugins,
            sites=self.sites,
            clock=self.clock,
            timing=settings.commands,
            tracing=self.tracing,
        )
        exits.push_async_callback(self.commands.close)
        self.access = Access(
            self.commands, self.database, LockoutCopy(settings.state_file("lockouts"), self.writer)
        )
        self.permits = Permits(self.sites[Lane.BASELINE], self.commands.ledger, self.clock)
        exits.push_async_callback(self.permits.close)
        self.review = Review(self.commands, self.entries, self.database, self.sites[Lane.AWAITED])
        state = self.commands.ledger.state
        self.pacer = Pacer(self.clock.now, lambda: bool(state.uncommitted) or self.database.is_in_use)
        self.commands.ledger.listeners.append(self.queries.notice)
        self.ledger_metrics = LedgerMetrics(
            self.commands.ledger, self.entries, self.database, self.metrics, self.clock
        )
        AccessMetrics(self.commands, self.metrics, self.clock)
        self.instance.jobs.append(self.commands.run)
        kept_for = max(settings.retention.days * DAY, settings.commands.repeat_window)
        self.retention = Retention(self.database, self.writer, self.clock, kept_for)
        self.instance.jobs.append(self.retention.run)

        self.events = EventReader(EventLog(self.database, settings.site), self.pacer)
        exits.push_async_callback(self.events.close)
        self.watch = Watch(self.closing)
        exits.push_async_callback(self.watch.close)
        self.writer.on_events.append(self.events.notice)
        notices = NoticeSources(NoticeReader(self.database, self.entries), self.inventory, compose)
        self.webhooks = Webhooks(
            self.database, self.writer, self.events, self.clock, settings, self.metrics, notices
        )
        self.instance.jobs.append(self.webhooks.run)
        self.intake = Intake(self.writer, self.commands, self.clock, self.metrics, mask)
        site = partial(CallersSite, self.queries, self.platform.worker, settings.confirm)
        self.runs = RunPoll(Search(site(), self.database, store.makers_of, self.clock, settings.commands))
        exits.push_async_callback(self.runs.close)
        self.intake.on_statuses = self.runs.notice
        self.results = Results(site(), self.runs, self.database, self.clock, settings.commands, self.metrics)
        exits.push_async_callback(self.results.close)
        if settings.rocketmq:
            broker = self.links["broker"] = Link("broker")
            broker.status = "disconnected"  # Only the active instance connects.
            self.instance.jobs.append(partial(self.intake.consume, settings.rocketmq, broker))
        for link in self.links.values():
            link.listeners.append(self._announce)
            notices.follow(link, self.clock)
        self._measure_standing()

    def _measure_standing(self) -> None:
        gauge, instance = self.metrics.gauge, self.instance
        gauge("active", "1 on the active instance").set_function(lambda: not instance.is_standby)
        held = gauge("held_after_restore", "1 until a restore is acknowledged")
        held.set_function(lambda: instance.restored_at is not None)
        suspended = gauge("clearing_suspended", "1 until automatic clearing is turned on again")
        suspended.set_function(lambda: bool(self.commands.clearing_suspended))
        unrecorded = gauge("unrecorded", "Outcomes and stops that wait for the ledger")
        unrecorded.set_function(lambda: self.commands.unrecorded_count)
        offset = gauge("clock_offset_seconds", "How far this machine's clock is ahead of the ledger's")
        offset.set_function(lambda: self.clock_check.offset)
        expiring = gauge("tokens_expiring", "Tokens in use that expire within a week")
        expiring.set_function(lambda: len(self.token_use.expiring()))
        connected = gauge("connected", "1 while it is connected", "component")
        for name, link in self.links.items():
            connected.labels(name).set_function(partial(lambda link: link.status == "connected", link))

    def _announce(self, link: Link) -> None:
        data = {"component": link.name, "status": link.status, "detail": link.detail}
        self.writer.write(events=[NewEvent("status.changed", orjson.dumps(data).decode())])
        if link.name == "platform":
            self.commands.notice_platform(link.status)


async def _keep_ledger(gateway: Gateway) -> None:
    """Migrate the ledger once the database is there, then stand by or serve until the gateway stops."""

    async def prepare() -> None:
        await migrate(gateway.database)
        await gateway.database.watch_file()
        await gateway.tokens.refresh()

    await gateway.instance.prepare(prepare, gateway.commands.ledger.close)
    await gateway.instance.run(gateway.access.recover, gateway.commands.ledger.close)


@asynccontextmanager
async def running(
    settings: Settings, compose: Compose, plugins: Mapping[str, Plugin] | None = None
) -> AsyncIterator[Gateway]:
    """A gateway without its HTTP server. It starts without its database too, and then passes stops and queries.

    On the way out, commands in flight end and are recorded.
    """
    async with AsyncExitStack() as exits:
        gateway = Gateway(settings, load_plugins() if plugins is None else plugins, compose, exits)
        gateway.cameras.connect()
        await gateway.clock_check.start(gateway.sites[Lane.BASELINE], gateway.database.file)

        instance = asyncio.create_task(_keep_ledger(gateway))
        exits.push_async_callback(asyncio.wait, [instance])
        exits.callback(gateway.instance.stop)
        instance.add_done_callback(lambda _: gateway.instance.decided.set())
        with suppress(TimeoutError):
            await asyncio.wait_for(gateway.instance.decided.wait(), _LONGEST_START)
        gateway.instance.decided.set()
        if instance.done():
            instance.result()

        tasks = Tasks()
        exits.push_async_callback(tasks.close)
        tasks.spawn(gateway.tokens.run())
        tasks.spawn(gateway.token_use.keep_recording())
        tasks.spawn(gateway.webhooks.watch_ledger())
        tasks.spawn(gateway.clock_check.run(gateway.sites[Lane.BASELINE], lambda: gateway.commands.is_idle))
        tasks.spawn(gateway.commands.unrecorded.run())
        tasks.spawn(Monitor(gateway.platform, gateway.links["platform"]).run())
        exits.push_async_callback(gateway.commands.drain)
        yield gateway
