"""Everything that callers and operators can ask of commands and their entries."""

import asyncio
from collections.abc import Mapping

from confirmers import Site
from gateway.clock import Clock
from gateway.commands.admission import Admission
from gateway.commands.book import Book
from gateway.commands.call import Answer, Call, Outcome
from gateway.commands.looker import Looker
from gateway.commands.order import FirstTries, StopTimes
from gateway.commands.ports import Conflict, Lane, LedgerUnavailable
from gateway.commands.recall import Recall
from gateway.commands.sender import Sender
from gateway.commands.stop_timers import StopTimers
from gateway.commands.stops import Stops
from gateway.commands.watcher import Watcher
from gateway.platform.client import Platform
from gateway.plugins import Plugin
from gateway.store.entries import Entries
from gateway.store.instance import Instance
from gateway.store.writer import Writer
from gateway.telemetry import Tracing
from policies import refusals
from policies.delivery import on_takeover
from policies.entry import Change, Entry, say
from policies.problems import RETRY, Problem
from policies.repeats import Intent
from policies.states import UNRESOLVED, State
from policies.timing import Timing
from policies.verdicts import VerdictRefused, on_verdict, why_not_again

_SWEEP = 5.0


class Desk:
    def __init__(
        self,
        *,
        entries: Entries,
        writer: Writer,
        instance: Instance,
        platform: Platform,
        plugins: Mapping[str, Plugin],
        sites: Mapping[Lane, Site],
        clock: Clock,
        timing: Timing,
        tracing: Tracing,
    ) -> None:
        self._entries = entries
        self._writer = writer
        self._clock = clock
        self._timing = timing
        self._is_draining = False
        self.book = Book(entries, writer, clock, timing)
        self._first_tries = FirstTries(timing.repeat_window)
        self.book.listeners.append(self._record_overtaken_tries)
        self._stop_times = StopTimes(entries)
        self._sender = Sender(self.book, platform, clock, timing)
        self._looker = Looker(self.book, entries, plugins, sites, clock, timing, tracing)
        self.watcher = Watcher(self.book, self._looker, clock, timing)
        self.stops = Stops(self.book, entries, self._sender, self._stop_times, clock, timing)
        self._stop_timers = StopTimers(self.book, entries, self.stops, clock, timing)
        self._recall = Recall(self.book, entries, self._stop_times, clock, timing.repeat_window)
        self._admission = Admission(
            book=self.book,
            recall=self._recall,
            writer=writer,
            instance=instance,
            sender=self._sender,
            looker=self._looker,
            watcher=self.watcher,
            stop_times=self._stop_times,
            first_tries=self._first_tries,
            clock=clock,
            timing=timing,
        )

    async def submit(self, call: Call, refusal: Problem | None = None) -> Outcome:
        """`refusal`, such as the rate limit's, turns away all but a stop. It still counts as a try."""
        if call.intent.command.is_stop:
            return await self.stops.submit(call)
        self._first_tries.note(call)
        try:
            if self._is_draining:
                raise LedgerUnavailable("the gateway is shutting down")
            outcome = refusal or await self._admission.submit(call)
        except LedgerUnavailable as error:
            outcome = Problem(
                "LEDGER_UNAVAILABLE", f"This call sent nothing: {error}. {RETRY}", retry_after=1
            )
        if isinstance(outcome, Problem) and outcome.code != "BLOCKED":  # That one is in the ledger already.
            self._first_tries.note_refusal(call)
        if isinstance(outcome, Problem) and not outcome.is_definite and outcome.entry is None:
            earlier = self._recall.open_question(call)
            if earlier and earlier.created_at < call.arrived_at:
                return refusals.with_open_question(outcome, earlier)
        return outcome

    def _record_overtaken_tries(self, old: Entry | None, new: Entry, _: Change) -> None:
        if old is None and new.command.is_stop and (rows := list(self._first_tries.overtaken_by(new))):
            self._writer.write(rows)

    def delivered(self, call: Call, outcome: Outcome) -> None:
        """The answer has been handed to a caller that is still there."""
        if isinstance(outcome, Answer) or outcome.is_definite:
            self._first_tries.forget(call)
            if call.own_entry:
                self.book.note(call.own_entry, "answered", True)

    async def give_verdict(
        self, entry_id: str, verdict: State, *, operator: str, note: str, result: str | None = None
    ) -> Entry:
        """Raises `VerdictRefused`, with the entry as it stands, when the verdict is not legal now."""
        self.book.require_open()
        try:
            return await self.book.change(
                entry_id,
                lambda entry: on_verdict(
                    entry,
                    verdict,
                    operator=operator,
                    note=note,
                    result=result,
                    now=self._clock.now(),
                    timing=self._timing,
                ),
            )
        except Conflict:
            reason = say("That code belongs to another entry.")
            raise VerdictRefused(reason, await self.book.get(entry_id)) from None

    async def repeat_call(self, entry_id: str, *, operator: str, request_id: str) -> Call:
        """An operator's retry of an entry, in its caller's name and with its key. Pass it to `submit`."""
        entry = await self.book.get(entry_id)
        if reason := why_not_again(entry):
            raise VerdictRefused(reason, entry)
        intent = Intent(command=entry.command, caller=entry.caller, key=entry.key, repeat_of=entry.id)
        now, wait = self._clock.now(), self._timing.wait
        return Call(intent=intent, request_id=request_id, arrived_at=now, wait=wait, operator=operator)

    async def recover(self) -> None:
        """On becoming the active instance, before any command is admitted."""
        await self.book.load()
        now = self._stop_times.active_since = self._clock.now()
        await self._first_tries.load(self._entries, now)
        unresolved = [entry.id for entry in self.book.live if entry.state in UNRESOLVED]
        await asyncio.gather(
            *(
                self.book.change(id_, lambda entry: on_takeover(entry, now, self._timing))
                for id_ in unresolved
            )
        )
        self.book.is_open.set()
        await self._stop_timers.resume()
        self.watcher.look_at_all()

    async def sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP)
            self.book.live.sweep(self._clock.now())
            if not self._sender.unrecorded:
                self._stop_times.sweep(self._clock.now())

    def unrecorded(self) -> int:
        """How many outcomes are waiting for the ledger to return."""
        return self._sender.unrecorded

    async def drain(self) -> None:
        """From here on only stops are taken."""
        self._is_draining = True
        await self._stop_timers.drain()
        await self._sender.drain()

    async def close(self) -> None:
        for part in (self.watcher, self._looker, self.stops, self._sender):
            await part.close()
