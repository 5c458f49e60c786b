"""A stop from its arrival to its answer."""

import asyncio
from functools import partial

from gateway.commands.ledger import Ledger
from gateway.commands.ports import Clock, LedgerUnavailable, UnrecordedStop
from gateway.commands.sender import Attempt, Sender
from gateway.commands.unrecorded import JOURNAL_PATIENCE, LEDGER_PATIENCE, Unrecorded
from gateway.tasks import Tasks, done_within
from policies import owed_stops, repeats, stops
from policies.call import Answer, Call, Outcome, Wait
from policies.delivery import on_opening
from policies.entry import Entry


class StopService:
    def __init__(self, ledger: Ledger, sender: Sender, unrecorded: Unrecorded, clock: Clock) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._sender = sender
        self._unrecorded = unrecorded
        self._clock = clock
        self._tasks = Tasks(LedgerUnavailable)

    async def submit(self, call: Call) -> Outcome:
        """Send a stop. Nothing holds it back past `stops.go_at`, and it is recorded when that is possible."""
        clock, ledger, go_at = self._clock, self._ledger, stops.go_at(call)
        with ledger.pinned():
            if stops.lacks_direction(call.intent):
                await done_within(
                    self._tasks.spawn(ledger.recall_latest(call.intent.command)), LEDGER_PATIENCE
                )
                call.intent = stops.with_direction(self._state, call.intent)
            if (call.intent.key or call.operator) and not call.is_owed:
                await done_within(
                    self._tasks.spawn(self._recall(call)), go_at - LEDGER_PATIENCE - clock.now()
                )
            while isinstance(decision := stops.decide(call, prior := self._retried(call), clock.now()), Wait):
                await ledger.changed(call.intent.command.targets, decision.until)
        if isinstance(decision, Answer):
            call.own_entry = None if call.operator else decision.entry.id
            return decision

        now = clock.now()
        entry = stops.entry_for(call, prior, clock.new_id(now), now)
        stop = UnrecordedStop(entry, call.intent.dropped, self._state.tries.overtaken_by(entry.command, now))
        attempt = Attempt(
            entry, ledger.open(entry, decision.prior, on_opening(entry, stop.dropped)), float("inf")
        )
        attempt.objection = partial(owed_stops.objection, self._state, entry)
        on_wire = self._sender.on_wire(entry.command.targets)
        ahead = [each.ended for each in on_wire if stops.waits_for(each.entry, now)]
        if not await _succeeds(attempt.opened, min(LEDGER_PATIENCE, go_at - clock.now())):
            ahead.append(self._tasks.spawn(self._unrecorded.keep(stop)))
        if ahead:
            await asyncio.wait(ahead, timeout=max(0, go_at - clock.now()))
        self._sender.start(call, attempt)
        journalled = self._tasks.spawn(self._unrecorded.keep_outcome(stop, attempt))
        if call.accepts_early and not await _succeeds(attempt.opened, call.send_by - clock.now()):
            call.accepts_early, call.wait = False, self._state.timing.wait  # A 202 would point to no entry.
            ledger.note(entry.id, "stop_due", None)
        outcome = await self._sender.outcome(call, attempt)
        if stops.ends_own_debt(entry, call, outcome):
            ledger.note(entry.id, "stop_due", None)
        if attempt.recorded.done():
            await done_within(journalled, JOURNAL_PATIENCE)
        return outcome

    async def _recall(self, call: Call) -> None:
        with self._ledger.pinned():  # Its own pin, because it may outlast the stop's patience.
            await self._ledger.recall_chain(call)

    def _retried(self, call: Call) -> Entry | None:
        chain = repeats.retried_chain(self._state, call) if self._ledger.is_open.is_set() else []
        return chain[-1] if chain and not chain[-1].repeated_by else None

    async def close(self) -> None:
        await self._tasks.close()


async def _succeeds(write: asyncio.Future[None], seconds: float) -> bool:
    return await done_within(write, seconds) and not write.exception()
