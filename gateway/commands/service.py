"""A call from its arrival to its answer, and all else that callers and operators can ask of commands."""

import asyncio
from collections.abc import Mapping
from typing import Any

from confirmers import Site
from gateway.commands.confirmation import Confirmation
from gateway.commands.ledger import Ledger
from gateway.commands.ports import Clock, Conflict, Lane, Lease, LedgerUnavailable, Store, Transport
from gateway.commands.sender import Attempt, Sender
from gateway.commands.stop_timers import StopTimers
from gateway.plugins import Plugin
from gateway.tasks import Tasks, done_within
from gateway.telemetry import Tracing
from policies import admission, refusals, repeats, stops, verdicts
from policies.admission import Conditions
from policies.call import Answer, Call, Decision, Intent, Outcome, Send, Supersede, Wait, outcome_of
from policies.entry import Change, Entry, say
from policies.problems import Problem
from policies.states import State
from policies.timing import MIN_TIME_TO_SEND, Timing
from policies.verdicts import VerdictRefused

_SWEEP = 5.0
_RIGHT_OF_WAY = 0.05
"""The longest that a query stands back for stops."""


class CommandService:
    def __init__(
        self,
        *,
        store: Store,
        transport: Transport,
        lease: Lease,
        clock: Clock,
        plugins: Mapping[str, Plugin],
        sites: Mapping[Lane, Site],
        timing: Timing,
        tracing: Tracing,
    ) -> None:
        self._lease = lease
        self._clock = clock
        self._timing = timing
        self.ledger = Ledger(store, clock, timing)
        self._state = self.ledger.state
        self.confirmation = Confirmation(self.ledger, store, plugins, sites, clock, tracing)
        self._sender = Sender(self.ledger, transport, clock, timing)
        self._stop_timers = StopTimers(self.ledger, self.submit, clock)
        self._lookups = Tasks(LedgerUnavailable)
        self._stops_under_way: set[asyncio.Future[None]] = set()
        self._is_draining = False

    async def submit(self, call: Call, refusal: Problem | None = None) -> Outcome:
        """Answer a call. `refusal`, such as the rate limit's, turns away all but a stop, and counts as a try."""
        if call.intent.command.is_stop:
            self._stops_under_way.add(passed := asyncio.get_running_loop().create_future())
            try:
                return await self._stop(call)
            finally:
                self._stops_under_way.discard(passed)
                passed.set_result(None)
        call.first_try_at = self._state.tries.add(call.tried)
        self._state.tries.unrecorded(call.identity, call.intent.command)
        try:
            outcome = refusal or await self._command(call)
        except LedgerUnavailable as error:
            outcome = refusals.ledger_unavailable(str(error))
        if isinstance(outcome, Answer):
            return outcome
        if outcome.code == "BLOCKED" and outcome.entry:
            self.ledger.note_blocked(call, outcome.entry)
        return repeats.with_open_question(self._state, call, outcome)

    async def _command(self, call: Call) -> Outcome:
        if self._is_draining:
            raise LedgerUnavailable("the gateway is shutting down")
        command = call.intent.command
        self._state.queues.add(call, command.scopes)
        try:
            with self.ledger.pinned():
                admitted = await self._admit(call)
        finally:
            self._state.queues.remove(call, command.scopes)
            self.ledger.wake(command.targets)
        if not isinstance(admitted, Attempt):
            return admitted
        await self._committed(call, admitted.opened)
        return await self._sender.outcome(call, admitted)

    async def _admit(self, call: Call) -> Attempt | Outcome:
        """Decide until there is an answer or an attempt. Each decision is acted on without a pause."""
        epoch, clock = self.ledger.epoch, self._clock
        await self._recall(call)
        if (own := self._state.get(call.own_entry)) and not own.answered:
            self.ledger.note(own.id, "tried_at", clock.now())
        prepared: list[Any] = []  # The baseline, once it is read. A wait or a late effect makes it stale.
        while True:
            self.ledger.require_open(epoch)
            match self._decide(call):
                case Wait(until, entry):
                    prepared.clear()
                    if entry:
                        self.confirmation.hurry(entry.id)
                    await self.ledger.changed([entry.id] if entry else call.intent.command.targets, until)
                case Supersede(prior):
                    now = clock.now()
                    moot = call.open(clock.new_id(now), now, prior, **admission.never_sent(now))
                    await self._committed(call, self.ledger.open(moot, prior))
                    return outcome_of(call, moot)
                case Send(prior) if prepared:
                    return self._start(call, prior, prepared[0])
                case Send(prior):
                    seconds = admission.baseline_time(call, clock.now())
                    prepared.append(await self.confirmation.baseline(call.intent.command, seconds))
                    if cleared := repeats.cleared_twin(self._state, call, prior, clock.now()):
                        looked = await self.confirmation.look_before_repeat(
                            cleared, call.send_by - clock.now()
                        )
                        if looked is None:
                            return refusals.could_not_look(cleared)
                        if looked.state is not cleared.state:
                            prepared.clear()
                case Answer() | Problem() as outcome:
                    return outcome

    async def _recall(self, call: Call) -> None:
        try:
            async with asyncio.timeout(self._patience(call)):
                call.join(chain := await self.ledger.recall_chain(call))
                await self.ledger.recall_history(call, chain[-1] if chain else None)
        except TimeoutError:
            raise LedgerUnavailable("the database does not answer") from None

    def _decide(self, call: Call) -> Decision:
        call.join(chain := repeats.retried_chain(self._state, call))
        return admission.decide(self._state, call, chain[-1] if chain else None, self._conditions(call))

    def _conditions(self, call: Call) -> Conditions:
        clock = self._clock
        return Conditions(clock.now(), clock.wall(), call.is_present(), self._lease.restored_at is not None)

    def _start(self, call: Call, prior: Entry | None, baseline: Any) -> Attempt:
        now, epoch = self._clock.now(), self.ledger.epoch
        limits = admission.time_limits(call, prior, now)
        entry = call.open(self._clock.new_id(now), now, prior, baseline=baseline, **limits)
        attempt = Attempt(entry, self.ledger.open(entry, prior), call.send_by)

        def objection() -> str | None:
            is_active = epoch == self.ledger.epoch and self._lease.is_held()
            at, connect_by = self._conditions(call), attempt.connect_by
            return admission.objection(
                self._state, call, entry, at, is_active=is_active, connect_by=connect_by
            )

        def detach(_: object) -> None:
            """Once committed, a command that is answered with a 202 goes on without its caller."""
            if call.is_present() and self._clock.now() < call.send_by:
                call.is_present = lambda: True
                attempt.connect_by = self._clock.now() + self._timing.wait + MIN_TIME_TO_SEND

        attempt.objection = objection
        if call.accepts_early:
            attempt.opened.add_done_callback(detach)
        self._sender.start(call, attempt)
        return attempt

    async def _committed(self, call: Call, opened: asyncio.Future[None]) -> None:
        """Wait for a call's entry to be durable. If it is not, the caller counts as gone, so nothing is sent."""
        if await done_within(opened, self._patience(call)) and not opened.exception():
            self._state.tries.forget(call.identity)  # Its chain remembers from here on.
            return
        call.is_present, call.own_entry = lambda: False, None
        error = opened.exception() if opened.done() else LedgerUnavailable("the database does not answer")
        raise (
            error
            if isinstance(error, LedgerUnavailable)
            else LedgerUnavailable("the database refused the entry")
        )

    def _patience(self, call: Call) -> float:
        """Seconds for the store. A call that has used up its time still gets a true answer if that is quick."""
        return max(call.send_by - self._clock.now(), MIN_TIME_TO_SEND / 2)

    async def _stop(self, call: Call) -> Outcome:
        """Nothing holds a stop back past `stops.go_at`. It is recorded when that is possible."""
        clock, go_at = self._clock, stops.go_at(call)
        with self.ledger.pinned():
            if call.intent.key or call.operator:
                await done_within(self._lookups.spawn(self._recall_stop(call)), go_at - clock.now())
            while isinstance(
                decision := stops.decide(call, prior := self._stop_retried(call), clock.now()), Wait
            ):
                await self.ledger.changed(call.intent.command.targets, decision.until)
        if isinstance(decision, Answer):
            call.own_entry = None if call.operator else decision.entry.id
            return decision
        if prior and stops.misuses_key(call, prior):
            call.intent = call.intent._replace(key=None)

        now = clock.now()
        entry = call.open(clock.new_id(now), now, decision.prior)
        opened, ahead = self.ledger.open(entry, decision.prior), self._sender.on_wire(entry.command.targets)
        first = [opened, *(attempt.ended for attempt in ahead if not attempt.entry.command.is_stop)]
        await asyncio.wait(first, timeout=max(0, go_at - clock.now()))
        overtakes = [attempt.entry.id for attempt in ahead if not attempt.ended.done()]
        self._sender.start(call, attempt := Attempt(entry, opened, float("inf"), overtakes=overtakes))
        if call.accepts_early and (
            not await done_within(opened, call.send_by - clock.now()) or opened.exception()
        ):
            call.accepts_early, call.wait = False, self._timing.wait  # A 202 would have no entry to point to.
        return await self._sender.outcome(call, attempt)

    async def _recall_stop(self, call: Call) -> None:
        with self.ledger.pinned():  # Its own pin, because it may outlast the stop's patience.
            await self.ledger.recall_chain(call)

    def _stop_retried(self, call: Call) -> Entry | None:
        chain = repeats.retried_chain(self._state, call) if self.ledger.is_open.is_set() else []
        return chain[-1] if chain and not chain[-1].repeated_by else None

    async def give_way(self) -> None:
        """Wait a moment for the stops under way. A stop takes many turns of the loop, and a busy one is slow."""
        if self._stops_under_way:
            await asyncio.wait(self._stops_under_way, timeout=_RIGHT_OF_WAY)

    def delivered(self, call: Call, outcome: Outcome) -> None:
        """Note that the answer has been handed to a caller that is still there."""
        if isinstance(outcome, Answer) or outcome.is_definite:
            self._state.tries.answered(call.identity)
            if call.own_entry:
                self.ledger.note(call.own_entry, "answered", True)

    async def give_verdict(
        self, entry_id: str, verdict: State, *, operator: str, note: str, result: str | None = None
    ) -> Entry:
        """Settle an entry. Raises `VerdictRefused`, with the entry as it stands, if that is not legal now."""

        def rule(entry: Entry) -> Change:
            now, timing = self._clock.now(), self._timing
            return verdicts.on_verdict(
                entry, verdict, operator=operator, note=note, result=result, now=now, timing=timing
            )

        try:
            return await self.ledger.change(entry_id, rule)
        except Conflict:
            reason = say("That code belongs to another entry.")
            raise VerdictRefused(reason, await self.ledger.get(entry_id)) from None

    async def repeat_call(self, entry_id: str, *, operator: str, request_id: str) -> Call:
        """An operator's retry of an entry, in its caller's name and with its key. Pass it to `submit`."""
        entry = await self.ledger.get(entry_id)
        if reason := verdicts.why_not_again(entry):
            raise VerdictRefused(reason, entry)
        intent = Intent(command=entry.command, caller=entry.caller, key=entry.key, repeat_of=entry.id)
        now, wait = self._clock.now(), self._timing.wait
        return Call(intent=intent, request_id=request_id, arrived_at=now, wait=wait, operator=operator)

    async def preview(self, call: Call) -> Decision:
        """What `submit` would decide first. It changes nothing, and does not count as a try."""
        if call.intent.command.is_stop:
            return Send(None)
        with self.ledger.pinned():
            await self._recall(call)
            return self._decide(call)

    async def recover(self) -> None:
        """Become the active instance."""
        await self.ledger.recover()
        self._stop_timers.resume()
        self.confirmation.look_at_all()

    async def sweep(self) -> None:
        """Keep the state small. It runs until it is cancelled."""
        while True:
            await asyncio.sleep(_SWEEP)
            self._state.forget(self._clock.now())

    async def drain(self) -> None:
        """Finish what is under way. From here on only stops are taken."""
        self._is_draining = True
        await self._stop_timers.drain()
        await self._sender.drain()

    async def close(self) -> None:
        for part in (self._stop_timers, self.confirmation, self._lookups, self._sender):
            await part.close()
