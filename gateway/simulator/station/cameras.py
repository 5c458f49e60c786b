"""A camera that keeps moving until it is stopped. Its pose is in ONVIF's generic spaces."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ..options import Options
from .timeline import Timeline

PAN_TILT, VISIBLE_LENS = 3, 4
_AUTOFOCUS = 5
# Command code: (rightward, upward).
_DIRECTIONS = {1: (0, 1), 2: (0, -1), 3: (-1, 0), 4: (1, 0), 5: (-1, 1), 6: (1, 1), 7: (-1, -1), 8: (1, -1)}
_ZOOMS = {1: 1, 2: -1}


class Aim(NamedTuple):
    pan: float  # -1 to 1, and round again
    tilt: float  # -1 to 1
    zoom: float  # 0 to 1


HOME = Aim(0, 0, 0)


class Camera:
    """One robot's camera. The commands return whether they changed anything."""

    def __init__(self, code: str, options: Options, timeline: Timeline, touch: Callable[[], None]) -> None:
        self.code = code
        self.running: dict[int, int] = {}  # ctrlType: the command that was started and not yet stopped
        self._options, self._timeline, self._touch = options, timeline, touch
        self._origin, self._since = HOME, timeline.now
        self._speed = 0.0
        self._homing_seconds: float | None = None

    @property
    def aim(self) -> Aim:
        elapsed = self._timeline.now - self._since
        if self._homing_seconds is not None:
            left = 1 - elapsed / self._homing_seconds if self._homing else 0
            return Aim(*(part * left + 0.0 for part in self._origin))
        right, up = _DIRECTIONS.get(self.running.get(PAN_TILT, 0), (0, 0))
        closer = _ZOOMS.get(self.running.get(VISIBLE_LENS, 0), 0)
        travel = self._speed * elapsed
        return Aim(
            math.remainder(self._origin.pan + right * travel, 2),
            min(max(self._origin.tilt + up * travel, -1), 1),
            min(max(self._origin.zoom + closer * travel, 0), 1),
        )

    @property
    def _homing(self) -> bool:
        return self._homing_seconds is not None and self._timeline.now - self._since < self._homing_seconds

    @property
    def turning(self) -> bool:
        return PAN_TILT in self.running or self._homing

    @property
    def zooming(self) -> bool:
        return self.running.get(VISIBLE_LENS) in _ZOOMS or (self._homing and self._origin.zoom > 0)

    def start(self, unit: int, command: int) -> bool:
        if self.running.get(unit) == command:
            return False
        self._rebase()
        if unit == PAN_TILT or command != _AUTOFOCUS:
            self.running[unit] = command
        return True

    def stop(self, unit: int, command: int) -> bool:
        if unit not in self.running or (
            self._options.camera_stop_must_match and self.running[unit] != command
        ):
            return False
        self._rebase()
        del self.running[unit]
        return True

    def reset(self) -> bool:
        if self.aim == HOME and not self.running:
            return False
        self._rebase()
        self.running.clear()
        self._homing_seconds = self._options.ptz_reset_seconds
        return True

    def place(self, aim: Aim) -> None:
        self._rebase()
        self.running.clear()
        self._origin = aim

    def _rebase(self) -> None:
        self._touch()
        self._origin, self._since = self.aim, self._timeline.now
        self._speed, self._homing_seconds = self._options.ptz_speed, None
