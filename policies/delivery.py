"""What came of a command's one attempt, and what that makes of its entry."""

from dataclasses import replace
from typing import Any, NamedTuple

from policies.entry import GATEWAY, PLATFORM, Alert, Change, Entry, Envelope, say
from policies.states import IN_DOUBT, NO_EFFECT, TOOK_EFFECT, UNRESOLVED, State
from policies.timing import Timing

NOT_SENT_REASONS = {
    "PLATFORM_UNREACHABLE": say("No connection to the platform could be made, so nothing was sent."),
    "CALLER_LEFT": say("The caller had left or had been given an error, so nothing was sent."),
    "EXPIRED": say("Its Not-After time had passed, so nothing was sent."),
    "LEDGER_UNAVAILABLE": say("The gateway had lost its ledger, so nothing was sent."),
    "SUPERSEDED": say("A stop came after its first try, so it was never sent."),
}
LOST_REASONS = {
    "CONNECTION_LOST": say("The connection broke before the platform's reply arrived."),
    "REPLY_TIMEOUT": say("The platform never replied."),
    "PLATFORM_ERROR": say("The answer was an HTTP error that does not show whether the command ran."),
    "UNREADABLE_REPLY": say("The platform's reply could not be read."),
}


class Delivery(NamedTuple):
    """How an attempt ended."""

    ended_at: float
    code: str | None = None
    """Why there is no envelope: a key of `NOT_SENT_REASONS` or of `LOST_REASONS`."""
    status: int | None = None
    envelope: Envelope | None = None
    body: bytes | None = None
    """The envelope as it came, for the waiting caller alone. It is never stored."""


def on_opening(entry: Entry) -> Change:
    """The first step of an entry's history."""
    if entry.code:
        return Change(entry.state, GATEWAY, NOT_SENT_REASONS[entry.code])
    return Change(entry.state, entry.changed_by, say("The command was recorded."))


def on_recording(entry: Entry, delivery: Delivery, timing: Timing, *, disputed: bool) -> Change | None:
    """The step for one try at recording `delivery`. It is `disputed` if another entry has its code."""
    if entry.ended_at == delivery.ended_at:
        return None  # A commit that was reported as failed has recorded it.
    change = on_delivery(entry, delivery, timing)
    reason = say("The platform's reply gave a code that another entry already has.")
    return (
        replace(change, reason=reason, alert=Alert.REPLY_DIFFERS, owns_result=False) if disputed else change
    )


def is_relayed(entry: Entry, delivery: Delivery) -> bool:
    """Whether the waiting caller gets the platform's own bytes. A yes without its code is not yet enough."""
    return delivery.body is not None and not (entry.acknowledged and entry.state in UNRESOLVED)


def on_delivery(entry: Entry, delivery: Delivery, timing: Timing) -> Change:
    """The step that records `delivery`. The platform's own word overrides any verdict."""
    updates: dict[str, Any] = {"ended_at": delivery.ended_at, "platform_status": delivery.status}
    state, by, reason, code = _read(entry, delivery)
    if code:
        updates["code"] = code
    if delivery.envelope:
        updates["reply"] = delivery.envelope
    if state is State.UNKNOWN:
        return Change(state if entry.state is State.SENDING else entry.state, by, reason, updates=updates)

    result = None
    if state is State.SUCCEEDED and entry.command.makes and delivery.envelope:
        result = delivery.envelope["data"] or entry.result
    follow = state is State.SUCCEEDED and entry.command.action == "issue"
    updates |= {"result": result, "watch_until": delivery.ended_at + timing.watch_for if follow else None}
    if state is not State.SUCCEEDED:
        updates["stop_due"] = None
    differs = (
        (entry.state in NO_EFFECT and state in TOOK_EFFECT)
        or (entry.state in TOOK_EFFECT and state in NO_EFFECT)
        or entry.state is State.PARTIAL
        or (entry.state is State.MOOT and entry.changed_by.startswith("operator:") and state in TOOK_EFFECT)
        or entry.result not in (None, result)
    )
    if state is State.MOOT and entry.state not in UNRESOLVED | {State.MOOT}:
        state = State.NOT_SENT
    return Change(state, by, reason, alert=Alert.REPLY_DIFFERS if differs else None, updates=updates)


def _read(entry: Entry, delivery: Delivery) -> tuple[State, str, str, str | None]:
    command, envelope, code = entry.command, delivery.envelope, delivery.code
    if envelope and envelope["success"]:
        if command.action == "create" and not envelope["data"] and entry.state in UNRESOLVED:
            return State.UNKNOWN, PLATFORM, say("The platform accepted it but gave no code."), "NO_CODE"
        return State.SUCCEEDED, PLATFORM, say("The platform accepted it."), None
    if envelope and len(command.codes) > 1:  # A batch halts at its first failure and undoes nothing.
        reason = say("The platform refused the batch, perhaps after doing part of it.")
        return State.UNKNOWN, PLATFORM, reason, "BATCH_FAILED"
    if envelope:
        return State.REJECTED, PLATFORM, say("The platform refused it."), "PLATFORM_REFUSED"
    if code in NOT_SENT_REASONS:
        return State.MOOT if code == "SUPERSEDED" else State.NOT_SENT, GATEWAY, NOT_SENT_REASONS[code], code
    if delivery.status and 400 <= delivery.status < 500 and delivery.status != 408:
        return State.REJECTED, PLATFORM, say("The platform refused it with an HTTP error."), code
    assert code is not None
    return State.UNKNOWN, GATEWAY, LOST_REASONS[code], code


def on_overdue(entry: Entry) -> Change | None:
    """The step for when the caller's wait is over, and the gateway is still listening for the reply."""
    if entry.state is not State.SENDING:
        return None
    reason = say("The platform has not replied in time. The gateway is still listening.")
    return Change(State.UNKNOWN, GATEWAY, reason, updates={"code": "REPLY_OVERDUE"})


def restarted(entry: Entry, now: float) -> Entry:
    """An entry as read at a takeover. `settle` starts again, because the clock may have been stepped."""
    if entry.state in IN_DOUBT and entry.ended_at is not None:
        return entry._replace(ended_at=max(entry.ended_at, now))
    return entry


def on_refused_opening(entry: Entry) -> Entry:
    """An entry whose commit failed. Only a stop is sent all the same."""
    return entry if entry.command.is_stop else entry._replace(state=State.NOT_SENT, stop_due=None)


def on_takeover(entry: Entry, now: float, timing: Timing) -> Change | None:
    """The step for an entry whose sender is gone. Its request may be on the way for as long as any could be."""
    if entry.state not in UNRESOLVED or entry.ended_at is not None:
        return None
    return Change(
        State.UNKNOWN if entry.state is State.SENDING else entry.state,
        GATEWAY,
        say("The gateway restarted or lost its ledger before the platform's reply was recorded."),
        updates={"code": "GATEWAY_RESTARTED", "ended_at": now + timing.reply_timeout},
    )
