"""`LedgerState`: all that a decision needs, in memory."""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product

from policies.actions import ACTIONS, UNMAKES
from policies.call import Call
from policies.command import Command
from policies.drives import Drives
from policies.entry import Entry
from policies.index import Index
from policies.judgement import Judgement
from policies.lockouts import Lockouts
from policies.robots import named_by
from policies.states import TOOK_EFFECT, State
from policies.timing import MAX_WAIT, Timing
from policies.tries import FirstTries

_MAKER_OF = {unmaker: maker for maker, unmakers in UNMAKES.items() for unmaker in unmakers}
_STOP_MEMORY = 2 * MAX_WAIT
"""Longer than any call lasts. A call finds older stops in the store when it arrives."""


@dataclass(slots=True)
class PastLooks:
    """What the earlier looks at one entry found."""

    negative: Judgement | None = None
    """The finding of the last quiet look, if that was "no effect" or "partial"."""
    negative_at: float = 0
    said: tuple[str | None, str | None] | None = None
    """The last step recorded. History gets a look only when it says something new."""
    failed_at: float = -math.inf
    """When a look's reads last failed."""
    saw_rest: bool = False
    """The last look saw that the equipment was not doing what the command asks for."""
    follow_ups: int = 0
    """How many follow-up stops its looks have led to since they last saw that."""


@dataclass(slots=True)
class PlatformState:
    """What the `time` query has shown of the platform."""

    refuses_all: bool = False
    is_suspect: bool = False
    """It has refused something since it last answered that query."""
    watched_since: float = 0
    """When this instance last took the ledger over."""
    answered_at: float | None = None
    """When the last probe for quiet was answered; None if it was not."""
    answering: dict[str, float] = field(default_factory=dict)
    """For each pending entry, the seconds of `settle` that have been counted."""


