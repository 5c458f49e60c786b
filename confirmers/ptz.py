"""Samples of a camera's pose, from ONVIF or else from the robot-state keys that a site names."""

import asyncio
import math
from dataclasses import dataclass
from typing import Self

from pydantic import BaseModel, JsonValue

from confirmers import reads, telemetry
from confirmers.protocol import Site
from confirmers.settings import PtzSettings
from confirmers.telemetry import Pose
from policies.command import Command

HEAD = 3
"""The `ctrlType` of the pan/tilt unit."""

Heading = dict[str, int]
"""For each axis of a unit: 1 is right, up or in, -1 the opposite, and 0 still."""

_HEAD_MOVES = {1: (0, 1), 2: (0, -1), 3: (-1, 0), 4: (1, 0), 5: (-1, 1), 6: (1, 1), 7: (-1, -1), 8: (1, -1)}
_ZOOM_MOVES = {1: 1, 2: -1}


def heading_of(command: Command) -> Heading | None:
    """Where a start, or the start that a stop names, turns the unit. None for focus and unlisted codes."""
    unit, code = command.fields.get("ctrlType"), command.fields.get("command")
    if unit == HEAD:
        return dict(zip(("pan", "tilt"), _HEAD_MOVES[code], strict=True)) if code in _HEAD_MOVES else None
    return {"zoom": _ZOOM_MOVES[code]} if code in _ZOOM_MOVES else None


class Sample(BaseModel):
    pose: dict[str, float]
    """The axes that were reported."""
    moving: bool | None = None
    """The camera's own word on the unit in question."""
    direct: bool
    """From the camera itself, and not from the platform's cache."""
    robot: Pose | None = None
    """Otherwise, the report that dates it."""

    def newer_than(self, other: Self) -> bool:
        if self.direct != other.direct:
            return False
        return self.direct or bool(self.robot and self.robot.newer_than(other.robot))

    def shown(self) -> dict[str, JsonValue]:
        return {**self.pose, "moving": self.moving}


@dataclass(frozen=True, slots=True)
class Unit:
    """The part of one camera that a command moves: its head or a lens."""

    site: Site
    camera: str
    settings: PtzSettings
    axes: tuple[str, ...]

    @classmethod
    def of(cls, command: Command, site: Site) -> Self | None:
        """None for what no source reports: focus, and the other lens."""
        camera, unit = command.codes[0], command.fields.get("ctrlType", HEAD)
        settings = site.settings.ptz.get(camera) or PtzSettings()
        if unit == HEAD:
            return cls(site, camera, settings, ("pan", "tilt"))
        return (
            cls(site, camera, settings, ("zoom",)) if unit == settings.lens and heading_of(command) else None
        )

    async def sample(self) -> Sample | None:
        """None, at the cost of no read, if the camera has no source."""
        if status := await self.site.camera(self.camera):
            pose = {"pan": status.pan, "tilt": status.tilt, "zoom": status.zoom}
            moving = status.head_moving if "pan" in self.axes else status.zoom_moving
            return Sample(pose=_reported(pose), moving=moving, direct=True)
        settings = self.settings
        keys = {"pan": settings.pan_key, "tilt": settings.tilt_key, "zoom": settings.zoom_key}
        if not settings.robot or not any(keys[axis] for axis in self.axes):
            return None
        robot, state = await asyncio.gather(
            telemetry.position(self.site, settings.robot), telemetry.state(self.site, settings.robot)
        )
        pose = {axis: reads.number(state.get(key)) for axis, key in keys.items() if key}
        return Sample(pose=_reported(pose), direct=False, robot=robot)

    async def sample_after(self, last: Sample) -> Sample | None:
        """None if the source has nothing newer."""
        if last.direct:
            await asyncio.sleep(self.site.settings.sample_gap)
        elif not await telemetry.next_position(self.site, self.settings.robot or "", last.robot):
            return None
        sample = await self.sample()
        return sample if sample and sample.newer_than(last) else None

    def heading(self, start: Sample, end: Sample) -> Heading | None:
        """How it turned between two samples. None if either lacks an axis."""
        if not all(axis in start.pose and axis in end.pose for axis in self.axes):
            return None
        # A tenth of the tolerance, so that a slow turn does not pass for rest.
        noise, heading = self.settings.tolerance / 10, {}
        for axis in self.axes:
            change = (end.pose[axis] - start.pose[axis]) * self._sign(axis)
            if axis == "pan" and end.direct:
                change = math.remainder(change, 2)  # An endless pan passes from 1 to -1.
            heading[axis] = (change > noise) - (change < -noise)
        return heading

    def at_rest(self, first: Sample, second: Sample) -> bool | None:
        """None if the samples do not say. Some cameras always claim to be idle, so the pose counts too."""
        heading = self.heading(first, second)
        if first.moving or second.moving or (heading and any(heading.values())):
            return False
        return True if heading or (first.moving, second.moving) == (False, False) else None

    def at_limit(self, sample: Sample, heading: Heading) -> bool:
        """At the end of ONVIF's range, where a start that arrived would not move it."""
        for axis, way in heading.items():
            rising = way * self._sign(axis)
            end = 1 if rising > 0 else 0 if axis == "zoom" else -1
            if rising and (sample.pose[axis] - end) * rising >= -self.settings.tolerance:
                return True
        return False

    def _sign(self, axis: str) -> int:
        return -1 if axis in self.settings.reversed else 1


def _reported(pose: dict[str, float | None]) -> dict[str, float]:
    return {axis: value for axis, value in pose.items() if value is not None}
