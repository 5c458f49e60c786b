"""A ledger entry's states, and every move between them. Anything else is refused."""

from enum import StrEnum


class State(StrEnum):
    SENDING = "sending"
    SUCCEEDED = "succeeded"
    REJECTED = "rejected"
    NOT_SENT = "not_sent"
    UNKNOWN = "unknown"
    NEEDS_REVIEW = "needs_review"
    APPLIED = "applied"
    NOT_APPLIED = "not_applied"
    PARTIAL = "partial"
    MOOT = "moot"


UNRESOLVED = frozenset({State.SENDING, State.UNKNOWN, State.NEEDS_REVIEW})
"""An entry in one of these holds its scopes."""
IN_DOUBT = frozenset({State.UNKNOWN, State.NEEDS_REVIEW})
TOOK_EFFECT = frozenset({State.SUCCEEDED, State.APPLIED})
NO_EFFECT = frozenset({State.REJECTED, State.NOT_SENT, State.NOT_APPLIED})

WITNESSED = frozenset({State.SUCCEEDED, State.REJECTED, State.NOT_SENT})  # Overrides any verdict.
_VERDICTS = frozenset({State.APPLIED, State.NOT_APPLIED, State.PARTIAL, State.MOOT})

TRANSITIONS: dict[State, frozenset[State]] = {
    State.SENDING: WITNESSED | {State.UNKNOWN, State.APPLIED, State.MOOT},
    State.UNKNOWN: WITNESSED | _VERDICTS | {State.NEEDS_REVIEW},
    State.NEEDS_REVIEW: WITNESSED | _VERDICTS,
    State.NOT_APPLIED: WITNESSED | {State.APPLIED, State.PARTIAL, State.MOOT, State.NEEDS_REVIEW},
    State.APPLIED: WITNESSED,
    State.PARTIAL: WITNESSED,
    State.MOOT: WITNESSED | {State.APPLIED},
    State.SUCCEEDED: frozenset(),
    State.REJECTED: frozenset({State.APPLIED}),
    State.NOT_SENT: frozenset(),
}


class IllegalTransition(Exception):
    pass


def check_transition(old: State, new: State) -> None:
    """Staying in a state is always legal: history also records looks and alerts."""
    if new is not old and new not in TRANSITIONS[old]:
        raise IllegalTransition(f"an entry cannot go from {old} to {new}")
