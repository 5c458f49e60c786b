"""A robot's position and state. Both come from a cache, and only the position's `time` shows its age."""

import asyncio
import math
from datetime import datetime
from typing import Self

import orjson
from pydantic import BaseModel, JsonValue

from confirmers import reads
from confirmers.protocol import NoEvidence, Site
from confirmers.settings import ConfirmSettings
from policies.records import RUNNING, Position, RobotState
from policies.robots import may_include, split_codes

CHARGE_KEY = "batteryData.chargeState.title"
_YAW_NOISE = 0.03
"""Radians."""
_SAMPLES = 3
"""How many gaps to wait for the next report."""
_CREEPING_SAMPLES = 6


class Pose(BaseModel):
    """One report, in the robot's own unit."""

    x: float
    y: float
    yaw: float | None
    time: datetime | None
    overlapped: bool = False
    """It was read while the command was being sent, and so may show the start of its motion."""
    late: bool = False
    """That read was so slow that it may show the end of it."""

    def newer_than(self, other: Self | None, *, by: float = 0) -> bool:
        return bool(other and other.time and self.time and (self.time - other.time).total_seconds() > by)

    def same_place(self, other: Self, settings: ConfirmSettings) -> bool:
        turn = 0 if self.yaw is None or other.yaw is None else math.remainder(self.yaw - other.yaw, math.tau)
        shift = math.hypot(self.x - other.x, self.y - other.y)
        return shift <= settings.position_noise and abs(turn) <= _YAW_NOISE


def shown(pose: Pose | None, settings: ConfirmSettings) -> dict[str, JsonValue]:
    """A pose as evidence, in the road map's unit where the site has given it."""
    if pose is None:
        return {}
    unit = settings.position_unit or 1
    return {
        "x": round(pose.x * unit, 6),
        "y": round(pose.y * unit, 6),
        "yaw": pose.yaw,
        "time": pose.time.isoformat(" ", "milliseconds") if pose.time else None,
        **({"readWhileSending": True} if pose.overlapped else {}),
    }


async def position(site: Site, robot: str) -> Pose | None:
    """None if the platform has no position for the robot."""
    text = await site.query("dogPos", dogCode=robot)
    if text is None or not str(text).strip():
        return None
    try:
        report = reads.parse(Position, orjson.loads(text), "dogPos")
    except orjson.JSONDecodeError:
        raise NoEvidence("dogPos gave an answer of an unexpected shape") from None
    x, y = reads.number(report.x), reads.number(report.y)
    if x is None or y is None:
        return None
    return Pose(x=x, y=y, yaw=reads.number(report.yaw), time=reads.moment(report.time))


async def next_position(site: Site, robot: str, last: Pose | None) -> Pose | None:
    """A report that is clearly newer than `last`. None if none comes: the cache is frozen, or the robot is offline.

    Two reports from almost the same moment would make anything that moves seem at rest.
    """
    for _ in range(_SAMPLES if last and last.time else 0):
        await asyncio.sleep(site.settings.sample_gap)
        pose = await position(site, robot)
        if pose and pose.newer_than(last, by=site.settings.sample_gap / 2):
            return pose
    return None


async def state(site: Site, robot: str, *, alarmed: bool = True) -> dict[str, str | None]:
    """Each key's value, whichever group it is in. `alarmed=False` leaves out those that are in alarm."""
    report = reads.parse(RobotState, await site.query("getDogStateData", dogCode=robot), "getDogStateData")
    items = (item for group in report.props or () for item in group.items or () if alarmed or not item.alarm)
    return {item.status: item.value and item.value.strip() for item in items if item.status}


async def on_patrol(site: Site, robot: str) -> bool:
    """Whether a run may be steering it. A joint run's `dogCode` has no known form, so none is asked for."""
    running = (await reads.executions(site, status=RUNNING)).whole()
    return any(may_name(row.dog_code, robot) for row in running.values())


def may_name(dog_codes: str | None, robot: str) -> bool:
    """Whether a row with these comma-separated robots may be that robot's."""
    return may_include(split_codes(dog_codes) or None, robot)


async def is_moving(site: Site, robot: str, *, patient: bool) -> bool | None:
    """Whether it moves, other than on a patrol. None if its position is not being updated.

    A robot can creep by less than the noise between two reports, so a `patient` look waits for several.
    """
    last = first = await position(site, robot)
    for _ in range(_CREEPING_SAMPLES if patient else 1):
        before, last = last, await next_position(site, robot, last)
        if first is None or before is None or last is None:
            return None
        if not last.same_place(first, site.settings):
            return not await on_patrol(site, robot)
        if (last.x, last.y, last.yaw) == (before.x, before.y, before.yaw):
            break
    return False
