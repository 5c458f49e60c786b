"""The four messages that the platform publishes. It promises no field and no JSON type."""

import json
from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError

from policies.fields import BLANK, MAX_CODE
from policies.views import View, moment

T = TypeVar("T")

_LATEST_MS = 253_402_300_799_000  # The last second that a date can hold.


class Unreadable(Exception):
    """Its text is the reason, and quotes nothing of the body."""


def _scalar(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    # Java can cut a text in the middle of a surrogate pair, which UTF-8 cannot hold.
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _members(members: dict[str, object]) -> dict[str, object]:
    return {name: _scalar(value) for name, value in members.items()}


# Numbers stay text, so that a reading of 45.00 keeps its digits.
_decoder = json.JSONDecoder(
    object_hook=_members, parse_int=str, parse_float=str, parse_constant=str, strict=False
)


def _key(code: str | None) -> str | None:
    if code and (len(code) > MAX_CODE or "\0" in code.strip(BLANK)):
        raise ValueError("is no code")
    return (code or "").strip(BLANK) or None


def _present(items: object) -> object:
    if isinstance(items, list):
        return [_scalar(item) for item in items if item is not None]
    return [] if items is None else items


Text = str | None
Key = Annotated[Text, AfterValidator(_key)]
Items = Annotated[list[T], BeforeValidator(_present), Field(default_factory=list)]


class Part(View):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class Message(Part):
    published_at: datetime = Field(
        description="When the platform sent the message, by its own clock. "
        "For a result or status that no message gave: when the gateway read it"
    )


class TaskStatus(Message):
    """The state of one execution. Times are the platform's local ones, without a zone."""

    task_execute_code: Key = None
    task_code: Text = None
    task_name: Text = None
    status: Text = Field(
        None, description="1 executed, 2 running, 3 paused, 4 terminated, 5 not executed, 6 overdue"
    )
    plan_start_time: Text = None
    start_time: Text = None
    task_progress: Text = None
    remain_time: Text = None
    description: Text = None


class ResultFile(Part):
    file_type: Text = Field(
        None,
        description="1 infrared, 2 photo, 3 audio, 4 video, 5 processed image, 101 voiceprint, "
        "102 processed video",
    )
    file_path: Text = Field(
        None, description="For `/remoteApi/result/resource`, with `type` 2 whatever the `fileType`"
    )


class TaskResult(TaskStatus):
    """What is known of one inspection point in one execution."""

    dog_code: Text = None
    dog_name: Text = None
    device_point_code: Key = None
    device_point_name: Text = None
    patrol_value: Text = None
    patrol_unit: Text = None
    patrol_time: Text = None
    recognition_type: Text = None
    valid: Text = Field(None, description="0 capture failed, 1 correct, 2 analysis failed")
    confidence: Text = Field(None, description="Before the analysis, a placeholder of 1")
    alarm_level: Text = Field(
        None,
        description="0 normal, 1 warning, 2 general, 3 serious, 4 emergency. Null is unknown, not normal",
    )
    file_list: Items[ResultFile]


class TaskRoute(Message):
    """The way that an execution will take."""

    dog_code: Text = None
    dog_name: Text = None
    task_execute_code: Key = None
    device_codes: Items[str]
    task_path: Items[str] = Field(description="Each is `x,y,z,yaw`; in centimetres, or pixels for x and y")


class RobotAlarm(Message):
    """An alarm of the robot itself."""

    dog_code: Text = None
    dog_name: Text = None
    alarm_code: Text = None
    alarm_content: Text = None
    alarm_time: Text = None


MODELS: dict[str, type[Message]] = {
    "uploadHttpRemoteTaskStatus": TaskStatus,
    "uploadHttpRemoteResult": TaskResult,
    "uploadHttpRemoteRoute": TaskRoute,
    "uploadHttpRemoteAlarm": RobotAlarm,
}
"""By tag, which alone tells a message's type."""
EVENT_TYPES: dict[type[Message], str] = {
    TaskStatus: "task.status",
    TaskResult: "task.result",
    TaskRoute: "task.route",
    RobotAlarm: "robot.alarm",
}
POINT_ALARM = "task.alarm"
"""The type of the further event that a result makes when its alarm level rises."""


def read_message(tag: str, body: bytes, born_ms: int) -> Message:
    """The body is an object, or a JSON string whose text is one. Unknown fields are dropped."""
    if tag not in MODELS:
        raise Unreadable("unknown_tag")
    try:
        fields = _parsed(body.decode())
    except UnicodeDecodeError:
        raise Unreadable("not_utf8") from None
    if isinstance(fields, str):
        fields = _parsed(fields)
    if not isinstance(fields, dict):
        raise Unreadable("wrong_shape")
    published_at = moment(max(0, min(born_ms, _LATEST_MS)) / 1000)
    try:
        return MODELS[tag].model_validate(fields | {"publishedAt": published_at})
    except ValidationError:
        raise Unreadable("wrong_shape") from None


def _parsed(text: str) -> Any:
    if not (text := text.strip(BLANK)):
        raise Unreadable("empty")
    try:
        return _decoder.decode(text)
    except (ValueError, RecursionError):
        raise Unreadable("not_json") from None
