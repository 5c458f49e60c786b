"""How commands bear on each other. Written out again, so that the judge shares no misreading with the gateway."""

JOYSTICK = {"move", "camera_start"}
_HALTED_BY = {
    "go_to": {"cancel_motion"},
    "move": {"cancel_motion"},
    "charge": {"cancel_charge"},
    "camera_start": {"camera_stop"},
    "resume": {"pause", "stop", "cancel"},
    "enable": {"disable"},
}
_RIVALS = (
    {"go_to", "charge", "move"},
    {"lie_down", "stand_up"},
    {"mode"},
    {"camera_start", "camera_reset"},
    {"autofocus"},
    {"unlisted"},
)
_ACTIVITY = {"go_to": "point", "move": "move", "charge": "charge"}
_HEAD = 3


def same_unit(one, other):
    """A camera's head and lenses count apart."""
    return one.body.get("ctrlType", _HEAD) == other.body.get("ctrlType", _HEAD)


def can_be_halted(intent):
    return intent.action in _HALTED_BY


def halts(stop, start):
    return stop.action in _HALTED_BY.get(start.action, ()) and same_unit(stop, start)


def are_rivals(one, other):
    """Whether each gives the same equipment a destination, step, posture, mode or aim of its own."""
    return same_unit(one, other) and any({one.action, other.action} <= group for group in _RIVALS)


def takes_over(later, start):
    """Whether `later`, if it changes anything, ends the work that `start` set going."""
    is_cancel = later.action.startswith("cancel_") and start.action in _ACTIVITY
    return (
        halts(later, start)
        or are_rivals(later, start)
        or is_cancel
        or later.action in ("camera_reset", "delete")
        or (later.action == start.action and same_unit(later, start))
    )


def motion_of(camera, unit):
    """The command that keeps that unit moving. A head that is tilted as far as it goes stands still."""
    command = camera.running.get(unit)
    is_at_end = unit == _HEAD and camera.aim.tilt == {1: 1, 2: -1}.get(command)
    return None if is_at_end else command


def is_at_work(station, start):
    """Whether the equipment is doing what `start` asks for."""
    code = start.targets[0]
    match start.action:
        case "camera_start":
            return motion_of(station.cameras[code], start.body["ctrlType"]) == start.body["command"]
        case "resume":
            return station.executions[code].status == "2"
        case "enable":
            return code in station.templates and station.templates.get(code).enabled
    return station.robots[code].activity == _ACTIVITY[start.action]


def has_read_out(intent, options):
    """Whether any read shows what it does."""
    if intent.action in ("camera_start", "camera_reset", "mode", "lie_down", "stand_up"):
        return options["extra_state_keys"] and intent.body.get("ctrlType", _HEAD) == _HEAD
    return intent.action not in ("move", "autofocus", "unlisted")
