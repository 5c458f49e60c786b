"""The stops and tries that the ledger does not have yet, on their way to the active instance."""

import asyncio
import contextlib

from gateway.commands.ledger import Ledger
from gateway.commands.ports import Clock, LedgerUnavailable, StopJournal, Store, UnrecordedStop, Waiting
from gateway.commands.sender import Attempt, Sender
from gateway.tasks import Tasks, done_within, set_within
from policies import stops
from policies.delivery import Delivery, on_opening, on_overdue, on_silence
from policies.entry import Entry
from policies.tries import MAX_POSTED

LEDGER_PATIENCE = 0.1
"""A stop that is not committed by then goes into the journal."""
JOURNAL_PATIENCE = 1.0
"""How long a stop's answer waits for the journal."""
_LEAST_PAUSE, _RETRY = 0.2, 1.0
_LONGEST_DELAY = 60.0
"""How far back the active instance reads the tries that standbys have posted."""


class Unrecorded:
    """Keeps this instance's in the journal and the store, and takes in those of the others."""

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

    async def keep_outcome(self, stop: UnrecordedStop, attempt: Attempt) -> None:
        """Keep what came of a stop, unless the ledger records that at once."""
        await attempt.heard
        if not await done_within(attempt.recorded, LEDGER_PATIENCE) or attempt.entry.ended_at is None:
            await self.keep(stop._replace(delivery=attempt.delivery))

    async def keep(self, stop: UnrecordedStop) -> None:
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
                await set_within(self._news, _RETRY if is_left else None)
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
        await done_within(self._tasks.spawn(self._share_tries()), JOURNAL_PATIENCE)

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
