"""What the platform's lists, its messages and the ledger say of a run, and when its results are all in."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from policies import records
from policies.merging import has_alarm, shows_analysis
from policies.messages import TaskResult, TaskStatus
from policies.problems import Problem
from policies.records import Execution
from policies.run_views import RunStatus, RunView

_REMOVED_AFTER, _REMOVED_UNDER_WAY_AFTER = 5, 30
"""Seconds for which a run must stay out of the lists. One that changes its status can slip between two."""
_BELIEVED_FOR = 24 * 3600
"""Seconds for which a message alone keeps a run under way. The message of its end may have been lost."""
FINAL = (RunStatus.FINISHED, RunStatus.TERMINATED)
UNDER_WAY = (RunStatus.RUNNING, RunStatus.PAUSED)
_STUCK = (RunStatus.OVERDUE, RunStatus.DISPATCH_FAILED)
_WORDS: dict[str | None, RunStatus] = {
    records.FINISHED: RunStatus.FINISHED,
    records.RUNNING: RunStatus.RUNNING,
    records.PAUSED: RunStatus.PAUSED,
    records.TERMINATED: RunStatus.TERMINATED,
    records.WAITING: RunStatus.QUEUED,
    records.OVERDUE: RunStatus.OVERDUE,
}
_CAPTURE_FAILED = "0"


def word_for(status: str | None) -> RunStatus:
    return _WORDS.get(status and status.strip(), RunStatus.UNKNOWN)


def view_of(code: str, row: Execution) -> RunView:
    """A failed dispatch counts only for a run that has not started since. An unknown status ends by its time."""
    status = word_for(row.status)
    if row.send_status == records.DISPATCH_FAILED and status not in FINAL + UNDER_WAY:
        status = RunStatus.DISPATCH_FAILED
    return RunView(
        code=code,
        status=status,
        ended=status in FINAL + _STUCK or (status is RunStatus.UNKNOWN and bool(row.end_time)),
        template=row.task_code,
        name=row.task_name,
        robot=row.dog_code,
        progress=row.task_progress,
        points=row.point_count if row.all_count is None else row.all_count,
        alarms=row.alarm_count,
        missed=row.miss_count,
        plan_start_time=row.plan_start_time or None,
        start_time=row.start_time or None,
        end_time=row.end_time or None,
        platform_status=row.status,
    )


@dataclass(frozen=True, slots=True)
class Traces:
    """What is known of a run that the platform's lists do not show."""

    seen: RunView | None = None
    """As they last showed it."""
    seen_at: float = 0
    message: TaskStatus | None = None
    template: str | None = None
    """By the ledger's entry of its issue."""
    heard_at: float | None = None
    """The ledger's time of that issue or that message, whichever is later."""

    def is_new(self, now: float, lag: float) -> bool:
        """The lists may not have caught up with it yet."""
        return self.seen is None and self.heard_at is not None and now < self.heard_at + lag


def unlisted(code: str, traces: Traces, now: float, *, is_new: bool, absent_for: float) -> RunView | Problem:
    """The answer for a run that is in none of the lists. A message that came since may have it running unseen."""
    seen, message = traces.seen, traces.message
    if seen and seen.status in FINAL:
        return seen
    told = message and view_of(code, Execution.model_validate(message.model_dump()))
    if told and told.status in FINAL:
        return told
    if told and traces.heard_at and traces.heard_at > traces.seen_at:
        is_under_way = told.status in UNDER_WAY and now < traces.heard_at + _BELIEVED_FOR
        if told.ended or is_under_way:
            return told
    if seen:
        gone = absent_for >= (_REMOVED_UNDER_WAY_AFTER if seen.status in UNDER_WAY else _REMOVED_AFTER)
        status = RunStatus.REMOVED if gone else RunStatus.UNLISTED
        return seen.model_copy(update={"status": status, "ended": gone, "platform_status": None})
    if is_new:
        return told or RunView(code=code, status=RunStatus.UNLISTED, ended=False, template=traces.template)
    if traces.heard_at is None:
        detail = (
            "The platform lists no run with that code. Give the taskExecuteCode as its issue answered it."
        )
    else:
        detail = (
            "The run was made, but the platform does not list it. It may have been cancelled before it started, "
            "or be running unseen: check the robot before you issue it again."
        )
    return Problem("NOT_FOUND", detail)


def latest_status(run: RunView | None, message: TaskStatus | None, now: datetime) -> TaskStatus | None:
    """The broker's last status, or in its form the one that the broker has not given."""
    if run is None or run.platform_status is None:
        return message
    if message and (message.status == run.platform_status or word_for(message.status) in FINAL):
        return message
    return TaskStatus(
        published_at=now,
        task_execute_code=run.code,
        task_code=run.template,
        task_name=run.name,
        status=run.platform_status,
        plan_start_time=run.plan_start_time,
        start_time=run.start_time,
        task_progress=run.progress,
    )


def awaits_results(run: RunView, results: Collection[TaskResult]) -> bool:
    """Whether a run that is over may lack a point's result or its analysis, which can come after its end."""
    return run.status in FINAL and (
        run.points is None
        or (run.status is RunStatus.FINISHED and len(results) < run.points - (run.missed or 0))
        or sum(map(has_alarm, results)) < (run.alarms or 0)
        or not all(shows_analysis(result) or result.valid == _CAPTURE_FAILED for result in results)
    )
