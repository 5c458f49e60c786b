"""A robot: what it really does, and the possibly stale reports that the platform has of it."""

import math
from typing import NamedTuple

from ..options import CENTIMETRES, Options
from .cameras import Aim, Camera
from .journal import Journal
from .motion import Motion, Pose, Purpose
from .refusal import Offline
from .site import CHARGER, RING, Record, Yard
from .timeline import Timeline, format_stamp

_TOP_LAP_SPEED = 1000  # centimetres a second; a lap cannot be instant


class Report(NamedTuple):
    stamp: float
    pose: Pose
    charging: bool
    mode: str
    posture: str
    aim: Aim


class Robot:
    """One robot, whose commands return whether they changed anything. A new motion replaces the last."""

    def __init__(self, yard: Yard, options: Options, timeline: Timeline, journal: Journal) -> None:
        self.yard, self.code = yard, yard.robot_code
        self.camera = Camera(yard.camera_code, options, timeline, self._touch_camera)
        self.mode, self.posture = "0", "standing"
        self._options, self._timeline, self._journal = options, timeline, journal
        start = Pose(*RING[0], 0)
        self._motion = Motion("rest", timeline.now, 0, start, start)
        self._last_heard: Report | None = None  # set while offline
        self._cached: Report | None = None
        self._frozen = False

    @property
    def pose(self) -> Pose:
        return self._motion.pose(self._timeline.now)

    @property
    def charging(self) -> bool:
        return self._motion.purpose == "charge" and self._motion.arrived(self._timeline.now)

    @property
    def activity(self) -> Purpose:
        """What it is moving for, or "rest"."""
        motion = self._motion
        return "rest" if motion.purpose != "patrol" and motion.arrived(self._timeline.now) else motion.purpose

    @property
    def online(self) -> bool:
        return self._last_heard is None

    def go_to(self, x: float, y: float) -> bool:
        self._walk("point", x, y)
        return True

    def patrol(self) -> None:
        self._walk("patrol", *RING[0], lap_speed=min(self._options.walk_speed, _TOP_LAP_SPEED))

    def return_to_charge(self) -> bool:
        if self._motion.purpose == "charge":
            return False
        self._begin("charge", self._options.charge_seconds, Pose(*CHARGER, 0))
        return True

    def step(self, forward: float, left: float, turn: float, repeats: int) -> bool:
        """Move relative to the body, in centimetres and radians."""
        x, y, yaw = self.pose
        cos, sin = math.cos(yaw), math.sin(yaw)
        target = Pose(x + forward * cos - left * sin, y + forward * sin + left * cos, yaw + turn)
        self._begin("move", self._options.move_seconds * repeats, target)
        return True

    def halt(self, *purposes: Purpose) -> bool:
        if self.activity not in purposes:
            return False
        self.place(self.pose)
        return True

    def place(self, pose: Pose) -> None:
        self._begin("rest", 0, pose)

    def set_mode(self, mode: str) -> bool:
        if changed := mode != self.mode:
            self._touch()
            self.mode = mode
        return changed

    def set_posture(self, posture: str) -> bool:
        if changed := posture != self.posture:
            self._touch()
            self.posture = posture
        return changed

    def set_offline(self, offline: bool) -> None:
        self._last_heard = self._heard() if offline else None

    def freeze_position(self, frozen: bool, *, empty: bool) -> None:
        self._cached = self._heard() if frozen and not empty else None
        self._frozen = frozen

    def _walk(self, purpose: Purpose, x: float, y: float, lap_speed: float = 0) -> None:
        here, speed = self.pose, self._options.walk_speed
        distance = math.hypot(x - here.x, y - here.y)
        yaw = math.atan2(y - here.y, x - here.x) if distance else here.yaw
        self._begin(purpose, distance / speed if speed else math.inf, Pose(x, y, yaw), lap_speed)

    def _begin(self, purpose: Purpose, seconds: float, target: Pose, lap_speed: float = 0) -> None:
        self._touch()
        self._motion = Motion(purpose, self._timeline.now, seconds, self.pose, target, lap_speed)

    def _touch(self) -> None:
        self._journal.touch(self.code, self._report)

    def _touch_camera(self) -> None:
        self._journal.touch(self.camera.code, lambda: self.camera.aim)

    def _report(self) -> Report:
        return Report(
            self._timeline.stamp, self.pose, self.charging, self.mode, self.posture, self.camera.aim
        )

    def _heard(self) -> Report:
        """The newest report that the platform's reads know of."""
        return self._last_heard or self._journal.view(self.code, None) or self._report()

    def position_record(self) -> Record | None:
        if not self._frozen:
            age = self._timeline.stamp - self._cached.stamp if self._cached else math.inf
            if not 0 <= age < self._options.position_refresh_seconds:
                self._cached = self._heard()
        if self._cached is None:
            return None
        pose, unit = self._cached.pose, CENTIMETRES[self._options.position_unit]
        return {
            "dogCode": self.code,
            "dogName": self.yard.name,
            "x": f"{pose.x / unit:z.2f}",
            "y": f"{pose.y / unit:z.2f}",
            "z": "0",
            "yaw": f"{math.remainder(pose.yaw, math.tau):z.4f}",
            "time": format_stamp(self._cached.stamp, "milliseconds"),
        }

    def state_record(self) -> Record:
        if not self.online and self._options.offline_robot == "refuse":
            raise Offline(self.code)
        report = self._heard()
        charge = _item("batteryData.chargeState.title", str(int(report.charging)))
        charge |= {"unit": "%", "remark": "1=charging,0=idle", "alarmCondition": "==1"}
        yaw = math.remainder(report.pose.yaw, math.tau)
        groups = {
            "batteryData.title": [charge],
            "locationData.title": [_item("posX", f"{report.pose.x / 100:z.2f}"), _item("yaw", f"{yaw:z.4f}")],
            "basicData.title": [],
        }
        if self._options.extra_state_keys:
            aim = self._journal.view(self.camera.code, None) or report.aim
            groups["basicData.title"] = [
                _item("controlMode", report.mode),
                _item("motionState", report.posture),
            ]
            groups["ptzData.title"] = [
                _item(key, f"{value:z.4f}")
                for key, value in zip(("ptzPan", "ptzTilt", "ptzZoom"), aim, strict=True)
            ]
        return {
            "dogCode": self.code,
            "dogModel": self.yard.robot["deviceMode"],
            "props": [{"groupName": name, "list": items} for name, items in groups.items()],
        }


def _item(key: str, value: str) -> Record:
    return {"status": key, "value": value, "unit": "", "remark": "", "alarmCondition": "", "alarm": False}
