"""`LedgerState`: all that a decision needs, in memory."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from policies.actions import UNMAKES
from policies.call import Call
from policies.command import Command
from policies.entry import Entry
from policies.judgement import Judgement
from policies.states import TOOK_EFFECT, UNRESOLVED, State
from policies.timing import MAX_WAIT, Timing
from policies.tries import FirstTries

T = TypeVar("T")

_MAKER_OF = {unmaker: maker for maker, unmakers in UNMAKES.items() for unmaker in unmakers}
_STOP_MEMORY = 2 * MAX_WAIT
"""Longer than any call lasts. A call finds older stops in the store when it arrives."""


class Index(Generic[T]):
    """Things filed under names, each name's in the order of filing."""

    def __init__(self) -> None:
        self._filed: dict[Hashable, dict[T, None]] = {}

    def add(self, thing: T, names: Iterable[Hashable]) -> None:
        for name in names:
            self._filed.setdefault(name, {})[thing] = None

    def remove(self, thing: T, names: Iterable[Hashable]) -> None:
        for name in names:
            if (filed := self._filed.get(name)) is not None:
                filed.pop(thing, None)
                if not filed:
                    del self._filed[name]

    def under(self, names: Iterable[Hashable]) -> list[T]:
        return list({thing: None for name in names for thing in self._filed.get(name, ())})

    def is_first(self, thing: T, names: Iterable[Hashable]) -> bool:
        return all(next(iter(self._filed.get(name, ())), thing) == thing for name in names)


@dataclass(slots=True)
class PastLooks:
    """What the earlier looks at one entry found."""

    negative: Judgement | None = None
    """The finding of the last quiet look, if that was "no effect" or "partial"."""
    negative_at: float = 0
    said: tuple[str, str | None] | None = None
    """The last step recorded. History gets a look only when it says something new."""


