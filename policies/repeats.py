"""Whether a call is a retry, and whether a command may be sent. Stops do not come here."""

from collections.abc import Collection, Iterable
from enum import Enum, auto
from typing import NamedTuple

from policies.command import Command
from policies.entry import Entry
from policies.states import TOOK_EFFECT, UNRESOLVED, State


class Intent(NamedTuple):
    """A command as one call asks for it."""

    command: Command
    caller: str
    key: str | None = None
    repeat_of: str | None = None
    """An entry that the caller knows of and wants done again."""
    not_after: float | None = None
    stop_after: float | None = None


class Situation(NamedTuple):
    prior: Entry | None = None
    """For a retry, the newest entry of its chain."""
    stopped: bool = False
    """A stop for its target came after its first try."""
    expired: bool = False
    holder: Entry | None = None
    applied_twin: Entry | None = None
    reversed_by: Entry | None = None
    """For a call without a key, a later command that undid `prior`."""


class Verb(Enum):
    SEND = auto()
    REPLAY = auto()
    """Answer as the entry's state says."""
    AWAIT_OUTCOME = auto()
    AWAIT_TURN = auto()
    KEY_REUSED = auto()
    SUPERSEDED = auto()
    REVERSED = auto()
    EXPIRED = auto()
    BLOCKED = auto()
    ALREADY_APPLIED = auto()


class Decision(NamedTuple):
    verb: Verb
    entry: Entry | None = None


def may_go_again(entry: Entry) -> bool:
    """Whether it had no effect and the platform never gave its own answer to it."""
    by_status = entry.state is State.REJECTED and entry.reply is None
    return by_status or entry.state in (State.NOT_SENT, State.NOT_APPLIED)


def decide(intent: Intent, situation: Situation) -> Decision:
    if prior := situation.prior:
        if prior.command.fingerprint != intent.command.fingerprint:
            return Decision(Verb.KEY_REUSED, prior)
        if prior.state in UNRESOLVED:
            return Decision(Verb.AWAIT_OUTCOME, prior)
        if situation.reversed_by:  # It may be no retry at all, and then "success" would be false.
            return Decision(Verb.REVERSED, prior)
        insists = prior.state is State.REJECTED and intent.repeat_of == prior.id
        if not may_go_again(prior) and not insists:
            return Decision(Verb.REPLAY, prior)

    if situation.stopped:
        return Decision(Verb.SUPERSEDED)
    if situation.expired:
        return Decision(Verb.EXPIRED)
    if holder := situation.holder:
        return Decision(Verb.AWAIT_TURN if holder.state is State.SENDING else Verb.BLOCKED, holder)
    if situation.applied_twin:
        return Decision(Verb.ALREADY_APPLIED, situation.applied_twin)
    return Decision(Verb.SEND)


def keyless_retry_of(intent: Intent, twins: Iterable[Entry], since: float, window: float) -> Entry | None:
    """The entry that a call without a key retries: its caller's twin, still without a definite answer.

    The caller has been trying without a break `since` then.
    """
    return _newest(
        twin
        for twin in twins
        if twin.caller == intent.caller
        and not twin.answered
        and since - twin.tried_at <= window
        and not (_knows_of(intent, twin) and twin.state in TOOK_EFFECT | {State.MOOT, State.PARTIAL})
    )


def applied_twin(
    intent: Intent, twins: Iterable[Entry], unmade: Collection[str], now: float, window: float
) -> Entry | None:
    """The twin that this command would probably repeat by mistake.

    `unmade` holds the ids of those whose execution was since stopped, or whose template deleted.
    """
    if intent.command.is_absolute:
        return None
    unguarded = intent.command.makes and intent.key is None
    return _newest(
        twin
        for twin in twins
        if twin.state in TOOK_EFFECT
        and now - twin.changed_at <= window
        and (not twin.answered or (unguarded and twin.id not in unmade))
        and not _knows_of(intent, twin)
    )


def redone(prior: Entry | None, others: Iterable[Entry]) -> Entry | None:
    """The twin with which `prior`'s caller has since got its way, which an operator's repeat would double."""
    if prior is None or prior.command.is_absolute:
        return None
    twins = (other for other in _effective_since(prior, others) if other.caller == prior.caller)
    return _newest(twin for twin in twins if twin.command.fingerprint == prior.command.fingerprint)


def reversed_by(prior: Entry | None, others: Iterable[Entry]) -> Entry | None:
    if prior is None or prior.state not in TOOK_EFFECT or not prior.command.is_absolute:
        return None
    last = _newest(
        other for other in _effective_since(prior, others) if other.command.replaces(prior.command)
    )
    return last if last and last.command.fingerprint != prior.command.fingerprint else None


def _effective_since(prior: Entry, others: Iterable[Entry]) -> Iterable[Entry]:
    return (other for other in others if other.id > prior.id and other.state in TOOK_EFFECT)


def cleared_twin(prior: Entry | None, twins: Iterable[Entry]) -> Entry | None:
    """The `not_applied` entry that must be looked at once more before this command goes."""
    if prior and prior.state is State.NOT_APPLIED:
        return prior
    last = _newest(twin for twin in twins if twin.may_have_acted or twin.state is State.NOT_APPLIED)
    return last if last and last.state is State.NOT_APPLIED else None


def _knows_of(intent: Intent, twin: Entry) -> bool:
    """`Repeat-Of` vouches for that entry and earlier ones, but not for a repeat that it has since caused."""
    return intent.repeat_of is not None and twin.id <= intent.repeat_of


def _newest(entries: Iterable[Entry]) -> Entry | None:
    return max(entries, key=lambda entry: entry.id, default=None)
