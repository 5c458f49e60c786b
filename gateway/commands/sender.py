"""Sending a command, once, and recording what came of it whatever its caller does."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import structlog

from gateway.commands.ledger import Ledger, NoSuchEntry
from gateway.commands.ports import Clock, Conflict, HeldBack, LedgerUnavailable, Transport
from gateway.tasks import Tasks, done_within
from policies import stops
from policies.call import Answer, Call, Outcome, outcome_of
from policies.delivery import Delivery, is_relayed, on_delivery, on_overdue, on_recording
from policies.entry import Change, Entry
from policies.states import State
from policies.timing import LOST_STOP_PATIENCE, Timing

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
    overtakes: Sequence[str] = ()
    """For a stop: the entries that were still on the wire when it went."""
    on_wire: bool = False
    delivery: Delivery | None = None
    ended: asyncio.Future[None] = field(default_factory=_future)
    recorded: asyncio.Future[None] = field(default_factory=_future)
    """Done when the outcome is recorded, or that has failed for now."""


class Sender:
    def __init__(self, ledger: Ledger, transport: Transport, clock: Clock, timing: Timing) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._transport = transport
        self._clock = clock
        self._timing = timing
        self._tasks = Tasks(LedgerUnavailable, NoSuchEntry)
        self._attempts: dict[str, Attempt] = {}

    def start(self, call: Call, attempt: Attempt) -> None:
        overdue_at = call.arrived_at + (self._timing.wait if call.accepts_early else call.wait)
        self._attempts[attempt.entry.id] = attempt
        self._tasks.spawn(self._run(attempt, overdue_at))

    def on_wire(self, targets: Sequence[str]) -> list[Attempt]:
        return [self._attempts[entry_id] for entry_id in self._state.on_wire.under(targets)]

    async def _run(self, attempt: Attempt, overdue_at: float) -> None:
        try:
            attempt.delivery = await self._send(attempt, overdue_at)
            _finish(attempt.ended)
            await self._record(attempt, attempt.delivery)
        finally:
            del self._attempts[attempt.entry.id]
            _finish(attempt.ended)
            _finish(attempt.recorded)

    async def _send(self, attempt: Attempt, overdue_at: float) -> Delivery:
        """The only way to the platform for a command. All but a stop are committed first."""
        entry, command = attempt.entry, attempt.entry.command
        if not command.is_stop:
            try:
                await asyncio.shield(attempt.opened)
            except (LedgerUnavailable, Conflict):
                return Delivery(self._clock.now(), "LEDGER_UNAVAILABLE")
        if reason := attempt.objection():
            return Delivery(self._clock.now(), reason)

        def gate() -> None:
            if reason := attempt.objection():
                raise HeldBack(reason)
            attempt.on_wire = True
            self._state.on_wire.add(entry.id, command.targets)

        now, listen = self._clock.now(), self._timing.reply_timeout
        overdue = asyncio.get_running_loop().call_later(overdue_at - now, self._mark_overdue, entry)
        try:
            return await self._transport.send(
                command, entry.request_id, gate, connect_within=attempt.connect_by - now, listen=listen
            )
        finally:
            overdue.cancel()
            self._state.on_wire.remove(entry.id, command.targets)

    def _mark_overdue(self, entry: Entry) -> asyncio.Task[Entry]:
        return self._tasks.spawn(self._ledger.change(entry.id, on_overdue))

    async def _record(self, attempt: Attempt, delivery: Delivery) -> None:
        """Try until it is written: the platform's reply is the best evidence that there will ever be."""
        while True:
            try:
                await self._write(attempt, delivery)
                if attempt.entry.command.is_stop and attempt.on_wire:
                    await self._write_overtaking(attempt)
                return
            except LedgerUnavailable:
                _finish(attempt.recorded)
            if self._state.unrecorded >= _MAX_UNRECORDED:
                log.error(
                    "outcome not recorded", ledgerId=attempt.entry.id, requestId=attempt.entry.request_id
                )
                return
            self._state.unrecorded += 1
            try:
                await self._ledger.reopened()
            finally:
                self._state.unrecorded -= 1

    async def _write(self, attempt: Attempt, delivery: Delivery) -> None:
        entry, rule = attempt.entry, partial(on_recording, delivery=delivery, timing=self._timing)
        try:
            attempt.entry = await self._ledger.change(entry.id, partial(rule, disputed=False))
        except Conflict:
            attempt.entry = await self._ledger.change(entry.id, partial(rule, disputed=True))
        except NoSuchEntry:
            if entry.command.is_stop:  # Any other command was then neither recorded nor sent.
                await asyncio.shield(self._ledger.open(entry))
                await self._write(attempt, delivery)

    async def _write_overtaking(self, attempt: Attempt) -> None:
        """Settle what a stop has made pointless, and warn of what could still land after it."""
        stop, at_risk = attempt.entry, []

        def rule(entry: Entry) -> Change | None:
            change = stops.on_stop(
                entry, stop, self._timing.settle, was_on_wire=entry.id in attempt.overtakes
            )
            if change and change.alert:
                at_risk.append(entry.id)
            return change

        for entry_id in stops.overtaken_by(self._state, stop, attempt.overtakes):
            with contextlib.suppress(NoSuchEntry):
                await self._ledger.change(entry_id, rule)
        if at_risk:
            attempt.entry = await self._ledger.change(stop.id, partial(stops.on_overtaking, earlier=at_risk))

    async def outcome(self, call: Call, attempt: Attempt) -> Outcome:
        """Wait for what the caller should be told. A lost reply is confirmed meanwhile."""
        clock = self._clock
        if not await done_within(attempt.ended, call.deadline - clock.now()) and not call.accepts_early:
            # While it is still connecting, "not sent" is worth waiting for. Only a stop goes after `send_by`.
            while not (attempt.on_wire or attempt.ended.done()) and clock.now() < call.send_by + 0.1:
                await done_within(attempt.ended, 0.01)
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
