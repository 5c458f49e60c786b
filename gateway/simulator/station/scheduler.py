"""Turns an issued template into executions, at once or by its plan."""

import math
from collections import defaultdict

from ..options import Options
from .executions import Execution, History, Status
from .patrols import Patrols
from .refusal import WrongState
from .site import Record
from .templates import INTERVAL_SECONDS, PERIODIC, TIMED, Template, Templates
from .timeline import DAY, TIME_OF_DAY, Timeline, parse_stamp, to_datetime


class Scheduler:
    """Issues, switches and deletes templates. A plan that is issued twice runs twice each time."""

    def __init__(
        self, templates: Templates, history: History, patrols: Patrols, options: Options, timeline: Timeline
    ) -> None:
        self.live: set[Template] = set()
        self._templates, self._history, self._patrols = templates, history, patrols
        self._options, self._timeline = options, timeline
        self._clearings: defaultdict[str, int] = defaultdict(int)

    def issue(self, template: Template, issued_by: str, *, dispatch_fails: bool = False) -> list[Execution]:
        if not template.enabled:
            raise WrongState(f"template {template.code} is disabled")
        if template.immediate:
            return self.run_now(template, issued_by, dispatch_fails=dispatch_fails)
        if (due := _next_run(template.plan, self._timeline.stamp)) is None:
            raise WrongState(f"the plan of template {template.code} has no run left")
        self._templates.touch(template)
        self.live.add(template)
        return self._plan(template, due, issued_by, dispatch_fails)

    def run_now(self, template: Template, issued_by: str, *, dispatch_fails: bool = False) -> list[Execution]:
        runs = self._create(template, self._timeline.stamp, issued_by)
        for run in runs:
            self._patrols.dispatch(run, fails=dispatch_fails)
        return runs

    def switch(self, template: Template, enabled: bool) -> bool:
        """Returns whether that changed anything."""
        if changed := template.enabled != enabled:
            self._templates.touch(template)
            template.enabled = enabled
            if not enabled:
                self._clear(template)
        return changed

    def delete(self, template: Template) -> None:
        self._templates.touch(template)
        template.deleted = True
        self._clear(template)

    def _clear(self, template: Template) -> None:
        self.live.discard(template)
        self._clearings[template.code] += 1
        for run in self._history.by_template.get(template.code, ()):
            if run.status is Status.WAITING:
                self._patrols.stop(run)

    def _create(self, template: Template, planned: float, issued_by: str) -> list[Execution]:
        teams = [template.robots] if self._options.joint_rows == "one" else list(zip(template.robots))
        return [self._history.create(template, team, planned, issued_by) for team in teams]

    def _plan(self, template: Template, due: float, issued_by: str, fails: bool) -> list[Execution]:
        clearings = self._clearings[template.code]
        ahead = self._create(template, due, issued_by) if self._options.scheduled_rows == "ahead" else []

        def fire() -> None:
            if self._clearings[template.code] != clearings:
                return
            for run in ahead or self._create(template, due, issued_by):
                if run.status is Status.WAITING:
                    self._patrols.dispatch(run, fails=fails)
            if (following := _next_run(template.plan, due)) is None:
                self.live.discard(template)
            else:
                self._plan(template, following, "scheduler", False)

        self._timeline.after(due - self._timeline.stamp, fire)
        return ahead


def _next_run(plan: Record, after: float) -> float | None:
    """The stamp of the plan's first run later than `after`. Blackout periods are stored but not kept."""
    if plan["executeType"] == TIMED:
        due = parse_stamp(plan["fixedStartTime"])
        return due if due > after else None

    prefix = "cycle" if plan["executeType"] == PERIODIC else "interval"
    start = parse_stamp(plan[f"{prefix}StartTime"]) if f"{prefix}StartTime" in plan else 0
    end = parse_stamp(plan.get(f"{prefix}EndTime", "9000-01-01 00:00:00"))
    anchor = start // DAY * DAY + parse_stamp(plan.get(f"{prefix}ExecuteTime", "00:00:00"), TIME_OF_DAY) % DAY
    period = DAY if prefix == "cycle" else plan["intervalNumber"] * INTERVAL_SECONDS[plan["intervalType"]]
    first: float = anchor + (math.floor((max(after, start - 1) - anchor) / period) + 1) * period
    for due in (first + period * step for step in range(366)):
        if due > end:
            break
        day = to_datetime(due)
        if prefix == "interval" or (
            _listed(day.month, plan.get("cycleMonth")) and _listed(day.isoweekday(), plan.get("cycleWeek"))
        ):
            return due
    return None


def _listed(number: int, listing: str | None) -> bool:
    return listing is None or str(number) in listing.replace(",", " ").split()
