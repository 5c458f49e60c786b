"""The 11 commands: each takes the station and the request's fields, and returns the envelope's `data`."""

from collections.abc import Callable
from typing import Any

from .fields import Fields
from .options import CENTIMETRES
from .station import Station
from .station.refusal import Invalid, Offline, WrongState
from .station.robots import Robot
from .station.timeline import DATE_TIME, TIME_OF_DAY

_PLAN_TEXTS = ("patrolType", "cycleMonth", "cycleWeek")
_PLAN_INTEGERS = ("executeType", "priority", "deviceLevel", "intervalNumber", "intervalType")
_PLAN_TIMES = {
    "fixedStartTime": DATE_TIME,
    "cycleExecuteTime": TIME_OF_DAY,
    "cycleStartTime": DATE_TIME,
    "cycleEndTime": DATE_TIME,
    "intervalExecuteTime": TIME_OF_DAY,
    "intervalStartTime": DATE_TIME,
    "intervalEndTime": DATE_TIME,
    "invalidStartTime": DATE_TIME,
    "invalidEndTime": DATE_TIME,
    "invalidDailyStartTime": TIME_OF_DAY,
    "invalidDailyEndTime": TIME_OF_DAY,
}
# Command code: (forward, leftward, anticlockwise).
_MOVES = {1: (1, 0, 0), 2: (-1, 0, 0), 3: (0, 0, 1), 4: (0, 0, -1), 11: (0, 1, 0), 12: (0, -1, 0)}
_POSTURES = {15: "lying", 16: "standing"}


def _refuse_repeat(station: Station, changed: bool) -> None:
    """Refuse a command whose goal held already, if the options say so."""
    if not changed and station.options.repeated_command == "refuse":
        raise WrongState("already in that state")


def _pass_on(station: Station, robot: Robot, action: Callable[[], bool]) -> None:
    """Pass a command on to a robot or its camera, if the robot is there to take it."""
    if robot.online:
        _refuse_repeat(station, action())
    elif station.options.offline_robot == "refuse":
        raise Offline(robot.code)


def issue(station: Station, fields: Fields, *, dispatch_fails: bool = False) -> str | None:
    template = station.templates.get(fields.required("taskCode"))
    runs = station.scheduler.issue(template, "caller", dispatch_fails=dispatch_fails)
    return runs[0].code if template.immediate and not station.options.null_issue_data else None


def task_control(station: Station, fields: Fields) -> str:
    patrols = station.patrols
    actions = {
        "2": (patrols.pause, "paused"),
        "3": (patrols.resume, "resumed"),
        "4": (patrols.stop, "stopped"),
    }
    if (command := fields.required("command")) not in actions:
        raise Invalid("unsupported command")
    action, text = actions[command]
    _control(station, action, fields.required("taskExecuteCode"))
    return text


def _control(station: Station, action: Callable[[Any], None], code: str) -> None:
    try:
        action(station.execution(code))
    except WrongState:
        if station.options.wrong_state == "refuse":
            raise


def batch_cancel(station: Station, fields: Fields) -> None:
    """Halts at the first failure and undoes nothing."""
    for code in fields.codes("taskExecuteCodeList"):
        _control(station, station.patrols.stop, code)


def create_template(station: Station, fields: Fields) -> str | None:
    plan: dict[str, Any] = {"endAction": fields.required("endAction")}
    plan |= {name: fields.text(name) for name in _PLAN_TEXTS}
    plan |= {name: fields.integer(name) for name in _PLAN_INTEGERS}
    plan |= {
        name: fields.text(name) for name, form in _PLAN_TIMES.items() if fields.stamp(name, form) is not None
    }
    if plan["endAction"] not in ("1", "2"):
        raise Invalid("endAction must be 1 or 2")
    template = station.templates.create(
        fields.required("taskName"),
        [code.strip() for code in fields.required("pointCodes").split(",") if code.strip()],
        {name: value for name, value in plan.items() if value is not None},
        enabled=fields.text("isEnable") != "0",
    )
    return None if station.options.null_create_data else template.code


