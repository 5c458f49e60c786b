"""What a site tells its confirmers: the `[confirm]` table of the settings."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, model_validator

from policies.units import AnyCase, Listed, Seconds


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class ModeSettings(_Table):
    key: str = Field(description="The robot-state key that holds the control mode")
    values: dict[str, str] = Field(min_length=1, description="For each `value` sent, what the key then shows")


class PostureSettings(_Table):
    key: str = Field(description="The robot-state key that holds the posture")
    lying: str
    standing: str

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if self.lying == self.standing:
            raise ValueError("lying and standing must differ")
        return self


class HomePose(_Table):
    pan: float
    tilt: float
    zoom: float | None = Field(None, description="Only if a reset is known to move the zoom")


class PtzSettings(_Table):
    """One camera. Poses are in the units of its source: ONVIF's run from -1 to 1."""

    home: HomePose | None = Field(None, description="Where a reset takes it")
    tolerance: PositiveFloat = Field(0.01, description="Poses this close are the same")
    lens: int = Field(4, ge=4, le=5, description="The `ctrlType` of the lens whose zoom is reported")
    reversed: Annotated[frozenset[Annotated[Literal["pan", "tilt", "zoom"], AnyCase]], Listed] = Field(
        frozenset(), description="Axes whose reading falls on a move right, up or in"
    )
    robot: str | None = Field(None, description="Without ONVIF: the robot whose state holds the keys")
    pan_key: str | None = None
    tilt_key: str | None = None
    zoom_key: str | None = None

    @model_validator(mode="after")
    def _keys_have_a_robot(self) -> Self:
        if bool(self.robot) != bool(self.pan_key or self.tilt_key or self.zoom_key):
            raise ValueError("robot goes with at least one of pan_key, tilt_key and zoom_key")
        return self


class ConfirmSettings(_Table):
    position_reports: Annotated[Literal["cm", "pixel"], AnyCase] = Field(
        "cm", description="What the platform reports positions in. It only names the console's units"
    )
    position_unit: PositiveFloat | None = Field(
        None, description="One unit of a reported position in the road map's unit: 0.01 for cm against metres"
    )
    position_tolerance: PositiveFloat | None = Field(
        None, description="How near its target a robot has arrived, in the road map's unit"
    )
    position_noise: PositiveFloat = Field(
        2, description="How far the reports of a robot at rest may differ, in their own unit"
    )
    sample_gap: Seconds = Field(1, gt=0, le=3, description="Seconds between two samples of a pose")
    mode: ModeSettings | None = None
    posture: PostureSettings | None = None
    ptz: dict[str, PtzSettings] = Field(default_factory=dict, description="By camera code")

    @model_validator(mode="after")
    def _unit_with_tolerance(self) -> Self:
        if (self.position_unit is None) != (self.position_tolerance is None):
            raise ValueError("position_unit and position_tolerance must be set together")
        return self
