"""Stops: when one goes, what it means for the commands before it, and which the gateway owes."""

from collections.abc import Collection

from policies.call import Answer, Call, Intent, Send, Wait
from policies.command import Command
from policies.entry import GATEWAY, Alert, Change, Entry, say
from policies.ledger import LedgerState
from policies.states import TOOK_EFFECT, UNRESOLVED, State
from policies.timing import STOP_PATIENCE

_TIME_TO_RECORD = 0.02
"""Kept back from a stop's patience while it waits for an earlier try."""


def go_at(stop: Call) -> float:
    """When a stop goes, whatever it is waiting for."""
    return stop.arrived_at + STOP_PATIENCE


def decide(stop: Call, prior: Entry | None, now: float) -> Send | Wait | Answer:
    """A stop is always sent, unless its key's stop took effect. A try on its way may be enough."""
    if prior is None or misuses_key(stop, prior):
        return Send(None)
    if prior.state in TOOK_EFFECT:
        return Answer(prior, replayed=True)
    until = go_at(stop) - _TIME_TO_RECORD
    return Wait(until, prior) if prior.ended_at is None and now < until else Send(prior)


def misuses_key(stop: Call, prior: Entry) -> bool:
    """Whether its key belongs to another command. The stop then goes without it."""
    return not prior.command.is_twin_of(stop.intent.command)


def yields_to(entry: Entry, stop: Entry) -> bool:
    """Manual moves, camera starts and twin stops give way at once, so that a joystick works again."""
    at_once = entry.command.is_joystick or entry.command.is_twin_of(stop.command)
    return (
        at_once
        and stop.command.is_stop
        and stop.state in TOOK_EFFECT
        and stop.command.replaces(entry.command)
    )


def may_follow(entry: Entry, stop: Entry, settle: float) -> bool:
    """Whether the platform could act on `entry` after `stop`, for all that the gateway knows."""
    if entry.command.is_stop and not yields_to(entry, stop):
        return False
    if entry.state in UNRESOLVED:
        return not entry.is_quiet(stop.created_at, settle)
    return entry.may_have_acted


def overtaken_by(state: LedgerState, stop: Entry, on_wire: Collection[str]) -> list[str]:
    """The ids of the entries that a stop has passed: earlier unresolved ones, and those then on the wire."""
    return sorted({*on_wire, *(e.id for e in state.unresolved_on(stop.command) if e.id < stop.id)})


def on_stop(entry: Entry, stop: Entry, settle: float, *, was_on_wire: bool = False) -> Change | None:
    """The step for an entry that `stop` has passed."""
    if entry.state not in UNRESOLVED and not was_on_wire:
        return None
    moot = entry.state in UNRESOLVED and yields_to(entry, stop)
    state = State.MOOT if moot else entry.state
    if may_follow(entry, stop, settle):
        reason = say("A later stop was sent, but this command may reach the equipment after it.")
        return Change(state, GATEWAY, reason, stop.id, alert=Alert.MAY_FOLLOW_STOP)
    return Change(state, GATEWAY, say("A later stop was acknowledged."), stop.id) if moot else None


def on_overtaking(stop: Entry, earlier: list[str]) -> Change:
    """The stop's own side of the same warning."""
    reason = say("An earlier command may reach the equipment after this stop. Check that it has stopped.")
    return Change(stop.state, GATEWAY, reason, ", ".join(earlier), alert=Alert.MAY_FOLLOW_STOP)


def timed_stop(start: Entry) -> Intent:
    """The stop that was ordered with a camera start by `Stop-After`."""
    command = Command.of(start.command.operation, {**start.command.fields, "value": 0})
    return Intent(command=command, caller=start.caller, key=f"stop-after:{start.id}")


def discharged_by(state: LedgerState, start: Entry) -> Entry | None:
    """The entry that leaves `start` owing no stop: its timed stop's one attempt, or a stand-in for that."""
    key, settle = timed_stop(start).key, state.timing.settle
    later = (entry for entry in state.on_targets(start.command.targets) if entry.id > start.id)
    return next((e for e in later if e.key == key or _stands_in(e, start, settle)), None)


def _stands_in(later: Entry, start: Entry, settle: float) -> bool:
    command = later.command
    if later.state not in TOOK_EFFECT or not command.same_unit(start.command):
        return False
    if command.action == "camera_stop":
        # A stop for another direction is not known to work, and the start may land after this one.
        matches = {**command.fields, "value": 1} == start.command.fields
        return matches and start.is_quiet(later.created_at, 0 if start.state in TOOK_EFFECT else settle)
    return command.action == "camera_start"


def on_discharge(start: Entry, by: Entry) -> Change | None:
    """The step that ends what `start` owes."""
    if start.stop_due is None:
        return None
    alert = None
    if by.key != timed_stop(start).key:
        reason = say("Its timed stop was dropped: a stop or a newer start came first.")
    elif by.state in TOOK_EFFECT:
        reason = say("Its timed stop was sent.")
    else:
        reason = say("Its timed stop was not acknowledged. The camera may still be moving.")
        alert = Alert.STOP_AFTER_FAILED
    return Change(start.state, GATEWAY, reason, by.id, alert=alert, updates={"stop_due": None})