def switch_template(station: Station, fields: Fields) -> None:
    if (enable := fields.required_integer("isEnable")) not in (0, 1):
        raise Invalid("isEnable must be 0 or 1")
    template = station.templates.get(fields.required("taskCode"))
    _refuse_repeat(station, station.scheduler.switch(template, bool(enable)))


def delete_templates(station: Station, fields: Fields) -> None:
    """Whether this is atomic is not known, so it is not."""
    for code in fields.codes("taskCodes"):
        station.scheduler.delete(station.templates.get(code))


def charge_control(station: Station, fields: Fields) -> None:
    robot = station.robot(fields.required("dogCode"))
    actions = {"1": robot.return_to_charge, "2": lambda: robot.halt("charge")}
    if (command := fields.required("command")) not in actions:
        raise Invalid("unsupported command")
    _pass_on(station, robot, actions[command])


def control_robot(station: Station, fields: Fields) -> None:
    robot = station.robot(fields.required("dogCode"))
    kind, command = fields.required_integer("type"), fields.required_integer("command")
    value = fields.required("value")
    if (kind, command) == (1, 6):
        _pass_on(station, robot, lambda: robot.set_mode(value))
    elif (kind, command) == (2, 0):
        _pass_on(station, robot, lambda: robot.halt("point", "move"))
    elif kind == 2 and command in _POSTURES:
        _pass_on(station, robot, lambda: robot.set_posture(_POSTURES[command]))
    elif kind == 2 and command in _MOVES:
        amplitude, repeats = fields.decimal("value"), fields.integer("speed") or 1
        if abs(amplitude) > 0.6 or not 1 <= repeats <= 5:
            raise Invalid("value must be within 0.6, and speed from 1 to 5")
        forward, left, turn = (part * amplitude * repeats for part in _MOVES[command])
        _pass_on(station, robot, lambda: robot.step(forward * 100, left * 100, turn, repeats))
    else:
        raise Invalid("unsupported command")


def set_position(station: Station, fields: Fields) -> None:
    robot = station.robot(fields.required("dogCode"))
    usable = [edge["edgeCode"] for edge in robot.yard.edges(station.options) if not edge["moveDisable"]]
    if fields.required("edgeCode") not in usable:
        raise Invalid("edgeCode is not a usable edge of this robot")
    x, y = (fields.decimal(axis) * CENTIMETRES[station.options.target_unit] for axis in "xy")
    _pass_on(station, robot, lambda: robot.go_to(x, y))


def control_camera(station: Station, fields: Fields) -> None:
    robot = station.carrier(fields.required("cameraCode"))
    unit, command = fields.required_integer("ctrlType"), fields.required_integer("command")
    value = fields.integer("value")
    if not 1 <= command <= {3: 8, 4: 5, 5: 5}.get(unit, 0) or value not in (None, 0, 1):
        raise Invalid("unsupported command")
    # What a missing `value` does is not known; starting is the less forgiving reading.
    action = robot.camera.stop if value == 0 else robot.camera.start
    _pass_on(station, robot, lambda: action(unit, command))


def reset_camera(station: Station, fields: Fields) -> None:
    robot = station.carrier(fields.required("cameraCode"))
    _pass_on(station, robot, robot.camera.reset)


COMMANDS: dict[str, Callable[[Station, Fields], str | None]] = {
    "issue": issue,
    "taskCtrl": task_control,
    "batchCancelTask": batch_cancel,
    "onlySaveTaskModel": create_template,
    "switchTaskModelStatus": switch_template,
    "removeTaskModelByCodes": delete_templates,
    "chargeCtrl": charge_control,
    "controlDog": control_robot,
    "setPosToDog": set_position,
    "cameraCtrl": control_camera,
    "ptzReset": reset_camera,
}
