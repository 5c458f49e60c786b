"""What `check` found. `--json` prints it as it is."""

from enum import StrEnum

from pydantic import BaseModel, Field, JsonValue, computed_field


class Status(StrEnum):
    OK = "ok"
    WARN = "warn"
    """The gateway works, but more entries will need a person."""
    FAIL = "fail"


class Result(BaseModel):
    check: str
    status: Status
    found: str
    fix: str | None = None
    data: dict[str, JsonValue] = Field(default_factory=dict)


class Coverage(BaseModel):
    """What becomes of one kind of command on this site when its reply is lost."""

    action: str
    confirmer: str | None
    settles: list[str] | None
    """The verdicts that need no person. None for a site's own plugin, which does not say."""
    targets: list[str] | None = None
    """The robots or cameras for which that holds; None where it does not depend on them."""
    note: str | None = None


class Report(BaseModel):
    checks: list[Result]
    commands: list[Coverage] = Field(default_factory=list)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return all(result.status is not Status.FAIL for result in self.checks)
