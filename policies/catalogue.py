"""The 28 platform operations. Routes, validation, attempts and the OpenAPI document follow from here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from policies import records as rec
from policies import requests as req
from policies.records import Page

Fields = Mapping[str, Any]
"""A validated body, by the platform's field names."""


class Kind(StrEnum):
    QUERY = "query"
    DOWNLOAD = "download"
    COMMAND = "command"


ATTEMPTS = {Kind.QUERY: 2, Kind.DOWNLOAD: 2, Kind.COMMAND: 1}


@dataclass(frozen=True, slots=True, eq=False)
class Operation:
    path: str
    """Under `/remoteApi/`. It also names the operation in the ledger, logs and metrics."""
    operation_id: str
    summary: str
    kind: Kind
    request: type[req.Request]
    data: Any
    """The type of a successful envelope's `data`."""


@dataclass(frozen=True, slots=True, eq=False)
class CommandOperation(Operation):
    target_field: str
    action: Callable[[Fields], str]
    """Which row of `ACTIONS` a body asks for."""


def _query(path: str, name: str, summary: str, request: type[req.Request], data: Any) -> Operation:
    return Operation(path, name, summary, Kind.QUERY, request, data)


def _command(
    path: str,
    name: str,
    summary: str,
    request: type[req.Request],
    target: str,
    action: Callable[[Fields], str],
) -> Operation:
    data = str if path in ("issue", "onlySaveTaskModel", "taskCtrl") else Any  # The SDK ignores the others'.
    return CommandOperation(path, name, summary, Kind.COMMAND, request, data, target, action)


def _task_action(body: Fields) -> str:
    return {"2": "pause", "3": "resume", "4": "stop"}.get(body["command"], "task_other")


def _charge_action(body: Fields) -> str:
    return {"1": "charge", "2": "cancel_charge"}.get(body["command"], "charge_other")


def _robot_action(body: Fields) -> str:
    match body["type"], body["command"]:
        case 1, 6:
            return "mode"
        case 2, 0:
            return "cancel_motion"
        case 2, 1 | 2 | 3 | 4 | 11 | 12:
            return "move"
        case 2, 15:
            return "lie_down"
        case 2, 16:
            return "stand_up"
    return "robot_other"


def _camera_action(body: Fields) -> str:
    match body["ctrlType"], body["command"], body.get("value"):
        case _, _, 0:  # Even for an unlisted command: whatever could be started must be stoppable.
            return "camera_stop"
        case 4 | 5, 5, _:
            return "autofocus"
        case (3, command, 1) if command <= 8:
            return "camera_start"
        case (4 | 5, command, 1) if command <= 4:
            return "camera_start"
    return "camera_other"


# fmt: off
OPERATIONS = {operation.path: operation for operation in [
    _query("time", "getTime", "The platform's local time", req.NoFields, str),
    _query("dogPage", "pageDogs", "Robots", req.RobotFilter, Page[rec.Robot]),
    _query("mapList", "listMaps", "Maps", req.MapFilter, list[rec.Map]),
    _query("streamPage", "pageStreams", "Camera streams", req.StreamFilter, Page[rec.Stream]),
    _query("pointPage", "pagePoints", "Inspection points", req.PointFilter, Page[rec.Point]),
    _query("maintainAreaPage", "pageMaintainAreas", "Maintenance areas",
           req.MaintenanceAreaFilter, Page[rec.MaintenanceArea]),
    _query("roadMapList", "listRoadMaps", "A robot's road edges", req.ByRobot, list[rec.Edge]),
    _query("dockList", "listDocks", "A robot's stopping places", req.ByRobot, list[rec.Dock]),
    _query("nodeList", "listNodes", "A robot's road nodes", req.ByRobot, list[rec.Node]),
    _query("taskPointResultPage", "pageTaskPointResults", "An execution's results",
           req.ResultFilter, Page[rec.PointResult]),
    _query("getDogStateData", "getDogState", "A robot's state", req.ByRobot, rec.RobotState),
    _query("dogPos", "getDogPosition", "A robot's cached position, as JSON in a string", req.ByRobot, str),
    _query("alarmPage", "pageDogAlarms", "Robot alarms", req.AlarmFilter, Page[rec.Alarm]),
    _query("taskModelByCode", "getTemplate", "One task template", req.ByTemplate, rec.Template),
    _query("modelPage", "pageTemplates", "Task templates", req.TemplateFilter, Page[rec.Template]),
    _query("taskPage", "pageTasks", "Task executions", req.ExecutionFilter, Page[rec.Execution]),

    Operation("result/resource", "downloadResource", "A map or result file",
              Kind.DOWNLOAD, req.Download, bytes),

    _command("issue", "issueTask", "Run a task template", req.ByTemplate, "taskCode", lambda _: "issue"),
    _command("taskCtrl", "controlTask", "Pause, resume or stop an execution",
             req.TaskControl, "taskExecuteCode", _task_action),
    _command("batchCancelTask", "batchCancelTasks", "Cancel executions",
             req.ExecutionList, "taskExecuteCodeList", lambda _: "cancel"),
    _command("onlySaveTaskModel", "createTemplate", "Create a task template",
             req.NewTemplate, "taskName", lambda _: "create"),
    _command("switchTaskModelStatus", "switchTemplate", "Enable or disable a template",
             req.TemplateSwitch, "taskCode", lambda body: "enable" if body["isEnable"] else "disable"),
    _command("removeTaskModelByCodes", "deleteTemplates", "Delete templates",
             req.TemplateList, "taskCodes", lambda _: "delete"),
    _command("chargeCtrl", "controlCharge", "Send a robot to charge, or cancel that",
             req.ChargeControl, "dogCode", _charge_action),
    _command("controlDog", "controlDog", "Move a robot, or set its mode or posture",
             req.RobotControl, "dogCode", _robot_action),
    _command("setPosToDog", "setDogPosition", "Send a robot to a point",
             req.GoToPoint, "dogCode", lambda _: "go_to"),
    _command("cameraCtrl", "controlCamera", "Start or stop a camera's pan, tilt, zoom or focus",
             req.CameraControl, "cameraCode", _camera_action),
    _command("ptzReset", "resetPtz", "Reset a camera's pan/tilt unit",
             req.ByCamera, "cameraCode", lambda _: "camera_reset"),
]}
# fmt: on
