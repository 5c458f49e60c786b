"""When each intent was first tried. A command is as old as its first try, even if that was turned away."""

from collections import OrderedDict
from typing import NamedTuple

from policies.command import Command
from policies.index import Index

KEYED_LIFE = 24 * 3600
"""Seconds for which the first try of a key is remembered."""
MAX_TRIES = 50_000
MAX_POSTED = 1000
"""The most tries that an instance writes to the store, or reads from it, in a second."""


class Identity(NamedTuple):
    """What the tries of one intent have in common."""

    caller: str
    name: str
    """`key:` and the key; without one, `twin:` and the command's fingerprint."""

    @property
    def is_keyed(self) -> bool:
        return self.name.startswith("key:")

    @property
    def end(self) -> "Identity":
        """The name under which the last definite answer to a twin is kept, as if it were a try."""
        return Identity(self.caller, f"end:{self.name}")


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
        self._by_target: Index[Identity] = Index()
        self._unposted: dict[Identity, None] = {}

    def add(self, tried: Try) -> float:
        """Count a try, and return when its intent was first tried."""
        identity, first, last = tried
        life = KEYED_LIFE if identity.is_keyed else self._window
        if (known := self._tries.pop(identity, None)) and first - known.last_at <= life:
            tried = Try(identity, min(first, known.first_at), max(last, known.last_at))
        self._tries[identity] = tried
        if len(self._tries) > MAX_TRIES:
            self.forget(next(iter(self._tries)))
        return tried.first_at

    def __len__(self) -> int:
        return len(self._tries)

    def get(self, identity: Identity) -> Try | None:
        return self._tries.get(identity)

    def restart(self, identity: Identity, at: float) -> None:
        """Leave out an intent's tries before that time, which belonged to one that has ended."""
        if known := self._tries.get(identity):
            self._tries[identity] = known._replace(first_at=max(at, known.first_at))

    def end(self, identity: Identity, *, is_recorded: bool) -> Try | None:
        """End an intent's tries. Returns those of a twin if the store may have them, which a restart would revive.

        A key's go on until it has an entry, since a definite answer may yet be lost on its way.
        """
        tried = self._tries.get(identity)
        may_be_stored = tried is not None and (
            tried.first_at < tried.last_at or identity not in self._unrecorded
        )
        if is_recorded or not identity.is_keyed:
            self.forget(identity)
        return tried if may_be_stored and not identity.is_keyed else None

    def answered(self, identity: Identity, at: float) -> None:
        """Note a twin's definite answer that no entry shows, for the instances that remember an earlier try."""
        self.add(Try(identity.end, at, at))
        self.unrecorded(identity.end, ())
        self._unposted[identity.end] = None

    def ended_at(self, identity: Identity) -> float:
        """When the last such call came; 0 if none is known."""
        return end.last_at if (end := self._tries.get(identity.end)) else 0

    def forget(self, identity: Identity) -> None:
        self._tries.pop(identity, None)
        self.recorded(identity)

    def unrecorded(self, identity: Identity, targets: tuple[str, ...]) -> None:
        self.recorded(identity)
        self._unrecorded[identity] = targets
        self._by_target.add(identity, targets)

    def recorded(self, identity: Identity) -> None:
        self._by_target.remove(identity, self._unrecorded.pop(identity, ()))

    def turned_away(self, identity: Identity) -> bool:
        """Note a try that got no entry. Returns whether it is to be posted: a twin's tries end unnoticed."""
        if identity in self._unrecorded and identity.is_keyed:
            self._unposted[identity] = None
        return identity in self._unposted

    def unposted(self) -> list[Try]:
        """The newest of those that the store does not know of, which other instances must learn of."""
        self._unposted = dict.fromkeys(
            [name for name in self._unposted if name in self._unrecorded][-MAX_POSTED:]
        )
        return [self._tries[identity] for identity in self._unposted]

    def overtaken_by(self, command: Command, first_try_at: float) -> list[Try]:
        """The older tries to commit with a stop or a command, so that it outranks them after a restart too."""
        tries = (self._tries[identity] for identity in self._by_target.under(command.targets))
        return [tried for tried in tries if tried.first_at < first_try_at]
