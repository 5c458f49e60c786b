"""What the platform returns. It promises no field and no JSON type, so each is optional and coerced."""

from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from policies.fields import Unset

Int = Annotated[int | None, Unset]
Bool = Annotated[bool | None, Unset]

FINISHED, RUNNING, PAUSED, TERMINATED, WAITING, OVERDUE = "123456"
"""A run's `status`."""
DISPATCHED, DISPATCH_FAILED = 1, 2
"""A run's `sendStatus`."""


def booleans_as_text(record: Any) -> Any:
    """Where text belongs, the vendor's SDK reads `true` as "true". A flag takes either."""
    if isinstance(record, dict) and bool in map(type, record.values()):
        return {name: str(item).lower() if type(item) is bool else item for name, item in record.items()}
    return record


class Record(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True, frozen=True)

    _booleans_as_text = model_validator(mode="before")(booleans_as_text)


R = TypeVar("R", bound=Record)


class Page(Record, Generic[R]):
    records: list[R] | None = None
    total: Int = None
    current: Int = None
    size: Int = None
    pages: Int = None


class Robot(Record):
    dog_code: str | None = None
    dog_name: str | None = None
    device_mode: str | None = None
    dog_type_code: str | None = None
    production_code: str | None = None
    ip: str | None = None
    port: str | None = None
    floor: str | None = Field(None, description="Comma-separated")


class Map(Record):
    floor: str | None = None
    dog_code: str | None = None
    map_file_name: str | None = None
    two_d_map_info: str | None = None
    two_d_map_bmp_path: str | None = None


class Stream(Record):
    code: str | None = None
    name: str | None = None
    bind_device_code: str | None = None
    manufacturer: str | None = None
    device_mode: str | None = None
    use_mode: str | None = None
    video_mode: str | None = None
    ip: str | None = None
    port: str | None = None
    username: str | None = None
    password: str | None = Field(None, repr=False, description="Only for a token with camera secrets")
    channel: str | None = None
    bitstream: str | None = None
    stream_url: str | None = Field(None, repr=False, description="Its login is removed for other tokens")


class Equipment(Record):
    """Where in the site an inspection point is. An "interval" is an equipment bay."""

    area_code: str | None = None
    area_name: str | None = None
    interval_code: str | None = None
    interval_name: str | None = None
    device_code: str | None = None
    device_name: str | None = None
    component_code: str | None = None
    component_name: str | None = None
    device_type: str | None = None
    recognition_type: str | None = None
    phase: str | None = None
    phase_group_id: str | None = None
    dog_code: str | None = None


class Point(Equipment):
    point_code: str | None = None
    point_name: str | None = None
    dock_code: str | None = None
    floor: str | None = None


class MaintenanceArea(Record):
    maintain_area_code: str | None = None
    repair_desc: str | None = None
    dog_code: str | None = None
    floor: str | None = None
    start_x: str | None = None
    start_y: str | None = None
    end_x: str | None = None
    end_y: str | None = None
    start_time: str | None = None
    end_time: str | None = None
    point_codes: str | None = None
    point_count: Int = None
    issued: Int = None
    mode: Int = None


class Edge(Record):
    edge_code: str | None = None
    dog_code: str | None = None
    floor: str | None = None
    edge_start_node: str | None = None
    edge_end_node: str | None = None
    start_coordinate: str | None = None
    end_coordinate: str | None = None
    control_point1: str | None = None
    control_point2: str | None = None
    move_disable: Bool = None


class Dock(Record):
    dock_code: str | None = None
    dock_name: str | None = None
    dog_code: str | None = None
    edge_code: str | None = None
    floor: str | None = None
    coordinate: str | None = None
    priority: str | None = None


class Node(Record):
    node_code: str | None = None
    node_name: str | None = None
    dog_code: str | None = None
    floor: str | None = None
    coordinate: str | None = None


class ResultFile(Record):
    file_path: str | None = None
    title: str | None = None
    file_type: str | None = Field(None, description="1 infrared image, 2 photo, 3 audio; others occur")


class PointResult(Equipment):
    task_execute_code: str | None = None
    task_code: str | None = None
    task_name: str | None = None
    device_point_code: str | None = None
    device_point_name: str | None = None
    patrol_time: str | None = None
    patrol_value: str | None = None
    patrol_unit: str | None = None
    original_value: str | None = None
    confidence: str | None = None
    valid: Int = Field(None, description="1 valid, 0 capture failed, 2 analysis failed")
    alarm_level: Int = Field(None, description="0 normal to 4 urgent; null is not given, not normal")
    alarm_type: str | None = None
    alarm_content: str | None = None
    file_list: list[ResultFile] | None = None


class StateItem(Record):
    status: str | None = Field(None, description="The item's key, despite the name")
    value: str | None = None
    unit: str | None = None
    remark: str | None = None
    alarm_condition: str | None = None
    alarm: Bool = None


class StateGroup(Record):
    group_name: str | None = None
    items: list[StateItem] | None = Field(None, alias="list")


class RobotState(Record):
    dog_code: str | None = None
    dog_model: str | None = None
    props: list[StateGroup] | None = None


class Position(Record):
    """The JSON inside the text that `dogPos` returns. It comes from a cache: only `time` shows its age."""

    dog_code: str | None = None
    dog_name: str | None = None
    x: str | None = None
    y: str | None = None
    z: str | None = None
    yaw: str | None = None
    time: str | None = None


class Alarm(Record):
    dog_code: str | None = None
    dog_name: str | None = None
    alarm_code: str | None = None
    alarm_content: str | None = None
    alarm_time: str | None = None


class Task(Record):
    """What a template passes on to its executions."""

    task_code: str | None = None
    task_name: str | None = None
    station_name: str | None = None
    dog_code: str | None = Field(None, description="Comma-separated where there are several robots")
    point_codes: str | None = None
    point_count: Int = None
    execute_type: Int = Field(None, description="1 immediate, 2 timed, 3 periodic, 4 interval")
    priority: Int = None
    patrol_type: str | None = None


class Template(Task):
    end_action: str | None = None
    device_level: Int = None
    is_enable: str | None = None
    fixed_start_time: str | None = None
    cycle_month: str | None = None
    cycle_week: str | None = None
    cycle_execute_time: str | None = None
    cycle_start_time: str | None = None
    cycle_end_time: str | None = None
    interval_number: Int = None
    interval_type: Int = None
    interval_execute_time: str | None = None
    interval_start_time: str | None = None
    interval_end_time: str | None = None
    invalid_start_time: str | None = None
    invalid_end_time: str | None = None
    invalid_daily_start_time: str | None = None
    invalid_daily_end_time: str | None = None
    create_time: str | None = None
    repeatable: str | None = None
    plan_time_content: str | None = None


class Execution(Task):
    task_execute_code: str | None = None
    status: str | None = Field(
        None, description="1 finished, 2 running, 3 paused, 4 terminated, 5 not executed, 6 overdue"
    )
    send_status: Int = Field(None, description="0 not dispatched, 1 dispatched, 2 dispatch failed")
    task_type: Int = None
    end_action: Int = None
    task_progress: str | None = None
    plan_start_time: str | None = None
    start_time: str | None = None
    end_time: str | None = None
    all_count: Int = None
    normal_count: Int = None
    alarm_count: Int = None
    miss_count: Int = None
    recognition_normal_count: Int = None
    recognition_error_count: Int = None
    task_road: dict[str, str | None] | None = None
