"""What a confirmer concludes from one look."""

from dataclasses import dataclass
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from policies.fields import Code, Text


class Finding(StrEnum):
    APPLIED = "applied"
    NOT_APPLIED = "not_applied"
    """No effect in a complete read. The gateway decides when that starts to count."""
    PARTIAL = "partial"
    MOOT = "moot"
    NOT_YET = "not_yet"
    """Cannot tell yet; look again later."""
    ASK_PERSON = "ask_person"
    """Only a person can tell. The gateway still looks again."""


class Evidence(BaseModel):
    """What was read. The console shows `before` beside `after`, field by field."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    before: dict[str, JsonValue] = Field(default_factory=dict)
    after: dict[str, JsonValue] = Field(default_factory=dict)
    goal: dict[str, JsonValue] = Field(default_factory=dict)


class Judgement(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", revalidate_instances="always")

    finding: Finding
    summary: Text
    """A sentence for an operator. Keep codes and numbers in `evidence`, so that it can be translated."""
    evidence: Evidence | None = None
    result: Code | None = None
    """The execution or template code that an issue or create made."""
    items: dict[str, Finding] | None = None
    """For a batch: the finding for each code."""
    current: bool = False
    """The evidence is provably newer than the command, so no lagging read can have produced it."""
    alert: bool = False
    """A person should hear of this whatever the finding, as of a dispatch that failed."""

    under_way: bool | None = None
    """Whether the equipment is now doing what the command asks for. If a stop has passed it, that goes again."""

    def agrees_with(self, other: "Judgement | None") -> bool:
        return other is not None and (self.finding, self.items) == (other.finding, other.items)


@dataclass(frozen=True, slots=True)
class NoLook:
    """A look that gave no evidence, such as a failed read or a confirmer that raised."""

    summary: str
    detail: str | None = None
    incomplete: bool = False
    """The platform answered, but with less than the whole of a list."""
    disturbed: bool = False
    """Things changed during the look. Nothing failed, and the next look may well count."""
