"""The gateway's own answers. Written by `make generate`: do not edit."""

from datetime import datetime
from typing import Any, Literal

from gateway.client.record import Record, field, flag, integer, is_positive, many, moment, text, with_paths

RunStatus = Literal[
    "unlisted",
    "queued",
    "running",
    "paused",
    "finished",
    "terminated",
    "overdue",
    "dispatch_failed",
    "removed",
    "unknown",
]


State = Literal[
    "sending",
    "succeeded",
    "rejected",
    "not_sent",
    "unknown",
    "needs_review",
    "applied",
    "not_applied",
    "partial",
    "moot",
]


Alert = Literal[
    "reply_differs",
    "late_effect",
    "may_follow_stop",
    "confirmer",
    "stop_after_failed",
    "stop_failed",
    "clearing_suspended",
]


class RunView(Record):
    """One run of a template. Times are the platform's local ones, without a zone."""

    code: str = field("code", text)
    status: RunStatus = field("status", text)
    """`unlisted`: the platform does not show it just now, as after an issue. `removed`: it has left the
    platform's lists, as a cancelled run may. `unknown`: see `platformStatus`
    """
    ended: bool = field("ended", flag)
    """There is nothing more to wait for. Only `finished` is a whole patrol, and the platform may still start a
    run that is `overdue` or `dispatch_failed`
    """
    template: str | None = field("template", text)
    """The template's code"""
    name: str | None = field("name", text)
    robot: str | None = field("robot", text)
    """Its code; comma-separated where there are several"""
    progress: str | None = field("progress", text)
    """In the platform's words, such as `2/4` or `45.00`"""
    points: int | None = field("points", integer)
    """How many inspection points it has"""
    alarms: int | None = field("alarms", integer)
    """How many of them have alarmed"""
    missed: int | None = field("missed", integer)
    """How many of them it has left out"""
    plan_start_time: str | None = field("planStartTime", text)
    start_time: str | None = field("startTime", text)
    end_time: str | None = field("endTime", text)
    platform_status: str | None = field("platformStatus", text)
    """The platform's own number for the status"""


class TaskStatus(Record):
    """The state of one execution. Times are the platform's local ones, without a zone."""

    published_at: datetime = field("publishedAt", moment)
    """When the platform sent the message, by its own clock. For a result or status that no message gave: when
    the gateway read it
    """
    task_execute_code: str | None = field("taskExecuteCode", text)
    task_code: str | None = field("taskCode", text)
    task_name: str | None = field("taskName", text)
    status: str | None = field("status", text)
    """1 executed, 2 running, 3 paused, 4 terminated, 5 not executed, 6 overdue"""
    plan_start_time: str | None = field("planStartTime", text)
    start_time: str | None = field("startTime", text)
    task_progress: str | None = field("taskProgress", text)
    remain_time: str | None = field("remainTime", text)
    description: str | None = field("description", text)


class ResultFile(Record):
    file_type: str | None = field("fileType", text)
    """1 infrared, 2 photo, 3 audio, 4 video, 5 processed image, 101 voiceprint, 102 processed video"""
    file_path: str | None = field("filePath", text)
    """For `/remoteApi/result/resource`, with `type` 2 whatever the `fileType`"""


class TaskResult(TaskStatus):
    """What is known of one inspection point in one execution."""

    dog_code: str | None = field("dogCode", text)
    dog_name: str | None = field("dogName", text)
    device_point_code: str | None = field("devicePointCode", text)
    device_point_name: str | None = field("devicePointName", text)
    patrol_value: str | None = field("patrolValue", text)
    patrol_unit: str | None = field("patrolUnit", text)
    patrol_time: str | None = field("patrolTime", text)
    recognition_type: str | None = field("recognitionType", text)
    valid: str | None = field("valid", text)
    """0 capture failed, 1 correct, 2 analysis failed"""
    confidence: str | None = field("confidence", text)
    """Before the analysis, a placeholder of 1"""
    alarm_level: str | None = field("alarmLevel", text)
    """0 normal, 1 warning, 2 general, 3 serious, 4 emergency. Null is unknown, not normal"""
    file_list: list[ResultFile] = field("fileList", many(ResultFile._of))
    files: list[ResultFile] = field("fileList", with_paths(ResultFile._of))
    """Those of `file_list` that can be downloaded"""
    alarmed: bool = field("alarmLevel", is_positive)
    """Whether it has a level above 0"""


class ResultPage(Record):
    task: TaskStatus | None = field("task", TaskStatus._of)
    """The run's latest status. Null if no such run is known"""
    items_: list[TaskResult] = field("items", many(TaskResult._of))
    next_cursor: str | None = field("nextCursor", text)
    incomplete: bool = field("incomplete", flag)
    """The platform could not be read, so these are only the results that the broker gave"""
    settled: bool = field("settled", flag)
    """The run has ended, and no more results are expected"""


class Reply(Record):
    """The fields of the platform's envelope that a retry is answered with."""

    success: bool = field("success", flag)
    code: int | None = field("code", integer)
    msg: str | None = field("msg", text)
    data: str | None = field("data", text)


class Evidence(Record):
    """What was read. The console shows `before` beside `after`, field by field."""

    before: dict[str, Any] = field("before", Record._of)
    after: dict[str, Any] = field("after", Record._of)
    goal: dict[str, Any] = field("goal", Record._of)


