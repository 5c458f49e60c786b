"""A robot's movement as a function of time, so that nothing has to run while it walks."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from .site import RING

Purpose = Literal["rest", "point", "move", "charge", "patrol"]
_RING_LENGTH = sum(math.dist(start, end) for start, end in pairwise(RING))


class Pose(NamedTuple):
    x: float  # centimetres
    y: float
    yaw: float  # radians


@dataclass(frozen=True, slots=True)
class Motion:
    """A straight walk of `seconds`. After it, a robot with a `lap_speed` goes round the ring road."""

    purpose: Purpose
    since: float
    seconds: float
    origin: Pose
    target: Pose
    lap_speed: float = 0  # centimetres a second

    def arrived(self, now: float) -> bool:
        return now - self.since >= self.seconds

    def pose(self, now: float) -> Pose:
        elapsed = max(now - self.since, 0)
        if elapsed < self.seconds:
            share = elapsed / self.seconds
            return Pose(*(a + (b - a) * share for a, b in zip(self.origin, self.target, strict=True)))
        return _on_ring((elapsed - self.seconds) * self.lap_speed) if self.lap_speed else self.target


def _on_ring(distance: float) -> Pose:
    distance %= _RING_LENGTH
    for start, end in pairwise(RING):
        if distance <= math.dist(start, end):
            break
        distance -= math.dist(start, end)
    yaw = math.atan2(end[1] - start[1], end[0] - start[0])
    return Pose(start[0] + distance * math.cos(yaw), start[1] + distance * math.sin(yaw), yaw)
