"""The stops that nobody will retry, and that the gateway therefore pursues.

An entry owes one while it has `stop_due`: a camera start with `Stop-After`, a drive's step, a stop that was answered
with a 202, or a command that acted after a stop. Each try is a new entry with one attempt.
"""

import math
from collections.abc import Collection
from enum import Enum, auto
from typing import NamedTuple

from policies.actions import ACTIONS
from policies.call import Call, Intent
from policies.entry import GATEWAY, Alert, Change, Entry, say
from policies.fields import MAX_CODE
from policies.follow_ups import passing_stops, stop_to_repeat
from policies.ledger import LedgerState
from policies.repeats import is_unmade
from policies.states import State
from policies.stops import has_worked
from policies.timing import STEP_LIFE, STOP_PATIENCE

_FIRST_PAUSE, _PAUSE_WHILE_PENDING, _LONGEST_PAUSE = 0.5, 5.0, 15.0
_TO_LEARN_OF_TAKEOVER = 0.75


class OwedStop(NamedTuple):
    intent: Intent
    meant_at: float
    """When its caller meant it. It outranks only what was first tried before then."""

    @property
    def is_for_robot(self) -> bool:
        return self.intent.command.target_kind == "robot"


class Discharge(NamedTuple):
    """Why an entry owes no stop any more."""

    reason: str | None
    other_id: str | None = None
    alert: Alert | None = None


class Run(Enum):
    """What the platform shows of the runs that a robot has been given since a stop was meant."""

    NONE = auto()
    UNDER_WAY = auto()
    ABOUT_TO_BEGIN = auto()
    """An issue or resume for this robot need not show yet."""
    UNKNOWN = auto()


ALREADY_SO = Discharge(say("The platform refused the stop that it was owed, but nothing is left to stop."))
ON_A_RUN = Discharge(say("The stop that it was owed was withheld: the robot has begun a run since."))
_SENT = say("The stop that it was owed was sent.")
_WITHHELD = say("The stop that it was owed was withheld: a newer command has taken effect.")


def owed_by(state: LedgerState, entry: Entry) -> OwedStop | None:
    """The stop that an entry owes. None for a follow-up whose first stop the platform has not answered."""
    command = entry.command
    if command.is_stop:
        return OwedStop(Intent(command, entry.caller, entry.key, drive=entry.drive), entry.first_try_at)
    if entry.owed_key is None:  # It is as old as its start, and just enough newer to supersede that.
        intent = Intent(command.matching_stop(), entry.caller, f"stop-after:{entry.id}", drive=entry.drive)
        return OwedStop(intent, entry.first_try_at + 1e-6)
    if (stop := stop_to_repeat(state, entry)) is None:
        return None
    is_camera = command.action == "camera_start"  # A stop for another direction is not known to work.
    again = command.matching_stop() if is_camera else stop.command.only_for(command.codes)
    return OwedStop(Intent(again, stop.caller, entry.owed_key, drive=entry.drive), stop.first_try_at)


def outstanding(
    state: LedgerState, entry: Entry, ended: Collection[str], now: float
) -> list[OwedStop] | Discharge:
    """The stops that an entry still owes, or why it owes none. `ended` are codes found to need no stop."""
    if (owed := owed_by(state, entry)) is None:
        may_be_answered = any(stop.ended_at is None for stop in passing_stops(state, entry))
        return [] if may_be_answered else Discharge(None)
    if entry.owes_after_silence:  # At ten steps a second, these two spare nearly every search.
        if state.drives.is_followed(entry):
            return Discharge(None)  # That step owes the same stop, a little later.
        if now < (entry.stop_due or 0):
            return [owed]
    if why := _has_gone(state, entry, owed):
        return why
    parts = [(part, discharge(state, entry, part, ended, now)) for part in _parts(state, entry, owed, now)]
    return [part for part, why in parts if why is None] or parts[-1][1] or []


def _parts(state: LedgerState, entry: Entry, owed: OwedStop, now: float) -> list[OwedStop]:
    """The stops to send. A batch goes code by code once it has failed, or if some of it is withheld."""
    command = owed.intent.command
    has_failed = any(stop.code == "BATCH_FAILED" for stop in tries_of(state, entry, owed))
    if len(command.codes) == 1 or not (has_failed or newer_start(state, entry, owed, now)):
        return [owed]
    return [OwedStop(Intent(command.only_for([code]), entry.caller), owed.meant_at) for code in command.codes]


