"""What an ONVIF `GetStatus` answer shows. A part that cannot be trusted is left out, with the reason."""

from dataclasses import dataclass
from typing import Any

from confirmers import CameraStatus
from confirmers.spaces import QualifiedStatus, Space

_PTZ_NAMESPACE = "http://www.onvif.org/ver20/ptz/wsdl"
_TPTZ = "http://www.onvif.org/ver10/tptz"
# The digital spaces are not here: they place a window on the sensor, which the platform does not move.
_SPACES = {
    "PanTilt": {
        f"{_TPTZ}/PanTiltSpaces/PositionGenericSpace": Space.GENERIC,
        f"{_TPTZ}/PanTiltSpaces/SphericalPositionSpaceDegrees": Space.DEGREES,
    },
    "Zoom": {
        f"{_TPTZ}/ZoomSpaces/PositionGenericSpace": Space.GENERIC,
        f"{_TPTZ}/ZoomSpaces/PositionSpaceMillimeter": Space.MILLIMETRES,
    },
}
_AXES = {"PanTilt": {"pan": "x", "tilt": "y"}, "Zoom": {"zoom": "x"}}
_DEFAULT_SPACE = {
    "PanTilt": "DefaultAbsolutePantTiltPositionSpace",  # "Pant" is the schema's spelling.
    "Zoom": "DefaultAbsoluteZoomPositionSpace",
}
_MOVING = {"moving": True, "idle": False, "": None}
_NO_ERROR = ("", "noerror", "none", "ok", "0")


@dataclass(frozen=True, slots=True)
class _Part:
    """The head or the zoom."""

    pose: dict[str, float]
    moving: bool | None = None
    space: Space = Space.GENERIC
    flaw: str | None = None


def at(node: Any, *path: str) -> Any:
    """The value at `path`, or None: almost every part of an ONVIF answer is optional."""
    for name in path:
        node = getattr(node, name, None)
    return node


def read_status(answer: Any, configuration: Any) -> CameraStatus:
    """`configuration` is the profile's `PTZConfiguration`, whose spaces hold where the answer names none."""
    if _word(at(answer, "Error")) not in _NO_ERROR:
        return QualifiedStatus(flaw="it reports an error")
    head, lens = (_part(answer, configuration, name) for name in _AXES)
    plain = head.pose.get("pan"), head.pose.get("tilt"), lens.pose.get("zoom"), head.moving, lens.moving
    flaw = head.flaw or lens.flaw
    if flaw or (head.space, lens.space) != (Space.GENERIC, Space.GENERIC):
        return QualifiedStatus(*plain, head.space, lens.space, flaw)
    return CameraStatus(*plain)


def _part(answer: Any, configuration: Any, name: str) -> _Part:
    """An unreadable position takes `IDLE` with it, since some cameras say that whatever they do."""
    word, vector = _word(at(answer, "MoveStatus", name)), at(answer, "Position", name)
    if word not in _MOVING:  # The specification keeps UNKNOWN for start-up and errors.
        return _Part({}, flaw=f"its {name} status is neither IDLE nor MOVING")
    if vector is None:
        return _Part({}, _MOVING[word])
    uri = str(at(vector, "space") or at(configuration, _DEFAULT_SPACE[name]) or "").strip()
    space = _SPACES[name].get(uri) if uri else Space.GENERIC
    if space is None:
        return _Part({}, flaw=f"its {name} position is in an unknown space")
    pose = {axis: at(vector, attribute) for axis, attribute in _AXES[name].items()}
    if not all(isinstance(value, float) and space.holds(axis, value) for axis, value in pose.items()):
        return _Part({}, flaw=f"its {name} position is not a number in the range of its space")
    return _Part(pose, _MOVING[word], space)


def _word(text: object) -> str:
    return "".join(filter(str.isalnum, str(text or "").lower()))


class MendStatus:
    """A zeep plugin for slips that would spoil a whole status, or hide a warning in it."""

    def ingress(self, envelope: Any, headers: Any, operation: Any) -> tuple[Any, Any]:
        for element in envelope.iter("*"):
            if element.tag.startswith("ptz:"):  # A prefix that was never declared, as in ipycam's.
                element.tag = f"{{{_PTZ_NAMESPACE}}}{element.tag.removeprefix('ptz:')}"
        for stamp in envelope.findall(".//{*}PTZStatus/{*}UtcTime"):  # Malformed in ipycam's, and not needed.
            stamp.getparent().remove(stamp)
        for error in envelope.findall(".//{*}PTZStatus/{*}Error"):  # Out of order, it would be dropped.
            error.getparent().append(error)
        for part in envelope.findall(".//{*}PTZStatus/{*}MoveStatus/*"):
            if (part.text or "").startswith("{{"):  # A template that ipycam never fills in: it says nothing.
                part.text = None
        for status in envelope.findall(".//{*}PTZStatus/{*}MoveStatus"):
            if len(status) == 0 and _word(status.text) in ("moving", "unknown"):  # One word for both parts.
                for name in _AXES:
                    status.append(status.makeelement(status.tag.replace("MoveStatus", name)))
                    status[-1].text = status.text
                status.text = None
        return envelope, headers

    def egress(self, envelope: Any, headers: Any, operation: Any, options: Any) -> tuple[Any, Any]:
        return envelope, headers
