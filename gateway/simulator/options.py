"""The simulator's settings, with a switch for each thing that is not known of the real platform."""

import time
from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Amount = Annotated[float, Field(ge=0)]
Finite = Annotated[float, Field(ge=0, allow_inf_nan=False)]
PageOrder = Literal["oldest_first", "newest_first", "shuffled"]
NotFound = Literal["failure", "null"]
CancelledRows = Literal["terminated", "vanish"]
Answer = Literal["accept", "refuse"]
NameSearch = Literal[
    "substring",
    "comma_list",
    "sql_like",
    "regex",
    "lower_case",
    "no_spaces",
    "ascii_only",
    "misses",
    "ignored",
]

CENTIMETRES = {"cm": 1.0, "m": 100.0, "pixel": 5.0}


class Options(BaseModel):
    """Durations are in seconds: 0 is instant and `math.inf` endless.

    All but `robots`, `seed` and `clock` can be assigned while the simulator runs.
    """

    model_config = ConfigDict(extra="forbid", validate_assignment=True, ser_json_inf_nan="strings")

    # Both modes are accepted at once; None turns one off.
    access_token: str | None = Field("sim-token", repr=False)
    app_key: str | None = "sim-app"
    secret_key: str | None = Field("sim-secret", repr=False)
    camera_username: str = "operator"
    camera_password: str = Field("sim-camera-password", repr=False)

    robots: int = Field(3, ge=1, le=10_000, frozen=True)
    seed: int = Field(0, frozen=True)
    clock: Callable[[], float] = Field(default=time.time, exclude=True, frozen=True)
    utc_offset_hours: float = Field(8, ge=-14, le=14)
    clock_offset_seconds: float = Field(0, ge=-1e9, le=1e9)

    patrol_seconds: Amount = 60
    charge_seconds: Amount = 20
    move_seconds: Amount = 1
    walk_speed: Amount = 100  # centimetres a second
    ptz_speed: Finite = 0.05  # ONVIF units a second
    ptz_reset_seconds: Amount = 1
    position_refresh_seconds: Amount = 0
    overdue_seconds: Amount = float("inf")
    alarm_every: int = Field(5, ge=0)  # patrols; 0 is never
    file_bytes: int = Field(200_000, ge=0)

    page_order: PageOrder = "newest_first"
    name_search: NameSearch = "substring"
    run_names: Literal["template", "generated"] = "template"
    hidden_runs: bool = False
    null_issue_data: bool = False
    null_create_data: bool = False
    not_found: NotFound = "failure"
    cancelled_rows: CancelledRows = "terminated"
    bad_credential: Literal["http_401", "envelope", "html_500"] = "http_401"
    max_skew_seconds: Amount = float("inf")
    end_day_included: bool = True
    wrong_state: Answer = "refuse"
    repeated_command: Answer = "accept"
    offline_robot: Answer = "refuse"
    joint_rows: Literal["one", "per_robot"] = "one"
    scheduled_rows: Literal["ahead", "when_due"] = "ahead"
    unique_template_names: bool = False
    position_unit: Literal["cm", "pixel"] = "cm"
    target_unit: Literal["cm", "m", "pixel"] = "cm"
    extra_state_keys: bool = False
    camera_stop_must_match: bool = False
    onvif_omit: frozenset[Literal["position", "move_status", "pan_tilt", "zoom"]] = frozenset()
    onvif_space: Literal["unnamed", "generic", "degrees", "profile_degrees", "unnamed_degrees", "vendor"] = (
        "unnamed"
    )
    onvif_media: Literal["media", "media2", "none"] = "media"
    onvif_clock: Literal["set", "unset"] = "set"
    onvif_status: Literal["true", "always_idle", "unknown", "error", "nan"] = "true"
    download_framing: Literal["length", "chunked", "close"] = "length"
    double_encoded: Literal["none", "some", "all"] = "some"
