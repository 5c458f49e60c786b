"""Sending a command, once, and recording what came of it whatever its caller does."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import structlog

from gateway.commands.confirmation import Confirmation
from gateway.commands.ledger import Ledger, NoSuchEntry
from gateway.commands.ports import Clock, Conflict, HeldBack, LedgerUnavailable, Transport
from gateway.tasks import Tasks, done_within
from policies import follow_ups, stops
from policies.call import Answer, Call, Outcome, outcome_of
from policies.delivery import (
    Delivery,
    is_client_error,
    is_relayed,
    needs_check,
    on_delivery,
    on_overdue,
    on_recording,
)
from policies.entry import Change, Entry
from policies.states import State
from policies.timing import LOST_STOP_PATIENCE

log = structlog.get_logger()

_RECORDING_PATIENCE = 1.0
"""How long a caller waits for a known outcome to be recorded. It is true either way."""
_MAX_UNRECORDED = 10_000


def _future() -> asyncio.Future[None]:
    return asyncio.get_running_loop().create_future()


def _finish(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


@dataclass(slots=True, eq=False)
class Attempt:
    """A command's one attempt, from its entry to its recorded outcome."""

    entry: Entry
    opened: asyncio.Future[None]
    """Done when the entry is committed, or has failed to be."""
    connect_by: float
    objection: Callable[[], str | None] = lambda: None
    """Asked just before the first byte. A key of `NOT_SENT_REASONS` holds the command back."""
    sent_at: float | None = None
    delivery: Delivery | None = None
    ended: asyncio.Future[None] = field(default_factory=_future)
    """Done when the connection has ended."""
    heard: asyncio.Future[None] = field(default_factory=_future)
    """Done when there is a `delivery`, which for a failure envelope is after one look."""
    recorded: asyncio.Future[None] = field(default_factory=_future)
    """Done when the outcome is recorded, or that has failed for now."""


