"""The fixed inventory. Each robot has a yard: a ring road of 20 m by 10 m with four inspection points."""

from itertools import pairwise
from typing import Any
from urllib.parse import quote

from ..options import CENTIMETRES, Options

Record = dict[str, Any]
Place = tuple[float, float]  # centimetres

STATION_NAME = "Riverside substation"
RING: tuple[Place, ...] = ((0, 0), (2000, 0), (2000, 1000), (0, 1000), (0, 0))
CHARGER: Place = (0, 500)
_NAMES = ("North yard", "South yard", "Transformer bay", "Switch hall", "Cable gallery", "Capacitor bank")
_POINTS = ("Oil gauge", "Bushing temperature", "Gas pressure", "Arrester counter")
_CLOSED_EDGE = 4


def _between(start: Place, end: Place, share: float) -> Place:
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share


def _coordinate(place: Place, options: Options) -> str:
    return ",".join(f"{part / CENTIMETRES[options.target_unit]:g}" for part in place)


class Yard:
    """The inventory records of robot number `number`, counted from 1."""

    def __init__(self, number: int) -> None:
        self._id = f"{number:03}"
        self._ip = f"192.0.2.{number % 250 + 1}"  # reserved for documentation, so nobody's host
        self.name = _NAMES[number - 1] if number <= len(_NAMES) else f"Yard {self._id}"
        self.robot_code, self.camera_code = f"DOG-{self._id}", f"CAM-{self._id}"
        self._place = {"dogCode": self.robot_code, "floor": "F1"}
        self.robot: Record = self._place | {
            "dogName": self.name,
            "deviceMode": "X30" if number % 3 else "M20",
            "dogTypeCode": "TYPE-2",
            "productionCode": f"SN-{4470 + number}",
            "ip": self._ip,
            "port": "9100",
        }
        self.map: Record = self._place | {
            "mapFileName": f"map/{self.robot_code}.bin",
            "twoDMapInfo": "{}",
            "twoDMapBmpPath": f"map/{self.robot_code}.bmp",
        }
        self.points = [self._point(index, name) for index, name in enumerate(_POINTS, 1)]
        self.maintenance_area: Record = self._place | {
            "maintainAreaCode": f"MA-{self._id}",
            "repairDesc": "Cable work",
            "startX": "0",
            "startY": "600",
            "endX": "200",
            "endY": "900",
            "startTime": "2026-03-02",
            "endTime": "2026-03-04",
            "pointCodes": self.points[-1]["pointCode"],
            "pointCount": 1,
            "issued": number % 2,
            "mode": 2,
        }

    def _point(self, index: int, name: str) -> Record:
        return self._place | {
            "pointCode": f"P-{self._id}-{index}",
            "pointName": name,
            "areaCode": f"A-{self._id}",
            "areaName": self.name,
            "intervalCode": f"I-{self._id}-{index}",
            "intervalName": f"Bay {index}",
            "deviceCode": f"D-{self._id}-{index}",
            "deviceName": f"{index}号主变",
            "componentCode": f"C-{self._id}-{index}",
            "componentName": "Tank",
            "deviceType": "transformer",
            "recognitionType": "meter",
            "phase": "ABC"[index % 3],
            "phaseGroupId": f"PG-{self._id}",
            "dockCode": f"DOCK-{self._id}-{index}",
        }

    def stream(self, options: Options) -> Record:
        """The camera's record, with its password in clear and in the URL, as the platform sends it."""
        login = f"{quote(options.camera_username, safe='')}:{quote(options.camera_password, safe='')}"
        return {
            "code": self.camera_code,
            "name": f"{self.name} camera",
            "bindDeviceCode": self.robot_code,
            "manufacturer": "HK",
            "deviceMode": "CM-2",
            "useMode": "12",
            "videoMode": "1",
            "ip": self._ip,
            "port": "8000",
            "username": options.camera_username,
            "password": options.camera_password,
            "channel": "1",
            "bitstream": "main",
            "streamUrl": f"rtsp://{login}@{self._ip}/1",
        }

    def nodes(self, options: Options) -> list[Record]:
        return [
            self._place
            | {
                "nodeCode": f"NODE-{self._id}-{index}",
                "nodeName": f"Corner {index}",
                "coordinate": _coordinate(place, options),
            }
            for index, place in enumerate(RING[:-1], 1)
        ]

    def edges(self, options: Options) -> list[Record]:
        return [
            {
                **self._place,
                "edgeCode": f"EDGE-{self._id}-{index}",
                "edgeStartNode": f"NODE-{self._id}-{index}",
                "edgeEndNode": f"NODE-{self._id}-{index % 4 + 1}",
                "startCoordinate": _coordinate(start, options),
                "endCoordinate": _coordinate(end, options),
                "controlPoint1": _coordinate(_between(start, end, 0.25), options),
                "controlPoint2": _coordinate(_between(start, end, 0.75), options),
                "moveDisable": index == _CLOSED_EDGE,
            }
            for index, (start, end) in enumerate(pairwise(RING), 1)
        ]

    def docks(self, options: Options) -> list[Record]:
        return [
            {
                **self._place,
                "dockCode": f"DOCK-{self._id}-{index}",
                "dockName": f"{_POINTS[index - 1]} stop",
                "edgeCode": f"EDGE-{self._id}-{index}",
                "coordinate": _coordinate(_between(start, end, 0.5), options),
                "priority": "1",
            }
            for index, (start, end) in enumerate(pairwise(RING), 1)
        ]
