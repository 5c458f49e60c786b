"""What came of a command's one attempt, and what that makes of its entry."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from policies.entry import GATEWAY, PLATFORM, Alert, Change, Entry, Envelope, say
from policies.states import IN_DOUBT, NO_EFFECT, TOOK_EFFECT, UNRESOLVED, State
from policies.timing import Timing

NOT_SENT_REASONS = {
    "PLATFORM_UNREACHABLE": say("No connection to the platform could be made, so nothing was sent."),
    "OVERLOADED": say("The gateway had no connection free for it, so nothing was sent."),
    "CALLER_LEFT": say("The caller had left or had been given an error, so nothing was sent."),
    "EXPIRED": say("Its Not-After time had passed, so nothing was sent."),
    "LEDGER_UNAVAILABLE": say("The gateway had lost its ledger, so nothing was sent."),
    "SUPERSEDED": say("A stop or a newer command came after its first try, so it was never sent."),
    "LOCKED_OUT": say("Its robot was locked out, so it was never sent."),
    "IN_USE": say("Another caller was driving its robot, so nothing was sent."),
    "ROBOT_UNCHECKED": say("A lockout or a drive began that may be for its robot, so nothing was sent."),
    "DRIVE_ENDED": say("Its drive had ended, so it was never sent."),
    "TOO_LATE": say("The step could not leave in time, so it was never sent."),
}
LOST_REASONS = {
    "CONNECTION_LOST": say("The connection broke before the platform's reply arrived."),
    "REPLY_TIMEOUT": say("The platform never replied."),
    "PLATFORM_ERROR": say("The answer was an HTTP error that does not show whether the command ran."),
    "UNREADABLE_REPLY": say("The platform's reply could not be read."),
}
_REPLACED = say("The step got no answer. It is never repeated: a stop replaces it.")
_MAX_DROPPED = 20


class Delivery(NamedTuple):
    """How an attempt ended."""

    ended_at: float
    code: str | None = None
    """Why there is no envelope: a key of `NOT_SENT_REASONS` or of `LOST_REASONS`."""
    status: int | None = None
    envelope: Envelope | None = None
    body: bytes | None = None
    """The envelope as it came, for the waiting caller alone. It is never stored."""
    sent_at: float | None = None
    refuses_all: bool = False
    """After a failure envelope: the platform refused the `time` query with the same code."""
    doubt: Change | None = None
    """After a failure envelope: what the look found, if that speaks against it."""


_RECORDED = say("The command was recorded.")


def on_opening(entry: Entry, dropped: Sequence[str] = ()) -> Change:
    """The first step of an entry's history. A stop's names what it goes without."""
    if entry.code:
        return Change(entry.state, GATEWAY, NOT_SENT_REASONS[entry.code])
    if entry.changed_by == GATEWAY:
        return Change(entry.state, GATEWAY, say("The gateway owed this stop, and sent it by itself."))
    if dropped:
        reason = say("The stop was recorded. It went without these, which were not valid.")
        return Change(entry.state, entry.changed_by, reason, ", ".join(dropped[:_MAX_DROPPED]))
    return Change(entry.state, entry.changed_by, _RECORDED)


def usual_opening(caller: str) -> Change:
    """The first step of most entries."""
    return Change(State.SENDING, f"caller:{caller}", _RECORDED)


def needs_check(entry: Entry, delivery: Delivery) -> bool:
    """Whether it is a failure envelope that could have followed the work, as after a timeout in the platform."""
    refused = delivery.envelope is not None and not delivery.envelope["success"]
    return refused and not entry.command.is_stop


def is_client_error(delivery: Delivery) -> bool:
    """Whether it met a 4xx, as every call does with a credential that has expired."""
    return 400 <= (delivery.status or 0) < 500


def is_credential_refusal(delivery: Delivery, time_code: int | None) -> bool:
    """Whether a command was refused as the `time` query was. Another kind of failure may have followed the work."""
    return delivery.envelope is not None and delivery.envelope["code"] == time_code


def on_silence(stop: Entry, now: float, timing: Timing) -> Delivery | None:
    """What came of a stop whose sender has died without saying. None while it could still be listening."""
    given_up_at = stop.created_at + timing.wait + timing.reply_timeout
    return Delivery(given_up_at, "CONNECTION_LOST", sent_at=stop.created_at) if now > given_up_at else None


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
    """Whether the waiting caller gets the platform's own bytes, because they still tell the truth."""
    batch_failed = entry.code == "BATCH_FAILED" and not delivery.refuses_all
    stands = entry.state is State.SUCCEEDED or entry.is_refused or batch_failed
    return delivery.body is not None and stands


def on_delivery(entry: Entry, delivery: Delivery, timing: Timing) -> Change:
    """The step that records `delivery`. The platform's own word overrides any verdict, but not its effect."""
    ended_at, change = delivery.ended_at, _read(entry, delivery)
    state, updates = change.state, dict(change.updates)
    updates |= {"sent_at": delivery.sent_at, "ended_at": ended_at, "platform_status": delivery.status}
    if delivery.envelope:
        updates["reply"] = delivery.envelope
    if delivery.envelope or delivery.code in NOT_SENT_REASONS:
        updates |= {"over_at": ended_at, "quiet_at": ended_at + timing.settle, "held": False}
    if state is State.UNKNOWN:
        change = replace(
            change, state=state if entry.state is State.SENDING else entry.state, updates=updates
        )
        return _unless_step(entry, change, ended_at)

    updates |= _consequences(entry, state, updates.get("result"), ended_at, timing)
    differs = (
        (entry.state in NO_EFFECT and state in TOOK_EFFECT)
        or (entry.state in TOOK_EFFECT and state in NO_EFFECT)
        or entry.state is State.PARTIAL
        or (entry.state is State.MOOT and entry.changed_by.startswith("operator:") and state in TOOK_EFFECT)
        or entry.result not in (None, updates["result"])
    )
    if state is State.MOOT and entry.state not in UNRESOLVED | {State.MOOT}:
        state = State.NOT_SENT
    return replace(
        change, state=state, alert=Alert.REPLY_DIFFERS if differs else change.alert, updates=updates
    )


