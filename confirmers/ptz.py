"""Samples of a camera's pose, from ONVIF or else from the robot-state keys that a site names."""

import asyncio
from dataclasses import dataclass
from typing import Self

from pydantic import BaseModel, JsonValue

from confirmers import reads, spaces, telemetry
from confirmers.protocol import Site
from confirmers.settings import PtzSettings
from confirmers.spaces import QualifiedStatus, Space
from confirmers.telemetry import Pose
from policies.command import HEAD, Command

Heading = dict[str, int]
"""For each axis of a unit: 1 is right, up or in, -1 the opposite, and 0 still."""

_HEAD_MOVES = {1: (0, 1), 2: (0, -1), 3: (-1, 0), 4: (1, 0), 5: (-1, 1), 6: (1, 1), 7: (-1, -1), 8: (1, -1)}
_ZOOM_MOVES = {1: 1, 2: -1}


def heading_of(command: Command) -> Heading | None:
    """Where a start, or the start that a stop names, turns the unit. None for focus and unlisted codes."""
    unit, code = command.unit, command.fields.get("command")
    if unit == HEAD:
        return dict(zip(("pan", "tilt"), _HEAD_MOVES[code], strict=True)) if code in _HEAD_MOVES else None
    return {"zoom": _ZOOM_MOVES[code]} if code in _ZOOM_MOVES else None


class Sample(BaseModel):
    pose: dict[str, float]
    """The axes that were reported."""
    space: Space | None = None
    """Of the unit in question. State keys have no known one."""
    flaw: str | None = None
    """Why the camera's answer was not believed, in whole or in part."""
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
        return {**self.pose, "moving": self.moving, **({"flaw": self.flaw} if self.flaw else {})}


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
        camera, unit = command.codes[0], command.unit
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
            more = status if isinstance(status, QualifiedStatus) else QualifiedStatus()
            space = more.head_space if "pan" in self.axes else more.zoom_space
            return Sample(pose=_reported(pose), space=space, flaw=more.flaw, moving=moving, direct=True)
        settings = self.settings
        keys = {"pan": settings.pan_key, "tilt": settings.tilt_key, "zoom": settings.zoom_key}
        if not settings.robot or not any(keys[axis] for axis in self.axes):
            return None
        robot, state = await asyncio.gather(
            telemetry.position(self.site, settings.robot),
            telemetry.state(self.site, settings.robot, alarmed=False),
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

    def moved(self, start: Sample, end: Sample) -> bool | None:
        """Whether the pose differs between two samples. None if they cannot be compared."""
        axes = self._shared(start, end)
        offsets = (spaces.offset(end.space, axis, start.pose[axis], end.pose[axis]) for axis in axes)
        if any(abs(offset) > self._noise for offset in offsets):
            return True
        return False if axes == self.axes else None

    def heading(self, start: Sample, end: Sample) -> Heading | None:
        """How it turned between two samples. None if they do not show that."""
        if self._shared(start, end) != self.axes:
            return None
        heading = {}
        for axis in self.axes:
            change = spaces.travel(end.space, axis, start.pose[axis], end.pose[axis])
            if change is None:
                return None
            heading[axis] = ((change > self._noise) - (change < -self._noise)) * self._sign(axis)
        return heading

    def at_rest(self, first: Sample, second: Sample) -> bool | None:
        """None if the samples do not say. Some cameras always claim to be idle, so the pose counts too."""
        moved = self.moved(first, second)
        if first.moving or second.moving or moved:
            return False
        no_pose = not any(axis in sample.pose for axis in self.axes for sample in (first, second))
        idle = (first.moving, second.moving) == (False, False)
        return True if moved is False or (no_pose and idle) else None

    def at_home(self, sample: Sample, home: dict[str, float]) -> bool:
        """Whether no axis that the sample reports is away from `home`."""
        offsets = (
            spaces.offset(sample.space, axis, to, sample.pose.get(axis, to)) for axis, to in home.items()
        )
        return all(abs(offset) <= self.settings.tolerance for offset in offsets)

    def may_be_at_limit(self, sample: Sample, heading: Heading) -> bool:
        """Whether it may be at the end of its travel, where a start that arrived would not move it."""
        if sample.space is not Space.GENERIC:
            return True
        for axis, way in heading.items():
            rising = way * self._sign(axis)
            end = 1 if rising > 0 else 0 if axis == "zoom" else -1
            if rising and (sample.pose[axis] - end) * rising >= -self.settings.tolerance:
                return True
        return False

    @property
    def _noise(self) -> float:
        """A tenth of the tolerance, so that a slow turn does not pass for rest."""
        return self.settings.tolerance / 10

    def _shared(self, start: Sample, end: Sample) -> tuple[str, ...]:
        """The axes that both samples report, in one space."""
        both = start.pose.keys() & end.pose.keys() if start.space == end.space else set()
        return tuple(axis for axis in self.axes if axis in both)

    def _sign(self, axis: str) -> int:
        return -1 if axis in self.settings.reversed else 1


def _reported(pose: dict[str, float | None]) -> dict[str, float]:
    return {axis: value for axis, value in pose.items() if value is not None}
