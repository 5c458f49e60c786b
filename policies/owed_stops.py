"""The stops that nobody will retry, and that the gateway therefore pursues.

An entry owes one while it has `stop_due`: a camera start with `Stop-After`, a stop that was answered with
a 202, or a command that acted after a stop. Each try is a new entry with one attempt.
"""

from typing import NamedTuple

from policies.actions import ACTIONS
from policies.call import Call, Intent
from policies.command import Command
from policies.entry import GATEWAY, Alert, Change, Entry, say
from policies.fields import MAX_CODE
from policies.follow_ups import passing_stops, stop_to_repeat
from policies.ledger import LedgerState
from policies.repeats import is_unmade
from policies.states import State
from policies.stops import has_worked

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 15.0


class OwedStop(NamedTuple):
    intent: Intent
    meant_at: float
    """When its caller meant it. It outranks only what was first tried before then."""

    @property
    def is_for_robot(self) -> bool:
        return ACTIONS[self.intent.command.action].target == "robot"


class Discharge(NamedTuple):
    """Why an entry owes no stop any more."""

    reason: str | None
    other_id: str | None = None
    alert: Alert | None = None


ALREADY_SO = Discharge(say("The platform refused the stop that it was owed, but nothing is left to stop."))
ON_A_RUN = Discharge(say("The stop that it was owed was withheld: the robot has begun a run since."))


def owed_by(state: LedgerState, entry: Entry) -> OwedStop | None:
    """The stop that an entry owes. None for a follow-up whose first stop the platform has not answered."""
    command = entry.command
    if command.is_stop:
        return OwedStop(Intent(command, entry.caller, entry.key), entry.first_try_at)
    if entry.owed_key is None:
        return OwedStop(
            Intent(_matching_stop(command), entry.caller, f"stop-after:{entry.id}"), entry.created_at
        )
    if (stop := stop_to_repeat(state, entry)) is None:
        return None
    is_camera = command.action == "camera_start"  # A stop for another direction is not known to work.
    again = _matching_stop(command) if is_camera else stop.command.only_for(command.codes)
    return OwedStop(Intent(again, stop.caller, entry.owed_key), stop.first_try_at)


def _matching_stop(start: Command) -> Command:
    return Command.of(start.operation, {**start.fields, "value": 0})


def tries_of(state: LedgerState, entry: Entry, owed: OwedStop) -> list[Entry]:
    """The stops since `entry` that are the same as the one it owes, whoever sent them. Oldest first."""
    command = owed.intent.command
    return [
        e for e in state.on_targets(command.targets) if e.id >= entry.id and e.command.is_twin_of(command)
    ]


def discharge(state: LedgerState, entry: Entry) -> Discharge | None:
    """Why an entry's stop need not be sent (again), if that is so."""
    if (owed := owed_by(state, entry)) is None:
        may_be_answered = any(stop.ended_at is None for stop in passing_stops(state, entry))
        return None if may_be_answered else Discharge(None)
    for stop in tries_of(state, entry, owed):
        done = has_worked(stop) or (stop.state is State.MOOT and stop.changed_by != GATEWAY)
        own = stop.id == entry.id or (stop.key is not None and stop.key == owed.intent.key)
        if done and (own or _comes_in_time(stop, entry)):
            return Discharge(
                None if stop.id == entry.id else say("The stop that it was owed was sent."), stop.id
            )
    if (start := newer_start(state, owed)) and start.took_effect:
        return Discharge(
            say("The stop that it was owed was withheld: a newer command has taken effect."), start.id
        )
    return None


def _comes_in_time(stop: Entry, entry: Entry) -> bool:
    """Whether someone else's stop stands in for the owed one: the command cannot have acted after it."""
    went_at = stop.sent_at or stop.created_at
    return entry.was_over(went_at) or (entry.stop_due is not None and went_at >= entry.stop_due)


def newer_start(state: LedgerState, owed: OwedStop) -> Entry | None:
    """The newer work that the stop would halt: the equipment's latest start, unless that was stopped since."""
    stop = owed.intent.command
    newer = [
        e for e in state.tried_after(stop, owed.meant_at) if e.may_have_acted and e.command.same_unit(stop)
    ]
    for target in stop.targets:
        own = [entry for entry in newer if target in entry.command.targets]
        start: Entry | None = next(
            (entry for entry in reversed(own) if ACTIONS[entry.command.action].is_start), None
        )
        if start and not any(
            e.id > start.id and e.took_effect and e.command.halts(start.command) for e in own
        ):
            return start
    return None


def must_wait(state: LedgerState, entry: Entry, owed: OwedStop) -> bool:
    """Whether a try is still being sent, or the stop is withheld from newer work."""
    is_sending = any(stop.state is State.SENDING for stop in tries_of(state, entry, owed))
    return is_sending or newer_start(state, owed) is not None


def call_for(state: LedgerState, entry: Entry, owed: OwedStop, unique: str, now: float) -> Call:
    """The next try of an owed stop. Its request id is the entry's, with `unique` after it."""
    request_id = f"{entry.request_id[: MAX_CODE - len(unique) - 1]}+{unique}"
    call = Call(
        intent=owed.intent, request_id=request_id, arrived_at=now, wait=state.timing.wait, is_owed=True
    )
    call.first_try_at, call.traceparent = owed.meant_at, entry.traceparent
    call.retries = entry.id if entry.command.is_stop else None
    return call


def newer_runs(state: LedgerState, owed: OwedStop) -> list[Entry]:
    """The issues and resumes since a robot's stop was meant. Only the platform knows whose robot they move."""
    started = (entry for entry in state.run_starts() if entry.first_try_at > owed.meant_at)
    return [entry for entry in started if entry.may_have_acted and not is_unmade(state, entry)]


def pause_after(tries: int) -> float:
    return min(_FIRST_PAUSE * 2.0 ** min(tries, 16), _LONGEST_PAUSE)


def failure(entry: Entry) -> Discharge:
    """The end of a pursuit that `review_after` has cut short."""
    is_timed = entry.owed_key is None and not entry.command.is_stop
    reason = say("The stop that it was owed has not been acknowledged. The equipment may still be moving.")
    return Discharge(reason, alert=Alert.STOP_AFTER_FAILED if is_timed else Alert.STOP_FAILED)


def on_discharge(entry: Entry, owed_key: str | None, why: Discharge) -> Change | None:
    """The step that ends what an entry owes, unless it has come to owe another stop meanwhile."""
    if entry.stop_due is None or entry.owed_key != owed_key:
        return None
    return Change(entry.state, GATEWAY, why.reason, why.other_id, alert=why.alert, updates={"stop_due": None})
