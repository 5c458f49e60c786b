"""A ledger entry, and a change to one. Times are seconds since the Unix epoch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, TypedDict

from policies.command import Command
from policies.states import NO_EFFECT, TOOK_EFFECT, UNRESOLVED, State, check_transition

GATEWAY = "gateway"
PLATFORM = "platform"


def say(sentence: str) -> str:
    """Marks a sentence of the history, so that the console's catalogue can translate it."""
    return sentence


class Alert(StrEnum):
    REPLY_DIFFERS = "reply_differs"
    LATE_EFFECT = "late_effect"
    MAY_FOLLOW_STOP = "may_follow_stop"
    CONFIRMER = "confirmer"
    STOP_AFTER_FAILED = "stop_after_failed"


class Envelope(TypedDict):
    """The fields of a platform reply that a retry is answered with."""

    success: bool
    code: int | None
    msg: str | None
    data: str | None


class Entry(NamedTuple):
    """One command in the ledger. The store's columns and the API's views follow from these fields.

    It is a tuple, because a command makes several versions and a frozen dataclass is slow to build.
    """

    id: str
    command: Command
    caller: str
    key: str | None
    request_id: str
    created_at: float
    first_try_at: float
    """When its caller first asked for it, through any number of retries."""
    tried_at: float
    """When its caller last asked for it."""
    changed_at: float
    """When it entered its state."""
    changed_by: str
    state: State = State.SENDING
    version: int = 1
    """The number of steps in its history."""
    code: str | None = None
    """Why it became unknown or failed."""
    ended_at: float | None = None
    """When the connection to the platform ended, or must have."""
    platform_status: int | None = None
    reply: Envelope | None = None
    result: str | None = None
    items: Mapping[str, str] | None = None
    baseline: Any = None
    answered: bool = False
    """Its caller has had a definite answer."""
    repeat_of: str | None = None
    repeated_by: str | None = None
    not_after: float | None = None
    stop_after: float | None = None
    """Seconds after which the caller wants this camera start stopped."""
    stop_due: float | None = None
    """When that stop is to go out; None once it has, or is not needed."""
    watch_until: float | None = None
    """A settled entry is still looked at until then."""
    traceparent: str | None = None

    @property
    def acknowledged(self) -> bool:
        return self.reply is not None and self.reply["success"]

    @property
    def is_unresolved(self) -> bool:
        return self.state in UNRESOLVED

    @property
    def took_effect(self) -> bool:
        return self.state in TOOK_EFFECT

    @property
    def may_have_acted(self) -> bool:
        return self.state not in NO_EFFECT and self.code != "SUPERSEDED"

    def is_quiet(self, now: float, settle: float) -> bool:
        """Whether it is too late for the platform to act on it, or for a read to miss that it did."""
        return self.ended_at is not None and now >= self.ended_at + settle

    def after(self, change: "Change", now: float) -> "Entry":
        check_transition(self.state, change.state)
        updates = {**change.updates, "version": self.version + 1}
        if change.state is not self.state:
            updates |= {"state": change.state, "changed_at": now, "changed_by": change.by}
        return self._replace(**updates)


@dataclass(frozen=True, slots=True)
class Change:
    """One step of history: who did what to an entry, why, and on what evidence."""

    state: State
    by: str
    """`gateway`, `platform`, `caller:NAME`, `confirmer:NAME` or `operator:NAME`."""
    reason: str
    detail: str | None = None
    """What goes with the reason untranslated: an operator's note, an error's name, another entry's id."""
    evidence: Mapping[str, Any] | None = None
    alert: Alert | None = None
    updates: Mapping[str, Any] = field(default_factory=dict)
    """Other fields of the entry that change with it."""
    owns_result: bool = True
    """False if it gives the entry a code that another entry has."""
