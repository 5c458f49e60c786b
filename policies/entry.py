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
    STOP_FAILED = "stop_failed"
    CLEARING_SUSPENDED = "clearing_suspended"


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
    sent_at: float | None = None
    """When its first byte left, if that is known."""
    ended_at: float | None = None
    """When the connection to the platform ended, or must have."""
    over_at: float | None = None
    """From when the platform could no longer act on it: its reply, its effect being found, or quiet."""
    quiet_at: float | None = None
    """From when, besides, no read can miss what it did."""
    held: bool = False
    """It was called moot before it was quiet, and keeps its scopes until then."""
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
    """Seconds after which the caller wants this camera start, or a drive's step, stopped."""
    stop_due: float | None = None
    """When the stop that it owes is to go out; None if it owes none."""
    owed_key: str | None = None
    """The key of the last follow-up stop that it came to owe."""
    watch_until: float | None = None
    """A settled entry is still looked at, until a look after that time is conclusive."""
    watch_over: bool = False
    """Its watch has ended, so that anything new is more likely someone else's."""
    client_errors: int = 0
    """How many earlier entries of its chain met a 4xx and had no effect."""
    suspends_clearing: bool = False
    """Its confirmer missed its accepted effect, so that confirmer may not say `not_applied`."""
    traceparent: str | None = None
    drive: str | None = None
    """The id of the drive that it is a step or a stop of."""

    @property
    def is_step(self) -> bool:
        """Whether it is a drive's call other than a stop, which is never repeated and never left in doubt."""
        return self.drive is not None and not self.command.is_stop

    @property
    def owes_after_silence(self) -> bool:
        """Whether the stop that it owes is the one for a step that no other follows, and no follow-up."""
        return self.is_step and self.owed_key is None

    @property
    def owes_timed_stop(self) -> bool:
        """Whether the stop that it owes is for its `stop_after`, and so neither itself nor a follow-up."""
        return self.owed_key is None and not self.command.is_stop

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

    @property
    def may_have_moved(self) -> bool:
        """The same, or it is refused motion: a failure can follow the work, and no look rules that out."""
        return self.may_have_acted or (self.state is State.REJECTED and self.command.moves_equipment)

    @property
    def holds_scopes(self) -> bool:
        return self.state in UNRESOLVED or self.held

    @property
    def is_pending(self) -> bool:
        """Whether the platform may still act on it."""
        return self.over_at is None

    @property
    def is_live(self) -> bool:
        """Whether the gateway has work left with it, however old it is."""
        awaited = self.stop_due is not None or self.watch_until is not None
        return self.is_unresolved or self.is_pending or awaited or self.suspends_clearing

    @property
    def is_presumed_idle(self) -> bool:
        """Whether it is taken to have done nothing, in a way that a later look could still overturn."""
        overruled = self.state in (State.REJECTED, State.MOOT) and self.watch_until is not None
        return overruled or self.state is State.NOT_APPLIED

    @property
    def robot(self) -> str | None:
        """For an issue, the one robot of its template, if its baseline names that."""
        is_named = self.command.action == "issue" and isinstance(self.baseline, dict)
        return robot if is_named and isinstance(robot := self.baseline.get("robot"), str) else None

    @property
    def is_refused(self) -> bool:
        """Whether the platform's own no is its key's final answer."""
        return self.state is State.REJECTED and self.code == "PLATFORM_REFUSED"

    @property
    def met_client_error(self) -> bool:
        return self.state is State.NOT_APPLIED and 400 <= (self.platform_status or 0) < 500

    @property
    def is_forbidden(self) -> bool:
        """Whether its chain has twice met a 4xx and had no effect. A third try would only meet another."""
        return self.met_client_error and self.client_errors > 0

    @property
    def is_gateways_own(self) -> bool:
        """Whether it is a stop that the gateway owed. Such a one is as old as the stop that was meant."""
        return self.command.is_stop and self.first_try_at < self.created_at

    def was_over(self, at: float) -> bool:
        return self.over_at is not None and at >= self.over_at

    def is_quiet(self, at: float) -> bool:
        """Whether it is too late for the platform to act on it, or for a read to miss that it did."""
        return self.quiet_at is not None and at >= self.quiet_at

    def may_yet_show(self, now: float, settle: float) -> bool:
        """Whether an effect may still come, or have come unseen."""
        return self.is_pending or self.is_just_quiet(now, settle)

    def is_just_quiet(self, now: float, settle: float) -> bool:
        """Whether it was lost, and has been quiet for so short a time that its effect may have gone unseen."""
        lost = self.quiet_at == self.over_at
        return lost and self.quiet_at is not None and now < self.quiet_at + settle / 3

    def after(self, change: "Change", now: float) -> "Entry":
        check_transition(self.state, change.state)
        updates = {**change.updates, "version": self.version + (change.reason is not None)}
        if change.state is not self.state:
            updates |= {"state": change.state, "changed_at": now, "changed_by": change.by}
        return self.with_fields(updates)

    def with_fields(self, updates: Mapping[str, Any]) -> "Entry":
        """What `_replace` gives, without going through every field."""
        values = [*self]
        for name, value in updates.items():
            values[_PLACES[name]] = value
        return tuple.__new__(Entry, values)


_PLACES = {name: place for place, name in enumerate(Entry._fields)}


@dataclass(frozen=True, slots=True)
class Change:
    """One step of history: who did what to an entry, why, and on what evidence."""

    state: State
    by: str
    """`gateway`, `platform`, `caller:NAME`, `confirmer:NAME` or `operator:NAME`."""
    reason: str | None
    """None for bookkeeping that leaves the state as it is, and gets no line of history."""
    detail: str | None = None
    """What goes with the reason untranslated: an operator's note, an error's name, another entry's id."""
    evidence: Mapping[str, Any] | None = None
    alert: Alert | None = None
    updates: Mapping[str, Any] = field(default_factory=dict)
    """Other fields of the entry that change with it."""
    owns_result: bool = True
    """False if it gives the entry a code that another entry has."""
