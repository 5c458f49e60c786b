"""One look at an entry: ask its confirmer, weigh the answer, and record it."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from confirmers import Case, Neighbour, Site
from gateway.clock import Clock
from gateway.commands.book import Book
from gateway.commands.ports import Conflict, Lane, LedgerUnavailable
from gateway.plugins import Plugin
from gateway.store.entries import Entries
from gateway.tasks import Tasks, done_within
from gateway.telemetry import Tracing
from policies.command import Command
from policies.entry import GATEWAY, Change, Entry, say
from policies.judgement import Finding, Judgement, NoLook
from policies.looks import NEGATIVE, Look, is_overtaken, weigh
from policies.states import IN_DOUBT, TOOK_EFFECT, State
from policies.timing import Timing

_NO_CONFIRMER = Judgement(
    finding=Finding.ASK_PERSON,
    summary=say("Nothing that the gateway can read shows this. Check the equipment."),
)
_DISTURBED = NoLook(say("Another command changed things during the look, so it does not count."))
_UNREADABLE = Judgement(
    finding=Finding.ASK_PERSON,
    summary=say("The platform's list cannot be read whole. Check that the command still had no effect."),
)
_CLAIMED = say("The code that was found belongs to another entry.")


@dataclass(slots=True)
class Memory:
    """What the earlier looks at one entry left behind."""

    negative: Judgement | None = None
    negative_at: float = 0
    said: tuple[str, str | None] | None = None
    """The last step recorded. History gets a look only when it says something new."""


@dataclass(slots=True, eq=False)
class _Looking:
    entry: Entry
    disturbed: set[str] = field(default_factory=set)
    """The targets of the commands that turned up meanwhile."""


class Looker:
    def __init__(
        self,
        book: Book,
        entries: Entries,
        plugins: Mapping[str, Plugin],
        sites: Mapping[Lane, Site],
        clock: Clock,
        timing: Timing,
        tracing: Tracing,
    ) -> None:
        self._book = book
        self._entries = entries
        self._plugins = plugins
        self._sites = sites
        self._clock = clock
        self._timing = timing
        self._tracing = tracing
        self._under_way: set[_Looking] = set()
        self._tasks = Tasks(LedgerUnavailable)
        book.listeners.append(self._notice)

    def covers(self, command: Command) -> bool:
        return command.action in self._plugins

    async def baseline(self, command: Command, seconds: float) -> Any:
        plugin = self._plugins.get(command.action)
        return plugin and await plugin.baseline(
            _copy_for(plugin, command), self._sites[Lane.BASELINE], seconds
        )

    async def look_before_repeat(self, entry: Entry, seconds: float) -> Entry | None:
        """The entry after one more look, or None if there could be none."""
        looking = self._tasks.spawn(self.look(entry.id, Memory(), Lane.AWAITED, before_repeat=True))
        if not await done_within(looking, seconds):
            return None
        entry, seen = looking.result()
        return entry if seen else None

    async def look(
        self, entry_id: str, memory: Memory, lane: Lane, *, before_repeat: bool = False
    ) -> tuple[Entry, bool]:
        """The entry afterwards, and whether the look gave any evidence."""
        self._book.require_open()
        looking = _Looking(entry := await self._book.get(entry_id))
        self._under_way.add(looking)
        try:
            with self._tracing.span("confirm", link=entry.traceparent) as span:
                span.set_attribute("ledger.id", entry.id)
                look = await self._ask(looking, memory, lane, before_repeat)
                span.set_attribute(
                    "finding", look.seen.finding if isinstance(look.seen, Judgement) else "none"
                )
        finally:
            self._under_way.discard(looking)
        if look.quiet and isinstance(look.seen, Judgement):
            last, seen = memory.negative, look.seen
            memory.negative = seen if seen.finding in NEGATIVE else None
            # From the first look that said so, or overlapping looks would each put off the other's verdict.
            if last is None or (last.finding, last.items) != (seen.finding, seen.items):
                memory.negative_at = self._clock.now()
        return await self._record(entry, look, memory), isinstance(look.seen, Judgement)

    async def _ask(self, looking: _Looking, memory: Memory, lane: Lane, before_repeat: bool) -> Look:
        entry, timing, started_at = looking.entry, self._timing, self._clock.now()
        quiet = entry.is_quiet(started_at, timing.settle)
        neighbours = await self._neighbours(entry)
        plugin = self._plugins.get(entry.command.action)
        seen: Judgement | NoLook = _NO_CONFIRMER
        if plugin and not (entry.state is State.NOT_APPLIED and is_overtaken(entry, neighbours)):
            case = Case(
                command=entry.command,
                baseline=entry.baseline,
                age=started_at - entry.created_at,
                quiet=quiet,
                acknowledged=entry.acknowledged or entry.state in TOOK_EFFECT,
                cleared=entry.state is State.NOT_APPLIED,
                result=entry.result,
                neighbours=tuple(
                    Neighbour(n.command, n.state, n.result, n.id > entry.id) for n in neighbours
                ),
            )
            seen = await plugin.judge(_copy_for(plugin, case), self._sites[lane], timing.confirmer_timeout)
        if plugin and await self._is_disturbed(looking):
            seen = _DISTURBED
        elif before_repeat and isinstance(seen, NoLook) and seen.incomplete:
            seen = _UNREADABLE  # It may stay so for ever, and nobody could get the command through.
        asks = isinstance(seen, Judgement) and seen.finding is Finding.ASK_PERSON
        is_news = asks and entry.command.makes and entry.state is State.NOT_APPLIED
        return Look(
            by=f"confirmer:{plugin.name}" if plugin else GATEWAY,
            seen=seen,
            started_at=started_at,
            quiet=quiet,
            neighbours=neighbours,
            previous=memory.negative if memory.negative_at < started_at else None,
            before_repeat=before_repeat,
            is_news=is_news and plugin is not None and not await self._was_said(entry, seen.summary),
        )

    async def _was_said(self, entry: Entry, summary: str) -> bool:
        history = (await self._entries.detail(entry)).history
        return any(step.reason == summary and step.state in IN_DOUBT for step in history)

    async def _is_disturbed(self, looking: _Looking) -> bool:
        """On a busy site some run is always being stopped. One that another entry made does not matter."""
        entry, disturbed = looking.entry, frozenset(looking.disturbed)
        if not disturbed or not entry.command.makes or not disturbed.isdisjoint(entry.command.targets):
            return bool(disturbed)
        return not await self._entries.are_made_by_others(entry, disturbed)

    async def _neighbours(self, entry: Entry) -> list[Entry]:
        since = entry.created_at - self._timing.settle - self._timing.reply_timeout
        uncommitted = self._book.live.unresolved_on(entry.command)
        found = {other.id: other for other in [*uncommitted, *await self._entries.around(entry, since)]}
        others = (self._book.live.get(other.id) or other for other in found.values() if other.id != entry.id)
        return [other for other in others if other.may_have_acted and other.command.bears_on(entry.command)]

    def _notice(self, old: Entry | None, new: Entry, _: Change) -> None:
        """A look is void if a command that it was not told of, or a code, turns up while it reads."""
        if old is None or old.result != new.result or new.may_have_acted > old.may_have_acted:
            for looking in self._under_way:
                if looking.entry.id != new.id and new.command.bears_on(looking.entry.command):
                    looking.disturbed.update(new.command.targets)

    async def _record(self, looked_at: Entry, look: Look, memory: Memory) -> Entry:
        def rule(entry: Entry) -> Change | None:
            if entry.state is not looked_at.state and not {entry.state, looked_at.state} <= IN_DOUBT:
                return None
            change = weigh(entry, look, self._clock.now(), self._timing)
            if change is None:
                return None
            said, memory.said = memory.said, (change.reason, change.detail)
            return (
                None if change.state is entry.state and not change.updates and said == memory.said else change
            )

        def disputed(entry: Entry) -> Change | None:
            if entry.state not in IN_DOUBT or entry.state is State.NEEDS_REVIEW:
                return None
            return Change(State.NEEDS_REVIEW, GATEWAY, _CLAIMED)

        try:
            return await self._book.change(looked_at.id, rule)
        except Conflict:  # Another entry has that code, or the scope that this one would take back.
            entry = await self._book.change(looked_at.id, disputed)
            if look.before_repeat and self._book.live.holder(entry.command) is None:
                raise LedgerUnavailable("the last look found a code that another entry has") from None
            return entry

    async def close(self) -> None:
        await self._tasks.close()
        for plugin in self._plugins.values():
            plugin.close()


def _copy_for(plugin: Plugin, value: Any) -> Any:
    """A site's plugin must not be able to edit the command that is about to be sent."""
    return value if plugin.built_in else copy.deepcopy(value)
