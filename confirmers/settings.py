"""What a site tells its confirmers: the `[confirm]` table of the settings."""

from pydantic import BaseModel, ConfigDict


class ConfirmSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
