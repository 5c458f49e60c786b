"""The entries that decisions depend on, kept in memory so that a decision is one uninterrupted step."""

from collections.abc import Iterable, Iterator

from policies.command import Command
from policies.entry import Entry
from policies.states import TOOK_EFFECT, UNRESOLVED, State


class _Index:
    def __init__(self) -> None:
        self._ids: dict[str, set[str]] = {}

    def mark(self, names: Iterable[str], entry_id: str, present: bool) -> None:
        for name in names:
            if present:
                self._ids.setdefault(name, set()).add(entry_id)
            elif ids := self._ids.get(name):
                ids.discard(entry_id)
                if not ids:
                    del self._ids[name]

    def ids(self, names: Iterable[str]) -> list[str]:
        return sorted({entry_id for name in names for entry_id in self._ids.get(name, ())})


class Live:
    """Only the active instance writes, so this is exact. The database's constraints are the second line."""

    def __init__(self, repeat_window: float) -> None:
        self._window = repeat_window
        self._entries: dict[str, Entry] = {}
        self._by_key: dict[tuple[str, str], str] = {}
        self._by_fingerprint = _Index()
        self._unresolved_by_target = _Index()

    def __iter__(self) -> Iterator[Entry]:
        return iter(list(self._entries.values()))

    def get(self, entry_id: str) -> Entry | None:
        return self._entries.get(entry_id)

    def by_key(self, caller: str, key: str) -> Entry | None:
        return self._entries.get(self._by_key.get((caller, key), ""))

    def twins(self, command: Command) -> list[Entry]:
        return [self._entries[entry_id] for entry_id in self._by_fingerprint.ids([command.fingerprint])]

    def unresolved_on(self, command: Command) -> list[Entry]:
        return [self._entries[entry_id] for entry_id in self._unresolved_by_target.ids(command.targets)]

    def holder(self, command: Command) -> Entry | None:
        """Of a batch's holders, one in doubt comes before one that is only being sent."""
        scopes = set(command.scopes)
        holders = (
            entry for entry in self.unresolved_on(command) if not scopes.isdisjoint(entry.command.scopes)
        )
        return min(holders, key=lambda entry: entry.state is State.SENDING, default=None)

    def put(self, entry: Entry, now: float) -> None:
        """Keep this version of the entry, or forget the entry if no decision can need it any more."""
        keep = self._matters(entry, now)
        if keep:
            self._entries[entry.id] = entry
        else:
            self._entries.pop(entry.id, None)
        self._by_fingerprint.mark([entry.command.fingerprint], entry.id, keep)
        self._unresolved_by_target.mark(entry.command.targets, entry.id, entry.state in UNRESOLVED)
        if entry.key:
            name = (entry.caller, entry.key)
            if keep and entry.repeated_by is None:
                self._by_key[name] = max(entry.id, self._by_key.get(name, ""))
            elif self._by_key.get(name) == entry.id:
                del self._by_key[name]

    def sweep(self, now: float) -> None:
        for entry in self:
            if not self._matters(entry, now):
                self.put(entry, now)

    def _matters(self, entry: Entry, now: float) -> bool:
        if entry.state in UNRESOLVED or entry.stop_due is not None or (entry.watch_until or 0) > now:
            return True
        if now - max(entry.changed_at, entry.tried_at) > self._window:
            return False
        if entry.state in (State.NOT_SENT, State.REJECTED) and (
            entry.repeated_by or (entry.key and not entry.reply)
        ):
            return False  # An outage makes these by the thousand, and a retry finds them by their key.
        return not entry.answered or (entry.command.makes and entry.state in TOOK_EFFECT)
