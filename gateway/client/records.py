"""The platform's records. Written by `make generate`: do not edit."""

from typing import Any

from gateway.client.record import Record, field, flag, integer, is_positive, many, text, with_paths


class Robot(Record):
    dog_code: str | None = field("dogCode", text)
    dog_name: str | None = field("dogName", text)
    device_mode: str | None = field("deviceMode", text)
    dog_type_code: str | None = field("dogTypeCode", text)
    production_code: str | None = field("productionCode", text)
    ip: str | None = field("ip", text)
    port: str | None = field("port", text)
    floor: str | None = field("floor", text)
    """Comma-separated"""


class Map(Record):
    floor: str | None = field("floor", text)
    dog_code: str | None = field("dogCode", text)
    map_file_name: str | None = field("mapFileName", text)
    two_d_map_info: str | None = field("twoDMapInfo", text)
    two_d_map_bmp_path: str | None = field("twoDMapBmpPath", text)


class Stream(Record):
    _secrets = frozenset({"password", "streamUrl"})

    code: str | None = field("code", text)
    name: str | None = field("name", text)
    bind_device_code: str | None = field("bindDeviceCode", text)
    manufacturer: str | None = field("manufacturer", text)
    device_mode: str | None = field("deviceMode", text)
    use_mode: str | None = field("useMode", text)
    video_mode: str | None = field("videoMode", text)
    ip: str | None = field("ip", text)
    port: str | None = field("port", text)
    username: str | None = field("username", text)
    password: str | None = field("password", text)
    """Only for a token with camera secrets"""
    channel: str | None = field("channel", text)
    bitstream: str | None = field("bitstream", text)
    stream_url: str | None = field("streamUrl", text)
    """Its login is removed for other tokens"""


class Point(Record):
    area_code: str | None = field("areaCode", text)
    area_name: str | None = field("areaName", text)
    interval_code: str | None = field("intervalCode", text)
    interval_name: str | None = field("intervalName", text)
    device_code: str | None = field("deviceCode", text)
    device_name: str | None = field("deviceName", text)
    component_code: str | None = field("componentCode", text)
    component_name: str | None = field("componentName", text)
    device_type: str | None = field("deviceType", text)
    recognition_type: str | None = field("recognitionType", text)
    phase: str | None = field("phase", text)
    phase_group_id: str | None = field("phaseGroupId", text)
    dog_code: str | None = field("dogCode", text)
    point_code: str | None = field("pointCode", text)
    point_name: str | None = field("pointName", text)
    dock_code: str | None = field("dockCode", text)
    floor: str | None = field("floor", text)


class MaintenanceArea(Record):
    maintain_area_code: str | None = field("maintainAreaCode", text)
    repair_desc: str | None = field("repairDesc", text)
    dog_code: str | None = field("dogCode", text)
    floor: str | None = field("floor", text)
    start_x: str | None = field("startX", text)
    start_y: str | None = field("startY", text)
    end_x: str | None = field("endX", text)
    end_y: str | None = field("endY", text)
    start_time: str | None = field("startTime", text)
    end_time: str | None = field("endTime", text)
    point_codes: str | None = field("pointCodes", text)
    point_count: int | None = field("pointCount", integer)
    issued: int | None = field("issued", integer)
    mode: int | None = field("mode", integer)


class Edge(Record):
    edge_code: str | None = field("edgeCode", text)
    dog_code: str | None = field("dogCode", text)
    floor: str | None = field("floor", text)
    edge_start_node: str | None = field("edgeStartNode", text)
    edge_end_node: str | None = field("edgeEndNode", text)
    start_coordinate: str | None = field("startCoordinate", text)
    end_coordinate: str | None = field("endCoordinate", text)
    control_point1: str | None = field("controlPoint1", text)
    control_point2: str | None = field("controlPoint2", text)
    move_disable: bool | None = field("moveDisable", flag)


class Dock(Record):
    dock_code: str | None = field("dockCode", text)
    dock_name: str | None = field("dockName", text)
    dog_code: str | None = field("dogCode", text)
    edge_code: str | None = field("edgeCode", text)
    floor: str | None = field("floor", text)
    coordinate: str | None = field("coordinate", text)
    priority: str | None = field("priority", text)


class Node(Record):
    node_code: str | None = field("nodeCode", text)
    node_name: str | None = field("nodeName", text)
    dog_code: str | None = field("dogCode", text)
    floor: str | None = field("floor", text)
    coordinate: str | None = field("coordinate", text)


class ResultFile(Record):
    file_path: str | None = field("filePath", text)
    title: str | None = field("title", text)
    file_type: str | None = field("fileType", text)
    """1 infrared image, 2 photo, 3 audio; others occur"""


class PointResult(Record):
    area_code: str | None = field("areaCode", text)
    area_name: str | None = field("areaName", text)
    interval_code: str | None = field("intervalCode", text)
    interval_name: str | None = field("intervalName", text)
    device_code: str | None = field("deviceCode", text)
    device_name: str | None = field("deviceName", text)
    component_code: str | None = field("componentCode", text)
    component_name: str | None = field("componentName", text)
    device_type: str | None = field("deviceType", text)
    recognition_type: str | None = field("recognitionType", text)
    phase: str | None = field("phase", text)
    phase_group_id: str | None = field("phaseGroupId", text)
    dog_code: str | None = field("dogCode", text)
    task_execute_code: str | None = field("taskExecuteCode", text)
    task_code: str | None = field("taskCode", text)
    task_name: str | None = field("taskName", text)
    device_point_code: str | None = field("devicePointCode", text)
    device_point_name: str | None = field("devicePointName", text)
    patrol_time: str | None = field("patrolTime", text)
    patrol_value: str | None = field("patrolValue", text)
    patrol_unit: str | None = field("patrolUnit", text)
    original_value: str | None = field("originalValue", text)
    confidence: str | None = field("confidence", text)
    valid: int | None = field("valid", integer)
    """1 valid, 0 capture failed, 2 analysis failed"""
    alarm_level: int | None = field("alarmLevel", integer)
    """0 normal to 4 urgent; null is not given, not normal"""
    alarm_type: str | None = field("alarmType", text)
    alarm_content: str | None = field("alarmContent", text)
    file_list: list[ResultFile] = field("fileList", many(ResultFile._of))
    files: list[ResultFile] = field("fileList", with_paths(ResultFile._of))
    """Those of `file_list` that can be downloaded"""
    alarmed: bool = field("alarmLevel", is_positive)
    """Whether it has a level above 0"""


