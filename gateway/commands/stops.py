"""A stop's way in. Nothing holds it back for more than a moment, and it is recorded when that is possible."""

import asyncio
import contextlib
from functools import partial

from gateway.clock import Clock, new_id
from gateway.commands.book import Book, NoSuchEntry
from gateway.commands.call import Answer, Call, Outcome
from gateway.commands.order import StopTimes
from gateway.commands.ports import LedgerUnavailable
from gateway.commands.sender import Flight, Sender, first_step
from gateway.store.entries import Entries
from gateway.tasks import Tasks, done_within
from policies.entry import Change, Entry
from policies.states import TOOK_EFFECT, UNRESOLVED
from policies.stops import may_follow, on_overtaking, on_stop
from policies.timing import STOP_PATIENCE, Timing

_RIGHT_OF_WAY = 0.05
"""The longest that a query stands back for stops."""


class Stops:
    def __init__(
        self,
        book: Book,
        entries: Entries,
        sender: Sender,
        stop_times: StopTimes,
        clock: Clock,
        timing: Timing,
    ) -> None:
        self._book = book
        self._entries = entries
        self._sender = sender
        self._stop_times = stop_times
        self._clock = clock
        self._timing = timing
        self._lookups = Tasks(LedgerUnavailable, NoSuchEntry)
        self._under_way: set[asyncio.Future[None]] = set()

    async def give_way(self) -> None:
        """Queries call this first. A stop takes many turns of the event loop, and a busy one turns slowly."""
        if self._under_way:
            await asyncio.wait(self._under_way, timeout=_RIGHT_OF_WAY)

    async def submit(self, call: Call) -> Outcome:
        self._under_way.add(passed := asyncio.get_running_loop().create_future())
        try:
            return await self._submit(call)
        finally:
            self._under_way.discard(passed)
            passed.set_result(None)

    async def _submit(self, call: Call) -> Outcome:
        command, clock = call.intent.command, self._clock
        go_at = call.arrived_at + STOP_PATIENCE
        prior = await self._prior(call, go_at)
        if prior and prior.command.fingerprint != command.fingerprint:
            call.intent, prior = call.intent._replace(key=None), None  # A misused key does not stop a stop.
        if prior and prior.state in TOOK_EFFECT and (call.intent.key or call.operator):
            call.own_entry = None if call.operator else prior.id
            return Answer(prior, replayed=True)

        now = clock.now()
        self._stop_times.note(command, now)
        entry = call.entry(new_id(now), now, prior)
        call.own_entry = None if call.operator else entry.id
        opened = self._book.open(entry, first_step(entry), prior)
        ahead = self._sender.on_wire(command)
        first = [opened, *(flight.ended for flight in ahead if not flight.entry.command.is_stop)]
        await asyncio.wait(first, timeout=max(0, go_at - clock.now()))

        overtaken = [flight.entry.id for flight in ahead if not flight.ended.done()]
        flight = Flight(entry, opened, connect_by=float("inf"), afterwards=partial(self._tidy, overtaken))
        self._sender.launch(
            flight, call.arrived_at + (self._timing.wait if call.accepts_early else call.wait)
        )
        if call.accepts_early:
            committed = await done_within(opened, call.send_by - clock.now()) and not opened.exception()
            if not committed:  # A 202 would have no entry to point to.
                call.accepts_early, call.wait = False, self._timing.wait
        return await self._sender.outcome(call, flight)

    async def _prior(self, call: Call, go_at: float) -> Entry | None:
        """The newest entry with the stop's key, if the ledger tells in time."""
        if not (call.intent.key or call.operator) or not self._book.is_open.is_set():
            return None
        lookup = self._lookups.spawn(self._newest(call, go_at))
        await done_within(lookup, go_at - self._clock.now())
        with contextlib.suppress(LedgerUnavailable, NoSuchEntry, asyncio.InvalidStateError):
            return lookup.result()
        return None

    async def _newest(self, call: Call, go_at: float) -> Entry | None:
        caller, key, book = call.intent.caller, call.intent.key, self._book
        if key:
            entry = book.live.by_key(caller, key) or await asyncio.shield(self._entries.by_key(caller, key))
            entry = book.live.by_key(caller, key) or entry
        else:
            entry = await book.get(call.intent.repeat_of or "")
        while entry and entry.repeated_by:
            entry = await book.get(entry.repeated_by)
        if entry and entry.ended_at is None:  # A try with this key is on its way: it may be enough.
            entry = await book.until(entry, lambda now: now.ended_at is not None, go_at - 0.02)
        return entry

    async def _tidy(self, overtaken: list[str], flight: Flight) -> None:
        """Settle what the stop has made pointless, and warn of what could still land after it."""
        stop, settle = flight.entry, self._timing.settle
        if not flight.on_wire:
            return
        earlier = {entry.id for entry in self._book.live.unresolved_on(stop.command) if entry.id < stop.id}
        at_risk = []
        for entry_id in sorted(earlier.union(overtaken)):

            def rule(entry: Entry) -> Change | None:
                if entry.state not in UNRESOLVED and entry.id not in overtaken:
                    return None
                if may_follow(entry, stop, settle):
                    at_risk.append(entry.id)
                return on_stop(entry, stop, settle)

            with contextlib.suppress(NoSuchEntry):
                await self._book.change(entry_id, rule)
        if at_risk:
            flight.entry = await self._book.change(stop.id, lambda entry: on_overtaking(entry, at_risk))

    async def close(self) -> None:
        await self._lookups.close()