class LedgerState:
    """The entries, holds, queues, first tries, stops, lockouts and drives that decisions need.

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
        self.has_left: dict[str, float] = {}
        """When each of those left, and each whose answer is not recorded yet."""
        self.platform = PlatformState()
        self.drives = Drives()
        self.unrecorded = 0
        """How many outcomes are waiting for the store to return."""
        self._stops: dict[tuple[str, int], tuple[Entry, float]] = {}
        """By target and camera unit, the latest stop, recorded or not, and when it was last of use."""
        self._pins: dict[int, None] = {}
        self._tick = 0
        self.clear()

    def clear(self) -> None:
        """Forget what came from the store. What only this process knows stays."""
        self.looks: dict[str, PastLooks] = {}
        self.lockouts = Lockouts()
        self.uncommitted: set[str] = set()
        """The ids of the entries whose first or next step is being committed."""
        self._entries: dict[str, Entry] = {}
        self._filed: dict[str, tuple[list[Hashable], int]] = {}
        """For each entry, its names in the index, and the tick at which it was last put."""
        self._index: Index[str] = Index()
        self._newest: dict[str, float] = {}
        """By target, the latest first try. It spares most calls a search."""

    def put(self, entry: Entry, now: float) -> None:
        """Take in an entry's latest version, whether it is a new step or was read after a restart."""
        before, _ = self._filed.get(entry.id, ((), 0))
        if (names := _names_of(entry)) != before:
            self._index.remove(entry.id, before)  # By id: a hold is freed however it came to be taken.
            self._index.add(entry.id, names)
        self._entries[entry.id], self._filed[entry.id] = entry, (names, self._tick)
        for target in entry.command.targets:
            self._newest[target] = max(entry.first_try_at, self._newest.get(target, 0))
        if entry.command.is_stop:
            self.note_stop(entry, now)

    def recall(self, entries: Iterable[Entry], now: float) -> None:
        """Take in entries from the store. A version that is here already is at least as new."""
        for entry in entries:
            if (known := self._entries.get(entry.id)) and not known.command.is_stop:
                self._filed[entry.id] = self._filed[entry.id][0], self._tick
            else:
                self.put(known or entry, now)

    def note_stop(self, stop: Entry, now: float) -> None:
        self.drives.note_stop(stop, named_by(stop.command), now)
        for target in stop.command.targets:
            known, _ = self._stops.get(name := (target, stop.command.unit), (stop, now))
            self._stops[name] = known if known.first_try_at > stop.first_try_at else stop, now

    def pin(self) -> int:
        """Keep every entry that is put or recalled from now on, until `unpin` is given the result."""
        self._tick += 1
        self._pins[self._tick] = None
        return self._tick

    def unpin(self, pin: int) -> None:
        self._pins.pop(pin, None)

    def forget(self, now: float) -> None:
        """Drop what no decision can need without recalling it."""
        pinned_from = next(iter(self._pins), self._tick + 1)
        owing: dict[str, str] = {}  # What follows an entry that may come to owe a stop bears on that stop.
        for entry in self:
            for target in entry.command.targets if self._may_owe(entry, now) else ():
                owing[target] = min(entry.id, owing.get(target, entry.id))
        for entry in self:
            _, tick = self._filed[entry.id]
            follows = any(owing.get(target, entry.id) < entry.id for target in entry.command.targets)
            if tick < pinned_from and not follows and not self.is_current(entry, now):
                self.drop(entry.id)
        self._newest = {target: at for target, at in self._newest.items() if target in self._index}
        if not self.unrecorded:
            self._stops = {name: stop for name, stop in self._stops.items() if now - stop[1] < _STOP_MEMORY}

    def drop(self, entry_id: str) -> None:
        self._index.remove(entry_id, self._filed.pop(entry_id)[0])
        del self._entries[entry_id]
        self.looks.pop(entry_id, None)

    def is_current(self, entry: Entry, now: float) -> bool:
        """Whether the gateway has work left with it, or it could be repeated by mistake."""
        if entry.is_live or entry.is_just_quiet(now, self.timing.settle):
            return True
        if entry.command.action in UNMAKES["issue"] and not entry.is_quiet(now):
            return True  # Without it, the run that it ended would seem about to begin, and withhold a stop.
        recent = now - max(entry.changed_at, entry.tried_at) <= self.timing.repeat_window
        return recent and (_guards(entry) or entry.command.action == "resume")

    def _may_owe(self, entry: Entry, now: float) -> bool:
        """Whether it owes a stop, or a look or a late reply could make it owe one."""
        may_act = entry.may_yet_show(now, self.timing.settle)
        return may_act or entry.stop_due is not None or entry.id in self.has_left

    @property
    def is_empty(self) -> bool:
        return not (self._entries or self._stops or len(self.tries) or self.drives.by_id)

    def __iter__(self) -> Iterator[Entry]:
        return iter(list(self._entries.values()))

    def get(self, entry_id: str | None) -> Entry | None:
        return self._entries.get(entry_id or "")

    def _find(self, names: Iterable[Hashable]) -> list[Entry]:
        """Oldest first."""
        ids = self._index.under(names)
        return [self._entries[entry_id] for entry_id in sorted(ids)] if ids else []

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
        return [e for e in self._find([("twin", command.likeness)]) if e.command.is_twin_of(command)]

    def on_targets(self, targets: Iterable[str]) -> list[Entry]:
        return self._find(targets)

    def tried_after(self, command: Command, at: float) -> list[Entry]:
        """The entries on its targets that were first tried after that time."""
        if all(self._newest.get(target, 0) <= at for target in command.targets):
            return []
        return [entry for entry in self._find(command.targets) if entry.first_try_at > at]

    def open_on(self, command: Command) -> list[Entry]:
        """The entries on its targets that are unresolved, or that still hold their scopes."""
        return self._find(product(["open"], command.targets))

    def starts_on(self, command: Command) -> list[Entry]:
        """The entries on its targets that set something going."""
        return self._find(product(["start"], command.targets))

    def pending(self) -> list[Entry]:
        """The entries that the platform may still act on."""
        return self._find(["pending"])

    def run_starts(self) -> list[Entry]:
        """The recent issues and resumes of the whole site."""
        return self._find(["run start"])

    def suspending(self) -> list[Entry]:
        """The entries that keep a confirmer from saying `not_applied`."""
        return self._find(["suspends clearing"])

    def holders(self, command: Command) -> list[Entry]:
        return self._find(product(["hold"], command.scopes))

    def makers_of(self, target: str) -> list[Entry]:
        return self._find([("made", target)])

    def unmakers(self, maker: Command) -> list[Entry]:
        """For an issue, the stops and cancels of any run; for a create, the deletes."""
        return self._find([("unmakes", maker.action)])

    def left_at(self, entry: Entry) -> float | None:
        """When its first byte left, if that is known. The entry itself says so only once it has an outcome."""
        return entry.sent_at or self.has_left.get(entry.id)

    def last_stops(self, command: Command) -> list[Entry]:
        """The latest stop on each of its targets that has one."""
        names = product(command.targets, [command.unit])
        return [self._stops[name][0] for name in names if name in self._stops]


def _names_of(entry: Entry) -> list[Hashable]:
    command = entry.command
    names: list[Hashable] = [*command.targets]
    if entry.holds_scopes:
        names += product(["open"], command.targets)
        names += product(["hold"], command.scopes)
    if ACTIONS[command.action].halted_by:
        names += product(["start"], command.targets)
    if entry.is_pending:
        names.append("pending")
    if command.action in ("issue", "resume"):
        names.append("run start")
    if entry.suspends_clearing:
        names.append("suspends clearing")
    if entry.is_unresolved or entry.watch_until or _guards(entry):
        names.append(("twin", command.likeness))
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
    if refused and (entry.repeated_by or (entry.key and not entry.is_refused)):
        return False  # An outage makes these by the thousand, and a retry finds them by their key.
    return not entry.answered or (entry.command.makes and entry.state in TOOK_EFFECT)
