"""Task templates. Their robots follow from their points, since a request to create one names no robot."""

from copy import copy
from dataclasses import dataclass, field

from ..options import Options
from .journal import Journal
from .names import name_filter
from .refusal import Invalid, NotFound
from .site import STATION_NAME, Record
from .timeline import Timeline, format_stamp

IMMEDIATE, TIMED, PERIODIC, INTERVAL = 1, 2, 3, 4
INTERVAL_SECONDS = {1: 3600, 2: 86_400, 3: 60}

# The platform fills in defaults, so a stored template need not equal the request that made it.
_DEFAULTS = {"executeType": IMMEDIATE, "priority": 1, "patrolType": "200", "endAction": "1"}
_PLANS = {
    IMMEDIATE: ("Immediately", ()),
    TIMED: ("At {fixedStartTime}", ("fixedStartTime",)),
    PERIODIC: ("Periodically at {cycleExecuteTime}", ("cycleExecuteTime",)),
    INTERVAL: ("At intervals of {intervalNumber}", ("intervalNumber", "intervalType")),
}


@dataclass(eq=False, slots=True)
class Template:
    code: str
    name: str
    points: tuple[Record, ...]
    robots: tuple[str, ...]
    plan: Record  # the other fields of the request that made it, under their wire names
    created: float  # stamp
    enabled: bool
    deleted: bool = False
    point_codes: str = field(init=False)

    def __post_init__(self) -> None:
        self.point_codes = ",".join(point["pointCode"] for point in self.points)

    @property
    def immediate(self) -> bool:
        return bool(self.plan["executeType"] == IMMEDIATE)

    def record(self) -> Record:
        return self.plan | {
            "taskCode": self.code,
            "taskName": self.name,
            "pointCodes": self.point_codes,
            "pointCount": len(self.points),
            "dogCode": ",".join(self.robots),
            "isEnable": str(int(self.enabled)),
            "repeatable": str(int(self.enabled)),
            "createTime": format_stamp(self.created),
            "stationName": STATION_NAME,
            "planTimeContent": _PLANS[self.plan["executeType"]][0].format_map(self.plan),
        }


class Templates:
    def __init__(
        self, points: dict[str, Record], options: Options, timeline: Timeline, journal: Journal
    ) -> None:
        self._points, self._options, self._timeline, self._journal = points, options, timeline, journal
        self._by_code: dict[str, Template] = {}  # deleted ones too, which a lagging read still shows

    def named(self, name: str) -> list[Template]:
        """The templates that truly exist with exactly this name."""
        return [row for row in self._by_code.values() if row.name == name and not row.deleted]

    def __contains__(self, code: str) -> bool:
        return code in self._by_code and not self._by_code[code].deleted

    def get(self, code: str) -> Template:
        if code not in self:
            raise NotFound("template", code)
        return self._by_code[code]

    def shown(self, code: str) -> Template:
        template = self._journal.view(code, self._by_code.get(code))
        if template is None or template.deleted:
            raise NotFound("template", code)
        return template

    def search(self, part: str) -> list[Template]:
        """What reads show of the templates that a search for `part` finds, oldest first."""
        finds = name_filter(self._options.name_search, part)
        rows = (self._journal.view(row.code, row) for row in self._by_code.values() if finds(row.name))
        return [row for row in rows if row and not row.deleted]

    def create(
        self,
        name: str,
        point_codes: list[str],
        plan: Record,
        *,
        enabled: bool = True,
        code: str | None = None,
    ) -> Template:
        plan = _DEFAULTS | plan
        _check(plan)
        if not point_codes:
            raise Invalid("pointCodes is required")
        if unknown := [point for point in point_codes if point not in self._points]:
            raise NotFound("point", unknown[0])
        if code in self._by_code or (self._options.unique_template_names and self.named(name)):
            raise Invalid("such a template already exists")
        points = tuple(self._points[point] for point in dict.fromkeys(point_codes))
        robots = tuple(dict.fromkeys(point["dogCode"] for point in points))
        code = code or self._journal.create("TM")
        template = Template(code, name, points, robots, plan, self._timeline.stamp, enabled)
        self._by_code[code] = template
        return template

    def touch(self, template: Template) -> None:
        self._journal.touch(template.code, lambda: copy(template))


def _check(plan: Record) -> None:
    if plan["executeType"] not in _PLANS:
        raise Invalid("executeType must be from 1 to 4")
    for name in _PLANS[plan["executeType"]][1]:
        if name not in plan:
            raise Invalid(f"{name} is required for this executeType")
    if plan["executeType"] == INTERVAL and (
        plan["intervalType"] not in INTERVAL_SECONDS or not 1 <= plan["intervalNumber"] <= 10_000
    ):
        raise Invalid("intervalType must be from 1 to 3, and intervalNumber from 1 to 10000")
