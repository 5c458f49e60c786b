"""An entry's history as a report reads it, and what that says of its doubt."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from policies.entry import Alert
from policies.states import IN_DOUBT, State


class Sent(NamedTuple):
    """The fields of an entry that a report counts and times. A whole entry is ten times slower to read."""

    id: str
    operation: str
    action: str
    caller: str
    state: str
    code: str | None
    created_at: float
    sent_at: float
    """Its first byte; where that is not recorded, as in format 0001, the slightly earlier `created_at`."""
    ended_at: float | None
    quiet_at: float | None
    replied: bool


class Line(NamedTuple):
    """One step of a history."""

    at: float
    state: str
    by: str
    reason: str
    detail: str | None = None
    alert: str | None = None
    has_evidence: bool = False

    @property
    def is_look(self) -> bool:
        return self.by.startswith("confirmer:")

    @property
    def is_persons(self) -> bool:
        return self.by.startswith("operator:")

    @property
    def has_note(self) -> bool:
        """Whether `detail` is a person's own words. In an opening step it is the gateway's."""
        return self.is_persons and bool(self.detail) and self.state != State.SENDING


class Doubt(NamedTuple):
    """What became of an entry that was in doubt, once or several times."""

    settled_by: str | None
    """Who ended its last doubt. A reply that comes after that settles nothing. None while it is in doubt."""
    seconds: float
    """All the time that it has been in doubt."""
    overturned: list[str]
    """Who had settled it in a way that did not stand."""


def with_moves(history: Sequence[Line]) -> Iterator[tuple[Line, bool]]:
    """Each step, and whether it changed the state."""
    state: str = State.SENDING
    for line in history:
        yield line, line.state != state
        state = line.state


def doubt_of(history: Sequence[Line], now: float) -> Doubt | None:
    """None for an entry that was never in doubt."""
    spells, overturned = [], []
    since = settled_by = standing = None
    for line, is_move in with_moves(history):
        is_doubt = line.state in IN_DOUBT
        if standing and is_move and (is_doubt or line.alert in (Alert.REPLY_DIFFERS, Alert.LATE_EFFECT)):
            overturned.append(standing)
            standing = None
        if is_doubt and since is None:
            since, settled_by = line.at, None
        elif not is_doubt and since is not None:
            spells.append(line.at - since)
            since, settled_by, standing = None, line.by, line.by
    if since is not None:
        spells.append(max(now - since, 0))
    return Doubt(settled_by, sum(spells), overturned) if spells else None
