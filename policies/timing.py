"""The `[commands]` settings: every span of time that the rules depend on, in seconds."""

from pydantic import BaseModel, ConfigDict, Field

from policies.units import Seconds

MAX_WAIT = 120
"""The longest that a caller may ask to wait."""
MIN_TIME_TO_SEND = 1.0
"""However short its `wait`, a command has this long to be recorded and to connect."""
BASELINE_SHARE = 1 / 3
"""Of a caller's wait. An issue or create gets twice that: without a baseline, only a person can settle it."""
JOYSTICK_BASELINE = 0.3
JOYSTICK_TURN = 0.5
LOST_STOP_PATIENCE = 1.5
"""The most that the caller of a stop whose reply was lost waits for a look."""
STOP_PATIENCE = 0.25
"""The most that a stop waits, in all, for the ledger and for commands already on the wire."""
STEP_LIFE = 1.0
"""A drive's step is lost if it is unanswered for so long, and is stopped if no other follows it."""
STEP_DELAY = 0.05
"""What a drive's step may wait in the gateway, besides one round trip of the platform."""
DRIVE_SILENCE = 30.0
"""A drive ends when its driver has sent nothing for so long."""


class Timing(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    wait: Seconds = Field(9, gt=0, le=MAX_WAIT, description="How long a caller waits for an outcome")
    reply_timeout: Seconds = Field(
        60, gt=0, description="How long the gateway listens for the platform's reply"
    )
    settle: Seconds = Field(30, gt=0, description='Time after `reply_timeout` before "no effect" counts')
    review_after: Seconds = Field(300, ge=0, description="Then an undecided entry goes to a person")
    repeat_window: Seconds = Field(300, ge=0, description="How long a twin without a key counts as a retry")
    auto_clear: bool = Field(True, description="If false, only a person may say `not_applied`")
    look_for: Seconds = Field(
        3600, gt=0, description="How long confirmers keep looking at an undecided entry"
    )
    watch_for: Seconds = Field(
        600,
        ge=0,
        description="How long `not_applied` is watched for a late effect, and an issue for its dispatch",
    )
    confirmer_timeout: Seconds = Field(30, gt=0, description="The longest that one look may take")
