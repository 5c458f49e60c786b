"""A stop from its arrival to its answer, and the journal of those that the ledger does not have yet."""

import asyncio
import contextlib
from functools import partial

from gateway.commands.ledger import Ledger
from gateway.commands.ports import Clock, LedgerUnavailable, StopJournal, Store, UnrecordedStop, Waiting
from gateway.commands.sender import Attempt, Sender
from gateway.tasks import Tasks, done_within
from policies import owed_stops, repeats, stops
from policies.call import Answer, Call, Outcome, Wait
from policies.delivery import Delivery, on_opening, on_overdue, on_silence
from policies.entry import Entry
from policies.tries import MAX_POSTED

_LEDGER_PATIENCE = 0.1
"""A stop that is not committed by then goes into the journal."""
_JOURNAL_PATIENCE = 1.0
"""How long a stop's answer waits for the journal."""
_LEAST_PAUSE, _RETRY = 0.2, 1.0
_LONGEST_DELAY = 60.0
"""How far back the active instance reads the tries that standbys have posted."""


class StopService:
    def __init__(
        self, ledger: Ledger, sender: Sender, store: Store, journal: StopJournal, clock: Clock
    ) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._sender = sender
        self._store = store
        self._journal = journal
        self._clock = clock
        self._noticed: dict[str, UnrecordedStop] = {}
        self._posted: dict[str, UnrecordedStop] = {}
        self._news = asyncio.Event()
        self._tasks = Tasks(LedgerUnavailable)

    async def submit(self, call: Call) -> Outcome:
        """Nothing holds a stop back past `stops.go_at`. It is recorded when that is possible."""
        clock, ledger, go_at = self._clock, self._ledger, stops.go_at(call)
        with ledger.pinned():
            if stops.lacks_direction(call.intent):
                await done_within(
                    self._tasks.spawn(ledger.recall_latest(call.intent.command)), _LEDGER_PATIENCE
                )
                call.intent = stops.with_direction(self._state, call.intent)
            if (call.intent.key or call.operator) and not call.is_owed:
                await done_within(
                    self._tasks.spawn(self._recall(call)), go_at - _LEDGER_PATIENCE - clock.now()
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
        if not await _succeeds(attempt.opened, min(_LEDGER_PATIENCE, go_at - clock.now())):
            ahead.append(self._tasks.spawn(self._keep(stop)))
        if ahead:
            await asyncio.wait(ahead, timeout=max(0, go_at - clock.now()))
        self._sender.start(call, attempt)
        journalled = self._tasks.spawn(self._keep_outcome(stop, attempt))
        if call.accepts_early and not await _succeeds(attempt.opened, call.send_by - clock.now()):
            call.accepts_early, call.wait = False, self._state.timing.wait  # A 202 would point to no entry.
            ledger.note(entry.id, "stop_due", None)
        outcome = await self._sender.outcome(call, attempt)
        if stops.ends_own_debt(entry, call, outcome):
            ledger.note(entry.id, "stop_due", None)
        if attempt.recorded.done():
            await done_within(journalled, _JOURNAL_PATIENCE)
        return outcome

    async def _recall(self, call: Call) -> None:
        with self._ledger.pinned():  # Its own pin, because it may outlast the stop's patience.
            await self._ledger.recall_chain(call)

    def _retried(self, call: Call) -> Entry | None:
        chain = repeats.retried_chain(self._state, call) if self._ledger.is_open.is_set() else []
        return chain[-1] if chain and not chain[-1].repeated_by else None

    async def _keep_outcome(self, stop: UnrecordedStop, attempt: Attempt) -> None:
        await attempt.heard
        if not await done_within(attempt.recorded, _LEDGER_PATIENCE) or attempt.entry.ended_at is None:
            await self._keep(stop._replace(delivery=attempt.delivery))

    async def _keep(self, stop: UnrecordedStop) -> None:
        """Keep a stop on this machine, and let the active instance know of it if the database is there."""
        stop = stop._replace(entry=stop.entry._replace(stop_due=None))
        self._noticed.setdefault(stop.entry.id, stop)
        await self._journal.keep(stop)
        for tried in stop.tries:
            self._state.tries.recorded(tried.identity)
        await self._post(stop)

    async def _post(self, stop: UnrecordedStop) -> None:
        if not self._ledger.is_open.is_set() and self._posted.get(stop.entry.id) != stop:
            await self._store.post_stop(stop)
            self._posted[stop.entry.id] = stop

    def notice_local(self) -> None:
        """Let the stops that other processes on this machine have sent outrank older commands, at once."""
        for stop in self._journal.read():
            self._notice(stop)

    async def notice_posted(self) -> list[UnrecordedStop]:
        """The same, for those that other machines have left in the database."""
        posted = await self._store.posted_stops()
        for stop in posted:
            self._notice(stop)
        return posted

    async def notice_tries(self) -> float:
        """Take in the tries that other instances have turned away. Returns when the last was made."""
        tries = await self._store.posted_tries(self._clock.now() - _LONGEST_DELAY, MAX_POSTED)
        for tried in tries:
            self._state.tries.add(tried)
        return max((tried.last_at for tried in tries), default=0)

    def _notice(self, stop: UnrecordedStop) -> None:
        self._state.note_stop(stop.entry, self._clock.now())
        if (known := self._noticed.get(stop.entry.id)) is None:  # Later, its tries may have ended.
            self._clock.catch_up(stop.entry.created_at)
            for tried in stop.tries:
                self._state.tries.add(tried)
        if known != stop:
            self._noticed[stop.entry.id] = stop
            self._news.set()

    async def run(self) -> None:
        """Get the journal's stops into the ledger. It runs on every instance, until it is cancelled."""
        polling = self._tasks.spawn(self._poll())
        try:
            while True:
                self._news.clear()
                is_left = True
                with contextlib.suppress(LedgerUnavailable):
                    await (self._adopt_all() if self._ledger.is_open.is_set() else self._post_all())
                    await self._share_tries()
                    is_left = bool(self._noticed or self._journal.read())
                await asyncio.sleep(_LEAST_PAUSE)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_RETRY if is_left else None):
                        await self._news.wait()
        finally:
            polling.cancel()

    async def _poll(self) -> None:
        while True:
            await self._journal.next_poll()
            self.look_for_news()

    def look_for_news(self) -> None:
        self._news.set()

    async def _share_tries(self) -> None:
        """Leave the tries that were turned away in the store, so that any later stop outranks them."""
        if tries := self._state.tries.unposted():
            await self._store.post_tries(tries)
            for tried in tries:
                self._state.tries.recorded(tried.identity)

    async def drain(self) -> None:
        await done_within(self._tasks.spawn(self._share_tries()), _JOURNAL_PATIENCE)

    async def _post_all(self) -> None:
        for stop in self._journal.read():
            recorded = await self._store.get(stop.entry.id)
            if recorded and stop.delivery and recorded.ended_at == stop.delivery.ended_at:
                await self._forget(stop.entry.id)
                self._ledger.drop_assumed(stop.entry.id)
            else:
                await self._post(stop)

    async def _adopt_all(self) -> None:
        self.notice_local()
        await self.notice_posted()
        await self.notice_tries()
        for _, stop in sorted(self._noticed.items()):
            if not self._sender.is_sending(stop.entry.id) and await self._adopt(stop):
                await self._store.drop_stop(stop.entry.id)
                await self._forget(stop.entry.id)

    async def _adopt(self, stop: UnrecordedStop) -> bool:
        """Record a stop, and what came of it. False while its sender may still hear the reply."""
        entry, timing = stop.entry, self._state.timing
        with self._ledger.pinned():
            await self._ledger.recall_neighbours(entry)
            if (recorded := await self._ledger.recall(entry.id)) is None:
                if entry.key and isinstance(
                    first := await self._store.by_key(entry.caller, entry.key), Entry
                ):
                    entry = stops.without_borrowed_key(entry, first)
                await asyncio.shield(self._ledger.open(entry, None, on_opening(entry, stop.dropped)))
            elif recorded.sent_at is not None:
                return True
            await asyncio.shield(self._store.write([Waiting(entry.id, tried, False) for tried in stop.tries]))
            delivery: Delivery | None = stop.delivery or on_silence(entry, self._clock.now(), timing)
            if delivery:
                await self._sender.write(entry, delivery)
            elif self._clock.now() > entry.created_at + timing.wait:
                await self._ledger.change(entry.id, on_overdue)
        return delivery is not None

    async def _forget(self, entry_id: str) -> None:
        await self._journal.drop(entry_id)
        self._noticed.pop(entry_id, None)
        self._posted.pop(entry_id, None)

    async def close(self) -> None:
        await self._tasks.close()


async def _succeeds(write: asyncio.Future[None], seconds: float) -> bool:
    return await done_within(write, seconds) and not write.exception()
