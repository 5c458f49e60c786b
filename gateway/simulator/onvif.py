"""The cameras' own ONVIF service: as much of it as a client needs to read a pan, tilt and zoom status."""

import base64
import hashlib
import math
from datetime import UTC, datetime
from xml.etree import ElementTree

from aiohttp import web

from .options import Options
from .station import Station
from .station.cameras import HOME, Camera

PROFILE = "main"
_SERVICES = {
    "Device": ("device_service", "http://www.onvif.org/ver10/device/wsdl"),
    "Media": ("media_service", "http://www.onvif.org/ver10/media/wsdl"),
    "Media2": ("media2_service", "http://www.onvif.org/ver20/media/wsdl"),
    "PTZ": ("ptz_service", "http://www.onvif.org/ver20/ptz/wsdl"),
}
_ENVELOPE = (
    '<?xml version="1.0" encoding="UTF-8"?>'
    '<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope"'
    ' xmlns:tt="http://www.onvif.org/ver10/schema" xmlns:ter="http://www.onvif.org/ver10/error"'
    f' xmlns:tds="{_SERVICES["Device"][1]}" xmlns:trt="{_SERVICES["Media"][1]}"'
    f' xmlns:tr2="{_SERVICES["Media2"][1]}"'
    f' xmlns:tptz="{_SERVICES["PTZ"][1]}"><s:Body>{{}}</s:Body></s:Envelope>'
)
_CONFIGURATION = "<tt:Name>PTZ</tt:Name><tt:UseCount>1</tt:UseCount><tt:NodeToken>node</tt:NodeToken>"
_PROFILES = {
    "Media": f'<trt:GetProfilesResponse><trt:Profiles token="{PROFILE}" fixed="true"><tt:Name>Main</tt:Name>'
    '<tt:PTZConfiguration token="ptz">{}</tt:PTZConfiguration></trt:Profiles></trt:GetProfilesResponse>',
    "Media2": f'<tr2:GetProfilesResponse><tr2:Profiles token="{PROFILE}" fixed="true"><tr2:Name>Main</tr2:Name>'
    '<tr2:Configurations><tr2:PTZ token="ptz">{}</tr2:PTZ></tr2:Configurations></tr2:Profiles>'
    "</tr2:GetProfilesResponse>",
}
_CONFIGURATIONS = (
    '<tptz:GetConfigurationsResponse><tptz:PTZConfiguration token="ptz">{}</tptz:PTZConfiguration>'
    "</tptz:GetConfigurationsResponse>"
)
_TPTZ = "http://www.onvif.org/ver10/tptz"
_SPACES = {  # of the head, and of the zoom
    "generic": (f"{_TPTZ}/PanTiltSpaces/PositionGenericSpace", f"{_TPTZ}/ZoomSpaces/PositionGenericSpace"),
    "degrees": (
        f"{_TPTZ}/PanTiltSpaces/SphericalPositionSpaceDegrees",
        f"{_TPTZ}/ZoomSpaces/PositionSpaceMillimeter",
    ),
    "vendor": ("urn:vendor:head-steps", "urn:vendor:zoom-steps"),
}
_DEFAULT_DEGREES = (  # "Pant" is the schema's spelling.
    "<tt:DefaultAbsolutePantTiltPositionSpace>{}</tt:DefaultAbsolutePantTiltPositionSpace>"
    "<tt:DefaultAbsoluteZoomPositionSpace>{}</tt:DefaultAbsoluteZoomPositionSpace>"
).format(*_SPACES["degrees"])


class OnvifCameras:
    """Serves every camera. Clients take a host and a port and assume the path, so each has its own port."""

    def __init__(self, station: Station) -> None:
        self.code_by_port: dict[int, str] = {}
        self.calls: list[tuple[str, str]] = []
        self._station = station

    async def handle(self, request: web.Request) -> web.StreamResponse:
        host, port = request.get_extra_info("sockname") or (None, None)
        if port is None or not (robot := self._station.carrier(self.code_by_port[port])).online:
            if request.transport is not None:
                request.transport.abort()  # the camera is reached through its robot's link
            return web.Response()
        try:
            envelope = ElementTree.fromstring(await request.read())
        except ElementTree.ParseError:
            return _fault("WellFormed")
        if (call := envelope.find("{*}Body/*")) is None:
            return _fault("WellFormed")
        operation = call.tag.rpartition("}")[2]
        self.calls.append((robot.camera.code, operation))

        self._station.timeline.advance()
        options, base = self._station.options, f"http://{host}:{port}/onvif"
        now = datetime.fromtimestamp(self._station.timeline.now + options.clock_offset_seconds, UTC)
        if operation == "GetSystemDateAndTime":  # open to all, so that a client can date its token
            return _answer(_date_and_time(now, 0 if options.onvif_clock == "unset" else now.month))
        if not _authorised(envelope, options, now):
            return _fault("NotAuthorized")
        media = options.onvif_media.capitalize()
        offered = {name: service for name, service in _SERVICES.items() if name in ("Device", media, "PTZ")}
        configuration = _CONFIGURATION + (
            _DEFAULT_DEGREES if options.onvif_space == "profile_degrees" else ""
        )
        match operation:
            case "GetServices":
                return _answer(_services(base, offered))
            case "GetCapabilities":
                return _answer(_capabilities(base, offered))
            case "GetProfiles" if media in offered and call.tag.startswith(f"{{{offered[media][1]}}}"):
                return _answer(_PROFILES[media].format(configuration))
            case "GetConfigurations":
                return _answer(_CONFIGURATIONS.format(configuration))
            case "GetStatus" if call.findtext("{*}ProfileToken") == (PROFILE if media in offered else "ptz"):
                return _answer(_status(robot.camera, options, now))
            case "GetStatus":
                return _fault("NoProfile")
        return _fault("ActionNotSupported")


