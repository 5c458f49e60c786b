"""The body of each platform operation, in the types that its endpoint wants."""

from decimal import Decimal
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator
from pydantic.alias_generators import to_camel

from policies import fields as f
from policies.classification import Fields

MAX_AMPLITUDE = Decimal("0.6")


class Request(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True)

    def as_sent(self) -> Fields:
        """Its fields by the platform's names, without those that were not given."""
        return self.model_dump(by_alias=True, exclude_none=True)


class NoFields(Request):
    pass


class Paged(Request):
    page_no: f.Positive = 1
    page_size: f.PageSize = Field(10, description="0 or less becomes 10; over 100 becomes 100")


class ByRobot(Request):
    dog_code: f.Code


class ByTemplate(Request):
    task_code: f.Code


class ByCamera(Request):
    camera_code: f.Code = Field(description="The `code` of a camera stream")


class RobotFilter(Paged):
    dog_name: f.Text | None = None
    device_mode: f.Text | None = None


class MapFilter(Request):
    floor: f.Text | None = None
    dog_code: f.Text | None = None


class StreamFilter(Paged):
    name: f.Text | None = None
    bind_device_code: f.Text | None = None
    video_mode: f.Text | None = None


class PointFilter(Paged):
    point_code: f.Text | None = None
    dog_code: f.Text | None = None


class MaintenanceAreaFilter(Paged):
    dog_code: f.Text | None = None
    maintain_area_code: f.Text | None = None
    repair_desc: f.Text | None = None
    floor: f.Text | None = None
    start_time: f.OptionalDateTime = None
    end_time: f.OptionalEndDateTime = None
    issued: f.OptionalInteger = None


class ResultFilter(Paged):
    task_execute_code: f.Code


class AlarmFilter(Paged):
    dog_code: f.Text | None = None
    alarm_code: f.Text | None = None
    start_time: f.OptionalDateTime = None
    end_time: f.OptionalEndDateTime = None


class TemplateFilter(Paged):
    task_name: f.Text | None = Field(None, description="A fuzzy match")
    patrol_type: f.Text | None = None
    dog_code: f.Text | None = None
    priority: f.OptionalChoice = None
    is_enable: f.OptionalFlag = None


class ExecutionFilter(Paged):
    dog_code: f.Text | None = None
    task_name: f.Text | None = Field(None, description="A fuzzy match")
    status: f.OptionalChoice = None
    status_arr: f.OptionalJoined = None
    send_status: f.OptionalInteger = None
    priority: f.OptionalInteger = None
    show_un_executed: Annotated[bool | None, f.Unset] = Field(
        None, description="Queued runs are hidden unless this is true"
    )
    patrol_start_time: f.OptionalDate = None
    patrol_end_time: f.OptionalDate = None


class Download(Request):
    file_path: f.FilePath
    type: f.FileKind = Field(description="1 map file, 2 result file")


class ChargeControl(ByRobot):
    command: f.Choice = Field(description="1 return to the charger, 2 cancel the return")


class RobotControl(ByRobot):
    type: f.Integer = Field(description="1 mode, 2 motion")
    command: f.Integer = Field(
        description="Mode: 6. Motion: 0 cancel, 1/2 forward/back, 3/4 turn, 11/12 side step, 15 lie, 16 stand"
    )
    value: f.Code = Field("0", description="The mode, or for motion an amplitude within ±0.6")
    speed: Annotated[f.Repeats | None, f.Unset] = Field(
        None, description="How many times to repeat; not a speed. The platform takes 1 without it"
    )

    @field_validator("value", mode="before")
    @classmethod
    def _mode_or_amplitude(cls, value: object, info: ValidationInfo) -> str:
        if info.data.get("type") != 2:
            return value if isinstance(value, str) else f.choice(value)
        amplitude = f.quantity(value)
        if abs(Decimal(amplitude)) > MAX_AMPLITUDE:
            raise ValueError(f"must be within ±{MAX_AMPLITUDE} for a motion")
        return amplitude


class GoToPoint(ByRobot):
    edge_code: f.Code
    x: f.Quantity
    y: f.Quantity
    z: f.OptionalQuantity = None


class CameraControl(ByCamera):
    ctrl_type: f.Positive = Field(description="3 pan/tilt unit, 4 visible-light lens, 5 infrared lens")
    command: f.Positive = Field(
        description="Pan/tilt: 1 up, 2 down, 3 left, 4 right, 5-8 diagonals. "
        "Lens: 1/2 zoom in/out, 3/4 focus, 5 autofocus"
    )
    value: f.OptionalFlag = Field(None, description="1 start, 0 stop")
    channel_num: f.OptionalInteger = None


class NewTemplate(Request):
    task_name: f.Code
    point_codes: f.Joined
    end_action: f.Choice = Field("1", description="1 go and charge, 2 wait in place")
    execute_type: f.OptionalInteger = Field(None, description="1 immediate, 2 timed, 3 periodic, 4 interval")
    priority: f.OptionalInteger = None
    patrol_type: f.Text | None = None
    device_level: f.OptionalInteger = None
    is_enable: f.OptionalTextFlag = None
    fixed_start_time: f.OptionalDateTime = None
    cycle_month: f.OptionalJoined = None
    cycle_week: f.OptionalJoined = None
    cycle_execute_time: f.OptionalTime = None
    cycle_start_time: f.OptionalDateTime = None
    cycle_end_time: f.OptionalEndDateTime = None
    interval_number: f.OptionalInteger = None
    interval_type: f.OptionalInteger = Field(None, description="1 hours, 2 days, 3 minutes")
    interval_execute_time: f.OptionalTime = None
    interval_start_time: f.OptionalDateTime = None
    interval_end_time: f.OptionalEndDateTime = None
    invalid_start_time: f.OptionalDateTime = None
    invalid_end_time: f.OptionalEndDateTime = None
    invalid_daily_start_time: f.OptionalTime = None
    invalid_daily_end_time: f.OptionalTime = None


class TemplateSwitch(ByTemplate):
    is_enable: f.Flag


class TemplateList(Request):
    task_codes: f.Codes


class TaskControl(Request):
    task_execute_code: f.Code
    command: f.Choice = Field(description="2 pause, 3 resume, 4 stop")


class ExecutionList(Request):
    task_execute_code_list: f.DistinctCodes
