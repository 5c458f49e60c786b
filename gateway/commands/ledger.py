"""The ledger as the active instance keeps it: `LedgerState` and the store, changed together."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Sequence

from gateway.commands.ports import (
    Clock,
    Conflict,
    LedgerUnavailable,
    LockoutStep,
    Note,
    Record,
    Removed,
    Spent,
    Step,
    Store,
    Waiting,
)
from gateway.tasks import done_within
from policies import looks, repeats
from policies.call import Call
from policies.command import Command
from policies.delivery import on_refused_opening, on_takeover, restarted
from policies.drives import Drive
from policies.entry import Change, Entry
from policies.index import Index
from policies.ledger import LedgerState
from policies.timing import Timing
from policies.tries import KEYED_LIFE, MAX_TRIES

Listener = Callable[[Entry | None, Entry, Change], None]
"""Hears of each step, with the entry before and after it."""
_MAX_LOST_NOTES = 10_000


class NoSuchEntry(LookupError):
    pass


class Ledger:
    """Every entry is opened and changed here, and nowhere else."""

    def __init__(self, store: Store, clock: Clock, timing: Timing) -> None:
        self._store = store
        self._clock = clock
        self._waiting: Index[asyncio.Future[None]] = Index()
        self._lost_notes: list[Note] = []
        self._why_closed = "this instance is not the active one"
        self.state = LedgerState(timing)
        """Out of date while the ledger is closed, when only a stop or a warning may rest on it."""
        self.is_open = asyncio.Event()
        self.closed_at: float | None = 0
        self._is_reopening = False
        """The state has just been read afresh, and must stay equal to the store."""
        self.epoch = 0
        """It grows whenever the ledger is lost, so that work under way can tell that its facts are stale."""
        self.listeners: list[Listener] = []
        self.on_change: list[Callable[[Entry], None]] = []
        """Hear of every new version of an entry, also of one that is only assumed."""

    async def recover(self) -> list[Drive]:
        """Rebuild the state from the store, and open the ledger. Returns the drives that were left unended."""
        state, store, timing = self.state, self._store, self.state.timing
        last_change, lockouts, drives = await store.standing()
        self._clock.catch_up(max([last_change, *(each.released_at or each.placed_at for each in lockouts)]))
        now = self._clock.now()
        entries = await store.live(now - max(timing.repeat_window, timing.watch_for))
        for entry in [e for e in entries if e.stop_due is not None or (e.is_pending and not e.is_unresolved)]:
            entries += await store.on_targets(entry.command.codes, entry.created_at)
        for tried in await store.tries(now - KEYED_LIFE, MAX_TRIES):
            state.tries.add(tried)
        state.clear()
        for lockout in lockouts:
            state.lockouts.put(lockout)
        self._is_reopening = True
        now = state.platform.watched_since = self._clock.now()
        state.platform.answering.clear()
        state.recall((restarted(entry, now, timing) for entry in entries), now)
        steps = [(entry, on_takeover(entry, now, timing)) for entry in state]
        await asyncio.gather(*(self._advance(entry, change) for entry, change in steps if change))
        notes, self._lost_notes = self._lost_notes, []
        for note in notes:
            self.note(*note)
        self._is_reopening, self.closed_at = False, None
        self.is_open.set()
        return drives

    def close(self, why: str) -> None:
        self._why_closed, self._is_reopening = why, False
        self.epoch += 1
        self.state.uncommitted.clear()
        if self.is_open.is_set():
            self.is_open.clear()
            self.closed_at = self._clock.now()
            self.wake(name for entry in self.state for name in (entry.id, *entry.command.targets))

    def require_open(self, epoch: int | None = None) -> None:
        """Raise `LedgerUnavailable` if the ledger is closed, or has been since `epoch`."""
        if not self.is_open.is_set() or epoch not in (None, self.epoch):
            raise LedgerUnavailable(self._why_closed)

    async def reopened(self) -> None:
        """Wait to try a write again. A failed write ends the epoch a moment before the ledger is closed."""
        await asyncio.sleep(0.1)
        await self.is_open.wait()

    @contextlib.contextmanager
    def pinned(self) -> Iterator[None]:
        """Keep in the state whatever is recalled or changed meanwhile."""
        pin = self.state.pin()
        try:
            yield
        finally:
            self.state.unpin(pin)

    async def get(self, entry_id: str) -> Entry:
        """An entry to show. It also works while the ledger is closed."""
        entry = self.current(entry_id) or await self._store.get(entry_id)
        if entry is None:
            raise NoSuchEntry(entry_id)
        return self.current(entry_id) or entry

    def current(self, entry_id: str) -> Entry | None:
        return self.state.get(entry_id) if self.is_open.is_set() else None

    async def _recall(self, reading: Awaitable[Sequence[Entry] | Entry | Removed | None]) -> object:
        epoch, found = self.epoch, await reading
        self.require_open(epoch)
        if not isinstance(found, Removed):
            self.state.recall([found] if isinstance(found, Entry) else found or (), self._clock.now())
        return found

    async def recall(self, entry_id: str) -> Entry | None:
        """Bring an entry into the state. Like each `recall`, it belongs inside `pinned`."""
        self.require_open()
        if entry := self.state.get(entry_id):
            self.state.recall([entry], self._clock.now())
        else:
            await self._recall(self._store.get(entry_id))
        return self.state.get(entry_id)

    async def recall_chain(self, call: Call) -> list[Entry]:
        """Bring in the chain of repeats that a call retries."""
        self.require_open()
        state, intent = self.state, call.intent
        if intent.repeat_of:
            await self.recall(intent.repeat_of)
        if intent.key and not state.by_key(intent.caller, intent.key):
            call.key_expired = isinstance(
                await self._recall(self._store.by_key(intent.caller, intent.key)), Removed
            )
        elif repeats.may_lack_twin(state, call):
            await self.recall_latest(intent.command)
        while chain := repeats.retried_chain(state, call):
            state.recall(chain, self._clock.now())
            if not (chain[-1].repeated_by and await self.recall(chain[-1].repeated_by)):
                break
        return repeats.retried_chain(state, call)

    async def recall_history(self, call: Call, prior: Entry | None) -> None:
        """Bring in what has happened to a call's targets since its first try, and to what its twins made."""
        store, intent, codes = self._store, call.intent, call.intent.command.codes
        is_replay = intent.key and prior and prior.took_effect
        if call.first_try_at < call.arrived_at and not is_replay:
            await self._recall(store.stops_since(codes, call.first_try_at))
            await self._recall(store.on_targets(codes, call.first_try_at))
        if intent.command.makes and not intent.key:
            twins = self.state.twins(intent.command)
            if made := [twin.result for twin in twins if twin.result]:
                await self._recall(store.on_targets(made, twins[0].created_at))
            if prior and prior.took_effect and not prior.result:
                await self.recall_neighbours(prior)

    async def recall_latest(self, command: Command) -> None:
        """Bring in the latest entries on a command's targets, however old."""
        await self._recall(self._store.on_targets(command.codes, 0))

    async def recall_neighbours(self, entry: Entry) -> None:
        """Bring in the entries that may bear on a look at this one."""
        since = looks.neighbours_since(entry, self.state.timing)
        await self._recall(self._store.on_targets(entry.command.codes, since))
        if entry.command.makes:
            await self._recall(self._store.unmakers_after(entry))
        await self.recall_makers(entry)

    async def recall_makers(self, entry: Entry) -> None:
        """Bring in the makers of what has been stopped or deleted since an issue or create."""
        if targets := looks.unowned_targets(self.state, entry):
            await self._recall(self._store.makers_of(targets))

    async def recall_owner(self, target: str) -> None:
        """Bring in the entry that made a run or template."""
        await self._recall(self._store.makers_of([target]))

    def open(self, entry: Entry, prior: Entry | None, first: Change) -> asyncio.Future[None]:
        """Add an entry. It holds its scopes from this moment, and is durable when the future is done."""
        state, now = self.state, self._clock.now()
        overtaken = state.tries.overtaken_by(entry.command, entry.first_try_at)
        records: list[Record] = [
            Step(None, entry, first, now),
            *(Waiting(entry.id, t, False) for t in overtaken),
        ]
        if not self.is_open.is_set():
            if self._is_reopening:
                state.note_stop(entry, now)
            else:
                self._put(entry)
            return self._refused()
        if prior:
            records.append(Note(prior.id, "repeated_by", entry.id))

        def finish(error: BaseException | None) -> None:
            if error:
                state.put(on_refused_opening(state.get(entry.id) or entry), now)
                if isinstance(error, Conflict):
                    self._store.end_epoch("the ledger refused an entry, so it differs from memory")
                return
            state.recall([entry], now)
            for tried in overtaken:
                state.tries.recorded(tried.identity)

        committed = self._commit(entry, records, finish)
        if prior:  # Inside the commit's pin, so that no copy without the link can take its place.
            self._amend(prior.id, "repeated_by", entry.id)
        self._put(entry)
        for listener in self.listeners:
            listener(None, entry, first)
        return committed

    def record(self, record: LockoutStep | Drive, committed: Callable[[], object]) -> asyncio.Future[None]:
        """Write a lockout or a drive. `committed` is called if that succeeds while the ledger is still ours."""
        if not self.is_open.is_set():
            return self._refused()
        epoch, written = self.epoch, self._store.write([record])

        def done(_: object) -> None:
            if isinstance(written.exception(), Conflict):
                self._store.end_epoch("the ledger refused a lockout or a drive, so it differs from memory")
            elif not written.exception() and epoch == self.epoch:
                committed()

        written.add_done_callback(done)
        return written

    async def await_commit(self, written: asyncio.Future[None]) -> None:
        if not await done_within(written, self.state.timing.wait):
            raise LedgerUnavailable("the database does not answer")
        written.result()

    def _refused(self) -> asyncio.Future[None]:
        refused: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        refused.set_exception(LedgerUnavailable(self._why_closed))
        refused.exception()  # A stop does not ask.
        return refused

    def _put(self, entry: Entry) -> None:
        self.state.put(entry, self._clock.now())
        self.wake([entry.id, *entry.command.targets])
        for listener in self.on_change:
            listener(entry)

    def assume(self, entry_id: str, rule: Callable[[Entry], Change | None]) -> None:
        """Take a step in memory alone, after its write has failed. Owed stops go on from there."""
        if not self._is_reopening and (entry := self.state.get(entry_id)) and (change := rule(entry)):
            self._put(entry.after(change, self._clock.now()))
            if self.is_open.is_set():
                self._store.end_epoch("an outcome could not be recorded, so the ledger differs from memory")

    def drop_assumed(self, entry_id: str) -> None:
        """Forget a stop that the active instance has recorded, so that a standby's state does not grow."""
        if not self.is_open.is_set() and self.state.get(entry_id):
            self.state.drop(entry_id)

    async def change(self, entry_id: str, rule: Callable[[Entry], Change | None]) -> Entry:
        """Take the step that `rule` gives for the entry as it is now, and return the entry after it."""
        with self.pinned():
            while (entry := await self.recall(entry_id)) and entry_id in self.state.uncommitted:
                await self.changed([entry_id])
            if entry is None:
                raise NoSuchEntry(entry_id)
            if (change := rule(entry)) is None:
                return entry
            await asyncio.shield(self._advance(entry, change))
            return self.current(entry_id) or entry.after(change, self._clock.now())

    def _advance(self, old: Entry, change: Change) -> asyncio.Future[None]:
        """Commit one step. It counts only once it is committed, even if whoever asked has gone by then."""
        now = self._clock.now()
        new = old.after(change, now)

        def finish(error: BaseException | None) -> None:
            # A step that was assumed meanwhile stands, until the ledger that was lost is read afresh.
            if not error and (noted := self.state.get(old.id) or old).state is old.state:
                self._put(latest := new if noted is old else noted.after(change, now))
                for listener in self.listeners:
                    listener(old, latest, change)

        return self._commit(new, [Step(old, new, change, now)], finish)

    def _commit(
        self, entry: Entry, records: list[Record], finish: Callable[[BaseException | None], None]
    ) -> asyncio.Future[None]:
        epoch, pin, committed = self.epoch, self.state.pin(), self._store.write(records)
        self.state.uncommitted.add(entry.id)

        def done(_: object) -> None:
            error = committed.exception()
            if epoch == self.epoch:
                self.state.uncommitted.discard(entry.id)
                finish(error)
            self.state.unpin(pin)
            self.wake([entry.id, *entry.command.targets])

        committed.add_done_callback(done)
        return committed

    def note(self, entry_id: str, name: str, value: object) -> None:
        """Record a fact about an entry's calls. It counts at once, and is written with the next commit."""
        self._amend(entry_id, name, value)

        def keep_if_lost(written: asyncio.Future[None]) -> None:
            if written.exception() and len(self._lost_notes) < _MAX_LOST_NOTES:
                self._lost_notes.append(note)

        self._store.write([note := Note(entry_id, name, value)]).add_done_callback(keep_if_lost)

    def end_tries(self, call: Call, *, is_recorded: bool) -> None:
        """Forget a call's first try, once its entry remembers that or it has had a definite answer."""
        if spent := self.state.tries.end(call.identity, is_recorded=is_recorded):
            self._store.write([Spent(spent)])

    def note_blocked(self, call: Call, holder: Entry) -> None:
        self._store.write([Waiting(holder.id, call.tried, True)])

    def _amend(self, entry_id: str, name: str, value: object) -> None:
        if entry := self.state.get(entry_id):
            self.state.put(entry.with_fields({name: value}), self._clock.now())

    async def changed(self, names: Sequence[str], until: float | None = None) -> None:
        """Wait for a change to one of these entry ids or targets, for the ledger's loss, or `until` then."""
        woken: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.add(woken, names)
        try:
            await (woken if until is None else done_within(woken, max(until - self._clock.now(), 1e-4)))
        finally:
            self._waiting.remove(woken, names)

    async def until(self, entry: Entry, done: Callable[[Entry], bool], deadline: float) -> Entry:
        """The entry when `done` holds, the deadline passes or the ledger is lost, whichever is first."""
        with self.pinned(), contextlib.suppress(LedgerUnavailable):
            while not done(entry := await self.recall(entry.id) or entry) and self._clock.now() < deadline:
                await self.changed([entry.id], deadline)
        return entry

    def is_awaited(self, entry_id: str) -> bool:
        return entry_id in self._waiting

    def wake_all(self) -> None:
        """Have every waiting call decide again."""
        self.wake(self._waiting.names())

    def wake(self, names: Iterable[Hashable]) -> None:
        for woken in self._waiting.under(names):
            if not woken.done():
                woken.set_result(None)
