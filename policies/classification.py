"""Which action a command asks for. The client shares this, so it needs no models and no validated body."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from policies.actions import ACTIONS, Action

Fields = Mapping[str, Any]
"""A body, by the platform's field names."""


class Classifier(NamedTuple):
    target_field: str
    action: Callable[[Fields], str]
    """Which row of `ACTIONS` a body asks for."""


def _codes(body: Fields, *names: str) -> list[str]:
    """The platform spells one and the same code as text here, and as a number there."""
    return [str(body.get(name)).strip() for name in names]


def _by_code(name: str, actions: Mapping[str, str], otherwise: str) -> Callable[[Fields], str]:
    return lambda body: actions.get(_codes(body, name)[0], otherwise)


def _robot_action(body: Fields) -> str:
    match _codes(body, "type", "command"):
        case "1", "6":
            return "mode"
        case "2", "0":
            return "cancel_motion"
        case "2", "1" | "2" | "3" | "4" | "11" | "12":
            return "move"
        case "2", "15":
            return "lie_down"
        case "2", "16":
            return "stand_up"
    return "robot_other"


def _camera_action(body: Fields) -> str:
    match _codes(body, "ctrlType", "command", "value"):
        case _, _, "0":  # Even for an unlisted command: whatever could be started must be stoppable.
            return "camera_stop"
        case "4" | "5", "5", _:
            return "autofocus"
        case ("3" | "4" | "5", "1" | "2" | "3" | "4", "1") | ("3", "5" | "6" | "7" | "8", "1"):
            return "camera_start"
    return "camera_other"


COMMANDS = {
    "issue": Classifier("taskCode", lambda _: "issue"),
    "taskCtrl": Classifier(
        "taskExecuteCode", _by_code("command", {"2": "pause", "3": "resume", "4": "stop"}, "task_other")
    ),
    "batchCancelTask": Classifier("taskExecuteCodeList", lambda _: "cancel"),
    "onlySaveTaskModel": Classifier("taskName", lambda _: "create"),
    "switchTaskModelStatus": Classifier("taskCode", _by_code("isEnable", {"0": "disable"}, "enable")),
    "removeTaskModelByCodes": Classifier("taskCodes", lambda _: "delete"),
    "chargeCtrl": Classifier(
        "dogCode", _by_code("command", {"1": "charge", "2": "cancel_charge"}, "charge_other")
    ),
    "controlDog": Classifier("dogCode", _robot_action),
    "setPosToDog": Classifier("dogCode", lambda _: "go_to"),
    "cameraCtrl": Classifier("cameraCode", _camera_action),
    "ptzReset": Classifier("cameraCode", lambda _: "camera_reset"),
}
"""By the platform's path."""


def action_of(operation: str, body: Fields) -> Action:
    return ACTIONS[COMMANDS[operation].action(body)]
