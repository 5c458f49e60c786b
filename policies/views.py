"""The ledger as callers see it: in answers, events and exports."""

from datetime import UTC, datetime
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from policies.entry import Alert, Entry
from policies.judgement import Evidence
from policies.states import State


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


class View(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True)


class Reply(View):
    """The fields of the platform's envelope that a retry is answered with."""

    success: bool
    code: int | None
    msg: str | None
    data: str | None


class EntrySummary(View):
    id: str
    state: State
    operation: str = Field(description="The platform's path, such as `issue`")
    action: str = Field(description="What the body asks for, such as `pause`")
    request_id: str
    idempotency_key: str | None
    code: str | None = Field(description="Why it became unknown or failed")
    created_at: datetime
    changed_at: datetime = Field(description="When it entered its state")
    changed_by: str
    caller: str
    target: str = Field(description="The code that it acts on; comma-separated for a batch")
    target_kind: str
    request: dict[str, Any] = Field(description="The validated fields")
    result: str | None = Field(description="The execution or template code that it made")
    items: dict[str, str] | None = Field(description="For `partial`: the finding for each code")
    reply: Reply | None
    answered: bool = Field(description="Its caller has had a definite answer")
    repeat_of: str | None
    repeated_by: str | None
    drive: str | None = Field(None, description="The id of the drive that it is a step or a stop of")

    @classmethod
    def of(cls, entry: Entry, **more: object) -> Self:
        """Each field is the entry's own of that name, but for those that are derived here."""
        command = entry.command
        derived = {
            "operation": command.operation,
            "action": command.action,
            "idempotency_key": entry.key,
            "created_at": moment(entry.created_at),
            "changed_at": moment(entry.changed_at),
            "target": ",".join(command.codes),
            "target_kind": command.target_kind,
            "request": command.fields,
        }
        return cls.model_validate(entry._asdict() | derived | more)


class Step(View):
    at: datetime
    state: State
    by: str = Field(description="`gateway`, `platform`, `caller:NAME`, `confirmer:NAME` or `operator:NAME`")
    reason: str
    detail: str | None = Field(description="An operator's note, an error, or another entry's id")
    evidence: Evidence | None
    alert: Alert | None


class Waiter(View):
    """A caller that an entry has kept waiting: one that it blocked, or its own, which retried."""

    caller: str
    tries: int
    first_at: datetime
    last_at: datetime


class LastLook(View):
    """The latest look at an entry in doubt, even one that said nothing new."""

    at: datetime
    summary: str
    detail: str | None
    failed: bool = Field(description="It could not read what it needs")


class Reading(View):
    """The newest evidence that tells how things stand."""

    at: datetime
    evidence: Evidence


class EntryDetail(EntrySummary):
    history: list[Step]
    waiting: list[Waiter]
    robots: list[str] = Field([], description="Those that it is for, as far as the platform has been asked")
    last_look: LastLook | None = Field(None, description="Only the instance that has looked knows it")
    reading: Reading | None = None


class EntryPage(View):
    items: list[EntrySummary]
    next_cursor: str | None
    incomplete: bool = Field(
        False, description="A search by `robot` may miss entries: the platform could not be asked"
    )


class AlertData(EntrySummary):
    """The `data` of a `ledger.alert` event: the entry, and what is wrong."""

    alert: Alert
    reason: str
    detail: str | None


class AcknowledgementData(EntrySummary):
    """The `data` of a `ledger.alert_acknowledged` event: the entry, and who closed its alerts."""

    by: str
    note: str
