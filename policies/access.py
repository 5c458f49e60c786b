"""Who may move a robot just now: what lockouts and drives make of a command that is no stop."""

from collections.abc import Iterable
from itertools import takewhile

from policies import refusals
from policies.call import Call, Decision, FindRobots, Wait, Withhold
from policies.command import Command
from policies.drives import Drive
from policies.entry import Entry
from policies.ledger import LedgerState
from policies.lockouts import Lockout
from policies.problems import Problem
from policies.robots import Robots, named_by
from policies.states import IN_DOUBT, State
from policies.timing import STEP_DELAY, STEP_LIFE


def robots_of(call: Call) -> Robots:
    return named_by(call.intent.command) or call.robots


def locked_out(state: LedgerState, call: Call, prior: Entry | None) -> Decision | None:
    """What lockouts make of a call. A sure refusal gets an entry, so that its key never sends anything."""
    if not (lockouts := state.lockouts.since(call.first_try_at)):
        return None
    robots = robots_of(call)
    if holding := _holding(lockouts, robots or ()):
        return Withhold(prior, "LOCKED_OUT", holding[0].id)
    is_unchecked = any(each.is_listed is None and each.released_at is None for each in lockouts)
    if robots and not is_unchecked:
        return None
    if call.platform_answered is None:
        return FindRobots()
    if robots:
        return refusals.robots_unread()
    is_final = call.platform_answered or lockouts[0].released_at is None
    return refusals.locked_out(lockouts, None, is_sure=False) if is_final else refusals.robots_unread()


def in_use(state: LedgerState, call: Call, now: float) -> Decision | None:
    intent, robots = call.intent, robots_of(call)
    others = [drive for drive in state.drives.live(now) if drive.driver != intent.caller or call.operator]
    if not (others and would_move(intent.command)):
        return None
    if robots is None and not call.platform_answered:
        return FindRobots() if call.platform_answered is None else refusals.robots_unread()
    return _in_use_by(others, robots)


def would_move(command: Command) -> bool:
    return command.target_kind == "robot" or command.action in ("issue", "resume", "task_other")


def outside_drive(state: LedgerState, call: Call, now: float) -> Problem | None:
    """The refusal of a call that names a drive which has ended, or is not its own."""
    intent = call.intent
    if intent.drive is None or ((drive := state.drives.own(intent)) and drive.is_live(now)):
        return None
    named = state.drives.by_id.get(intent.drive)
    if named and named.driver == intent.caller and named.is_live(now):
        return refusals.another_robots_drive(named)
    return refusals.drive_ended(drive)


def overtaken(state: LedgerState, call: Call) -> bool:
    """Whether a call with a higher sequence has arrived."""
    drive = state.drives.own(call.intent)
    return drive is not None and call.intent.sequence < drive.sequence


def step_turn(state: LedgerState, call: Call, drive: Drive, now: float) -> Decision | None:
    """Whether a drive's step waits, or is too late. None if it may go.

    One step is on the wire at a time, even if a stop has freed its scope, and none passes another kind of call.
    """
    command = call.intent.command
    left = (state.get(entry_id) for entry_id in state.on_wire.under(command.targets))
    lost_at = [at for entry in left if entry and entry.is_step and (at := entry.created_at + STEP_LIFE) > now]
    on_wire = bool(lost_at) or any(entry.state is State.SENDING for entry in state.holders(command))
    if not on_wire and now >= leave_by(call, drive):
        return Withhold(None, "TOO_LATE")
    if on_wire:  # Its reply will show how long a round trip is now.
        gives_up_at = call.arrived_at + STEP_LIFE
        return Wait(min([gives_up_at, *lost_at])) if now < gives_up_at else Withhold(None, "TOO_LATE")
    ahead = takewhile(lambda other: other is not call, state.queues.under(command.scopes))
    waits = any(not other.intent.is_step for other in ahead) or _is_stopping(state, command, now)
    return Wait(leave_by(call, drive)) if waits else None


def _is_stopping(state: LedgerState, step: Command, now: float) -> bool:
    """Whether a stop of the gateway's is on its way to the robot, or about to be, and could halt a step."""
    return any(
        _stops(state, entry, now) for entry in state.pending() if entry.command.targets == step.targets
    )


def _stops(state: LedgerState, entry: Entry, now: float) -> bool:
    """Whether it is such a stop, or is about to cause one. One that is as old as a step may be holds nothing up."""
    if now >= entry.changed_at + STEP_LIFE:
        return False
    if entry.is_gateways_own:
        return entry.state is State.SENDING
    is_due = entry.owes_after_silence and entry.stop_due is not None and entry.stop_due <= now
    is_lost = is_due and entry.state is State.MOOT
    later = state.tried_after(entry.command, entry.first_try_at) if is_lost else ()
    return is_lost and not any(stop.is_gateways_own and stop.id > entry.id for stop in later)


def leave_by(step: Call, drive: Drive) -> float:
    """The time after which a step is not sent, since a late one is worse than none."""
    return step.first_try_at + min(drive.round_trip, STEP_LIFE) + STEP_DELAY


def objection(state: LedgerState, call: Call, now: float) -> str | None:
    """The same rules just before the first byte, as a key of `NOT_SENT_REASONS`."""
    match locked_out(state, call, None) or in_use(state, call, now) or outside_drive(state, call, now):
        case Withhold(code=code) | Problem(code="IN_USE" | "DRIVE_ENDED" as code):
            return code
        case None:
            drive = state.drives.own(call.intent) if call.intent.is_step else None
            is_late = drive and (
                now >= leave_by(call, drive) or _is_stopping(state, call.intent.command, now)
            )
            return "TOO_LATE" if is_late else None
    return "ROBOT_UNCHECKED"


def explained(state: LedgerState, call: Call, refusal: Problem) -> Problem:
    """An entry's refusal, with the names of those who hold the robot."""
    if refusal.entry and refusal.code == "LOCKED_OUT":
        holding = _holding(state.lockouts.since(call.first_try_at), robots_of(call))
        return refusals.locked_out(holding, refusal.entry) if holding else refusal
    if refusal.entry and refusal.code == "IN_USE":
        drives = (drive for drive in state.drives.by_id.values() if drive.driver != call.intent.caller)
        if driving := [drive for drive in drives if drive.covers(robots_of(call))]:
            return refusals.in_use(driving[-1], refusal.entry)
    return refusal


def _holding(lockouts: Iterable[Lockout], robots: Robots) -> list[Lockout]:
    return [lockout for lockout in lockouts if lockout.covers(robots)]


def _in_use_by(drives: Iterable[Drive], robots: Robots) -> Problem | None:
    return next((refusals.in_use(drive) for drive in drives if drive.covers(robots)), None)


def has_lost_move(state: LedgerState, robot: str) -> bool:
    """Whether a move from before a drive is in doubt. It would block every step, until a stop replaces it."""
    return any(
        e.command.is_joystick and e.state in IN_DOUBT for e in state.open_on(Command.cancel_motion(robot))
    )


def against_drive(state: LedgerState, robot: str, driver: str, now: float) -> Problem | None:
    """Why a caller may not begin a drive. Its own earlier one is no reason: the answer may have been lost."""
    if holding := _holding(state.lockouts.in_force.values(), (robot,)):
        return refusals.locked_out(holding, None)
    others = (drive for drive in state.drives.live(now) if drive.driver != driver)
    return _in_use_by(others, (robot,))
