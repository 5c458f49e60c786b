"""A call from its arrival to its answer. It joins the engine's other parts."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from confirmers import Site
from gateway.commands.confirmation import Confirmation
from gateway.commands.drives import DriveService
from gateway.commands.health import PlatformHealth
from gateway.commands.ledger import Ledger
from gateway.commands.lockouts import LockoutService
from gateway.commands.operators import Operators
from gateway.commands.ports import (
    Clock,
    Lane,
    Lease,
    LedgerUnavailable,
    StopJournal,
    Store,
    Transport,
)
from gateway.commands.roster import Roster
from gateway.commands.sender import Attempt, Sender
from gateway.commands.stop_timers import StopTimers
from gateway.commands.stops import StopService
from gateway.commands.unrecorded import Unrecorded
from gateway.plugins import Plugin
from gateway.status import Status
from gateway.tasks import done_within
from gateway.telemetry import Tracing
from policies import access, admission, refusals, repeats
from policies.admission import Conditions
from policies.call import (
    Answer,
    AskPermit,
    AskPlatform,
    Call,
    Decision,
    FindRobots,
    Outcome,
    Preview,
    Send,
    Wait,
    Withhold,
    outcome_of,
)
from policies.delivery import on_opening
from policies.entry import Entry
from policies.problems import Problem
from policies.timing import MIN_TIME_TO_SEND, STEP_LIFE, Timing
from policies.tries import Try

_SWEEP = 5.0


class _Prepared(NamedTuple):
    """What was read for a command once it had its scopes. A wait makes it stale."""

    baseline: Any


async def _ask_permit(call: Call, prior: Entry | None = None) -> Outcome | None:
    if call.permit:
        call.unpermitted, call.permit = await call.permit(call, prior), None
    return call.unpermitted


class CommandService:
    def __init__(
        self,
        *,
        store: Store,
        transport: Transport,
        journal: StopJournal,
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
        self.health = PlatformHealth(self.ledger, sites, clock)
        self.confirmation = Confirmation(self.ledger, store, plugins, self.health, clock, tracing)
        self._sender = Sender(self.ledger, transport, self.confirmation, clock)
        self._journal = journal
        self.unrecorded = Unrecorded(self.ledger, self._sender, store, journal, clock)
        self.stops = StopService(self.ledger, self._sender, self.unrecorded, clock)
        site = sites[Lane.BASELINE]
        self.roster = Roster(site)
        self.lockouts = LockoutService(self.ledger, self.stops, self.unrecorded, self.roster, site, clock)
        self.drives = DriveService(self.ledger, self.stops, self.health, site, clock)
        self._stop_timers = StopTimers(self.ledger, self.stops.submit, self.confirmation, site, lease, clock)
        self.operators = Operators(self.ledger, self.confirmation, clock)
        self._is_draining = False

    @property
    def unrecorded_count(self) -> int:
        """How many outcomes and stops are waiting for the ledger."""
        return self._state.unrecorded + len(self._journal.read())

    @property
    def is_idle(self) -> bool:
        """Whether a jump of the clock could cut nothing short: this instance knows of no entry and no try."""
        return self._state.is_empty

    @property
    def clearing_suspended(self) -> list[str]:
        """The actions whose confirmers may not say `not_applied` just now."""
        suspending = self._state.suspending() if self.ledger.is_open.is_set() else []
        return sorted({entry.command.action for entry in suspending})

    async def submit(self, call: Call, refusal: Problem | None = None) -> Outcome:
        """Answer a call. `refusal`, such as the rate limit's, turns away all but a stop, and counts as a try."""
        if call.intent.drive:
            self._state.drives.hear(call)
            self.ledger.wake(call.intent.command.targets)
        if call.intent.command.is_stop:
            return await _ask_permit(call) or await self.stops.submit(call)
        tries = call.tried, self._state.tries.get(call.identity)
        call.first_try_at = self._state.tries.add(call.tried)
        self._state.tries.unrecorded(call.identity, call.intent.command.targets)
        try:
            outcome = refusal or await self._command(call, *tries)
        except LedgerUnavailable as error:
            outcome = refusals.ledger_unavailable(str(error))
        except Problem as problem:
            outcome = problem
        if isinstance(outcome, Answer):
            return outcome
        if outcome.code == "BLOCKED" and outcome.entry:
            self.ledger.note_blocked(call, outcome.entry)
        elif self._state.tries.turned_away(call.identity):
            self.unrecorded.look_for_news()
        return repeats.with_open_question(self._state, call, access.explained(self._state, call, outcome))

    async def _command(self, call: Call, own: Try, earlier: Try | None) -> Outcome:
        if self._is_draining:
            raise LedgerUnavailable("the gateway is shutting down")
        command = call.intent.command
        self._state.queues.add(call, command.scopes)
        try:
            with self.ledger.pinned():
                epoch = self.ledger.epoch
                await self._recall(call)
                call.first_try_at = repeats.first_open_try(self._state, call, own, earlier)
                self._state.tries.restart(call.identity, call.first_try_at)
                admitted = await self._admit(call, epoch)
        finally:
            self._state.queues.remove(call, command.scopes)
            self.ledger.wake(command.targets)
        if not isinstance(admitted, Attempt):
            return admitted
        await self._committed(call, admitted.opened)
        return await self._sender.outcome(call, admitted)

    async def _admit(self, call: Call, epoch: int) -> Attempt | Outcome:
        """Decide until there is an answer or an attempt. Each decision is acted on without a pause."""
        clock = self._clock
        if (own := self._state.get(call.own_entry)) and not own.answered:
            self.ledger.note(own.id, "tried_at", clock.now())
        prepared: _Prepared | None = None
        while True:
            self.ledger.require_open(epoch)
            match self._decide(call):
                case Wait(until, entry):
                    prepared = None
                    if entry:
                        self.confirmation.hurry(entry.id)
                    await self.ledger.changed([entry.id] if entry else call.intent.command.targets, until)
                case AskPermit(prior):
                    await _ask_permit(call, prior)
                case AskPlatform():
                    call.asked_platform = True
                    await self.health.refusal(admission.baseline_time(call, clock.now()))
                case FindRobots():
                    await self.lockouts.find_robots(call)
                case Withhold() as decision:
                    return await self._withhold(call, decision)
                case Send(prior) if call.intent.is_step:  # No verdict will rest on a baseline.
                    return self._start(call, prior, None)
                case Send(prior) if prepared:
                    return self._start(call, prior, prepared.baseline)
                case Send(prior):
                    prepared = await self._prepare(call, prior)
                case Answer() | Problem() as outcome:
                    return outcome

    async def _withhold(self, call: Call, decision: Withhold) -> Outcome:
        """Give a command that is never sent an entry that says so."""
        (prior, code, detail, _), now = decision, self._clock.now()
        entry = call.open(self._clock.new_id(now), now, prior, **admission.never_sent(code, now))
        await self._committed(call, self.ledger.open(entry, prior, replace(on_opening(entry), detail=detail)))
        return outcome_of(call, entry)

    async def _prepare(self, call: Call, prior: Entry | None) -> _Prepared | None:
        """Read the baseline, and take any last look meanwhile. None if that look has changed the twin."""
        now, confirmation = self._clock.now(), self.confirmation
        twin = repeats.watched_twin(self._state, call, prior, now)
        looking = twin and confirmation.start_last_look(twin)
        baseline = await confirmation.baseline(call.intent.command, admission.baseline_time(call, now))
        if twin is None or looking is None:
            return _Prepared(baseline)
        if (looked := await confirmation.last_look(twin, looking, call.send_by - self._clock.now())) is None:
            raise refusals.could_not_look(twin)
        return _Prepared(baseline) if looked.state is twin.state else None

    async def _recall(self, call: Call) -> None:
        try:
            async with asyncio.timeout(self._patience(call)):
                call.join(chain := await self.ledger.recall_chain(call))
                if call.first_try_at < call.arrived_at:  # Before the history, into which such stops move.
                    await self.unrecorded.notice_posted()
                await self.ledger.recall_history(call, chain[-1] if chain else None)
        except TimeoutError:
            raise LedgerUnavailable("the database does not answer") from None

    def _decide(self, call: Call) -> Decision:
        call.join(chain := repeats.retried_chain(self._state, call))
        return admission.decide(self._state, call, chain[-1] if chain else None, self._conditions(call))

    def _conditions(self, call: Call) -> Conditions:
        """How things stand for a call, after taking in the stops and tries of other processes."""
        self.unrecorded.notice_local()
        call.join_tries(self._state.tries)
        clock, lease = self._clock, self._lease
        return Conditions(
            clock.now(), clock.wall(), call.is_present(), lease.restored_at is not None, lease.is_held()
        )

    def _start(self, call: Call, prior: Entry | None, baseline: Any) -> Attempt:
        now, epoch = self._clock.now(), self.ledger.epoch
        limits = admission.inherited(call, prior, now)
        if call.intent.is_step:  # Its caller waits until it is lost, which is when its wait ends.
            call.accepts_early = False
            call.allow(now + STEP_LIFE - call.arrived_at)
        entry = call.open(self._clock.new_id(now), now, prior, baseline=baseline, **limits)
        attempt = Attempt(entry, self.ledger.open(entry, prior, on_opening(entry)), call.send_by)

        def objection() -> str | None:
            at, connect_by = self._conditions(call), attempt.connect_by
            is_active = epoch == self.ledger.epoch and at.is_active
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
        if not entry.is_step:
            self.confirmation.read_while_sending(entry, admission.baseline_time(call, now))
        return attempt

    async def _committed(self, call: Call, opened: asyncio.Future[None]) -> None:
        """Wait for a call's entry to be durable. If it is not, the caller counts as gone, so nothing is sent."""
        if await done_within(opened, self._patience(call)) and not opened.exception():
            call.join_tries(self._state.tries)  # While its tries are still kept.
            self.ledger.end_tries(call, is_recorded=True)
            return
        call.is_present, call.own_entry = lambda: False, None
        if not opened.done():
            raise LedgerUnavailable("the database does not answer")
        if isinstance(error := opened.exception(), LedgerUnavailable):
            raise error
        raise LedgerUnavailable("the database refused the entry")

    def _patience(self, call: Call) -> float:
        """Seconds for the store. A call that has used up its time still gets a true answer if that is quick."""
        return max(call.send_by - self._clock.now(), MIN_TIME_TO_SEND / 2)

    async def late_outcome(self, call: Call, entry: Entry) -> Outcome:
        """What a call is told of an entry that was settled after `submit` had returned."""
        if entry.id != call.opened:
            with self.ledger.pinned():
                await self._recall(call)
                situation = admission.Situation(self._state, call, entry, self._conditions(call))
                if isinstance(refusal := admission.undone_since(situation, entry), Problem):
                    return refusal
        return outcome_of(call, entry)

    def delivered(self, call: Call, outcome: Outcome) -> None:
        """Note that the answer has been handed to a caller that is still there.

        A definite one ends its tries: for this instance and its successor, for the others, and in its entry.
        """
        if isinstance(outcome, Answer) or outcome.is_definite:
            self.ledger.end_tries(call, is_recorded=False)
            if repeats.ends_unseen(call):
                self._state.tries.answered(call.identity, call.arrived_at)
                self.unrecorded.look_for_news()
            if call.own_entry:
                self.ledger.note(call.own_entry, "answered", True)

    async def preview(self, call: Call) -> Preview:
        """What `submit` would decide first. It changes nothing, and does not count as a try."""
        if refusal := await _ask_permit(call):
            return refusal
        if call.intent.command.is_stop:
            return Send(None)
        with self.ledger.pinned():
            await self._recall(call)
            while isinstance(decision := self._decide(call), FindRobots):
                await self.lockouts.find_robots(call)
        assert not isinstance(decision, AskPermit)
        return decision

    def notice_platform(self, status: Status) -> None:
        """Hear that the platform's status has changed."""
        if status == "connected":
            self.confirmation.look_at_all()
        self._state.platform.is_suspect |= status == "error"

    async def recover(self) -> None:
        """Become the active instance."""
        self.drives.take_over(await self.ledger.recover())
        self.lockouts.watch()
        self.unrecorded.notice_local()
        self.unrecorded.look_for_news()
        self._stop_timers.resume()
        self.confirmation.look_at_all()

    async def run(self) -> None:
        """What the active instance does by itself: count time towards quiet, and keep the state small."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.health.run())
            while True:
                await asyncio.sleep(_SWEEP)
                self._state.forget(self._clock.now())

    async def drain(self) -> None:
        """Finish what is under way. From here on only stops are taken."""
        self._is_draining = True
        await self._stop_timers.drain()
        await self._sender.drain()
        await self.unrecorded.drain()

    async def close(self) -> None:
        parts = self.lockouts, self.drives, self._stop_timers, self.confirmation, self.health, self.stops
        for part in (*parts, self.unrecorded, self._sender):
            await part.close()
