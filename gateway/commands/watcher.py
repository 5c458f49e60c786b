"""When to look: at once, then with backoff, for as long as an entry can still change."""

import asyncio
import contextlib
import random
from dataclasses import dataclass, field

from gateway.clock import Clock
from gateway.commands.book import Book, NoSuchEntry
from gateway.commands.looker import Looker, Memory
from gateway.commands.ports import Lane, LedgerUnavailable
from gateway.tasks import Tasks
from policies.entry import Change, Entry
from policies.states import IN_DOUBT, TOOK_EFFECT, State
from policies.timing import Timing

_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 60.0
_BACKGROUND_LOOKS = 32


@dataclass(slots=True)
class _Watch:
    memory: Memory = field(default_factory=Memory)
    wake: asyncio.Event = field(default_factory=asyncio.Event)
    pause: float = _FIRST_PAUSE
    spread: float = 0
    """The next look is put off by up to this much, so that many entries do not all ask at once."""


class Watcher:
    def __init__(self, book: Book, looker: Looker, clock: Clock, timing: Timing) -> None:
        self._book = book
        self._looker = looker
        self._clock = clock
        self._timing = timing
        self._watches: dict[str, _Watch] = {}
        self._room = asyncio.Semaphore(_BACKGROUND_LOOKS)
        self._tasks = Tasks(NoSuchEntry)
        book.listeners.append(self._notice)

    def look_at_all(self) -> int:
        """After a start or an outage. Returns how many entries are in doubt."""
        in_doubt = 0
        watched = [
            entry for entry in self._book.live if entry.state in IN_DOUBT or self._is_worth_a_look(entry)
        ]
        for entry in watched:
            in_doubt += entry.state in IN_DOUBT
            self._watch(entry.id, spread=min(self._timing.settle / 6, len(watched) / 100))
        return in_doubt

    async def look_now(self, entry_id: str) -> Entry:
        """An operator's look. It is recorded even if it says nothing new."""
        entry = await self._book.get(entry_id)
        if entry.state not in IN_DOUBT and entry.state is not State.NOT_APPLIED:
            return entry
        memory = self._watch(entry_id, wake=False).memory
        memory.said = None
        return (await self._looker.look(entry_id, memory, Lane.AWAITED))[0]

    def _notice(self, old: Entry | None, new: Entry, _: Change) -> None:
        if old is None:
            return
        if self._is_worth_a_look(new):
            fresh_news = old.state is State.SENDING or old.ended_at != new.ended_at
            self._watch(new.id, wake=fresh_news)
        if new.state in TOOK_EFFECT and old.state not in TOOK_EFFECT:  # It may have replaced others.
            for other in self._book.live.unresolved_on(new.command):
                if other.state in IN_DOUBT:
                    self._watch(other.id)

    def hurry(self, entry_id: str) -> None:
        """Bring an entry's next look forward, because someone is waiting for it."""
        if watch := self._watches.get(entry_id):
            watch.wake.set()

    def _watch(self, entry_id: str, *, wake: bool = True, spread: float = 0) -> _Watch:
        if entry_id not in self._watches:
            self._watches[entry_id] = _Watch()
            self._tasks.spawn(self._follow(entry_id, self._watches[entry_id]))
        watch = self._watches[entry_id]
        if wake:
            watch.pause, watch.spread = _FIRST_PAUSE, spread
            watch.wake.set()
        return watch

    def _is_worth_a_look(self, entry: Entry) -> bool:
        now = self._clock.now()
        if entry.state in IN_DOUBT:
            return entry.state is State.UNKNOWN or now - entry.created_at < self._timing.look_for
        return (entry.watch_until or 0) > now and self._looker.covers(entry.command)

    async def _follow(self, entry_id: str, watch: _Watch) -> None:
        try:
            while entry := self._book.live.get(entry_id):
                if not watch.wake.is_set():
                    if not self._is_worth_a_look(entry):
                        return
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(watch.wake.wait(), self._pause(entry, watch))
                spread, watch.spread = watch.spread, 0
                if spread:
                    await asyncio.sleep(random.uniform(0, spread))
                watch.wake.clear()
                with contextlib.suppress(LedgerUnavailable):
                    await self._look(entry_id, watch)
                if watch.wake.is_set():
                    await asyncio.sleep(_FIRST_PAUSE / 2)  # However often callers ask.
        finally:
            del self._watches[entry_id]

    async def _look(self, entry_id: str, watch: _Watch) -> None:
        entry = self._book.live.get(entry_id)
        if entry is None or not (entry.state in IN_DOUBT or self._is_worth_a_look(entry)):
            return
        first = entry.state is State.UNKNOWN and self._clock.now() - entry.changed_at < _FIRST_PAUSE
        if first or self._book.is_awaited(entry_id):
            await self._looker.look(entry_id, watch.memory, Lane.AWAITED)
        else:
            async with self._room:
                await self._looker.look(entry_id, watch.memory, Lane.BACKGROUND)

    def _pause(self, entry: Entry, watch: _Watch) -> float:
        """Backoff with jitter, cut short for the moments at which the verdict can change."""
        now, timing = self._clock.now(), self._timing
        pause = watch.pause * random.uniform(0.75, 1.25)
        watch.pause = min(2 * watch.pause, max(_FIRST_PAUSE, 2 * timing.settle), _LONGEST_PAUSE)
        if entry.state not in IN_DOUBT:
            return pause
        moments = [entry.created_at + timing.review_after]
        if entry.ended_at is not None:
            moments += [entry.ended_at + timing.settle, entry.ended_at + 1.1 * timing.settle]
        if watch.memory.negative and entry.state is State.UNKNOWN:
            pause = min(pause, timing.settle / 10)
        return min([pause, *(moment - now + 0.002 for moment in moments if moment > now)])

    async def close(self) -> None:
        await self._tasks.close()