class Step(Record):
    at: datetime = field("at", moment)
    state: State = field("state", text)
    by: str = field("by", text)
    """`gateway`, `platform`, `caller:NAME`, `confirmer:NAME` or `operator:NAME`"""
    reason: str = field("reason", text)
    detail: str | None = field("detail", text)
    """An operator's note, an error, or another entry's id"""
    evidence: Evidence | None = field("evidence", Evidence._of)
    alert: Alert | None = field("alert", text)


class Waiter(Record):
    """A caller that an entry has kept waiting: one that it blocked, or its own, which retried."""

    caller: str = field("caller", text)
    tries: int = field("tries", integer)
    first_at: datetime = field("firstAt", moment)
    last_at: datetime = field("lastAt", moment)


class LastLook(Record):
    """The latest look at an entry in doubt, even one that said nothing new."""

    at: datetime = field("at", moment)
    summary: str = field("summary", text)
    detail: str | None = field("detail", text)
    failed: bool = field("failed", flag)
    """It could not read what it needs"""


class Reading(Record):
    """The newest evidence that tells how things stand."""

    at: datetime = field("at", moment)
    evidence: Evidence = field("evidence", Evidence._of)


class EntryDetail(Record):
    id: str = field("id", text)
    state: State = field("state", text)
    operation: str = field("operation", text)
    """The platform's path, such as `issue`"""
    action: str = field("action", text)
    """What the body asks for, such as `pause`"""
    request_id: str = field("requestId", text)
    idempotency_key: str | None = field("idempotencyKey", text)
    code: str | None = field("code", text)
    """Why it became unknown or failed"""
    created_at: datetime = field("createdAt", moment)
    changed_at: datetime = field("changedAt", moment)
    """When it entered its state"""
    changed_by: str = field("changedBy", text)
    caller: str = field("caller", text)
    target: str = field("target", text)
    """The code that it acts on; comma-separated for a batch"""
    target_kind: str = field("targetKind", text)
    request: dict[str, Any] = field("request", Record._of)
    """The validated fields"""
    result: str | None = field("result", text)
    """The execution or template code that it made"""
    items_: dict[str, Any] | None = field("items", Record._of)
    """For `partial`: the finding for each code"""
    reply: Reply | None = field("reply", Reply._of)
    answered: bool = field("answered", flag)
    """Its caller has had a definite answer"""
    repeat_of: str | None = field("repeatOf", text)
    repeated_by: str | None = field("repeatedBy", text)
    drive: str | None = field("drive", text)
    """The id of the drive that it is a step or a stop of"""
    history: list[Step] = field("history", many(Step._of))
    waiting: list[Waiter] = field("waiting", many(Waiter._of))
    robots: list[str] = field("robots", many(text))
    """Those that it is for, as far as the platform has been asked"""
    last_look: LastLook | None = field("lastLook", LastLook._of)
    """Only the instance that has looked knows it"""
    reading: Reading | None = field("reading", Reading._of)


class LockoutView(Record):
    id: str = field("id", text)
    robot: str | None = field("robot", text)
    """Null covers the whole site"""
    reason: str = field("reason", text)
    placed_by: str = field("placedBy", text)
    placed_at: datetime = field("placedAt", moment)
    stop: bool = field("stop", flag)
    released_by: str | None = field("releasedBy", text)
    released_at: datetime | None = field("releasedAt", moment)
    is_listed: bool | None = field("isListed", flag)
    """Whether the platform has the robot. Unless true, it holds all"""
    breaches: list[str] = field("breaches", many(text))
    """The runs that the robot has begun in spite of it"""


class BriefEntry(Record):
    """As much of a ledger entry as any caller may know."""

    id: str = field("id", text)
    state: State = field("state", text)
    operation: str = field("operation", text)
    action: str = field("action", text)
    target: str = field("target", text)


class OpenRun(Record):
    code: str = field("code", text)
    name: str | None = field("name", text)
    robots: list[str] = field("robots", many(text))
    status: Literal["queued", "running", "paused"] = field("status", text)


class Plan(Record):
    code: str | None = field("code", text)
    name: str | None = field("name", text)
    robots: list[str] = field("robots", many(text))
    schedule: str | None = field("schedule", text)
    """In the platform's words"""


class NotHeldView(Record):
    """What can still move the robot."""

    commands: list[BriefEntry] = field("commands", many(BriefEntry._of))
    """On the wire, or with a result that is not known"""
    runs: list[OpenRun] = field("runs", many(OpenRun._of))
    """Under way, or queued for the next two days"""
    plans: list[Plan] = field("plans", many(Plan._of))
    """Templates that the platform starts by itself"""
    incomplete: bool = field("incomplete", flag)
    """The platform could not be asked for its runs and plans"""


class LockoutDetail(LockoutView):
    not_held: NotHeldView | None = field("notHeld", NotHeldView._of)
    """Null once it is released"""
    stops: list[BriefEntry] = field("stops", many(BriefEntry._of))
    """When it is placed with `stop`: those sent so far"""
    warnings: list[str] = field("warnings", many(text))


class DriveView(Record):
    id: str = field("id", text)
    robot: str = field("robot", text)
    driver: str = field("driver", text)
    began_at: datetime = field("beganAt", moment)
    ended_at: datetime | None = field("endedAt", moment)
    ended_by: str | None = field("endedBy", text)
    ending: str | None = field("ending", text)
    """Why it ended"""
