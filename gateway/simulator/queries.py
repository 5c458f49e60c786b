"""The 16 queries: each takes the station and the request's fields, and returns the envelope's `data`."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from .fields import Fields
from .station import Station
from .station.executions import Execution, Search, Status
from .station.refusal import Invalid
from .station.results import result_record
from .station.site import Record
from .station.templates import Template
from .station.timeline import DATE, DAY, format_stamp

Row = TypeVar("Row")
MAX_PAGE_SIZE = 100
_STATUSES = frozenset(Status)


def _page(station: Station, fields: Fields, rows: Sequence[Row], render: Callable[[Row], Record]) -> Record:
    """One page of `rows`, which come oldest first."""
    number = max(fields.integer("pageNo") or 1, 1)
    size = min(max(fields.integer("pageSize") or 0, 0) or 10, MAX_PAGE_SIZE)
    everything = range(len(rows))
    if station.options.page_order == "newest_first":
        everything = everything[::-1]
    chosen: Sequence[int] = everything[(number - 1) * size : number * size]
    if station.options.page_order == "shuffled":
        chosen = station.random.sample(everything, len(chosen))
    return {
        "records": [render(rows[index]) for index in chosen],
        "total": len(rows),
        "size": size,
        "current": number,
        "orders": [],
        "optimizeCountSql": True,
        "searchCount": True,
        "pages": math.ceil(len(rows) / size),
    }


def _where(records: Iterable[Record], fields: Fields, *exact: str, fuzzy: str | None = None) -> list[Record]:
    for name in exact:
        if (wanted := fields.text(name)) is not None:
            records = [record for record in records if str(record[name]) == wanted]
    if fuzzy and (part := fields.text(fuzzy)) is not None:
        records = [record for record in records if part.lower() in record[fuzzy].lower()]
    return list(records)


def _period(fields: Fields) -> tuple[str, str]:
    """`startTime` and `endTime` as text, which sorts as time does."""
    fields.stamp("startTime")
    fields.stamp("endTime")
    return fields.text("startTime") or "0000", fields.text("endTime") or "9999"


def time(station: Station, fields: Fields) -> str:
    """Java's `LocalDateTime.toString`, which drops a zero fraction and then zero seconds."""
    text = format_stamp(station.timeline.stamp, "milliseconds").replace(" ", "T")
    return text.removesuffix(":00.000").removesuffix(".000")


def dog_page(station: Station, fields: Fields) -> Record:
    robots = (robot.yard.robot for robot in station.robots.values())
    return _page(station, fields, _where(robots, fields, "deviceMode", fuzzy="dogName"), dict)


def map_list(station: Station, fields: Fields) -> list[Record]:
    return _where((robot.yard.map for robot in station.robots.values()), fields, "floor", "dogCode")


def stream_page(station: Station, fields: Fields) -> Record:
    streams = (robot.yard.stream(station.options) for robot in station.robots.values())
    page = _page(station, fields, _where(streams, fields, "bindDeviceCode", "videoMode", fuzzy="name"), dict)
    return {"records": page["records"], "total": page["total"]}


def point_page(station: Station, fields: Fields) -> Record:
    return _page(station, fields, _where(station.points.values(), fields, "pointCode", "dogCode"), dict)


def maintain_area_page(station: Station, fields: Fields) -> Record:
    start, end = _period(fields)
    areas = [robot.yard.maintenance_area for robot in station.robots.values()]
    areas = _where(areas, fields, "dogCode", "maintainAreaCode", "floor", "issued", fuzzy="repairDesc")
    areas = [area for area in areas if area["endTime"] >= start[:10] and area["startTime"] <= end[:10]]
    return _page(station, fields, areas, dict)


def road_map_list(station: Station, fields: Fields) -> list[Record]:
    return station.robot(fields.required("dogCode")).yard.edges(station.options)


def dock_list(station: Station, fields: Fields) -> list[Record]:
    return station.robot(fields.required("dogCode")).yard.docks(station.options)


def node_list(station: Station, fields: Fields) -> list[Record]:
    return station.robot(fields.required("dogCode")).yard.nodes(station.options)


def result_page(station: Station, fields: Fields) -> Record:
    code = fields.required("taskExecuteCode")
    run = station.journal.view(code, station.executions.get(code))
    records = [result_record(run, index) for index in range(run.captured)] if run else []
    return _page(station, fields, records, dict)


def robot_state(station: Station, fields: Fields) -> Record:
    return station.robot(fields.required("dogCode")).state_record()


def robot_position(station: Station, fields: Fields) -> str | None:
    record = station.robot(fields.required("dogCode")).position_record()
    return None if record is None else json.dumps(record, ensure_ascii=False)


def alarm_page(station: Station, fields: Fields) -> Record:
    start, end = _period(fields)
    alarms = _where(station.messages.alarms, fields, "dogCode", "alarmCode")
    return _page(station, fields, [alarm for alarm in alarms if start <= alarm["alarmTime"] <= end], dict)


def template_detail(station: Station, fields: Fields) -> Record:
    return station.templates.shown(fields.required("taskCode")).record()


def template_page(station: Station, fields: Fields) -> Record:
    rows = station.templates.search(fields.text("taskName") or "")
    if (robot := fields.text("dogCode")) is not None:
        rows = [row for row in rows if robot in row.robots]
    if (enabled := fields.integer("isEnable")) is not None:
        rows = [row for row in rows if row.enabled == enabled]
    for name in ("patrolType", "priority"):
        if (wanted := fields.text(name)) is not None:
            rows = [row for row in rows if str(row.plan.get(name)) == wanted]
    return _page(station, fields, rows, Template.record)


def task_page(station: Station, fields: Fields) -> Record:
    named = f"{fields.text('status') or ''},{fields.text('statusArr') or ''}".replace(",", " ").split()
    try:
        statuses = {Status(status) for status in named} or set(_STATUSES)
    except ValueError:
        raise Invalid("status must be from 1 to 6") from None
    if not fields.flag("showUnExecuted"):
        statuses.discard(Status.WAITING)
    first, last = fields.stamp("patrolStartTime", DATE), fields.stamp("patrolEndTime", DATE)
    search = Search(
        name=fields.text("taskName") or "",
        name_search=station.options.name_search,
        first_day=-math.inf if first is None else first // DAY,
        last_day=math.inf if last is None else last // DAY - (not station.options.end_day_included),
        statuses=frozenset(statuses),
        robot=fields.text("dogCode"),
        send_status=fields.integer("sendStatus"),
        priority=fields.integer("priority"),
    )
    return _page(station, fields, station.history.search(search), Execution.record)


QUERIES: dict[str, Callable[[Station, Fields], Any]] = {
    "time": time,
    "dogPage": dog_page,
    "mapList": map_list,
    "streamPage": stream_page,
    "pointPage": point_page,
    "maintainAreaPage": maintain_area_page,
    "roadMapList": road_map_list,
    "dockList": dock_list,
    "nodeList": node_list,
    "taskPointResultPage": result_page,
    "getDogStateData": robot_state,
    "dogPos": robot_position,
    "alarmPage": alarm_page,
    "taskModelByCode": template_detail,
    "modelPage": template_page,
    "taskPage": task_page,
}
