"""Events as callers see them, and who may see which."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field, RootModel

from policies import fields as f
from policies.access_views import Breach, DriveView, LockoutView
from policies.messages import RobotAlarm, TaskResult, TaskRoute, TaskStatus
from policies.views import AcknowledgementData, AlertData, EntrySummary, View

OPERATORS = ""
"""As an event's owner: no caller, so it goes only to those who see all."""


class StatusChange(View):
    component: Literal["ledger", "platform", "broker"]
    status: Literal["connecting", "connected", "reconnecting", "disconnected", "error"]
    detail: str | None


class ExpiringToken(View):
    id: str = Field(description="As `token list` shows it")
    caller: str
    role: str
    expires_at: datetime
    last_used_at: datetime


class _Event(View):
    id: str = Field(description="The same in every delivery of this event")
    cursor: str = Field(description="Opaque. Give it as `after` to go on from here")
    timestamp: datetime = Field(description="When the gateway recorded it")
    site: str | None = Field(None, description="The gateway's setting `site`")


class LedgerEvent(_Event):
    """An entry has entered a state."""

    type: Literal[
        "ledger.succeeded",
        "ledger.rejected",
        "ledger.not_sent",
        "ledger.unknown",
        "ledger.needs_review",
        "ledger.applied",
        "ledger.not_applied",
        "ledger.partial",
        "ledger.moot",
    ]
    data: EntrySummary


class AlertEvent(_Event):
    type: Literal["ledger.alert"]
    data: AlertData


class AcknowledgementEvent(_Event):
    type: Literal["ledger.alert_acknowledged"]
    data: AcknowledgementData


class LockoutEvent(_Event):
    type: Literal["lockout.placed", "lockout.released"]
    data: LockoutView


class BreachEvent(_Event):
    """An alert: a locked robot has begun a run."""

    type: Literal["lockout.breached"]
    data: Breach


class DriveEvent(_Event):
    type: Literal["drive.began", "drive.ended"]
    data: DriveView


class StatusEvent(_Event):
    type: Literal["status.changed"]
    data: StatusChange


class TokenEvent(_Event):
    """A token that is in use expires within a week. There is one such event for each token."""

    type: Literal["token.expiring"]
    data: ExpiringToken


class TaskStatusEvent(_Event):
    type: Literal["task.status"]
    data: TaskStatus


class TaskResultEvent(_Event):
    """`data` is the result as merged so far."""

    type: Literal["task.result"]
    data: TaskResult


class TaskAlarmEvent(_Event):
    """A point has alarmed, or its level has risen. It follows the `task.result` with the same `data`."""

    type: Literal["task.alarm"]
    data: TaskResult


class TaskRouteEvent(_Event):
    type: Literal["task.route"]
    data: TaskRoute


class RobotAlarmEvent(_Event):
    type: Literal["robot.alarm"]
    data: RobotAlarm


class Sample(View):
    webhook_id: str


class SampleEvent(_Event):
    """Sent only to a webhook that an operator tests. It is not in the log."""

    type: Literal["webhook.test"]
    data: Sample


_Kind = (
    LedgerEvent
    | AlertEvent
    | AcknowledgementEvent
    | LockoutEvent
    | BreachEvent
    | DriveEvent
    | StatusEvent
    | TokenEvent
    | TaskStatusEvent
    | TaskResultEvent
    | TaskAlarmEvent
    | TaskRouteEvent
    | RobotAlarmEvent
)
TYPES: tuple[str, ...] = tuple(
    name for kind in get_args(_Kind) for name in get_args(kind.model_fields["type"].annotation)
)


class Event(RootModel[Annotated[_Kind | SampleEvent, Field(discriminator="type")]]):
    """An item of a page, a WebSocket's message, and a webhook's body."""


class EventPage(View):
    items: list[Event]
    next_cursor: str = Field(
        description="The next `after`. It also passes over events that were filtered out"
    )


def _known(pattern: str) -> str:
    pattern = pattern.lower()
    if pattern not in (*TYPES, *(f"{name.partition('.')[0]}.*" for name in TYPES), "*"):
        raise ValueError(f"must be a family such as ledger.*, or one of {', '.join(TYPES)}")
    return pattern


TypePattern = Annotated[f.Code, AfterValidator(_known)]


def types_of(patterns: Sequence[str]) -> frozenset[str]:
    """No pattern means every type."""
    return frozenset(name for name in TYPES for pattern in patterns or ["*"] if fnmatchcase(name, pattern))


@dataclass(frozen=True, slots=True)
class Audience:
    """What one listener wants, and whose ledger events it may read."""

    types: frozenset[str]
    caller: str | None = None
    sees_all: bool = False

    def gets(self, event_type: str, owner: str | None) -> bool:
        return event_type in self.types and (self.sees_all or owner in (None, self.caller))
