"""The 28 platform operations. Routes, validation, attempts and the OpenAPI document follow from here."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from policies import records as rec
from policies import requests as req
from policies.records import Page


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


def _query(path: str, name: str, summary: str, request: type[req.Request], data: Any) -> Operation:
    return Operation(path, name, summary, Kind.QUERY, request, data)


def _command(path: str, name: str, summary: str, request: type[req.Request]) -> Operation:
    data = str if path in ("issue", "onlySaveTaskModel", "taskCtrl") else Any  # The SDK ignores the others'.
    return Operation(path, name, summary, Kind.COMMAND, request, data)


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

    _command("issue", "issueTask", "Run a task template", req.ByTemplate),
    _command("taskCtrl", "controlTask", "Pause, resume or stop an execution", req.TaskControl),
    _command("batchCancelTask", "batchCancelTasks", "Cancel executions", req.ExecutionList),
    _command("onlySaveTaskModel", "createTemplate", "Create a task template", req.NewTemplate),
    _command("switchTaskModelStatus", "switchTemplate", "Enable or disable a template", req.TemplateSwitch),
    _command("removeTaskModelByCodes", "deleteTemplates", "Delete templates", req.TemplateList),
    _command("chargeCtrl", "controlCharge", "Send a robot to charge, or cancel that", req.ChargeControl),
    _command("controlDog", "controlDog", "Move a robot, or set its mode or posture", req.RobotControl),
    _command("setPosToDog", "setDogPosition", "Send a robot to a point", req.GoToPoint),
    _command("cameraCtrl", "controlCamera", "Start or stop a camera's pan, tilt, zoom or focus", req.CameraControl),
    _command("ptzReset", "resetPtz", "Reset a camera's pan/tilt unit", req.ByCamera),
]}
# fmt: on

SPELLINGS = {
    name.lower(): each.path for each in OPERATIONS.values() for name in (each.path, each.operation_id)
}
"""Each operation's path, by that path and by its `operationId`, in lower case."""
