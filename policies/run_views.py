"""Runs and their results as callers see them."""

from enum import StrEnum

from pydantic import Field

from policies.messages import TaskResult, TaskStatus
from policies.views import View


class RunStatus(StrEnum):
    UNLISTED = "unlisted"
    QUEUED = "queued"
    RUNNING = "running"
    PAUSED = "paused"
    FINISHED = "finished"
    TERMINATED = "terminated"
    OVERDUE = "overdue"
    DISPATCH_FAILED = "dispatch_failed"
    REMOVED = "removed"
    UNKNOWN = "unknown"


class RunView(View):
    """One run of a template. Times are the platform's local ones, without a zone."""

    code: str
    status: RunStatus = Field(
        description="`unlisted`: the platform does not show it just now, as after an issue. `removed`: it has "
        "left the platform's lists, as a cancelled run may. `unknown`: see `platformStatus`"
    )
    ended: bool = Field(
        description="There is nothing more to wait for. Only `finished` is a whole patrol, and the platform "
        "may still start a run that is `overdue` or `dispatch_failed`"
    )
    template: str | None = Field(None, description="The template's code")
    name: str | None = None
    robot: str | None = Field(None, description="Its code; comma-separated where there are several")
    progress: str | None = Field(None, description="In the platform's words, such as `2/4` or `45.00`")
    points: int | None = Field(None, description="How many inspection points it has")
    alarms: int | None = Field(None, description="How many of them have alarmed")
    missed: int | None = Field(None, description="How many of them it has left out")
    plan_start_time: str | None = None
    start_time: str | None = None
    end_time: str | None = None
    platform_status: str | None = Field(None, description="The platform's own number for the status")


class ResultPage(View):
    task: TaskStatus | None = Field(description="The run's latest status. Null if no such run is known")
    items: list[TaskResult]
    next_cursor: str | None
    incomplete: bool = Field(
        False,
        description="The platform could not be read, so these are only the results that the broker gave",
    )
    settled: bool = Field(False, description="The run has ended, and no more results are expected")
