"""A command's way in: gather the facts, decide, then take the scope, read the baseline, commit and send."""

import asyncio
import time
from typing import Any

from gateway.clock import Clock, new_id
from gateway.commands.book import Book
from gateway.commands.call import Answer, Call, Outcome
from gateway.commands.live import Live
from gateway.commands.looker import Looker
from gateway.commands.order import FirstTries, StopTimes
from gateway.commands.ports import Conflict, LedgerUnavailable
from gateway.commands.recall import Facts, Recall
from gateway.commands.sender import Flight, Sender, first_step
from gateway.commands.turns import Turns
from gateway.commands.watcher import Watcher
from gateway.store.entry_rows import row_of_waiter
from gateway.store.instance import Instance
from gateway.store.writer import Writer
from gateway.tasks import done_within
from policies import refusals, repeats
from policies.delivery import NOT_SENT_REASONS
from policies.entry import GATEWAY, Change, Entry
from policies.problems import Problem, problem_of
from policies.repeats import Decision, Situation, Verb
from policies.states import UNRESOLVED, State
from policies.timing import JOYSTICK_BASELINE, JOYSTICK_TURN, MIN_TIME_TO_SEND, Timing


class Admission:
    def __init__(
        self,
        *,
        book: Book,
        recall: Recall,
        writer: Writer,
        instance: Instance,
        sender: Sender,
        looker: Looker,
        watcher: Watcher,
        stop_times: StopTimes,
        first_tries: FirstTries,
        clock: Clock,
        timing: Timing,
    ) -> None:
        self._book = book
        self._recall = recall
        self._writer = writer
        self._instance = instance
        self._sender = sender
        self._looker = looker
        self._watcher = watcher
        self._stop_times = stop_times
        self._first_tries = first_tries
        self._clock = clock
        self._timing = timing
        self._turns = Turns()

    async def submit(self, call: Call) -> Outcome:
        """May raise `LedgerUnavailable`, and then this call has sent nothing."""
        command = call.intent.command
        # Twins share their scopes, so one call at a time decides for a scope, a key and a chain.
        names = (*command.scopes, call.identity)
        turn_by = min(call.send_by, call.arrived_at + JOYSTICK_TURN) if command.is_joystick else call.send_by
        queued = False
        while True:
            if not self._turns.take_free(names):
                queued = True
                try:
                    await asyncio.wait_for(self._turns.take(names), self._left(call.send_by))
                except TimeoutError:
                    return refusals.no_turn(command, self._book.live.holder(command))
            try:
                facts = await self._recall.facts(call, self._patience(call))
                verb, entry = self._decide(call, facts)
                if verb is Verb.SEND and queued and self._clock.now() > turn_by:
                    return refusals.no_turn(command, None)
                if verb is Verb.SUPERSEDED:
                    return await self._supersede(call, facts.prior)
                flight = await self._launch(call, facts) if verb is Verb.SEND else None
            except Problem as problem:
                return problem
            finally:
                self._turns.give_back(names)

            if flight:
                return await self._follow(call, flight)
            match verb, entry:
                case Verb.SEND, _:
                    continue  # The situation changed during the baseline or the last look.
                case Verb.AWAIT_OUTCOME, Entry() as prior:
                    self._watcher.hurry(prior.id)
                    prior = await self._book.until(prior, _is_resolved, call.deadline)
                    if not repeats.may_go_again(prior):
                        return self._replay(call, prior)
                case Verb.AWAIT_TURN, Entry() as holder:
                    queued = True
                    holder = await self._book.until(holder, _is_past_sending, turn_by)
                    if holder.state is State.SENDING:
                        self._book.require_open()
                        return self._block(call, holder)
                case Verb.BLOCKED, Entry() as holder:
                    return self._block(call, holder)
                case Verb.REPLAY, Entry() as prior:
                    return self._replay(call, prior)
                case _:
                    return refusals.of(verb, entry)

    def _decide(self, call: Call, facts: Facts) -> Decision:
        intent, live, prior = call.intent, facts.live, facts.prior
        if live is not self._book.live:
            raise LedgerUnavailable(self._book.why_closed)
        twins, now = live.twins(intent.command), self._clock.now()
        situation = Situation(
            prior=prior and (live.get(prior.id) or prior),
            stopped=facts.stopped or self._stop_times.came_since(intent.command, call.first_try_at),
            expired=_has_passed(_not_after(call, prior)),
            holder=live.holder(intent.command),
            applied_twin=repeats.applied_twin(intent, twins, facts.unmade, now, self._timing.repeat_window)
            or repeats.redone(prior, facts.since_prior),
            reversed_by=None if intent.key else repeats.reversed_by(prior, facts.since_prior),
        )
        return repeats.decide(intent, situation)

    async def _launch(self, call: Call, facts: Facts) -> Flight | None:
        """None if the call must be decided afresh."""
        intent, prior = call.intent, facts.prior
        if self._instance.restored_at is not None:
            raise refusals.held_after_restore()
        budget = JOYSTICK_BASELINE if _is_hands_on(call) else (call.send_by - call.arrived_at) / 3
        baseline = await self._looker.baseline(intent.command, min(budget, self._left(call.send_by)))
        if cleared := repeats.cleared_twin(prior, facts.live.twins(intent.command)):
            looked = await self._looker.look_before_repeat(cleared, self._left(call.send_by))
            if looked is None:
                raise refusals.could_not_look(cleared)
            if looked.state is not State.NOT_APPLIED:
                return None
        if self._decide(call, facts).verb is not Verb.SEND:
            return None
        now = self._clock.now()
        if now >= call.send_by or not call.is_present():
            raise refusals.no_turn(intent.command, None)

        stop_after = intent.stop_after or (prior and prior.stop_after)
        timed: dict[str, Any] = {"stop_after": stop_after, "stop_due": now + stop_after} if stop_after else {}
        entry = call.entry(
            new_id(now), now, prior, baseline=baseline, not_after=_not_after(call, prior), **timed
        )
        flight = Flight(entry, self._book.open(entry, first_step(entry), prior), call.send_by)
        if call.accepts_early:
            flight.opened.add_done_callback(lambda _: self._detach(call, flight))
        flight.objection = lambda: self._objection(call, flight, facts.live)
        self._sender.launch(
            flight, call.arrived_at + (self._timing.wait if call.accepts_early else call.wait)
        )
        return flight

    def _detach(self, call: Call, flight: Flight) -> None:
        """Once committed, an early-accepted command goes on without its caller."""
        if call.is_present() and self._clock.now() < call.send_by:
            call.is_present = lambda: True
            flight.connect_by = self._clock.now() + self._timing.wait + MIN_TIME_TO_SEND

    def _objection(self, call: Call, flight: Flight, live: Live) -> str | None:
        if self._stop_times.came_since(flight.entry.command, flight.entry.first_try_at):
            return "SUPERSEDED"
        if live is not self._book.live or not self._instance.is_held():
            return "LEDGER_UNAVAILABLE"
        if _has_passed(flight.entry.not_after):
            return "EXPIRED"
        if not call.is_present() or self._clock.now() >= flight.connect_by:
            return "CALLER_LEFT"
        return None

    async def _follow(self, call: Call, flight: Flight) -> Outcome:
        try:
            await self._committed(call, flight.opened)
        except LedgerUnavailable:
            call.is_present = lambda: False
            raise
        self._opened(call, flight.entry)
        return await self._sender.outcome(call, flight)

    async def _supersede(self, call: Call, prior: Entry | None) -> Problem:
        now = self._clock.now()
        entry = call.entry(new_id(now), now, prior, state=State.MOOT, code="SUPERSEDED", ended_at=now)
        step = Change(State.MOOT, GATEWAY, NOT_SENT_REASONS["SUPERSEDED"])
        await self._committed(call, self._book.open(entry, step, prior))
        self._opened(call, entry)
        return refusals.of(Verb.SUPERSEDED, entry)

    async def _committed(self, call: Call, opened: asyncio.Future[None]) -> None:
        if not await done_within(opened, self._patience(call)):
            raise LedgerUnavailable("the database does not answer")
        try:
            opened.result()
        except Conflict:
            raise LedgerUnavailable("the database refused the entry") from None

    def _opened(self, call: Call, entry: Entry) -> None:
        self._first_tries.forget(call)  # Its chain remembers from here on.
        if not call.operator:
            call.own_entry = entry.id

    def _replay(self, call: Call, prior: Entry) -> Outcome:
        if call.accepts_early and prior.state in UNRESOLVED:
            return Answer(prior, accepted=True)
        return problem_of(prior) or Answer(prior, replayed=True)

    def _block(self, call: Call, holder: Entry) -> Problem:
        self._writer.write([row_of_waiter(holder.id, *call.identity, call.first_try_at, call.arrived_at)])
        return refusals.blocked(call.intent.command, holder)

    def _patience(self, call: Call) -> float:
        """For the database. A call that has used up its time still gets a true answer if that is quick."""
        return max(self._left(call.send_by), MIN_TIME_TO_SEND / 2)

    def _left(self, deadline: float) -> float:
        return deadline - self._clock.now()


def _is_resolved(entry: Entry) -> bool:
    return entry.state not in UNRESOLVED


def _is_past_sending(entry: Entry) -> bool:
    return entry.state is not State.SENDING


def _is_hands_on(call: Call) -> bool:
    command = call.intent.command
    return command.is_joystick or command.targets[0].startswith("camera:")


def _not_after(call: Call, prior: Entry | None) -> float | None:
    return prior.not_after if prior and call.intent.not_after is None else call.intent.not_after


def _has_passed(not_after: float | None) -> bool:
    return not_after is not None and time.time() > not_after
