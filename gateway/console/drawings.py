"""Where things go in the drawings of evidence: a robot on its road map, and a camera's aim."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pydantic import JsonValue

from confirmers.reads import number
from gateway.console.units import Units
from gateway.inventory import RoadMap
from policies.judgement import Evidence

Place = tuple[float, float]

_MAP_WIDTH, _MAP_HEIGHT, _MAP_MARGIN = 560, 300, 36
_MAX_LABELS = 12
_LONGEST_BAR = 140
_LEAST_SPAN = 100
"""In the robot's own unit. A closer view would make its noise look like a walk."""
_FARTHEST = 1e12
# The frames in templates/drawings.html.
_PAN, _TILT, _ZOOM = (60, 500), (170, 20), (60, 500)


@dataclass(frozen=True, slots=True)
class Mark:
    side: str
    """`before`, `after` or `goal`."""
    x: float
    y: float
    heading: float | None = None
    """Degrees clockwise from the drawing's x axis."""


@dataclass(frozen=True, slots=True)
class Positions:
    roads: list[tuple[str, bool]]
    """Each edge as an SVG path, and whether it is closed."""
    docks: list[tuple[Place, str]]
    marks: list[Mark]
    scale: tuple[float, str]
    """A bar's width in the drawing, and the distance that it stands for."""
    moved: str | None
    """How far the robot is from where it was."""
    to_go: str | None
    """How far it is from its target."""


@dataclass(frozen=True, slots=True)
class Aim:
    head: list[Mark]
    zoom: list[Mark]


def _sides(evidence: Evidence) -> dict[str, Mapping[str, JsonValue]]:
    return {"goal": evidence.goal, "before": evidence.before, "after": evidence.after}


def _readings(evidence: Evidence, key: str) -> dict[str, float]:
    values = {side: fields.get(key) for side, fields in _sides(evidence).items()}
    return {
        side: value
        for side, value in values.items()
        if isinstance(value, int | float) and abs(value) < _FARTHEST
    }


def _pairs(evidence: Evidence, across: str, up: str) -> dict[str, Place]:
    ups = _readings(evidence, up)
    return {side: (value, ups[side]) for side, value in _readings(evidence, across).items() if side in ups}


def _place(coordinate: str | None) -> Place | None:
    """The platform writes `x,y`, perhaps with more components."""
    x, y, *_ = (*map(number, (coordinate or "").split(",")), None)
    return (x, y) if x is not None and y is not None and abs(x) + abs(y) < _FARTHEST else None


def has_positions(evidence: Evidence) -> bool:
    return bool(_pairs(evidence, "x", "y"))


def positions(evidence: Evidence, road_map: RoadMap | None, units: Units) -> Positions:
    places, yaws = _pairs(evidence, "x", "y"), _readings(evidence, "yaw")
    curves: list[tuple[list[Place], bool]] = []
    for edge in road_map.edges if road_map else ():
        start, end = _place(edge.start_coordinate), _place(edge.end_coordinate)
        if start and end:
            controls = _place(edge.control_point1) or start, _place(edge.control_point2) or end
            curves.append(([start, *controls, end], bool(edge.move_disable)))
    docks = [
        (place, dock.dock_name or "")
        for dock in (road_map.docks if road_map else ())
        if (place := _place(dock.coordinate))
    ]
    drawn = [*places.values(), *(p for curve, _ in curves for p in curve), *(p for p, _ in docks)]
    fit, per_pixel = _fitting(drawn, _LEAST_SPAN / units.reported(1))
    bar = units.round_length(_LONGEST_BAR * per_pixel)

    def from_robot(side: str) -> str | None:
        return (
            units.distance(math.dist(places[side], places["after"]))
            if {side, "after"} <= places.keys()
            else None
        )

    return Positions(
        roads=[
            ("M{} C{} {} {}".format(*("{},{}".format(*fit(place)) for place in curve)), closed)
            for curve, closed in curves
        ],
        docks=[(fit(place), name if len(docks) <= _MAX_LABELS else "") for place, name in docks],
        marks=[
            Mark(side, *fit(place), round(-math.degrees(yaws[side])) if side in yaws else None)
            for side, place in places.items()
        ],
        scale=(round(bar / per_pixel, 1), units.distance(bar)),
        moved=from_robot("before"),
        to_go=from_robot("goal") if units.settings.position_unit else None,
    )


def _fitting(places: list[Place], least_span: float) -> tuple[Callable[[Place], Place], float]:
    """Where a place is drawn, and a pixel's length: one scale for both axes, centred, with y upwards."""
    xs, ys = zip(*places, strict=True)
    middle = (min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2
    per_pixel = max(
        (max(xs) - min(xs)) / (_MAP_WIDTH - 2 * _MAP_MARGIN),
        max(max(ys) - min(ys), least_span) / (_MAP_HEIGHT - 2 * _MAP_MARGIN),
    )
    return lambda place: (
        round(_MAP_WIDTH / 2 + (place[0] - middle[0]) / per_pixel, 1),
        round(_MAP_HEIGHT / 2 - (place[1] - middle[1]) / per_pixel, 1),
    ), per_pixel


def aim(evidence: Evidence) -> Aim | None:
    """Where a camera's readings are drawn: within ONVIF's ranges, widened for a source with units of its own."""
    head, zoom = _pairs(evidence, "pan", "tilt"), _readings(evidence, "zoom")
    if not head and not zoom:
        return None
    pans = max([1, *(abs(pan) for pan, _ in head.values())])
    tilts = max([1, *(abs(tilt) for _, tilt in head.values())])
    least, most = min([0, *zoom.values()]), max([1, *zoom.values()])
    return Aim(
        head=[
            Mark(side, _along(_PAN, (pan / pans + 1) / 2), _along(_TILT, (tilt / tilts + 1) / 2))
            for side, (pan, tilt) in head.items()
        ],
        zoom=[Mark(side, _along(_ZOOM, (value - least) / (most - least)), 0) for side, value in zoom.items()],
    )


def _along(line: tuple[int, int], share: float) -> float:
    return round(line[0] + (line[1] - line[0]) * share, 1)
