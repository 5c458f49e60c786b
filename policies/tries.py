"""When each intent was first tried. A command is as old as its first try, even if that was turned away."""

from collections import OrderedDict
from typing import NamedTuple

from policies.command import Command

KEYED_LIFE = 24 * 3600
"""Seconds for which the first try of a key is remembered."""
MAX_TRIES = 50_000


class Identity(NamedTuple):
    """What the tries of one intent have in common."""

    caller: str
    name: str
    """`key:` and the key; without one, `twin:` and the command's fingerprint."""


class Try(NamedTuple):
    """The span of an intent's tries."""

    identity: Identity
    first_at: float
    last_at: float


class FirstTries:
    """The intents that have no entry yet and no definite answer. Part of `LedgerState`."""

    def __init__(self, repeat_window: float) -> None:
        self._window = repeat_window
        self._tries: OrderedDict[Identity, Try] = OrderedDict()
        self._unrecorded: dict[Identity, tuple[str, ...]] = {}
        """The targets of those that the store does not know of."""

    def add(self, tried: Try) -> float:
        """Count a try, and return when its intent was first tried."""
        identity, first, last = tried
        life = KEYED_LIFE if identity.name.startswith("key:") else self._window
        if (known := self._tries.pop(identity, None)) and first - known.last_at <= life:
            tried = Try(identity, min(first, known.first_at), max(last, known.last_at))
        self._tries[identity] = tried
        if len(self._tries) > MAX_TRIES:
            self.forget(next(iter(self._tries)))
        return tried.first_at

    def answered(self, identity: Identity) -> None:
        """A definite answer ends the tries of a twin. A key's go on, since that answer may yet be lost."""
        if not identity.name.startswith("key:"):
            self.forget(identity)

    def forget(self, identity: Identity) -> None:
        self._tries.pop(identity, None)
        self._unrecorded.pop(identity, None)

    def unrecorded(self, identity: Identity, command: Command) -> None:
        if identity in self._tries:
            self._unrecorded[identity] = command.targets

    def overtaken_by(self, stop: Command) -> list[Try]:
        """The tries to commit with a stop, so that it outranks them after a restart too."""
        targets = set(stop.targets)
        return [self._tries[name] for name, own in self._unrecorded.items() if not targets.isdisjoint(own)]

    def recorded(self, identity: Identity) -> None:
        self._unrecorded.pop(identity, None)
