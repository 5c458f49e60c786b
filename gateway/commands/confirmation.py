"""Running looks: at once, then with backoff, for as long as an entry can still change."""

import asyncio
import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from confirmers import Case
from gateway.commands.grouped_semaphore import GroupedSemaphore
from gateway.commands.health import PlatformHealth
from gateway.commands.ledger import Ledger, NoSuchEntry
from gateway.commands.ports import Clock, Conflict, Lane, LedgerUnavailable, Store
from gateway.plugins import Plugin
from gateway.tasks import Tasks, done_within, set_within
from gateway.telemetry import Tracing
from policies import looks, readings
from policies.command import Command
from policies.confirmation import UNCHECKED_REFUSAL, against_refusal, on_dispute, on_look, shows_goal
from policies.delivery import Delivery, is_credential_refusal
from policies.entry import GATEWAY, Change, Entry
from policies.judgement import Judgement, NoLook
from policies.ledger import PastLooks
from policies.looks import FIRST_PAUSE, Look
from policies.states import IN_DOUBT, State

_BACKGROUND_LOOKS = 128
_LATEST_KEPT = 2000
_Looking = asyncio.Task[tuple[Entry, Look]]


@dataclass(slots=True)
class _Schedule:
    """When one entry is next looked at."""

    due: asyncio.Event = field(default_factory=asyncio.Event)
    pauses: int = 0
    """How often the backoff has grown."""


