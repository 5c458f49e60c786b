"""Running looks: at once, then with backoff, for as long as an entry can still change."""

import asyncio
import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from confirmers import Case, Site
from gateway.commands.ledger import Ledger, NoSuchEntry
from gateway.commands.ports import Clock, Conflict, Lane, LedgerUnavailable, Store
from gateway.plugins import Plugin
from gateway.tasks import Tasks, done_within
from gateway.telemetry import Tracing
from policies import looks
from policies.command import Command
from policies.confirmation import on_dispute, on_look
from policies.entry import GATEWAY, Change, Entry
from policies.judgement import Judgement, NoLook
from policies.ledger import PastLooks
from policies.looks import FIRST_PAUSE, Look
from policies.states import IN_DOUBT, State

_BACKGROUND_LOOKS = 32


@dataclass(slots=True)
class _Schedule:
    """When one entry is next looked at."""

    due: asyncio.Event = field(default_factory=asyncio.Event)
    pauses: int = 0
    """How often the backoff has grown."""
    spread: float = 0
    """The next look is put off by up to this much, so that many entries do not all ask at once."""


class Confirmation:
    def __init__(
        self,
        ledger: Ledger,
        store: Store,
        plugins: Mapping[str, Plugin],
        sites: Mapping[Lane, Site],
        clock: Clock,
        tracing: Tracing,
    ) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._timing = ledger.state.timing
        self._store = store
        self._plugins = plugins
        self._sites = sites
        self._clock = clock
        self._tracing = tracing
        self._schedules: dict[str, _Schedule] = {}
        self._room = asyncio.Semaphore(_BACKGROUND_LOOKS)
        self._tasks = Tasks(LedgerUnavailable, NoSuchEntry)
        ledger.listeners.append(self._notice)

    async def baseline(self, command: Command, seconds: float) -> Any:
        plugin = self._plugins.get(command.action)
        return plugin and await plugin.baseline(command, self._sites[Lane.BASELINE], seconds)

    async def look_before_repeat(self, entry: Entry, seconds: float) -> Entry | None:
        """The entry after one more look, or None if there could be none."""
        looking = self._tasks.spawn(self._look(entry.id, PastLooks(), Lane.AWAITED, before_repeat=True))
        if not await done_within(looking, seconds):
            return None
        entry, look = looking.result()
        return entry if isinstance(look.seen, Judgement) else None

    async def look_now(self, entry_id: str) -> Entry:
        """An operator's look. It is recorded even if it says nothing new."""
        if not looks.can_be_looked_at(entry := await self._ledger.get(entry_id)):
            return entry
        self._ledger.require_open()
        self._schedule(entry_id, due=False)
        (past := self._past(entry_id)).said = None
        return (await self._look(entry_id, past, Lane.AWAITED))[0]

    def look_at_all(self) -> int:
        """Look at every open entry soon, as after a start or an outage. Returns how many are in doubt."""
        watched = [entry for entry in self._state if self._is_open(entry) and self._ledger.is_open.is_set()]
        for entry in watched:
            self._schedule(entry.id, spread=min(self._timing.settle / 6, len(watched) / 100))
        return sum(entry.state in IN_DOUBT for entry in watched)

    def hurry(self, entry_id: str) -> None:
        """Bring an entry's next look forward, because someone is waiting for it."""
        if schedule := self._schedules.get(entry_id):
            schedule.due.set()

    def _notice(self, old: Entry | None, new: Entry, _: Change) -> None:
        if old and self._is_watched(new):
            self._schedule(new.id, due=old.state is State.SENDING or old.ended_at != new.ended_at)
        if old and new.took_effect and not old.took_effect:  # It may have replaced others.
            for other in self._state.unresolved_on(new.command):
                if other.state in IN_DOUBT:
                    self._schedule(other.id)

    def _is_watched(self, entry: Entry) -> bool:
        has_confirmer = entry.command.action in self._plugins
        return looks.is_watched(entry, self._clock.now(), self._timing, has_confirmer=has_confirmer)

    def _is_open(self, entry: Entry) -> bool:
        return entry.state in IN_DOUBT or self._is_watched(entry)

    def _past(self, entry_id: str) -> PastLooks:
        return self._state.looks.setdefault(entry_id, PastLooks())

    def _schedule(self, entry_id: str, *, due: bool = True, spread: float = 0) -> None:
        if entry_id not in self._schedules:
            self._schedules[entry_id] = _Schedule()
            self._tasks.spawn(self._watch(entry_id, self._schedules[entry_id]))
        if due:
            schedule = self._schedules[entry_id]
            schedule.pauses, schedule.spread = 0, spread
            schedule.due.set()

    async def _watch(self, entry_id: str, schedule: _Schedule) -> None:
        clock = self._clock
        try:
            while entry := self._ledger.current(entry_id):
                if not schedule.due.is_set():
                    if not self._is_watched(entry):
                        return
                    past, now = self._past(entry_id), clock.now()
                    pause = looks.pause_after(entry, past, schedule.pauses, now, clock.jitter(), self._timing)
                    schedule.pauses += 1
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(pause):
                            await schedule.due.wait()
                spread, schedule.spread = schedule.spread, 0
                if spread:
                    await asyncio.sleep(spread * clock.jitter())
                schedule.due.clear()
                with contextlib.suppress(LedgerUnavailable):
                    await self._look_in_turn(entry_id)
                if schedule.due.is_set():
                    await asyncio.sleep(FIRST_PAUSE / 2)  # However often callers ask.
        finally:
            del self._schedules[entry_id]

    async def _look_in_turn(self, entry_id: str) -> None:
        if not ((entry := self._ledger.current(entry_id)) and self._is_open(entry)):
            return
        first = entry.state is State.UNKNOWN and self._clock.now() - entry.changed_at < FIRST_PAUSE
        if first or self._ledger.is_awaited(entry_id):
            await self._look(entry_id, self._past(entry_id), Lane.AWAITED)
        else:
            async with self._room:
                await self._look(entry_id, self._past(entry_id), Lane.BACKGROUND)

    async def _look(
        self, entry_id: str, past: PastLooks, lane: Lane, *, before_repeat: bool = False
    ) -> tuple[Entry, Look]:
        """One look, and the entry after it."""
        ledger, epoch = self._ledger, self._ledger.epoch
        with ledger.pinned():
            if (entry := await ledger.recall(entry_id)) is None:
                raise NoSuchEntry(entry_id)
            with self._tracing.span("confirm", link=entry.traceparent) as span:
                span.set_attribute("ledger.id", entry.id)
                look = await self._ask(entry, past, lane, before_repeat)
                span.set_attribute(
                    "finding", look.seen.finding if isinstance(look.seen, Judgement) else "none"
                )
            ledger.require_open(epoch)
            looks.remember(past, look, self._clock.now())
            return await self._record(look, past), look

    async def _ask(self, entry: Entry, past: PastLooks, lane: Lane, before_repeat: bool) -> Look:
        started_at, plugin = self._clock.now(), self._plugins.get(entry.command.action)
        quiet = entry.is_quiet(started_at, self._timing.settle)
        await self._ledger.recall_neighbours(entry)
        told = looks.neighbours(self._state, entry)
        seen: Judgement | NoLook = looks.NO_CONFIRMER
        if plugin and not looks.is_overtaken(entry, told):
            case = Case.of(entry, told, age=started_at - entry.created_at, quiet=quiet)
            seen = await plugin.judge(case, self._sites[lane], self._timing.confirmer_timeout)
            await self._ledger.recall_makers(entry)
            current = looks.neighbours(self._state, entry)
            seen = looks.as_evidence(seen, told, current, before_repeat=before_repeat)
        return Look(
            entry=entry,
            by=f"confirmer:{plugin.name}" if plugin else GATEWAY,
            seen=seen,
            started_at=started_at,
            quiet=quiet,
            neighbours=told,
            previous=looks.earlier_negative(past, started_at),
            before_repeat=before_repeat,
            said_before=await self._store.reasons_in_doubt(entry.id)
            if looks.may_be_news(entry, seen)
            else (),
        )

    async def _record(self, look: Look, past: PastLooks) -> Entry:
        ledger, entry_id = self._ledger, look.entry.id
        try:
            return await ledger.change(
                entry_id, lambda e: on_look(e, look, past, self._clock.now(), self._timing)
            )
        except Conflict:  # Another entry has that code, or the scope that this one would take back.
            entry = await ledger.change(entry_id, on_dispute)
            if look.before_repeat and not self._state.holders(entry.command):
                raise LedgerUnavailable("the last look found a code that another entry has") from None
            return entry

    async def close(self) -> None:
        await self._tasks.close()
        for plugin in self._plugins.values():
            plugin.close()
