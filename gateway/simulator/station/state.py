"""The whole site, and the things that others do there behind a caller's back."""

import random
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from ..options import Options
from .cameras import Aim
from .executions import DISPATCHED, Execution, History, Status
from .files import MAP_FILE, RESULT_FILE, File
from .journal import Journal
from .messages import ALARM_CODE, ALARM_CONTENT, Messages
from .motion import Pose
from .patrols import Patrols
from .refusal import Invalid, NotFound
from .results import result_record
from .robots import Robot
from .scheduler import Scheduler
from .site import Yard
from .templates import PERIODIC, Templates
from .timeline import DAY, Timeline

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

ACTIONS: list[str] = []


def action(
    method: Callable[Concatenate["Station", Arguments], Result],
) -> Callable[Concatenate["Station", Arguments], Result]:
    """Mark what another actor can do: it happens at the present time, and is offered over HTTP too."""
    ACTIONS.append(method.__name__)

    @wraps(method)
    def act(station: "Station", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        station.timeline.advance()
        return method(station, *args, **kwargs)

    return act


class Station:
    """The truth, which the platform's reads show only in part."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.random = random.Random(options.seed)
        self.timeline = timeline = Timeline(options)
        self.journal = journal = Journal()
        self.messages = Messages(options, timeline)
        yards = [Yard(number) for number in range(1, options.robots + 1)]
        self.robots = {yard.robot_code: Robot(yard, options, timeline, journal) for yard in yards}
        self.cameras = {robot.camera.code: robot.camera for robot in self.robots.values()}
        self.points = {point["pointCode"]: point for yard in yards for point in yard.points}
        self.templates = Templates(self.points, options, timeline, journal)
        self.history = History(options, journal)
        self.executions = self.history.by_code
        self.patrols = Patrols(self.robots, options, timeline, journal, self.messages)
        self.scheduler = Scheduler(self.templates, self.history, self.patrols, options, timeline)
        self._carriers = {robot.camera.code: robot for robot in self.robots.values()}
        self._files: dict[tuple[str, int], int | None] = {
            (yard.map[key], MAP_FILE): None for yard in yards for key in ("mapFileName", "twoDMapBmpPath")
        }
        self._add_ready_templates(yards)

    def _add_ready_templates(self, yards: list[Yard]) -> None:
        for number, yard in enumerate(yards, 1):
            self.add_template(f"{yard.name} round", dog_code=yard.robot_code, task_code=f"TM-{number:03}")
        self.add_template("North yard round 2", task_code="TM-SIMILAR")
        nightly = {"executeType": PERIODIC, "cycleExecuteTime": "02:00:00"}
        self.add_template("Nightly check", plan=nightly, task_code="TM-PERIODIC")
        if len(yards) > 1:
            self.add_template("Joint sweep", point_codes=["P-001-1", "P-002-1"], task_code="TM-JOINT")
        for template in self.templates.search(""):
            template.created -= 30 * DAY

    def robot(self, dog_code: str) -> Robot:
        if dog_code not in self.robots:
            raise NotFound("robot", dog_code)
        return self.robots[dog_code]

    def carrier(self, camera_code: str) -> Robot:
        """The robot that a camera is mounted on."""
        if camera_code not in self._carriers:
            raise NotFound("camera", camera_code)
        return self._carriers[camera_code]

    def execution(self, code: str) -> Execution:
        run = self.executions.get(code)
        if run is None or run.vanished:
            raise NotFound("execution", code)
        return run

    def file(self, path: str, type: int = RESULT_FILE) -> File:
        if (path, type) in self._files:
            size = self._files[path, type]
            return File(path, self.options.file_bytes if size is None else size)
        run = self.executions.get(path.removeprefix("result/").partition("/")[0])
        results = (result_record(run, index) for index in range(run.captured)) if run else ()
        if type == RESULT_FILE and any(
            path == file["filePath"] for row in results for file in row["fileList"]
        ):
            return File(path, self.options.file_bytes)
        raise NotFound("file", path)

    @action
    def issue(self, task_code: str) -> list[str]:
        """Issue a template as another client. Returns the codes of the new executions."""
        return [run.code for run in self.scheduler.issue(self.templates.get(task_code), "other")]

    @action
    def run_scheduler(self, task_code: str | None = None) -> list[str]:
        """Make one more run, now, of a template or of every live plan."""
        live = sorted(self.scheduler.live, key=lambda template: template.code)
        templates = [self.templates.get(task_code)] if task_code else live
        return [run.code for template in templates for run in self.scheduler.run_now(template, "scheduler")]

    @action
    def finish(self, code: str) -> None:
        self.patrols.finish(self.execution(code))

    @action
    def pause(self, code: str) -> None:
        self.patrols.pause(self.execution(code))

    @action
    def resume(self, code: str) -> None:
        self.patrols.resume(self.execution(code))

    @action
    def stop(self, code: str) -> None:
        self.patrols.stop(self.execution(code))

    @action
    def mark_overdue(self, code: str) -> None:
        self.patrols.mark_overdue(self.execution(code))

    @action
    def seed_history(self, count: int, days: float = 365, task_code: str | None = None) -> None:
        """Add finished runs, spread evenly over the last `days`, of one template or of all in turn."""
        templates = [self.templates.get(task_code)] if task_code else self.templates.search("")
        if not templates or not 0 <= days <= 10_000 or not 0 <= count <= 5_000_000:
            raise Invalid("history needs a template, days from 0 to 10000 and count from 0 to 5000000")
        for index in range(count):
            template = templates[index % len(templates)]
            planned = self.timeline.stamp - days * DAY * (count - index) / count
            run = self.history.create(template, template.robots, planned, "history")
            run.status, run.send_status, run.stages = Status.FINISHED, DISPATCHED, 2 * len(template.points)
            run.started = run.ended = planned

    @action
    def add_template(
        self,
        name: str,
        dog_code: str = "DOG-001",
        point_codes: list[str] | None = None,
        plan: dict[str, Any] | None = None,
        enabled: bool = True,
        task_code: str | None = None,
    ) -> str:
        """Save a template, by default an immediate one of all the robot's points. Returns its code."""
        point_codes = point_codes or [point["pointCode"] for point in self.robot(dog_code).yard.points]
        return self.templates.create(name, point_codes, plan or {}, enabled=enabled, code=task_code).code

    @action
    def enable_template(self, task_code: str, enabled: bool = True) -> None:
        self.scheduler.switch(self.templates.get(task_code), enabled)

    @action
    def delete_template(self, task_code: str) -> None:
        self.scheduler.delete(self.templates.get(task_code))

    @action
    def set_offline(self, dog_code: str, offline: bool = True) -> None:
        """Cut a robot off from the platform. It carries on with what it was doing."""
        self.robot(dog_code).set_offline(offline)

    @action
    def freeze_position(self, dog_code: str, frozen: bool = True, empty: bool = False) -> None:
        """Keep `dogPos` at its present answer, or with `empty` at no position."""
        self.robot(dog_code).freeze_position(frozen, empty=empty)

    @action
    def move_robot(self, dog_code: str, x: float, y: float, walk: bool = False) -> None:
        """Put a robot at a place, in centimetres, or with `walk` send it there."""
        robot = self.robot(dog_code)
        if walk:
            robot.go_to(x, y)
        else:
            robot.place(Pose(x, y, robot.pose.yaw))

    @action
    def send_to_charge(self, dog_code: str) -> None:
        self.robot(dog_code).return_to_charge()

    @action
    def move_camera(self, camera_code: str, pan: float = 0, tilt: float = 0, zoom: float = 0) -> None:
        """Put a camera at rest in a pose."""
        self.carrier(camera_code).camera.place(Aim(pan, tilt, zoom))

    @action
    def start_camera(self, camera_code: str, command: int, ctrl_type: int = 3) -> None:
        self.carrier(camera_code).camera.start(ctrl_type, command)

    @action
    def raise_alarm(self, dog_code: str, code: str = ALARM_CODE, content: str = ALARM_CONTENT) -> None:
        self.messages.alarm(self.robot(dog_code).yard, code, content)

    @action
    def add_file(self, path: str, size: int, type: int = RESULT_FILE) -> None:
        """Offer `size` generated bytes for download."""
        if size < 0:
            raise Invalid("size must not be negative")
        self._files[path, type] = size