def tries_of(state: LedgerState, entry: Entry, owed: OwedStop) -> list[Entry]:
    """The stops since `entry` that are the same as the one it owes, whoever sent them. Oldest first."""
    command = owed.intent.command
    return [
        e for e in state.on_targets(command.targets) if e.id >= entry.id and e.command.is_twin_of(command)
    ]


def discharge(
    state: LedgerState, entry: Entry, owed: OwedStop, ended: Collection[str], now: float
) -> Discharge | None:
    """Why one stop need not be sent (again), if that is so."""
    if why := _has_gone(state, entry, owed):
        return why
    if owed.intent.command.codes[0] in ended:
        return ALREADY_SO
    start = newer_start(state, entry, owed, now)
    goes_on = start is not None and start.took_effect and start.command.action != "camera_reset"
    return Discharge(_WITHHELD, start.id) if start and goes_on else None


def _has_gone(state: LedgerState, entry: Entry, owed: OwedStop) -> Discharge | None:
    for stop in tries_of(state, entry, owed):
        done = has_worked(stop) or _is_needless(stop, entry)
        own = stop.id == entry.id or (stop.key is not None and stop.key == owed.intent.key)
        if done and (own or _comes_in_time(stop, entry)):
            return Discharge(None if stop.id == entry.id else _SENT, stop.id)
    return None


def _is_needless(stop: Entry, entry: Entry) -> bool:
    """Whether a try's `moot` ends the pursuit. A person's speaks only of the entry that it was said of."""
    if stop.state is not State.MOOT or stop.changed_by == GATEWAY:
        return False
    is_seen = stop.changed_by.startswith("confirmer:")
    return stop.id == entry.id or (is_seen and (entry.command.is_stop or entry.was_over(stop.changed_at)))


def _comes_in_time(stop: Entry, entry: Entry) -> bool:
    """Whether someone else's stop stands in for the owed one: the command cannot have acted after it."""
    went_at = stop.sent_at or stop.created_at
    return entry.was_over(went_at) or (entry.stop_due is not None and went_at >= entry.stop_due)


def newer_start(state: LedgerState, entry: Entry, owed: OwedStop, now: float) -> Entry | None:
    """The newer work that the stop would halt: the equipment's latest start, unless that was stopped since."""
    stop = owed.intent.command
    for target in stop.targets:
        own = [e for e in state.on_targets([target]) if e.may_have_acted and e.command.same_unit(stop)]
        if entry.owes_after_silence:  # Steps that never leave must not put it off.
            own = [e for e in own if not e.is_step or state.left_at(e)]
        starts = [
            e
            for e in own
            if _is_at_work(e, now) and _is_newer(e, entry, owed) and not _is_stuck(state, e, now)
        ]
        if starts and not any(_has_halted(state, e, starts[-1]) for e in own):
            return starts[-1]
    return None


def _has_halted(state: LedgerState, stop: Entry, start: Entry) -> bool:
    """Whether `stop` ended `start`. One that waited for a command on the wire can leave after a newer start."""
    is_later = stop.id > start.id or (stop.sent_at or 0) > (state.left_at(start) or math.inf)
    return is_later and stop.took_effect and stop.command.halts(start.command)


def _is_stuck(state: LedgerState, start: Entry, now: float) -> bool:
    """Whether a slow ledger has yet to commit it, so that it cannot have left. It then yields to the stop."""
    is_unsent = start.id in state.uncommitted and start.version == 1 and start.id not in state.has_left
    return is_unsent and now > start.created_at + STOP_PATIENCE


def _is_newer(start: Entry, entry: Entry, owed: OwedStop) -> bool:
    """Whether `start` is newer than the owed stop. For a timed stop, so is a repeat, which has one of its own."""
    return start.id > entry.id if entry.owes_timed_stop else start.first_try_at > owed.meant_at


def _is_at_work(entry: Entry, now: float) -> bool:
    """Whether a stop could cut it short. A camera's reset ends by itself."""
    if entry.command.action == "camera_reset":
        return not entry.is_quiet(now)
    return bool(ACTIONS[entry.command.action].halted_by)


def newer_runs(state: LedgerState, owed: OwedStop) -> list[Entry]:
    """The issues and resumes since a robot's stop was meant, but for those known to be another robot's."""
    started = (entry for entry in state.run_starts() if entry.first_try_at > owed.meant_at)
    robots = (None, *owed.intent.command.codes)
    drive = state.drives.by_id.get(owed.intent.drive or "")
    own = (e for e in started if e.robot in robots and not (drive and drive.has_let_pass(e)))
    return (
        [entry for entry in own if entry.may_have_acted and not is_unmade(state, entry)]
        if owed.is_for_robot
        else []
    )