class Confirmation:
    def __init__(
        self,
        ledger: Ledger,
        store: Store,
        plugins: Mapping[str, Plugin],
        health: PlatformHealth,
        clock: Clock,
        tracing: Tracing,
    ) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._timing = ledger.state.timing
        self._store = store
        self._plugins = plugins
        self._health = health
        self._sites = health.sites
        self._clock = clock
        self._tracing = tracing
        self._schedules: dict[str, _Schedule] = {}
        self._unheard: dict[str, _Looking] = {}
        self._overlapping: dict[str, asyncio.Task[None]] = {}
        self.latest: dict[str, readings.Latest] = {}
        """By entry, the one that was looked at longest ago first. It is for people: no rule rests on it."""
        self._room = GroupedSemaphore(_BACKGROUND_LOOKS)
        self._tasks = Tasks(LedgerUnavailable, NoSuchEntry)
        ledger.listeners.append(self._notice)

    async def baseline(self, command: Command, seconds: float) -> Any:
        """What must be read before a command is sent."""
        plugin = self._plugins.get(command.action)
        if plugin is None or plugin.overlaps:
            return None
        return await plugin.baseline(command, self._sites[Lane.BASELINE], seconds)

    def read_while_sending(self, entry: Entry, seconds: float) -> None:
        """Begin a baseline that may overlap the send. Looks wait for it; the caller does not."""
        if (plugin := self._plugins.get(entry.command.action)) and plugin.overlaps:
            self._overlapping[entry.id] = self._tasks.spawn(self._read_while_sending(plugin, entry, seconds))

    async def _read_while_sending(self, plugin: Plugin, entry: Entry, seconds: float) -> None:
        try:
            baseline = await plugin.baseline(entry.command, self._sites[Lane.BASELINE], seconds)
            if baseline is not None and (now := self._state.get(entry.id)) and looks.needs_baseline(now):
                self._ledger.note(entry.id, "baseline", baseline)
        finally:
            del self._overlapping[entry.id]

    async def _await_baseline(self, entry_id: str) -> None:
        if reading := self._overlapping.get(entry_id):
            await asyncio.wait([reading])

    def start_last_look(self, entry: Entry) -> _Looking:
        """Begin the look before a repeat, or go on with one that the last try had no time to wait for."""
        unheard = self._unheard.pop(entry.id, None)
        return unheard or self._tasks.spawn(
            self._look(entry.id, PastLooks(), Lane.AWAITED, before_repeat=True)
        )

    async def last_look(self, entry: Entry, looking: _Looking, seconds: float) -> Entry | None:
        """The entry after that look, or None if it gives no evidence within `seconds`."""
        if await done_within(looking, seconds):
            looked, look = looking.result()
            return looked if isinstance(look.seen, Judgement) else None
        self._unheard[entry.id] = looking
        self._tasks.spawn(self._expire(entry.id, looking))
        return None

    async def _expire(self, entry_id: str, looking: _Looking) -> None:
        await asyncio.wait([looking])
        await asyncio.sleep(self._timing.wait)
        if self._unheard.get(entry_id) is looking:
            del self._unheard[entry_id]

    async def check_refusal(self, entry: Entry, delivery: Delivery) -> Delivery:
        """A failure envelope, with what one look and the `time` query say of it."""
        refusal = self._tasks.spawn(self._health.refusal(self._timing.confirmer_timeout))
        doubt = None
        await self._await_baseline(entry.id)
        if looks.can_contradict(self._state.get(entry.id) or entry) and entry.command.action in self._plugins:
            try:
                doubt = against_refusal(await self._unrecorded_look(entry.id, refused=True))
            except (LedgerUnavailable, NoSuchEntry):
                doubt = UNCHECKED_REFUSAL
        refused = await refusal
        refuses_all = refused is not None and is_credential_refusal(delivery, refused.code)
        return delivery._replace(doubt=doubt, refuses_all=refuses_all)

    async def goal_holds(self, stop: Entry) -> bool:
        """Whether a refused stop has nothing left to stop."""
        try:
            return shows_goal(await self._unrecorded_look(stop.id))
        except (LedgerUnavailable, NoSuchEntry):
            return False

    async def _unrecorded_look(self, entry_id: str, *, refused: bool = False) -> Look:
        with self._ledger.pinned():
            return await self._ask(entry_id, PastLooks(), Lane.AWAITED, refused=refused)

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
        now = self._clock.now()
        for entry in watched:
            self._schedule(entry.id, pauses=looks.pauses_since(entry.created_at, now))
        return sum(entry.state in IN_DOUBT for entry in watched)

    def hurry(self, entry_id: str) -> None:
        """Bring an entry's next look forward, because someone is waiting for it."""
        if schedule := self._schedules.get(entry_id):
            schedule.due.set()

    def _notice(self, old: Entry | None, new: Entry, _: Change) -> None:
        if old is None:
            return
        if self._is_watched(new):
            if old.state is State.SENDING or old.ended_at != new.ended_at:
                self._schedule(new.id)
            else:
                pauses = looks.pauses_since(new.created_at, self._clock.now())
                self._schedule(new.id, due=old.quiet_at != new.quiet_at, pauses=pauses)
        if (new.took_effect and not old.took_effect) or (new.command.is_stop and new.reply and not old.reply):
            for other in looks.affected_by(self._state, new):
                if other.state is not State.SENDING and self._is_open(other):
                    self._schedule(other.id)

    def _is_watched(self, entry: Entry) -> bool:
        return looks.is_watched(self._state, entry, self._clock.now())

    def _is_open(self, entry: Entry) -> bool:
        return entry.state in IN_DOUBT or self._is_watched(entry)

    def _past(self, entry_id: str) -> PastLooks:
        return self._state.looks.setdefault(entry_id, PastLooks())

    def _schedule(self, entry_id: str, *, due: bool = True, pauses: int = 0) -> None:
        if entry_id not in self._schedules:
            self._schedules[entry_id] = _Schedule()
            self._tasks.spawn(self._watch(entry_id, self._schedules[entry_id]))
        if due:
            schedule = self._schedules[entry_id]
            schedule.pauses = pauses
            schedule.due.set()

    async def _watch(self, entry_id: str, schedule: _Schedule) -> None:
        clock, began_at = self._clock, self._clock.now()
        try:
            while entry := self._ledger.current(entry_id):
                if not schedule.due.is_set():
                    if not self._is_watched(entry):
                        return
                    pause = looks.pause_after(
                        self._state, entry, schedule.pauses, began_at, clock.now(), clock.jitter()
                    )
                    schedule.pauses += 1
                    await set_within(schedule.due, pause)
                schedule.due.clear()
                began_at = clock.now()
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
        is_urgent = first or looks.asks_motion(self._state, entry, self._clock.now())
        if is_urgent or self._ledger.is_awaited(entry_id):
            await self._look(entry_id, self._past(entry_id), Lane.AWAITED)
        else:
            async with self._room.take(entry.robot or entry.command.targets[0]):
                if (entry := self._ledger.current(entry_id)) and self._is_open(entry):
                    await self._look(entry_id, self._past(entry_id), Lane.BACKGROUND)

    async def _look(
        self, entry_id: str, past: PastLooks, lane: Lane, *, before_repeat: bool = False
    ) -> tuple[Entry, Look]:
        """One look, and the entry after it."""
        with self._ledger.pinned():
            look = await self._ask(entry_id, past, lane, before_repeat=before_repeat)
            looks.remember(past, look, now := self._clock.now())
            if looks.can_be_looked_at(look.entry):
                self.latest[entry_id] = readings.after_look(self.latest.pop(entry_id, None), look.seen, now)
                if len(self.latest) > _LATEST_KEPT:
                    del self.latest[next(iter(self.latest))]
            return await self._record(look, past), look

    async def _ask(
        self,
        entry_id: str,
        past: PastLooks,
        lane: Lane,
        *,
        before_repeat: bool = False,
        refused: bool = False,
    ) -> Look:
        await self._await_baseline(entry_id)
        ledger, state, timing, epoch = self._ledger, self._state, self._timing, self._ledger.epoch
        if (entry := await ledger.recall(entry_id)) is None:
            raise NoSuchEntry(entry_id)
        started_at, plugin = self._clock.now(), self._plugins.get(entry.command.action)
        with self._tracing.span("confirm", link=entry.traceparent) as span:
            span.set_attribute("ledger.id", entry.id)
            await ledger.recall_neighbours(entry)
            told = looks.neighbours(state, entry)
            seen: Judgement | NoLook = looks.NO_CONFIRMER
            if plugin:
                seen, told = await self._judge(plugin, entry, told, lane, started_at, refused=refused)
                await ledger.recall_makers(entry)
                seen = looks.as_evidence(
                    seen, told, looks.neighbours(state, entry), before_repeat=before_repeat
                )
            span.set_attribute("finding", seen.finding if isinstance(seen, Judgement) else "none")
        counts_absence = looks.counts_absence(entry, past, started_at, timing)
        needs_history = looks.needs_history(entry, seen, counts_absence)
        said_before = await self._store.reasons_in_doubt(entry.id) if needs_history else ()
        ledger.require_open(epoch)
        return Look(
            entry=entry,
            by=f"confirmer:{plugin.name}" if plugin else GATEWAY,
            seen=seen,
            started_at=started_at,
            counts_absence=counts_absence,
            neighbours=told,
            previous=looks.earlier_negative(past, started_at, timing),
            before_repeat=before_repeat,
            said_before=said_before,
        )

    async def _judge(
        self, plugin: Plugin, entry: Entry, told: list[Entry], lane: Lane, at: float, *, refused: bool
    ) -> tuple[Judgement | NoLook, list[Entry]]:
        """A confirmer's answer, and the entries that it was told of. It is asked again if it found another's."""
        asks_motion = looks.asks_motion(self._state, entry, at)
        while True:
            case = Case.of(entry, told, at, asks_motion=asks_motion, refused=refused)
            seen = await plugin.judge(case, self._sites[lane], self._timing.confirmer_timeout)
            if target := looks.found_target(entry, seen):
                await self._ledger.recall_owner(target)
            if not (owners := target and looks.untold_owners(self._state, target, [entry, *told])):
                return seen, told
            told = [*owners, *told]

    async def _record(self, look: Look, past: PastLooks) -> Entry:
        ledger, entry_id = self._ledger, look.entry.id
        try:
            return await ledger.change(
                entry_id, lambda e: on_look(self._state, e, look, past, self._clock.now())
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
