"""The coordinate spaces in which a camera reports its pose, and what a change of reading means in each.

They are those of the ONVIF PTZ Service Specification, "Predefined PTZ Spaces":
https://www.onvif.org/specs/srv/ptz/ONVIF-PTZ-Service-Spec.pdf
"""

import math
from dataclasses import dataclass
from enum import StrEnum

from confirmers.protocol import CameraStatus

_SLACK = 0.001
"""How far rounding may take a reading out of its range."""
_TURNS = (2, math.tau, 360, 3600, 36_000)
"""A whole turn in the units that a state key may have: generic, radians, degrees, and their tenths and hundredths."""


class Space(StrEnum):
    GENERIC = "generic"
    """The whole travel, as -1 to 1 for the head and 0 to 1 for the zoom. The only space whose ends are known."""
    DEGREES = "degrees"
    MILLIMETRES = "millimetres"

    def holds(self, axis: str, reading: float) -> bool:
        low, high = _RANGES[self, axis]
        return math.isfinite(reading) and low - _SLACK <= reading <= high + _SLACK


_RANGES = {
    (Space.GENERIC, "pan"): (-1, 1),
    (Space.GENERIC, "tilt"): (-1, 1),
    (Space.GENERIC, "zoom"): (0, 1),
    (Space.DEGREES, "pan"): (-math.inf, math.inf),
    (Space.DEGREES, "tilt"): (-180, 180),
    (Space.MILLIMETRES, "zoom"): (0, math.inf),
}


@dataclass(frozen=True, slots=True)
class QualifiedStatus(CameraStatus):
    """A status with more to say than a plain one, which is in the generic spaces and has no flaw."""

    head_space: Space = Space.GENERIC
    zoom_space: Space = Space.GENERIC
    flaw: str | None = None
    """Why the head, the zoom or both are left out."""


def offset(space: Space | None, axis: str, start: float, end: float) -> float:
    """From one reading to another; 0 only for the same pose. The generic -1 and 1 need not be that."""
    return math.remainder(end - start, 360) if (space, axis) == (Space.DEGREES, "pan") else end - start


def travel(space: Space | None, axis: str, start: float, end: float) -> float | None:
    """The way from one reading to the next. None if a pan in an unknown unit may have wrapped round."""
    change = offset(space, axis, start, end)
    if axis == "pan" and space is Space.GENERIC:
        return math.remainder(change, 2)  # An endless pan passes from 1 to -1.
    if axis == "pan" and space is None:
        spans = (turn for turn in _TURNS if max(abs(start), abs(end)) <= turn)
        return None if any(abs(change) > turn / 2 for turn in spans) else change
    return change