class Sender:
    def __init__(
        self, ledger: Ledger, transport: Transport, confirmation: Confirmation, clock: Clock
    ) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._timing = ledger.state.timing
        self._transport = transport
        self._confirmation = confirmation
        self._clock = clock
        self._tasks = Tasks(LedgerUnavailable, NoSuchEntry)
        self._attempts: dict[str, Attempt] = {}

    def start(self, call: Call, attempt: Attempt) -> None:
        overdue_at = call.arrived_at + (self._timing.wait if call.accepts_early else call.wait)
        self._attempts[attempt.entry.id] = attempt
        self._tasks.spawn(self._run(attempt, overdue_at, self._state.pin()))

    def is_sending(self, entry_id: str) -> bool:
        return entry_id in self._attempts

    def on_wire(self, targets: Sequence[str]) -> list[Attempt]:
        return [self._attempts[entry_id] for entry_id in self._state.on_wire.under(targets)]

    async def _run(self, attempt: Attempt, overdue_at: float, pin: int) -> None:
        """Send, check and record. `pin` keeps the newer commands that could hold this one back, until it has left."""
        loop = asyncio.get_running_loop()
        overdue = loop.call_later(overdue_at - self._clock.now(), self._mark_overdue, attempt.entry)
        try:
            delivery = await self._send(attempt, partial(self._state.unpin, pin))
            _finish(attempt.ended)
            self._state.platform.is_suspect |= is_client_error(delivery)
            if needs_check(attempt.entry, delivery):
                delivery = await self._confirmation.check_refusal(attempt.entry, delivery)
            attempt.delivery = delivery
            overdue.cancel()
            _finish(attempt.heard)
            await self._record(attempt, delivery)
        finally:
            overdue.cancel()
            del self._attempts[attempt.entry.id], attempt.objection  # That refers back to the attempt.
            self._state.has_left.pop(attempt.entry.id, None)
            for stage in (attempt.ended, attempt.heard, attempt.recorded):
                _finish(stage)

    async def _send(self, attempt: Attempt, unpin: Callable[[], None]) -> Delivery:
        """The only way to the platform for a command. All but a stop are committed first."""
        entry, command = attempt.entry, attempt.entry.command

        def gate() -> None:
            if reason := attempt.objection():
                raise HeldBack(reason)
            attempt.sent_at = self._clock.now()
            self._state.on_wire.add(entry.id, command.targets)
            self._state.has_left[entry.id] = attempt.sent_at
            self._state.drives.note_leaving(entry)
            unpin()

        try:
            if not command.is_stop:
                await asyncio.shield(attempt.opened)
            if reason := attempt.objection():
                return Delivery(self._clock.now(), reason)
            connect_within, listen = attempt.connect_by - self._clock.now(), self._timing.reply_timeout
            delivery = await self._transport.send(
                command, entry.request_id, gate, connect_within=connect_within, listen=listen
            )
            return delivery._replace(sent_at=attempt.sent_at)
        except (LedgerUnavailable, Conflict):
            return Delivery(self._clock.now(), "LEDGER_UNAVAILABLE")
        finally:
            self._state.on_wire.remove(entry.id, command.targets)
            unpin()

    def _mark_overdue(self, entry: Entry) -> asyncio.Task[Entry]:
        return self._tasks.spawn(self._ledger.change(entry.id, on_overdue))

    async def _record(self, attempt: Attempt, delivery: Delivery) -> None:
        """Record the outcome, trying until it is written: the platform's reply is the best evidence there will be."""
        entry, is_late = attempt.entry, False
        while True:
            try:
                with self._ledger.pinned():
                    if is_late:
                        await self._ledger.recall_neighbours(entry)
                    attempt.entry = await self.write(entry, delivery)
                return
            except NoSuchEntry:
                return  # Its entry was refused. Only a stop is sent all the same, and the journal has that.
            except LedgerUnavailable:
                self._assume(entry, delivery)
                _finish(attempt.recorded)
            if entry.command.is_stop:
                return
            if self._state.unrecorded >= _MAX_UNRECORDED:
                log.error("outcome not recorded", ledgerId=entry.id, requestId=entry.request_id)
                return
            self._state.unrecorded, is_late = self._state.unrecorded + 1, True
            try:
                await self._ledger.reopened()
            finally:
                self._state.unrecorded -= 1

    def _on_delivery(self, delivery: Delivery, entry: Entry, *, disputed: bool = False) -> Change | None:
        change = on_recording(entry, delivery, self._timing, disputed=disputed)
        return change and follow_ups.after_reply(self._state, entry, change, self._clock.now())

    def _on_stop(self, stop: Entry, entry: Entry) -> Change | None:
        return follow_ups.after_stop(self._state, entry, stop, self._clock.now())

    def _assume(self, entry: Entry, delivery: Delivery) -> None:
        self._ledger.assume(entry.id, partial(self._on_delivery, delivery))
        if entry.command.is_stop and delivery.sent_at and (stop := self._state.get(entry.id)):
            for entry_id in stops.overtaken_by(self._state, stop):
                self._ledger.assume(entry_id, partial(self._on_stop, stop))

    async def write(self, entry: Entry, delivery: Delivery) -> Entry:
        """Record an outcome. A stop's also settles what it has made pointless, and warns of the rest."""
        try:
            entry = await self._ledger.change(entry.id, partial(self._on_delivery, delivery))
        except Conflict:
            entry = await self._ledger.change(entry.id, partial(self._on_delivery, delivery, disputed=True))
        if not (entry.command.is_stop and delivery.sent_at):
            return entry
        stop, at_risk = entry, []

        def rule(earlier: Entry) -> Change | None:
            change = self._on_stop(stop, earlier)
            if change and change.alert:
                at_risk.append(earlier.id)
            return change

        for entry_id in stops.overtaken_by(self._state, stop):
            with contextlib.suppress(NoSuchEntry):
                await self._ledger.change(entry_id, rule)
        return (
            await self._ledger.change(stop.id, partial(stops.on_overtaking, earlier=at_risk))
            if at_risk
            else stop
        )

    async def outcome(self, call: Call, attempt: Attempt) -> Outcome:
        """Wait for what the caller should be told. A lost reply is confirmed meanwhile."""
        clock = self._clock
        if not await done_within(attempt.heard, call.deadline - clock.now()) and not call.accepts_early:
            # While it is still connecting, "not sent" is worth waiting for. Only a stop goes after `send_by`.
            while not (attempt.sent_at or attempt.heard.done()) and clock.now() < call.send_by + 0.1:
                await done_within(attempt.heard, 0.01)
            if not attempt.delivery:
                await done_within(self._mark_overdue(attempt.entry), _RECORDING_PATIENCE / 4)
        if not (delivery := attempt.delivery):
            marked = None if call.accepts_early else self._ledger.current(attempt.entry.id)
            return outcome_of(call, marked or attempt.entry)
        await done_within(attempt.recorded, _RECORDING_PATIENCE)
        if (entry := attempt.entry).ended_at is None:
            entry = entry.after(on_delivery(entry, delivery, self._timing), clock.now())
        if is_relayed(entry, delivery):
            return Answer(entry, delivery.body)
        if entry.state is State.UNKNOWN:
            entry = await self._confirmed(entry, call.deadline)
        return outcome_of(call, entry)

    async def _confirmed(self, lost: Entry, deadline: float) -> Entry:
        """Wait for a verdict. A stop gets one look: if that does not find it, it should go again at once."""
        if lost.command.is_stop:
            soon = min(deadline, self._clock.now() + LOST_STOP_PATIENCE)
            return await self._ledger.until(lost, lambda entry: entry.version > lost.version, soon)
        return await self._ledger.until(lost, lambda entry: entry.state is not State.UNKNOWN, deadline)

    async def drain(self) -> None:
        """Let the attempts under way end and be recorded. Each is bounded by `reply_timeout`."""
        while waiting := [each.recorded for each in self._attempts.values() if not each.recorded.done()]:
            await asyncio.wait(waiting)

    async def close(self) -> None:
        if self._state.unrecorded:
            log.error("outcomes not recorded", count=self._state.unrecorded)
        await self._tasks.close()
