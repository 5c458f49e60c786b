"""The life of an execution: it waits for its robot, runs point by point, and ends."""

from collections import OrderedDict, defaultdict
from copy import copy
from dataclasses import dataclass

from ..options import Options
from .executions import DISPATCH_FAILED, DISPATCHED, Execution, Status
from .journal import Journal
from .messages import Messages
from .refusal import WrongState
from .robots import Robot
from .timeline import Timeline


@dataclass(slots=True)
class _Progress:
    run: Execution
    stage_seconds: float
    next_stage_in: float  # counted from `since`
    since: float = 0
    turn: int = 0  # grows at each pause and end, which voids the stage on the agenda


class Patrols:
    """The runs under way. A robot has one at a time, running or paused; the others queue in order of arrival."""

    def __init__(
        self,
        robots: dict[str, Robot],
        options: Options,
        timeline: Timeline,
        journal: Journal,
        messages: Messages,
    ) -> None:
        self._robots, self._options, self._timeline = robots, options, timeline
        self._journal, self._messages = journal, messages
        self._active: dict[str, _Progress] = {}
        self._queues: defaultdict[str, OrderedDict[str, Execution]] = defaultdict(OrderedDict)
        self._started = 0

    def dispatch(self, run: Execution, *, fails: bool = False) -> None:
        """Hand a run that is due to its robot. One whose dispatch fails waits for ever."""
        robot = run.robots[0]
        self._touch(run)
        self._timeline.after(self._options.overdue_seconds, lambda: self._expire(run))
        if fails or not self._robots[robot].online:
            run.send_status = DISPATCH_FAILED
            self._messages.status(run)
        elif robot in self._active:
            self._queues[robot][run.code] = run
            self._messages.status(run)
        else:
            self._start(run)

    def pause(self, run: Execution) -> None:
        self._require(run, Status.RUNNING)
        progress = self._active[run.robots[0]]
        progress.turn += 1
        progress.next_stage_in -= self._timeline.now - progress.since
        self._robots[run.robots[0]].halt("patrol")
        self._set(run, Status.PAUSED)

    def resume(self, run: Execution) -> None:
        self._require(run, Status.PAUSED)
        self._proceed(self._active[run.robots[0]])

    def stop(self, run: Execution) -> None:
        self._require(run, Status.RUNNING, Status.PAUSED, Status.WAITING)
        if run.status is not Status.WAITING:
            self._end(run, Status.TERMINATED)
            return
        self._touch(run)
        self._queues[run.robots[0]].pop(run.code, None)
        run.vanished = self._options.cancelled_rows == "vanish"
        run.status = Status.TERMINATED
        if not run.vanished:
            self._messages.status(run)

    def finish(self, run: Execution) -> None:
        self._require(run, Status.RUNNING, Status.PAUSED)
        while run.analysed < len(run.template.points):
            self._complete_stage(run)
        self._end(run, Status.FINISHED)

    def mark_overdue(self, run: Execution) -> None:
        self._require(run, Status.WAITING)
        self._queues[run.robots[0]].pop(run.code, None)
        self._set(run, Status.OVERDUE)

    def _expire(self, run: Execution) -> None:
        if run.status is Status.WAITING:
            self.mark_overdue(run)

    def _start(self, run: Execution) -> None:
        self._touch(run)
        run.send_status, run.started = DISPATCHED, self._timeline.stamp
        stage_seconds = self._options.patrol_seconds / (2 * len(run.template.points))
        progress = self._active[run.robots[0]] = _Progress(run, stage_seconds, stage_seconds)
        self._proceed(progress)
        yard = self._robots[run.robots[0]].yard
        self._messages.route(run, yard)
        self._started += 1
        if self._options.alarm_every and self._started % self._options.alarm_every == 0:
            self._messages.alarm(yard)

    def _proceed(self, progress: _Progress) -> None:
        self._robots[progress.run.robots[0]].patrol()
        self._await_stage(progress)
        self._set(progress.run, Status.RUNNING)

    def _await_stage(self, progress: _Progress) -> None:
        run, turn = progress.run, progress.turn

        def reached() -> None:
            if progress.turn != turn:
                return
            self._complete_stage(run)
            if run.analysed == len(run.template.points):
                self._end(run, Status.FINISHED)
            else:
                progress.next_stage_in = progress.stage_seconds
                self._await_stage(progress)

        progress.since = self._timeline.now
        self._timeline.after(progress.next_stage_in, reached)

    def _complete_stage(self, run: Execution) -> None:
        run.stages += 1
        self._messages.result(run, self._robots[run.robots[0]].yard)

    def _end(self, run: Execution, status: Status) -> None:
        robot = self._robots[run.robots[0]]
        self._active.pop(robot.code).turn += 1
        self._touch(run)
        run.ended = self._timeline.stamp
        self._set(run, status)
        robot.halt("patrol")
        if queue := self._queues[robot.code]:
            self._start(queue.popitem(last=False)[1])
        elif status is Status.FINISHED and run.template.plan["endAction"] == "1":
            robot.return_to_charge()

    def _set(self, run: Execution, status: Status) -> None:
        self._touch(run)
        run.status = status
        self._messages.status(run)

    def _touch(self, run: Execution) -> None:
        self._journal.touch(run.code, lambda: copy(run))

    @staticmethod
    def _require(run: Execution, *statuses: Status) -> None:
        if run.status not in statuses:
            raise WrongState(f"execution {run.code} is {run.status.name.lower()}")
