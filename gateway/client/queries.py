"""A typed method for each of the platform's queries. Written by `make generate`: do not edit."""

from collections.abc import AsyncIterator, Sequence
from datetime import date

from gateway.client.calls import Calls, given
from gateway.client.portal import Blocking, blocking, iterating
from gateway.client.record import inside_text, many, text
from gateway.client.records import (
    Alarm,
    Dock,
    Edge,
    Execution,
    MaintenanceArea,
    Map,
    Node,
    Point,
    PointResult,
    Position,
    Robot,
    RobotState,
    Stream,
    Template,
)


class Queries(Calls):
    async def get_time(self, *, max_age: float = 0) -> str:
        """The platform's local time (`time`)."""
        return await self._required("time", {}, text, max_age)

    def page_dogs(
        self,
        *,
        dog_name: str | None = None,
        device_mode: str | None = None,
    ) -> AsyncIterator[Robot]:
        """Robots (`dogPage`)."""
        body = {"dogName": dog_name, "deviceMode": device_mode}
        return self._rows("dogPage", given(body), Robot, ["dogCode"])

    async def list_maps(
        self,
        *,
        floor: str | None = None,
        dog_code: str | None = None,
        max_age: float = 0,
    ) -> list[Map]:
        """Maps (`mapList`)."""
        body = {"floor": floor, "dogCode": dog_code}
        return await self._required("mapList", given(body), many(Map._of), max_age)

    def page_streams(
        self,
        *,
        name: str | None = None,
        bind_device_code: str | None = None,
        video_mode: str | None = None,
    ) -> AsyncIterator[Stream]:
        """Camera streams (`streamPage`)."""
        body = {"name": name, "bindDeviceCode": bind_device_code, "videoMode": video_mode}
        return self._rows("streamPage", given(body), Stream, ["code"])

    def page_points(
        self,
        *,
        point_code: str | None = None,
        dog_code: str | None = None,
    ) -> AsyncIterator[Point]:
        """Inspection points (`pointPage`)."""
        body = {"pointCode": point_code, "dogCode": dog_code}
        return self._rows("pointPage", given(body), Point, ["pointCode", "dogCode"])

    def page_maintain_areas(
        self,
        *,
        dog_code: str | None = None,
        maintain_area_code: str | None = None,
        repair_desc: str | None = None,
        floor: str | None = None,
        start_time: date | str | None = None,
        end_time: date | str | None = None,
        issued: int | None = None,
    ) -> AsyncIterator[MaintenanceArea]:
        """Maintenance areas (`maintainAreaPage`)."""
        body = {
            "dogCode": dog_code,
            "maintainAreaCode": maintain_area_code,
            "repairDesc": repair_desc,
            "floor": floor,
            "startTime": start_time,
            "endTime": end_time,
            "issued": issued,
        }
        return self._rows("maintainAreaPage", given(body), MaintenanceArea, ["maintainAreaCode", "dogCode"])

    async def list_road_maps(self, dog_code: str, *, max_age: float = 0) -> list[Edge]:
        """A robot's road edges (`roadMapList`)."""
        body = {"dogCode": dog_code}
        return await self._required("roadMapList", given(body), many(Edge._of), max_age)

    async def list_docks(self, dog_code: str, *, max_age: float = 0) -> list[Dock]:
        """A robot's stopping places (`dockList`)."""
        body = {"dogCode": dog_code}
        return await self._required("dockList", given(body), many(Dock._of), max_age)

    async def list_nodes(self, dog_code: str, *, max_age: float = 0) -> list[Node]:
        """A robot's road nodes (`nodeList`)."""
        body = {"dogCode": dog_code}
        return await self._required("nodeList", given(body), many(Node._of), max_age)

    def page_task_point_results(self, task_execute_code: str) -> AsyncIterator[PointResult]:
        """An execution's results (`taskPointResultPage`)."""
        body = {"taskExecuteCode": task_execute_code}
        return self._rows("taskPointResultPage", given(body), PointResult, ["devicePointCode", "dogCode"])

    async def get_dog_state(self, dog_code: str, *, max_age: float = 0) -> RobotState:
        """A robot's state (`getDogStateData`)."""
        body = {"dogCode": dog_code}
        return await self._required("getDogStateData", given(body), RobotState._of, max_age)

    async def get_dog_position(self, dog_code: str, *, max_age: float = 0) -> Position | None:
        """A robot's cached position, as JSON in a string (`dogPos`)."""
        body = {"dogCode": dog_code}
        return await self._read("dogPos", given(body), inside_text(Position._of), max_age)

    def page_dog_alarms(
        self,
        *,
        dog_code: str | None = None,
        alarm_code: str | None = None,
        start_time: date | str | None = None,
        end_time: date | str | None = None,
    ) -> AsyncIterator[Alarm]:
        """Robot alarms (`alarmPage`)."""
        body = {"dogCode": dog_code, "alarmCode": alarm_code, "startTime": start_time, "endTime": end_time}
        return self._rows("alarmPage", given(body), Alarm, [])

    async def get_template(self, task_code: str, *, max_age: float = 0) -> Template:
        """One task template (`taskModelByCode`)."""
        body = {"taskCode": task_code}
        return await self._required("taskModelByCode", given(body), Template._of, max_age)

    def page_templates(
        self,
        *,
        task_name: str | None = None,
        patrol_type: str | None = None,
        dog_code: str | None = None,
        priority: int | str | None = None,
        is_enable: int | None = None,
    ) -> AsyncIterator[Template]:
        """Task templates (`modelPage`).

        `task_name`: A fuzzy match.
        """
        body = {
            "taskName": task_name,
            "patrolType": patrol_type,
            "dogCode": dog_code,
            "priority": priority,
            "isEnable": is_enable,
        }
        return self._rows("modelPage", given(body), Template, ["taskCode"])

    def page_tasks(
        self,
        *,
        dog_code: str | None = None,
        task_name: str | None = None,
        status: int | str | None = None,
        status_arr: Sequence[str | int] | None = None,
        send_status: int | None = None,
        priority: int | None = None,
        show_un_executed: bool | None = None,
        patrol_start_time: date | str | None = None,
        patrol_end_time: date | str | None = None,
    ) -> AsyncIterator[Execution]:
        """Task executions (`taskPage`).

        `task_name`: A fuzzy match.
        `show_un_executed`: Queued runs are hidden unless this is true.
        """
        body = {
            "dogCode": dog_code,
            "taskName": task_name,
            "status": status,
            "statusArr": status_arr,
            "sendStatus": send_status,
            "priority": priority,
            "showUnExecuted": show_un_executed,
            "patrolStartTime": patrol_start_time,
            "patrolEndTime": patrol_end_time,
        }
        return self._rows("taskPage", given(body), Execution, ["taskExecuteCode", "dogCode"])


class SyncQueries(Blocking):
    get_time = blocking(Queries.get_time)
    page_dogs = iterating(Queries.page_dogs)
    list_maps = blocking(Queries.list_maps)
    page_streams = iterating(Queries.page_streams)
    page_points = iterating(Queries.page_points)
    page_maintain_areas = iterating(Queries.page_maintain_areas)
    list_road_maps = blocking(Queries.list_road_maps)
    list_docks = blocking(Queries.list_docks)
    list_nodes = blocking(Queries.list_nodes)
    page_task_point_results = iterating(Queries.page_task_point_results)
    get_dog_state = blocking(Queries.get_dog_state)
    get_dog_position = blocking(Queries.get_dog_position)
    page_dog_alarms = iterating(Queries.page_dog_alarms)
    get_template = blocking(Queries.get_template)
    page_templates = iterating(Queries.page_templates)
    page_tasks = iterating(Queries.page_tasks)
