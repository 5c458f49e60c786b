"""When a command is found to have acted after a stop, so that the gateway owes that stop again."""

from dataclasses import replace

from policies.entry import GATEWAY, Change, Entry
from policies.judgement import Judgement, NoLook
from policies.ledger import LedgerState, PastLooks
from policies.states import State
from policies.stops import may_follow, on_stop


def passing_stops(state: LedgerState, entry: Entry) -> list[Entry]:
    """The stops that went while the platform could still act on `entry`, oldest first."""
    on_wire = state.on_wire.under(entry.command.targets)
    later = state.tried_after(entry.command, entry.first_try_at)
    return [stop for stop in later if (stop.sent_at or stop.id in on_wire) and may_follow(entry, stop)]


def stop_to_repeat(state: LedgerState, entry: Entry) -> Entry | None:
    """The latest of those that the platform answered. A caller who was told "unknown" decides for itself."""
    stops = passing_stops(state, entry)
    return next((s for s in reversed(stops) if s.reply or (s.took_effect and s.answered)), None)


def may_undo_stop(state: LedgerState, entry: Entry, now: float) -> bool:
    """Whether a lost command must be watched for motion: until it is quiet, and for a last look or two."""
    if entry.reply or not entry.may_yet_show(now, state.timing.settle):
        return False
    return stop_to_repeat(state, entry) is not None and not _has_stand_in(state, entry)


def _has_stand_in(state: LedgerState, step: Entry) -> bool:
    """Whether a later lost step of a joystick is watched for the same motion, and for longer."""
    command = step.command
    for other in reversed(state.starts_on(command)) if command.is_joystick else ():
        is_alike = other.command.is_twin_of(command) or other.command.action == command.action == "move"
        if other.id > step.id and is_alike and other.is_pending and other.state is State.MOOT:
            return True
    return False


def after_reply(
    state: LedgerState, entry: Entry, change: Change | None, now: float, stop: Entry | None = None
) -> Change | None:
    """`change`, and a follow-up if the platform's reply to the entry came after `stop`, or any, had gone."""
    new = entry.after(change, now) if change else entry
    if new.reply is None or new.ended_at is None:
        return change
    passed = may_follow(new, stop) if stop else passing_stops(state, new)
    if new.stop_due is not None and not stop_to_repeat(state, new):
        return change  # A follow-up that may never go must not take the place of a timed stop.
    return _owing(entry, change, new.ended_at) if passed else change


def after_stop(state: LedgerState, entry: Entry, stop: Entry, now: float) -> Change | None:
    """What a stop that has gone makes of an older entry, and a follow-up if that one's reply came after it."""
    is_first = not any(other.id < stop.id for other in passing_stops(state, entry))
    return after_reply(state, entry, on_stop(entry, stop, is_first=is_first), now, stop)


def after_look(
    state: LedgerState, entry: Entry, change: Change | None, seen: Judgement | NoLook, started_at: float
) -> Change | None:
    """`change`, and a follow-up if a look that began after a stop sees the command at work."""
    if isinstance(seen, NoLook) or not may_undo_stop(state, entry, started_at):
        return change
    stop = stop_to_repeat(state, entry)
    found = change is not None and change.state is State.APPLIED and entry.state is not State.APPLIED
    at_work = found if seen.under_way is None else seen.under_way
    past = state.looks.setdefault(entry.id, PastLooks())
    past.follow_ups = past.follow_ups if at_work else 0
    # Motion that follow-ups do not end is probably another command's, so they grow rarer. Not much:
    # this one may yet take that motion over.
    pause = min(3.0**past.follow_ups - 1, state.timing.settle / 6)
    if at_work and stop and stop.ended_at is not None and stop.ended_at + pause < started_at:
        past.follow_ups += 1
        return _owing(entry, change, started_at)
    return change


def at_quiet(state: LedgerState, entry: Entry, change: Change | None, now: float) -> Change | None:
    """`change`, and a follow-up unless the last look saw the equipment at rest."""
    past = state.looks.get(entry.id)
    unseen = entry.command.moves_equipment and not (past and past.saw_rest)
    return _owing(entry, change, now) if change and unseen and stop_to_repeat(state, entry) else change


def _owing(entry: Entry, change: Change | None, since: float) -> Change | None:
    if entry.owed_key and entry.stop_due is not None:
        return change
    change = change or Change(entry.state, GATEWAY, None)
    debt = {"stop_due": since, "owed_key": f"follow-up:{entry.id}:{round(since * 1e6):x}"}
    return replace(change, updates={**change.updates, **debt})
