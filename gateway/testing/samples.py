"""A command for each action, and the state in which it has something to do.

Its goal neither holds beforehand nor comes about by itself, so the simulator's log alone says what is true.
"""

from collections.abc import Callable
from typing import Any

from gateway.simulator.station import Station

Sample = tuple[str, dict[str, Any]]
"""An operation and its body."""

_ROBOT, _CAMERA, _TEMPLATE = "DOG-001", "CAM-001", "TM-001"
_PAN_RIGHT = {"cameraCode": _CAMERA, "ctrlType": 3, "command": 4}


def _issue(station: Station) -> Sample:
    station.finish(*station.issue(_TEMPLATE))  # An earlier run, which must not pass for the new one.
    return "issue", {"taskCode": _TEMPLATE}


def _control_run(station: Station, command: str, *, paused: bool = False) -> Sample:
    [code] = station.issue(_TEMPLATE)
    if paused:
        station.pause(code)
    return "taskCtrl", {"taskExecuteCode": code, "command": command}


def _cancel(station: Station) -> Sample:
    return "batchCancelTask", {"taskExecuteCodeList": [*station.issue(_TEMPLATE), *station.issue("TM-002")]}


def _create(station: Station) -> Sample:
    station.add_template("Gauge round 2")  # A search by name finds it too.
    return "onlySaveTaskModel", {"taskName": "Gauge round", "pointCodes": "P-001-1,P-001-2", "executeType": 1}


def _switch(station: Station, *, on: bool) -> Sample:
    station.enable_template(_TEMPLATE, not on)
    return "switchTaskModelStatus", {"taskCode": _TEMPLATE, "isEnable": int(on)}


def _cancel_charge(station: Station) -> Sample:
    station.move_robot(_ROBOT, 1e6, 0)
    station.options.charge_seconds = 1e4
    station.send_to_charge(_ROBOT)
    return "chargeCtrl", {"dogCode": _ROBOT, "command": "2"}


def _control_robot(command: int, **more: Any) -> Sample:
    return "controlDog", {"dogCode": _ROBOT, "type": 2, "command": command, **more}


def _cancel_motion(station: Station) -> Sample:
    station.move_robot(_ROBOT, 1e6, 0, walk=True)
    return _control_robot(0)


def _stand_up(station: Station) -> Sample:
    station.robots[_ROBOT].set_posture("lying")
    return _control_robot(16)


def _camera_stop(station: Station) -> Sample:
    station.start_camera(_CAMERA, 4)
    return "cameraCtrl", _PAN_RIGHT | {"value": 0}


def _camera_reset(station: Station) -> Sample:
    station.move_camera(_CAMERA, 0.5, 0.4, 0.3)
    return "ptzReset", {"cameraCode": _CAMERA}


SAMPLES: dict[str, Callable[[Station], Sample]] = {
    "issue": _issue,
    "pause": lambda station: _control_run(station, "2"),
    "resume": lambda station: _control_run(station, "3", paused=True),
    "stop": lambda station: _control_run(station, "4"),
    "cancel": _cancel,
    "create": _create,
    "enable": lambda station: _switch(station, on=True),
    "disable": lambda station: _switch(station, on=False),
    "delete": lambda _: ("removeTaskModelByCodes", {"taskCodes": [_TEMPLATE, "TM-002"]}),
    "charge": lambda _: ("chargeCtrl", {"dogCode": _ROBOT, "command": "1"}),
    "cancel_charge": _cancel_charge,
    "go_to": lambda _: ("setPosToDog", {"dogCode": _ROBOT, "edgeCode": "EDGE-001-1", "x": 500, "y": 0}),
    "cancel_motion": _cancel_motion,
    "move": lambda _: _control_robot(1, value="0.3"),
    "mode": lambda _: _control_robot(6, type=1, value="1"),
    "lie_down": lambda _: _control_robot(15),
    "stand_up": _stand_up,
    "camera_start": lambda _: ("cameraCtrl", _PAN_RIGHT | {"value": 1}),
    "camera_stop": _camera_stop,
    "camera_reset": _camera_reset,
    "autofocus": lambda _: ("cameraCtrl", {"cameraCode": _CAMERA, "ctrlType": 4, "command": 5}),
}
"""Each sets the station up, and returns the command."""