def asks_about_runs(entry: Entry, owed: OwedStop, told: Collection[Entry], now: float) -> bool:
    """Whether the platform is asked first. A step's stop waits for that only if it is late, or `told` of a run."""
    is_prompt = entry.owes_after_silence and now < entry.created_at + 2 * STEP_LIFE
    return owed.is_for_robot and (bool(told) or not is_prompt)


def refusal_to_check(state: LedgerState, entry: Entry, owed: OwedStop, *, is_overdue: bool) -> Entry | None:
    """A refused try whose goal a look may confirm. A robot at rest may be blocked, so it gets every try first."""
    if owed.is_for_robot and not is_overdue:
        return None
    return next((stop for stop in tries_of(state, entry, owed) if stop.is_refused), None)


def is_overdue(state: LedgerState, first_try_at: float | None, now: float) -> bool:
    """Whether a pursuit has gone on for so long that a person must take over."""
    return first_try_at is not None and now >= first_try_at + state.timing.review_after


def awaits_lease(is_held: bool, closed_at: float | None, now: float) -> bool:
    """Whether an instance has only just lost its lease, as after a freeze. A successor may have sent newer work."""
    return not is_held and (closed_at is None or now < closed_at + _TO_LEARN_OF_TAKEOVER)


def may_go(
    state: LedgerState, entry: Entry, owed: OwedStop, run: Run, told: Collection[Entry], now: float
) -> bool:
    """Whether an owed stop goes now. `run` is what the platform showed of the runs that it was `told` of.

    A robot whose driver has fallen silent is left walking only for a run that is seen to steer it.
    """
    known = {each.id for each in told}
    unseen = [each for each in newer_runs(state, owed) if run is Run.UNKNOWN or each.id not in known]
    may_be_coming = bool(unseen or run is Run.ABOUT_TO_BEGIN) and not entry.owes_after_silence
    if may_be_coming or run is Run.UNDER_WAY or _has_gone(state, entry, owed):
        return False
    is_sending = any(stop.state is State.SENDING for stop in tries_of(state, entry, owed))
    return not is_sending and newer_start(state, entry, owed, now) is None


def patience(state: LedgerState, entry: Entry) -> float:
    """How long one try is waited for, before the next. Half of that goes to asking about runs."""
    return STEP_LIFE if entry.owes_after_silence else state.timing.wait


def objection(state: LedgerState, stop: Entry) -> str | None:
    """Why a try does not leave after all: its drive has gone on while it was connecting."""
    return "SUPERSEDED" if stop.is_gateways_own and state.drives.is_followed(stop) else None


def request_id_for(meant: str, unique: str) -> str:
    """A request id for a stop that the gateway sends: that of the call that meant it, with `unique` after it."""
    return f"{meant.partition('+')[0][: MAX_CODE - len(unique) - 1]}+{unique}"


def call_for(state: LedgerState, entry: Entry, owed: OwedStop, unique: str, now: float) -> Call:
    """The next try of an owed stop."""
    meant = (entry.owed_key and stop_to_repeat(state, entry)) or entry
    request_id = request_id_for(meant.request_id, unique)
    call = Call(
        intent=owed.intent, request_id=request_id, arrived_at=now, wait=patience(state, entry), is_owed=True
    )
    call.first_try_at, call.traceparent = owed.meant_at, entry.traceparent
    call.retries = entry.id if entry.command.is_twin_of(owed.intent.command) else None
    return call


def pause_after(entry: Entry, tries: int, now: float) -> float:
    """Seconds until the next try. They stay few while the start may yet act, since no try so far would stop it."""
    longest = _LONGEST_PAUSE if entry.command.is_stop or entry.was_over(now) else _PAUSE_WHILE_PENDING
    return min(_FIRST_PAUSE * 2.0 ** min(tries, 16), longest)


def failure(entry: Entry) -> Discharge:
    """The end of a pursuit that `review_after` has cut short."""
    reason = say("The stop that it was owed has not been acknowledged. The equipment may still be moving.")
    return Discharge(reason, alert=Alert.STOP_AFTER_FAILED if entry.owes_timed_stop else Alert.STOP_FAILED)


def on_discharge(entry: Entry, owed_key: str | None, why: Discharge) -> Change | None:
    """The step that ends what an entry owes, unless it has come to owe another stop meanwhile."""
    if entry.stop_due is None or entry.owed_key != owed_key:
        return None
    return Change(entry.state, GATEWAY, why.reason, why.other_id, alert=why.alert, updates={"stop_due": None})
