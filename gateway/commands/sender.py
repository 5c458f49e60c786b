"""Sending a command, once, and recording what came of it whatever its caller does."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

import structlog

from gateway.clock import Clock
from gateway.commands.book import Book, NoSuchEntry
from gateway.commands.call import Answer, Call, Outcome
from gateway.commands.ports import Conflict, HeldBack, LedgerUnavailable
from gateway.platform.client import Platform
from gateway.tasks import Tasks, done_within
from policies.command import Command
from policies.delivery import Delivery, on_delivery, on_overdue
from policies.entry import Alert, Change, Entry, say
from policies.problems import problem_of
from policies.states import UNRESOLVED, State
from policies.timing import Timing

log = structlog.get_logger()

_RECORDING_PATIENCE = 1.0
"""How long a caller waits for a known outcome to be recorded. It is true either way."""
_LOST_STOP_PATIENCE = 1.5
_MAX_UNRECORDED = 10_000


def _future() -> asyncio.Future[None]:
    return asyncio.get_running_loop().create_future()


def _settle(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


@dataclass(slots=True, eq=False)
class Flight:
    """One command between its entry and its recorded outcome."""

    entry: Entry
    opened: asyncio.Future[None]
    """Done when the entry is committed, or has failed to be."""
    connect_by: float
    objection: Callable[[], str | None] = lambda: None
    """Asked just before the first byte. A key of `NOT_SENT_REASONS` holds the command back."""
    afterwards: Callable[["Flight"], Awaitable[None]] | None = None
    """More to record, once the outcome is."""
    on_wire: bool = False
    delivery: Delivery | None = None
    ended: asyncio.Future[None] = field(default_factory=_future)
    recorded: asyncio.Future[None] = field(default_factory=_future)
    """Done when the outcome is recorded, or that has failed for now."""


def first_step(entry: Entry) -> Change:
    return Change(entry.state, entry.changed_by, say("The command was recorded."))


class Sender:
    def __init__(self, book: Book, platform: Platform, clock: Clock, timing: Timing) -> None:
        self._book = book
        self._platform = platform
        self._clock = clock
        self._timing = timing
        self._tasks = Tasks(LedgerUnavailable, NoSuchEntry)
        self._flights: set[Flight] = set()
        self.unrecorded = 0
        """Outcomes that are waiting for the ledger to return."""

    def launch(self, flight: Flight, overdue_at: float) -> None:
        self._flights.add(flight)
        self._tasks.spawn(self._fly(flight, overdue_at))

    def on_wire(self, command: Command) -> list[Flight]:
        """Commands for the same targets that the platform has been sent and has not answered."""
        wired = (flight for flight in self._flights if flight.on_wire and not flight.ended.done())
        return [
            flight for flight in wired if not set(command.targets).isdisjoint(flight.entry.command.targets)
        ]

    async def _fly(self, flight: Flight, overdue_at: float) -> None:
        try:
            flight.delivery = await self._send(flight, overdue_at)
            _settle(flight.ended)
            await self._record(flight, flight.delivery)
        finally:
            self._flights.discard(flight)
            _settle(flight.ended)
            _settle(flight.recorded)

    async def _send(self, flight: Flight, overdue_at: float) -> Delivery:
        """The only way to the platform for a command. All but a stop are committed first."""
        entry = flight.entry
        if not entry.command.is_stop:
            try:
                await asyncio.shield(flight.opened)
            except (LedgerUnavailable, Conflict):
                return Delivery(self._clock.now(), "LEDGER_UNAVAILABLE")
        if reason := flight.objection():
            return Delivery(self._clock.now(), reason)

        def gate() -> None:
            if reason := flight.objection():
                raise HeldBack(reason)
            flight.on_wire = True

        now = self._clock.now()
        overdue = asyncio.get_running_loop().call_later(overdue_at - now, self._mark_overdue, flight)
        try:
            return await self._platform.send(
                entry.command,
                entry.request_id,
                gate,
                connect_within=flight.connect_by - now,
                listen=self._timing.reply_timeout,
            )
        finally:
            overdue.cancel()

    def _mark_overdue(self, flight: Flight) -> None:
        self._tasks.spawn(self._book.change(flight.entry.id, on_overdue))

    async def _record(self, flight: Flight, delivery: Delivery) -> None:
        """Until it is written: the platform's reply is the best evidence that there will ever be."""
        while True:
            try:
                self._book.require_open()
                await self._write(flight, delivery)
                if flight.afterwards:
                    await flight.afterwards(flight)
                return
            except LedgerUnavailable:
                _settle(flight.recorded)
            if self.unrecorded >= _MAX_UNRECORDED:
                log.error("outcome not recorded", ledgerId=flight.entry.id, requestId=flight.entry.request_id)
                return
            self._flights.discard(flight)
            self.unrecorded += 1
            try:
                await asyncio.sleep(0.1)
                await self._book.is_open.wait()
            finally:
                self.unrecorded -= 1

    async def _write(self, flight: Flight, delivery: Delivery) -> None:
        def rule(entry: Entry) -> Change | None:
            written = entry.ended_at == delivery.ended_at  # By a commit that was reported as failed.
            return None if written else on_delivery(entry, delivery, self._timing)

        def disputed(entry: Entry) -> Change | None:
            reason = say("The platform's reply gave a code that another entry already has.")
            return (change := rule(entry)) and replace(change, reason=reason, alert=Alert.REPLY_DIFFERS)

        entry = flight.entry
        try:
            flight.entry = await self._book.change(entry.id, rule)
        except Conflict:
            flight.entry = await self._book.change(entry.id, disputed, claim=False)
        except NoSuchEntry:
            if not entry.command.is_stop:
                return  # It was neither recorded nor sent.
            await asyncio.shield(self._book.open(entry, first_step(entry)))
            flight.entry = await self._book.change(entry.id, rule)

    async def outcome(self, call: Call, flight: Flight) -> Outcome:
        """Wait for what the caller should be told. A lost reply is confirmed meanwhile."""
        clock = self._clock
        if not await done_within(flight.ended, call.deadline - clock.now()) and not call.accepts_early:
            while not flight.on_wire and not await done_within(flight.ended, 0.01):
                pass  # Still connecting, and `connect_by` is near. "Not sent" is worth waiting for.
        entry = flight.entry
        if delivery := flight.delivery:
            await done_within(flight.recorded, _RECORDING_PATIENCE)
            if (entry := flight.entry).ended_at is None:
                entry = entry.after(on_delivery(entry, delivery, self._timing), clock.now())
            if delivery.body and not (entry.acknowledged and entry.state in UNRESOLVED):
                return Answer(entry, delivery.body)
            if entry.state is State.UNKNOWN:
                entry = await self._confirmed(entry, call.deadline)
        elif not call.accepts_early:
            marked = self._tasks.spawn(self._book.change(entry.id, on_overdue))
            await done_within(marked, _RECORDING_PATIENCE / 4)
            with contextlib.suppress(LedgerUnavailable, NoSuchEntry, asyncio.InvalidStateError):
                entry = marked.result()
            if flight.delivery:
                return await self.outcome(call, flight)
        if call.accepts_early and entry.state in UNRESOLVED:
            return Answer(entry, accepted=True)
        return problem_of(entry) or Answer(entry)

    async def _confirmed(self, lost: Entry, deadline: float) -> Entry:
        """A lost stop gets one look: if that does not find it, its caller should send it again at once."""
        if lost.command.is_stop:
            soon = min(deadline, self._clock.now() + _LOST_STOP_PATIENCE)
            return await self._book.until(lost, lambda entry: entry.version > lost.version, soon)
        return await self._book.until(lost, lambda entry: entry.state is not State.UNKNOWN, deadline)

    async def drain(self) -> None:
        """Let the commands in flight end and be recorded. Each is bounded by `reply_timeout`."""
        while waiting := [flight.recorded for flight in self._flights if not flight.recorded.done()]:
            await asyncio.wait(waiting)

    async def close(self) -> None:
        if self.unrecorded:
            log.error("outcomes not recorded", count=self.unrecorded)
        await self._tasks.close()
