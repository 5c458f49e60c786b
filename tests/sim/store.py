"""The engine's `Store` on a `MemoryDatabase`. It passes the same contract tests as SQLite and PostgreSQL."""

import asyncio
from dataclasses import replace

from gateway.clock import first_id
from gateway.commands.ports import MAX_RECALLED, LedgerUnavailable, Removed, Standing
from policies.actions import UNMAKES
from policies.states import IN_DOUBT, NO_EFFECT
from tests.sim.loop import outside, resolve


class MemoryStore:
    """One instance's `Store`. Like the real writer, it commits all that is waiting in one transaction."""

    def __init__(self, database):
        self._database, self._tables = database, database.tables
        self._epoch, self._why_closed = None, "this instance is not the active one"
        self._waiting = []
        self._wake = asyncio.Event()

    def begin_epoch(self):
        self._database.require_up()
        self._epoch = self._database.epoch = self._database.epoch + 1

    def end_epoch(self, why):
        self._epoch, self._why_closed = None, why
        self._wake.set()
        waiting, self._waiting = self._waiting, []
        for _, done in waiting:
            _finish(done, LedgerUnavailable(why))

    def write(self, records):
        done = asyncio.get_running_loop().create_future()
        done.add_done_callback(lambda done: done.cancelled() or done.exception())
        if self._epoch is None:
            done.set_exception(LedgerUnavailable(self._why_closed))
        else:
            self._waiting.append((list(records), done))
            self._wake.set()
        return done

    async def run(self):
        """Commit what is written, until the epoch ends. Raises `LedgerUnavailable` if a failure ended it."""
        while self._epoch is not None:
            if not self._waiting:
                self._wake.clear()
                await self._wake.wait()
                continue
            batch, self._waiting = self._waiting, []
            errors = await self._transact([records for records, _ in batch])
            if failed := isinstance(errors[0], LedgerUnavailable):
                self.end_epoch(str(errors[0]))
            for (_, done), error in zip(batch, errors, strict=True):
                _finish(done, error)
            if failed:
                raise errors[0]

    def _transact(self, writes):
        database, epoch, errors = self._database, self._epoch, asyncio.get_running_loop().create_future()
        outside(
            database.delay() + database.commit_delay,
            lambda: outside(database.delay(), resolve, errors, database.commit(epoch, writes)),
        )
        return errors

    async def read(self, query):
        """The result of `query()` as it was a moment ago, since it takes time to come back."""
        database, result = self._database, asyncio.get_running_loop().create_future()

        def ask():
            outside(database.delay(), resolve, result, (database.is_up, database.is_up and query()))

        outside(database.delay(), ask)
        was_up, found = await result
        if not was_up:
            raise LedgerUnavailable("the database is down")
        return found

    def _select(self, condition, limit=None):
        """The entries that meet it, oldest first. A limit keeps the newest."""

        def query():
            found = sorted(filter(condition, self._tables.entries.values()), key=lambda entry: entry.id)
            return found[-limit:] if limit else found

        return self.read(query)

    async def get(self, entry_id):
        return await self.read(lambda: self._tables.entries.get(entry_id))

    async def by_key(self, caller, key):
        found = await self._select(lambda entry: entry.key == key and entry.caller == caller)
        kept = [entry for entry in found if entry.id not in self._tables.removed]
        return kept[-1] if kept else Removed() if found else None

    async def on_targets(self, codes, since):
        return await self._naming(codes, since, stops_only=False)

    async def stops_since(self, codes, since):
        return await self._naming(codes, since, stops_only=True)

    def _naming(self, codes, since, *, stops_only):
        def query():
            tables, first = self._tables, first_id(since)
            ids = sorted({each for code in codes for each in tables.naming.get(code, ()) if each >= first})
            found = map(tables.entries.get, ids)
            return [entry for entry in found if not stops_only or entry.command.is_stop][-MAX_RECALLED:]

        return self.read(query)

    async def unmakers_after(self, maker):
        actions, owners = UNMAKES[maker.command.action], self._tables.owners

        def may_have_ended_it(entry):
            return (
                entry.command.action in actions
                and entry.id > maker.id
                and entry.state not in NO_EFFECT
                and any(owners.get(target, maker.id) == maker.id for target in entry.command.targets)
            )

        return await self._select(may_have_ended_it, MAX_RECALLED)

    async def makers_of(self, targets):
        return await self._select(lambda entry: entry.id in map(self._tables.owners.get, targets))

    async def reasons_in_doubt(self, entry_id):
        steps = await self.read(lambda: self._tables.steps.get(entry_id, ()))
        return [step.change.reason for step in steps if step.new.state in IN_DOUBT]

    async def live(self, since):
        def is_live(entry):
            of_use = not entry.answered or entry.command.makes or entry.command.action == "resume"
            return entry.is_live or (entry.changed_at >= since and of_use)

        return await self._select(is_live)

    async def standing(self):
        def query():
            tables = self._tables
            last_change = max((entry.changed_at for entry in tables.entries.values()), default=0)
            released = sorted(
                (e for e in tables.lockouts.values() if e.released_at), key=lambda e: e.released_at
            )
            last = {lockout.robot: lockout for lockout in released}.values()
            lockouts = [e for _, e in sorted(tables.lockouts.items()) if not e.released_at or e in last]
            return Standing(
                last_change, lockouts, [replace(e) for e in tables.drives.values() if not e.ended_at]
            )

        return await self.read(query)

    async def tries(self, since, limit):
        return await self._tries([self._tables.tries, self._tables.posted_tries], since, limit)

    async def posted_tries(self, since, limit):
        return await self._tries([self._tables.posted_tries], since, limit)

    async def _tries(self, tables, since, limit):
        tries = await self.read(lambda: [t for table in tables for t in table.values() if t.last_at >= since])
        return sorted(tries, key=lambda each: each.last_at)[-limit:]

    async def _post(self, change):
        """A transaction outside any epoch, which is as slow as any other."""
        await asyncio.sleep(self._database.commit_delay)
        await self.read(lambda: (change(), self._database.announce()))

    async def post_tries(self, tries):
        def change():
            posted = self._tables.posted_tries
            for tried in tries:
                first_at = min(tried.first_at, posted.get(tried.identity, tried).first_at)
                posted[tried.identity] = tried._replace(first_at=first_at)

        await self._post(change)

    async def post_stop(self, stop):
        def change():
            if stop.delivery or stop.entry.id not in self._tables.posted_stops:
                delivery = stop.delivery and stop.delivery._replace(body=None)
                self._tables.posted_stops[stop.entry.id] = stop._replace(delivery=delivery)

        await self._post(change)

    async def posted_stops(self):
        return await self.read(lambda: [stop for _, stop in sorted(self._tables.posted_stops.items())])

    async def drop_stop(self, entry_id):
        await self.write([])
        await self.read(lambda: self._tables.posted_stops.pop(entry_id, None))


def _finish(done, error):
    if not done.done():
        done.set_exception(error) if error else done.set_result(None)