def _consequences(
    entry: Entry, state: State, result: str | None, at: float, timing: Timing
) -> dict[str, Any]:
    """What a known outcome leaves to be watched and owed."""
    command, updates = entry.command, {"result": result, "watch_until": None}
    if state in TOOK_EFFECT and command.action == "issue":
        return updates | {"watch_until": at + timing.watch_for}
    if state is State.REJECTED and command.makes:
        return updates | {"watch_until": at + timing.settle}
    # A refusal cancels no timed stop, and only an acknowledgement ends the pursuit of a stop.
    owes_none = state is State.SUCCEEDED if command.is_stop else state in (State.NOT_SENT, State.MOOT)
    return updates | {"stop_due": None} if owes_none else updates


def _read(entry: Entry, delivery: Delivery) -> Change:
    """What a delivery says by itself. Only a 2xx with an envelope is the platform's word: errors follow work too."""
    command, envelope, code = entry.command, delivery.envelope, delivery.code
    if envelope and envelope["success"]:
        if command.action == "create" and not envelope["data"] and entry.state in UNRESOLVED:
            return _coded(
                State.UNKNOWN, PLATFORM, say("The platform accepted it but gave no code."), "NO_CODE"
            )
        result = (envelope["data"] or entry.result) if command.makes else None
        return Change(State.SUCCEEDED, PLATFORM, say("The platform accepted it."), updates={"result": result})
    if envelope:
        return _refusal(entry, delivery)
    assert code is not None
    if code in NOT_SENT_REASONS:
        return _coded(state_of_unsent(code), GATEWAY, NOT_SENT_REASONS[code], code)
    return _coded(State.UNKNOWN, GATEWAY, LOST_REASONS[code], code)


def state_of_unsent(code: str) -> State:
    return State.MOOT if code == "SUPERSEDED" else State.NOT_SENT


def _refusal(entry: Entry, delivery: Delivery) -> Change:
    command = entry.command
    is_found = delivery.doubt is not None and delivery.doubt.state is State.APPLIED
    if len(command.codes) > 1 and not is_found:  # A batch halts at its first failure and undoes nothing.
        reason = say("The platform refused the batch, perhaps after doing part of it.")
        return _coded(State.UNKNOWN, PLATFORM, reason, "BATCH_FAILED")
    if entry.state is State.APPLIED and entry.changed_by.startswith("confirmer:") and not command.is_stop:
        reason = say("The platform answered with a failure, but the effect had been seen.")
        return Change(State.APPLIED, PLATFORM, reason, updates={"result": entry.result})
    if delivery.doubt:
        return replace(delivery.doubt, updates={**delivery.doubt.updates, "code": "FAILURE_DOUBTED"})
    if delivery.refuses_all:
        return _coded(
            State.REJECTED, PLATFORM, say("The platform refused it, and every other call."), "ALL_REFUSED"
        )
    return _coded(State.REJECTED, PLATFORM, say("The platform refused it."), "PLATFORM_REFUSED")


def _coded(state: State, by: str, reason: str, code: str) -> Change:
    return Change(state, by, reason, updates={"code": code})


def on_overdue(entry: Entry) -> Change | None:
    """The step for when the caller's wait is over, and the gateway is still listening for the reply."""
    if entry.state is not State.SENDING:
        return None
    reason = say("The platform has not replied in time. The gateway is still listening.")
    return _unless_step(entry, _coded(State.UNKNOWN, GATEWAY, reason, "REPLY_OVERDUE"), math.inf)


def _unless_step(entry: Entry, lost: Change, at: float) -> Change:
    """`lost`, but a drive's step is never in doubt: it is moot, and the stop that it owes is due by `at`."""
    if not entry.is_step or lost.state is not State.UNKNOWN:
        return lost
    updates = {**lost.updates, "stop_due": entry.stop_due and min(entry.stop_due, at)}
    return replace(lost, state=State.MOOT, reason=_REPLACED, updates=updates)


def restarted(entry: Entry, now: float, timing: Timing) -> Entry:
    """An entry as read at a takeover. `settle` starts again, because the clock may have been stepped."""
    if entry.state in IN_DOUBT and entry.reply:
        return entry._replace(quiet_at=now + timing.settle)
    return entry


def on_refused_opening(entry: Entry) -> Entry:
    """An entry whose commit failed. Only a stop is sent all the same."""
    if entry.command.is_stop:
        return entry
    return entry._replace(state=State.NOT_SENT, stop_due=None, over_at=entry.created_at)


def on_takeover(entry: Entry, now: float, timing: Timing) -> Change | None:
    """The step for an entry whose sender is gone. Its request may be on the way for as long as any could be."""
    if entry.ended_at is not None or not (entry.is_unresolved or entry.is_pending):
        return None
    lost = Change(
        State.UNKNOWN if entry.state is State.SENDING else entry.state,
        GATEWAY,
        say("The gateway restarted or lost its ledger before the platform's reply was recorded."),
        updates={"code": "GATEWAY_RESTARTED", "ended_at": now + timing.reply_timeout},
    )
    return _unless_step(entry, lost, now)
