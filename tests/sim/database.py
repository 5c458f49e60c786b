"""A ledger database in memory, with the constraints, delays and failures of a real one."""

from gateway.commands.ports import Conflict, LedgerUnavailable, LockoutStep, Note, Spent, Step, Waiting
from policies.drives import Drive
from policies.tries import Try
from tests.sim.loop import resolve

_EVERY_STEP = ("version", "state", "changed_at", "changed_by")


class Tables:
    """What is committed."""

    def __init__(self):
        self.entries = {}
        self.steps = {}
        self.tries = {}
        self.posted_tries = {}
        self.posted_stops = {}
        self.lockouts = {}
        self.drives = {}
        self.removed = set()
        """The ids of the entries that retention has taken. The oracles still read them."""
        self.naming = {}
        """For each code, the ids of the entries that name it."""
        self._holders = {}
        self.owners = {}
        """For each execution and template, the id of the entry that made it."""

    def commit(self, records):
        """Apply all of these, or raise `Conflict` and apply none."""
        undo = []
        kinds = {Step: self._step, Note: self._note, Waiting: self._waiting, Spent: self._spent}
        kinds |= {LockoutStep: self._lockout, Drive: lambda drive, put: put(self.drives, drive.id, drive)}

        def put(table, key, value):
            undo.append((table, key, table.get(key)))
            _put(table, key, value)

        try:
            for record in records:
                kinds[type(record)](record, put)
        except Conflict:
            for table, key, value in reversed(undo):
                _put(table, key, value)
            raise

    def _step(self, step, put):
        new, stored = step.new, self.entries.get(step.new.id)
        has_line = step.change.reason is not None
        if has_line and new.version != (stored.version if stored else 0) + 1:
            raise Conflict("that version has a successor")
        if stored:
            new = stored._replace(
                **{name: getattr(new, name) for name in (*_EVERY_STEP, *step.change.updates)}
            )
        held, holds = stored is not None and stored.holds_scopes, new.holds_scopes
        for scope in new.command.scopes if held != holds else ():
            if holds and scope in self._holders:
                raise Conflict("the scope has a holder")
            put(self._holders, scope, new.id if holds else None)
        if stored is None or stored.result != new.result:
            self._claim(stored, new, step.change.owns_result, put)
        for code in () if stored else new.command.codes:
            put(self.naming, code, (*self.naming.get(code, ()), new.id))
        put(self.entries, new.id, new)
        if has_line:
            put(self.steps, new.id, [*self.steps.get(new.id, ()), step])

    def _claim(self, stored, new, owns_result, put):
        if stored and self.owners.get(_made(stored)) == new.id:
            put(self.owners, _made(stored), None)
        if owns_result and (made := _made(new)):
            if made in self.owners:
                raise Conflict("the code belongs to another entry")
            put(self.owners, made, new.id)

    def _note(self, note, put):
        if entry := self.entries.get(note.entry_id):
            put(self.entries, entry.id, entry._replace(**{note.name: note.value}))

    def _waiting(self, waiting, put):
        if waiting.entry_id not in self.entries:
            raise Conflict("there is no such entry")
        key, tried = (waiting.entry_id, waiting.tried.identity), waiting.tried
        put(self.tries, key, Try(tried.identity, self.tries.get(key, tried).first_at, tried.last_at))

    def _lockout(self, step, put):
        if (stored := self.lockouts.get(step.lockout.id)) is None or stored.released_at is None:
            put(self.lockouts, step.lockout.id, step.lockout)

    def _spent(self, spent, put):
        identity, first_at, last_at = spent.tried
        for key, tried in list(self.tries.items()):
            if tried.identity == identity and first_at <= tried.last_at <= last_at:
                put(self.tries, key, None)


def _put(table, key, value):
    if value is None:
        table.pop(key, None)
    else:
        table[key] = value


def _made(entry):
    return entry.result and entry.command.made(entry.result)


class MemoryDatabase:
    """What instances share. It is part of the world, so a commit goes on when its sender has crashed."""

    def __init__(self, delay=lambda: 0.001):
        self.tables = Tables()
        self.epoch = 0
        self.is_up = True
        self.delay = delay
        """Gives the seconds of one way to or from it."""
        self.commit_delay = 0
        self.misreports = 0
        """So many of the next commits succeed, and are reported as failed."""
        self.on_commit = lambda records: None
        self.posts, self.listeners = 0, []

    def announce(self):
        """Tell the instances that one of them has left something for another."""
        self.posts += 1
        while self.listeners:
            resolve(self.listeners.pop())

    def require_up(self):
        if not self.is_up:
            raise LedgerUnavailable("the database is down")

    def commit(self, epoch, writes):
        """One transaction. Returns each write's error, or None."""
        if not self.is_up or epoch != self.epoch:
            why = "another instance has taken over" if self.is_up else "the database is down"
            return [LedgerUnavailable(why)] * len(writes)
        errors = []
        for records in writes:
            try:
                self.tables.commit(records)
            except Conflict as conflict:
                errors.append(conflict)
            else:
                errors.append(None)
                self.on_commit(records)
        if self.misreports:
            self.misreports -= 1
            return [LedgerUnavailable("the connection to the database broke")] * len(writes)
        return errors
