"""The ledger as the active instance keeps it. Every entry is opened and changed here, and nowhere else."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any

from gateway.clock import Clock
from gateway.commands.live import Live
from gateway.commands.ports import Conflict, LedgerUnavailable
from gateway.commands.turns import Turns
from gateway.store.entries import Entries
from gateway.store.entry_rows import events_of_step, row_of_note, rows_of_step
from gateway.store.writer import Writer
from gateway.tasks import Tasks
from policies.entry import Change, Entry
from policies.states import IN_DOUBT, State
from policies.timing import Timing
from policies.verdicts import VerdictRefused

Listener = Callable[[Entry | None, Entry, Change], None]
"""Hears of each step, with the entry before and after it."""


class NoSuchEntry(LookupError):
    pass


class Book:
    def __init__(self, entries: Entries, writer: Writer, clock: Clock, timing: Timing) -> None:
        self._entries = entries
        self._writer = writer
        self._clock = clock
        self._timing = timing
        self._changing = Turns()
        self._changes = Tasks(LedgerUnavailable, Conflict, NoSuchEntry, VerdictRefused)
        self._awaited: dict[str, set[asyncio.Event]] = {}
        self.live = Live(timing.repeat_window)
        """Replaced whenever the ledger is lost or gained, so a decision can tell that its facts are stale."""
        self.last_live = self.live
        """The same, but kept while the ledger is lost. It may be out of date: no decision rests on it."""
        self.is_open = asyncio.Event()
        self.why_closed = "this instance is not the active one"
        self.listeners: list[Listener] = []

    async def load(self) -> None:
        """The clock may have been stepped since the entries were written, so no time on them is trusted."""
        self._clock.catch_up(await self._entries.last_change())
        now, timing = self._clock.now(), self._timing
        live = Live(timing.repeat_window)
        for entry in await self._entries.live(now, now - max(timing.repeat_window, timing.watch_for)):
            if entry.state in IN_DOUBT and entry.ended_at is not None:
                entry = entry._replace(ended_at=max(entry.ended_at, now))  # `settle` starts again.
            live.put(entry, now)
        self.live = self.last_live = live

    def close(self, why: str) -> None:
        self.is_open.clear()
        self.why_closed = why
        self.live = Live(self._timing.repeat_window)
        for entry_id in self._awaited:
            self._wake(entry_id)

    def require_open(self) -> None:
        if not self.is_open.is_set():
            raise LedgerUnavailable(self.why_closed)

    async def get(self, entry_id: str) -> Entry:
        entry = self.live.get(entry_id) or await self._entries.get(entry_id)
        if entry is None:
            raise NoSuchEntry(entry_id)
        return self.live.get(entry_id) or entry

    def open(self, entry: Entry, first: Change, repeats: Entry | None = None) -> asyncio.Future[None]:
        """Add an entry. It holds its scopes from this moment, and is durable when the future is done."""
        now, live = self._clock.now(), self.live
        rows = list(rows_of_step(None, entry, first, now))
        if repeats:
            rows.append(row_of_note(repeats.id, "repeated_by", entry.id))
        committed = self._writer.write(rows, list(events_of_step(None, entry, first)))
        if committed.done():
            return committed
        if repeats:
            self._amend(repeats.id, repeated_by=entry.id)
        live.put(entry, now)
        self._changing.take_free([entry.id])

        def finish(_: object) -> None:
            self._changing.give_back([entry.id])
            error = committed.exception()
            if error and not entry.command.is_stop:
                live.put(entry._replace(state=State.NOT_SENT), now)
            if error and live is self.live and not isinstance(error, LedgerUnavailable):
                self._writer.end_epoch(
                    "the ledger refused an entry, so it differs from this instance's memory"
                )

        committed.add_done_callback(finish)
        for listener in self.listeners:
            listener(None, entry, first)
        return committed

    async def change(
        self, entry_id: str, rule: Callable[[Entry], Change | None], *, claim: bool = True
    ) -> Entry:
        """Take the step that `rule` gives for the entry as it is now, and return the entry after it.

        State, history, scope holds and events are one transaction, conditional on the entry's version.
        """
        # Shielded, so that memory follows the commit even if whoever asked is cancelled.
        return await asyncio.shield(self._changes.spawn(self._change(entry_id, rule, claim)))

    async def _change(self, entry_id: str, rule: Callable[[Entry], Change | None], claim: bool) -> Entry:
        await self._changing.take([entry_id])
        try:
            live = self.live
            old = await self.get(entry_id)
            if (change := rule(old)) is None:
                return old
            now = self._clock.now()
            new = old.after(change, now)
            rows = list(rows_of_step(old, new, change, now, claim=claim))
            await self._writer.write(rows, list(events_of_step(old, new, change)))
        finally:
            self._changing.give_back([entry_id])
        if live is self.live:
            if (noted := live.get(entry_id)) and noted is not old:
                new = noted.after(change, now)
            live.put(new, now)
            self._wake(entry_id)
            for listener in self.listeners:
                listener(old, new, change)
        return new

    def note(self, entry_id: str, name: str, value: object) -> None:
        """Record a fact about an entry's calls. It counts at once, and is written with the next commit."""
        self._amend(entry_id, **{name: value})
        self._writer.write([row_of_note(entry_id, name, value)])

    def _amend(self, entry_id: str, **fields: Any) -> None:
        if entry := self.live.get(entry_id):
            self.live.put(entry._replace(**fields), self._clock.now())

    async def until(self, entry: Entry, done: Callable[[Entry], bool], deadline: float) -> Entry:
        """The entry when `done` holds, the deadline passes or the ledger is lost, whichever is first."""
        changed = asyncio.Event()
        waiting = self._awaited.setdefault(entry.id, set())
        waiting.add(changed)
        try:
            with contextlib.suppress(LedgerUnavailable, TimeoutError):
                entry = self.live.get(entry.id) or entry
                async with asyncio.timeout(deadline - self._clock.now()):
                    while self.is_open.is_set() and not done(entry := await self.get(entry.id)):
                        await changed.wait()
                        changed.clear()
            return entry
        finally:
            waiting.discard(changed)
            if not waiting:
                del self._awaited[entry.id]

    def is_awaited(self, entry_id: str) -> bool:
        return entry_id in self._awaited

    def _wake(self, entry_id: str) -> None:
        for changed in self._awaited.get(entry_id, ()):
            changed.set()
