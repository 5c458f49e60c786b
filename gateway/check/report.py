"""What `check` found, as data and as tables."""

from enum import StrEnum

from pydantic import BaseModel, Field, JsonValue, computed_field
from rich.console import Group
from rich.table import Table
from rich.text import Text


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


_STYLES = {Status.OK: "green", Status.WARN: "yellow", Status.FAIL: "bold red"}


def tables(report: Report) -> Group:
    checks = _table("Check", "Result", "Found", "Fix")
    for result in report.checks:
        status = Text(result.status, _STYLES[result.status])
        checks.add_row(_plain(result.check), status, _plain(result.found), _plain(result.fix))
    commands = _table("Command", "Settled without a person", "For", "Note")
    for row in report.commands:
        settles = f"as plugin {row.confirmer} decides" if row.settles is None else ", ".join(row.settles)
        targets = ", ".join(row.targets or ())
        commands.add_row(row.action, _plain(settles or "never"), _plain(targets), _plain(row.note))
    return Group(checks, commands) if report.commands else Group(checks)


def _table(*headings: str) -> Table:
    table = Table()
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table


def _plain(text: str | None) -> Text:
    """A site's names are neither markup nor terminal codes."""
    return Text("".join(char if char.isprintable() else " " for char in text or ""))
