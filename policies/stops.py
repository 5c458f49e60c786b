"""What a stop means for the commands that came before it."""

from policies.entry import GATEWAY, Alert, Change, Entry, say
from policies.states import TOOK_EFFECT, UNRESOLVED, State


def yields_to(entry: Entry, stop: Entry) -> bool:
    """Manual moves, camera starts and twin stops give way at once, so that a joystick works again."""
    at_once = entry.command.is_joystick or entry.command.fingerprint == stop.command.fingerprint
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


def on_stop(entry: Entry, stop: Entry, settle: float) -> Change | None:
    """The step for an entry that was unresolved or on the wire when `stop` went out."""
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


def ends_timed_stop(later: Entry, start: Entry, settle: float) -> bool:
    """Whether `later`, which took effect, stands in for the stop that was ordered with `start`."""
    command = later.command
    if (
        later.id <= start.id
        or command.targets != start.command.targets
        or not command.same_unit(start.command)
    ):
        return False
    if command.action == "camera_stop":
        # A stop for another direction is not known to work, and the start may land after this one.
        matches = {**command.fields, "value": 1} == start.command.fields
        return matches and start.is_quiet(later.created_at, 0 if start.state in TOOK_EFFECT else settle)
    return command.action == "camera_start"