class LedgerState:
    """The entries, holds, queues, first tries and stops that decisions need.

    It is exact, since only the active instance writes, and so a decision is one uninterrupted step. Old
    entries are dropped, and recalled from the store by the call or look that needs them.
    """

    def __init__(self, timing: Timing) -> None:
        self.timing = timing
        self.tries = FirstTries(timing.repeat_window)
        self.queues: Index[Call] = Index()
        """By scope, the calls that want it, in order of arrival."""
        self.on_wire: Index[str] = Index()
        """By target, the ids of the entries that the platform has been sent and has not answered."""
        self.unrecorded = 0
        """How many outcomes are waiting for the store to return."""
        self._stops: dict[str, tuple[Entry, float]] = {}
        """By target, the latest stop, recorded or not, and when it was last of use."""
        self._pins: dict[int, None] = {}
        self._tick = 0
        self.clear()

    def clear(self) -> None:
        """Forget what came from the store. What only this process knows stays."""
        self.looks: dict[str, PastLooks] = {}
        self.uncommitted: set[str] = set()
        """The ids of the entries whose first or next step is being committed."""
        self._entries: dict[str, Entry] = {}
        self._filed: dict[str, tuple[list[Hashable], int]] = {}
        """For each entry, its names in the index, and the tick at which it was last put."""
        self._index: Index[str] = Index()

    def put(self, entry: Entry, now: float) -> None:
        """Take in an entry's latest version, whether it is a new step or was read after a restart."""
        before, _ = self._filed.get(entry.id, ((), 0))
        if (names := _names_of(entry)) != before:
            self._index.remove(entry.id, before)  # By id: a hold is freed however it came to be taken.
            self._index.add(entry.id, names)
        self._entries[entry.id], self._filed[entry.id] = entry, (names, self._tick)
        if entry.command.is_stop:
            self.note_stop(entry, now)

    def recall(self, entries: Iterable[Entry], now: float) -> None:
        """Take in entries from the store. A version that is here already is at least as new."""
        for entry in entries:
            self.put(self._entries.get(entry.id, entry), now)

    def note_stop(self, stop: Entry, now: float) -> None:
        for target in stop.command.targets:
            known, _ = self._stops.get(target, (stop, now))
            self._stops[target] = known if known.id > stop.id else stop, now

    def pin(self) -> int:
        """Keep every entry that is put or recalled from now on, until `unpin` is given the result."""
        self._tick += 1
        self._pins[self._tick] = None
        return self._tick

    def unpin(self, pin: int) -> None:
        del self._pins[pin]

    def forget(self, now: float) -> None:
        """Drop what no decision can need without recalling it."""
        pinned_from = next(iter(self._pins), self._tick + 1)
        for entry in self:
            names, tick = self._filed[entry.id]
            if tick < pinned_from and not self.is_current(entry, now) and not self._follows_owed(entry):
                self._index.remove(entry.id, names)
                del self._entries[entry.id], self._filed[entry.id]
                self.looks.pop(entry.id, None)
        if not self.unrecorded:
            self._stops = {name: stop for name, stop in self._stops.items() if now - stop[1] < _STOP_MEMORY}

    def is_current(self, entry: Entry, now: float) -> bool:
        """Whether it is open, owes a stop, is watched, or could be repeated by mistake."""
        if entry.state in UNRESOLVED or entry.stop_due is not None or (entry.watch_until or 0) > now:
            return True
        return now - max(entry.changed_at, entry.tried_at) <= self.timing.repeat_window and _guards(entry)

    def _follows_owed(self, entry: Entry) -> bool:
        owed = self._find(("owed", target) for target in entry.command.targets)
        return any(start.id < entry.id and start.command.same_unit(entry.command) for start in owed)

    def __iter__(self) -> Iterator[Entry]:
        return iter(list(self._entries.values()))

    def get(self, entry_id: str | None) -> Entry | None:
        return self._entries.get(entry_id or "")

    def _find(self, names: Iterable[Hashable]) -> list[Entry]:
        """Oldest first."""
        return [self._entries[entry_id] for entry_id in sorted(self._index.under(names))]

    def by_key(self, caller: str, key: str) -> Entry | None:
        """The newest."""
        return next(reversed(self._find([("key", caller, key)])), None)

    def chain(self, entry: Entry | None) -> list[Entry]:
        """An entry, its repeat, that one's repeat, and so on."""
        chain = []
        while entry:
            chain.append(entry)
            entry = self.get(entry.repeated_by)
        return chain

    def twins(self, command: Command) -> list[Entry]:
        """Those that a call could be retrying without a key, or repeating by mistake."""
        return self._find([("twin", command.fingerprint)])

    def on_targets(self, targets: Iterable[str]) -> list[Entry]:
        return self._find(targets)

    def unresolved_on(self, command: Command) -> list[Entry]:
        return self._find(("open", target) for target in command.targets)

    def holders(self, command: Command) -> list[Entry]:
        return self._find(("hold", scope) for scope in command.scopes)

    def makers_of(self, target: str) -> list[Entry]:
        return self._find([("made", target)])

    def unmakers(self, maker: Command) -> list[Entry]:
        """For an issue, the stops and cancels of any run; for a create, the deletes."""
        return self._find([("unmakes", maker.action)])

    def last_stops(self, command: Command) -> list[Entry]:
        """The latest stop on each of its targets that has one."""
        return [self._stops[target][0] for target in command.targets if target in self._stops]


def _names_of(entry: Entry) -> list[Hashable]:
    command = entry.command
    names: list[Hashable] = [*command.targets]
    if entry.state in UNRESOLVED:
        names += [("open", target) for target in command.targets]
        names += [("hold", scope) for scope in command.scopes]
    if entry.stop_due is not None:
        names += [("owed", target) for target in command.targets]
    if entry.state in UNRESOLVED or entry.watch_until or _guards(entry):
        names.append(("twin", command.fingerprint))
    if entry.key:
        names.append(("key", entry.caller, entry.key))
    if entry.result:
        names.append(("made", command.made(entry.result)))
    if command.action in _MAKER_OF:
        names.append(("unmakes", _MAKER_OF[command.action]))
    return names


def _guards(entry: Entry) -> bool:
    """Whether a settled entry bears on its twins for `repeat_window`."""
    refused = entry.state in (State.NOT_SENT, State.REJECTED)
    if refused and (entry.repeated_by or (entry.key and not entry.reply)):
        return False  # An outage makes these by the thousand, and a retry finds them by their key.
    return not entry.answered or (entry.command.makes and entry.state in TOOK_EFFECT)