def _authorised(envelope: ElementTree.Element, options: Options, now: datetime) -> bool:
    """The WS-UsernameToken digest is Base64(SHA-1(nonce + created + password))."""
    user, digest, nonce, created = (
        envelope.findtext("{*}Header/{*}Security/{*}UsernameToken/{*}" + name, "")
        for name in ("Username", "Password", "Nonce", "Created")
    )
    try:
        secret = base64.b64decode(nonce) + created.encode() + options.camera_password.encode()
        skew = abs((datetime.fromisoformat(created) - now).total_seconds())
    except (ValueError, TypeError):
        return False
    expected = base64.b64encode(hashlib.sha1(secret, usedforsecurity=False).digest()).decode()
    return user == options.camera_username and digest == expected and skew <= options.max_skew_seconds


def _answer(body: str, status: int = 200) -> web.Response:
    return web.Response(status=status, text=_ENVELOPE.format(body), content_type="application/soap+xml")


def _fault(subcode: str) -> web.Response:
    return _answer(
        f"<s:Fault><s:Code><s:Value>s:Sender</s:Value><s:Subcode><s:Value>ter:{subcode}</s:Value></s:Subcode>"
        f'</s:Code><s:Reason><s:Text xml:lang="en">{subcode}</s:Text></s:Reason></s:Fault>',
        status=400,
    )


def _date_and_time(now: datetime, month: int) -> str:
    return (
        "<tds:GetSystemDateAndTimeResponse><tds:SystemDateAndTime><tt:DateTimeType>Manual</tt:DateTimeType>"
        "<tt:DaylightSavings>false</tt:DaylightSavings><tt:UTCDateTime>"
        f"<tt:Time><tt:Hour>{now.hour}</tt:Hour><tt:Minute>{now.minute}</tt:Minute>"
        f"<tt:Second>{now.second}</tt:Second></tt:Time>"
        f"<tt:Date><tt:Year>{now.year}</tt:Year><tt:Month>{month}</tt:Month><tt:Day>{now.day}</tt:Day>"
        "</tt:Date></tt:UTCDateTime></tds:SystemDateAndTime></tds:GetSystemDateAndTimeResponse>"
    )


def _services(base: str, offered: dict[str, tuple[str, str]]) -> str:
    services = "".join(
        f"<tds:Service><tds:Namespace>{namespace}</tds:Namespace><tds:XAddr>{base}/{path}</tds:XAddr>"
        "<tds:Version><tt:Major>2</tt:Major><tt:Minor>60</tt:Minor></tds:Version></tds:Service>"
        for path, namespace in offered.values()
    )
    return f"<tds:GetServicesResponse>{services}</tds:GetServicesResponse>"


def _capabilities(base: str, offered: dict[str, tuple[str, str]]) -> str:
    streaming = {"Media": "<tt:StreamingCapabilities/>"}
    parts = "".join(
        f"<tt:{name}><tt:XAddr>{base}/{path}</tt:XAddr>{streaming.get(name, '')}</tt:{name}>"
        for name, (path, _) in offered.items()
        if name != "Media2"  # Only `GetServices` can name it.
    )
    capabilities = f"<tds:Capabilities>{parts}</tds:Capabilities>"
    return f"<tds:GetCapabilitiesResponse>{capabilities}</tds:GetCapabilitiesResponse>"


def _status(camera: Camera, options: Options, now: datetime) -> str:
    def unless(omitted: str, xml: str) -> str:
        return "" if omitted in options.onvif_omit else xml

    def word(moving: bool) -> str:
        if options.onvif_status == "unknown":
            return "UNKNOWN"
        return "MOVING" if moving and options.onvif_status == "true" else "IDLE"

    failed = options.onvif_status in ("unknown", "error")
    pan, tilt, zoom = HOME if failed else (math.nan,) * 3 if options.onvif_status == "nan" else camera.aim
    if options.onvif_space not in ("unnamed", "generic"):
        pan, tilt, zoom = pan * 180, tilt * 90, 5 + zoom * 100
    x, y, z = (f"{number:z.6f}".replace("nan", "NaN") for number in (pan, tilt, zoom))
    head, lens = (uri and f' space="{uri}"' for uri in _SPACES.get(options.onvif_space, ("", "")))
    position = unless("pan_tilt", f'<tt:PanTilt x="{x}" y="{y}"{head}/>')
    position += unless("zoom", f'<tt:Zoom x="{z}"{lens}/>')
    moving = unless("pan_tilt", f"<tt:PanTilt>{word(camera.turning)}</tt:PanTilt>")
    moving += unless("zoom", f"<tt:Zoom>{word(camera.zooming)}</tt:Zoom>")
    return (
        "<tptz:GetStatusResponse><tptz:PTZStatus>"
        + unless("position", f"<tt:Position>{position}</tt:Position>")
        + unless("move_status", f"<tt:MoveStatus>{moving}</tt:MoveStatus>")
        + ("<tt:Error>The motor does not answer</tt:Error>" if failed else "")
        + f"<tt:UtcTime>{now:%Y-%m-%dT%H:%M:%SZ}</tt:UtcTime></tptz:PTZStatus></tptz:GetStatusResponse>"
    )
