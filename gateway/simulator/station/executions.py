"""Task executions, and the index that keeps a search by name and day quick in a long history."""

from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter
from typing import NamedTuple

from ..options import NameSearch, Options
from .journal import Journal
from .names import name_filter
from .site import STATION_NAME, Record
from .templates import Template
from .timeline import DAY, format_stamp

NOT_DISPATCHED, DISPATCHED, DISPATCH_FAILED = 0, 1, 2
_CACHED_SEARCHES = 16


class Status(StrEnum):
    FINISHED = "1"
    RUNNING = "2"
    PAUSED = "3"
    TERMINATED = "4"
    WAITING = "5"
    OVERDUE = "6"


@dataclass(eq=False, slots=True)
class Execution:
    """One run of a template. Times are stamps of the platform's local clock."""

    code: str
    template: Template
    name: str
    robots: tuple[str, ...]  # the first one walks
    planned: float
    issued_by: str  # "caller", "other", "scheduler" or "history"; the platform never tells
    status: Status = Status.WAITING
    send_status: int = NOT_DISPATCHED
    started: float | None = None
    ended: float | None = None
    stages: int = 0  # each point takes two: capture, then analysis
    vanished: bool = False
    hidden: bool = False  # it runs like any other, and no list shows it

    @property
    def captured(self) -> int:
        return (self.stages + 1) // 2

    @property
    def analysed(self) -> int:
        return self.stages // 2

    def alarmed(self, index: int) -> bool:
        """Whether the point at `index` reads too high: about one in eight does."""
        return (int(self.code[-4:], 16) + index) % 8 == 0

    def record(self) -> Record:
        template, plan = self.template, self.template.plan
        total = len(template.points)
        alarms = sum(map(self.alarmed, range(self.analysed)))
        return {
            "taskExecuteCode": self.code,
            "taskCode": template.code,
            "taskName": self.name,
            "stationName": STATION_NAME,
            "dogCode": ",".join(self.robots),
            "status": self.status,
            "sendStatus": self.send_status,
            "priority": plan["priority"],
            "taskType": 1 if len(template.robots) == 1 else 2,
            "executeType": plan["executeType"],
            "endAction": int(plan["endAction"]),
            "patrolType": plan["patrolType"],
            "pointCodes": template.point_codes,
            "pointCount": total,
            "taskProgress": f"{self.captured}/{total}",
            "planStartTime": format_stamp(self.planned),
            "startTime": None if self.started is None else format_stamp(self.started),
            "endTime": None if self.ended is None else format_stamp(self.ended),
            "allCount": total,
            "normalCount": self.analysed - alarms,
            "alarmCount": alarms,
            "missCount": 0 if self.ended is None else total - self.captured,
            "recognitionNormalCount": self.analysed,
            "recognitionErrorCount": 0,
            "taskRoad": None,
        }


class Search(NamedTuple):
    name: str
    name_search: NameSearch
    first_day: float  # days since 1970, both ends included
    last_day: float
    statuses: frozenset[Status]
    robot: str | None
    send_status: int | None
    priority: int | None


class History:
    """Every execution ever made."""

    def __init__(self, options: Options, journal: Journal) -> None:
        self.by_code: dict[str, Execution] = {}
        self.by_template: defaultdict[str, list[Execution]] = defaultdict(list)
        self._by_day_and_name: dict[float, dict[str, list[Execution]]] = {}
        self._options, self._journal = options, journal
        self._found: dict[Search, list[Execution]] = {}
        self._found_version = -1

    def create(
        self, template: Template, robots: tuple[str, ...], planned: float, issued_by: str
    ) -> Execution:
        code = self._journal.create("TE")
        name = template.name if self._options.run_names == "template" else f"Patrol {format_stamp(planned)}"
        hidden = self._options.hidden_runs and issued_by != "history"
        run = Execution(code, template, name, robots, planned, issued_by, hidden=hidden)
        self.by_code[run.code] = run
        self.by_template[template.code].append(run)
        self._by_day_and_name.setdefault(planned // DAY, {}).setdefault(name, []).append(run)
        return run

    def search(self, search: Search) -> list[Execution]:
        """What reads show, by planned start. Kept until something changes, so later pages cost nothing."""
        if self._found_version != self._journal.version or len(self._found) > _CACHED_SEARCHES:
            self._found, self._found_version = {}, self._journal.version
        if search not in self._found:
            self._found[search] = sorted(self._select(search), key=attrgetter("planned"))
        return self._found[search]

    def _select(self, search: Search) -> list[Execution]:
        finds, statuses = name_filter(search.name_search, search.name), search.statuses
        rows: list[Execution] = []
        for day, by_name in self._by_day_and_name.items():
            if search.first_day <= day <= search.last_day:
                for name, runs in by_name.items():
                    if finds(name):
                        rows += runs
        if self._journal.hidden:
            rows = [shown for row in rows if (shown := self._journal.view(row.code, row))]
        rows = [row for row in rows if row.status in statuses and not (row.vanished or row.hidden)]
        if search.robot is not None:
            rows = [row for row in rows if search.robot in row.robots]
        if search.send_status is not None:
            rows = [row for row in rows if row.send_status == search.send_status]
        if search.priority is not None:
            rows = [row for row in rows if row.template.plan["priority"] == search.priority]
        return rows