class StateItem(Record):
    status: str | None = field("status", text)
    """The item's key, despite the name"""
    value: str | None = field("value", text)
    unit: str | None = field("unit", text)
    remark: str | None = field("remark", text)
    alarm_condition: str | None = field("alarmCondition", text)
    alarm: bool | None = field("alarm", flag)


class StateGroup(Record):
    group_name: str | None = field("groupName", text)
    items_: list[StateItem] = field("list", many(StateItem._of))


class RobotState(Record):
    dog_code: str | None = field("dogCode", text)
    dog_model: str | None = field("dogModel", text)
    props: list[StateGroup] = field("props", many(StateGroup._of))


class Position(Record):
    """The JSON inside the text that `dogPos` returns. It comes from a cache: only `time` shows its age."""

    dog_code: str | None = field("dogCode", text)
    dog_name: str | None = field("dogName", text)
    x: str | None = field("x", text)
    y: str | None = field("y", text)
    z: str | None = field("z", text)
    yaw: str | None = field("yaw", text)
    time: str | None = field("time", text)


class Alarm(Record):
    dog_code: str | None = field("dogCode", text)
    dog_name: str | None = field("dogName", text)
    alarm_code: str | None = field("alarmCode", text)
    alarm_content: str | None = field("alarmContent", text)
    alarm_time: str | None = field("alarmTime", text)


class Template(Record):
    task_code: str | None = field("taskCode", text)
    task_name: str | None = field("taskName", text)
    station_name: str | None = field("stationName", text)
    dog_code: str | None = field("dogCode", text)
    """Comma-separated where there are several robots"""
    point_codes: str | None = field("pointCodes", text)
    point_count: int | None = field("pointCount", integer)
    execute_type: int | None = field("executeType", integer)
    """1 immediate, 2 timed, 3 periodic, 4 interval"""
    priority: int | None = field("priority", integer)
    patrol_type: str | None = field("patrolType", text)
    end_action: str | None = field("endAction", text)
    device_level: int | None = field("deviceLevel", integer)
    is_enable: str | None = field("isEnable", text)
    fixed_start_time: str | None = field("fixedStartTime", text)
    cycle_month: str | None = field("cycleMonth", text)
    cycle_week: str | None = field("cycleWeek", text)
    cycle_execute_time: str | None = field("cycleExecuteTime", text)
    cycle_start_time: str | None = field("cycleStartTime", text)
    cycle_end_time: str | None = field("cycleEndTime", text)
    interval_number: int | None = field("intervalNumber", integer)
    interval_type: int | None = field("intervalType", integer)
    interval_execute_time: str | None = field("intervalExecuteTime", text)
    interval_start_time: str | None = field("intervalStartTime", text)
    interval_end_time: str | None = field("intervalEndTime", text)
    invalid_start_time: str | None = field("invalidStartTime", text)
    invalid_end_time: str | None = field("invalidEndTime", text)
    invalid_daily_start_time: str | None = field("invalidDailyStartTime", text)
    invalid_daily_end_time: str | None = field("invalidDailyEndTime", text)
    create_time: str | None = field("createTime", text)
    repeatable: str | None = field("repeatable", text)
    plan_time_content: str | None = field("planTimeContent", text)


class Execution(Record):
    task_code: str | None = field("taskCode", text)
    task_name: str | None = field("taskName", text)
    station_name: str | None = field("stationName", text)
    dog_code: str | None = field("dogCode", text)
    """Comma-separated where there are several robots"""
    point_codes: str | None = field("pointCodes", text)
    point_count: int | None = field("pointCount", integer)
    execute_type: int | None = field("executeType", integer)
    """1 immediate, 2 timed, 3 periodic, 4 interval"""
    priority: int | None = field("priority", integer)
    patrol_type: str | None = field("patrolType", text)
    task_execute_code: str | None = field("taskExecuteCode", text)
    status: str | None = field("status", text)
    """1 finished, 2 running, 3 paused, 4 terminated, 5 not executed, 6 overdue"""
    send_status: int | None = field("sendStatus", integer)
    """0 not dispatched, 1 dispatched, 2 dispatch failed"""
    task_type: int | None = field("taskType", integer)
    end_action: int | None = field("endAction", integer)
    task_progress: str | None = field("taskProgress", text)
    plan_start_time: str | None = field("planStartTime", text)
    start_time: str | None = field("startTime", text)
    end_time: str | None = field("endTime", text)
    all_count: int | None = field("allCount", integer)
    normal_count: int | None = field("normalCount", integer)
    alarm_count: int | None = field("alarmCount", integer)
    miss_count: int | None = field("missCount", integer)
    recognition_normal_count: int | None = field("recognitionNormalCount", integer)
    recognition_error_count: int | None = field("recognitionErrorCount", integer)
    task_road: dict[str, Any] | None = field("taskRoad", Record._of)
