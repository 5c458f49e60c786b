"""A camera's own pan, tilt and zoom, read over ONVIF. The platform reports none of them."""

import asyncio
import importlib
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import aiohttp
from yarl import URL

from confirmers import CameraStatus, NoEvidence
from gateway.platform import camera_media2
from gateway.platform.camera_status import MendStatus, at, read_status
from gateway.settings import CameraSettings
from gateway.tasks import Tasks

DEADLINE = 5.0
"""Seconds for one call to a camera."""
_PTZ, _MEDIA = "http://www.onvif.org/ver20/ptz/wsdl", "http://www.onvif.org/ver10/media/wsdl"
_OUT_OF_REACH = (aiohttp.ClientError, TimeoutError, NoEvidence)


class MissingExtra(RuntimeError):
    """Cameras are configured, and the library that reads them is not installed."""


class Cameras:
    """Every camera that the site has given an address for. Nothing here can move one."""

    def __init__(self, cameras: Mapping[str, CameraSettings]) -> None:
        onvif = _import_onvif() if cameras else None
        self._cameras = {code: _Camera(settings, onvif) for code, settings in cameras.items()}
        self._retiring = Tasks()

    def change_to(self, other: "Cameras") -> None:
        """Take over the cameras of `other`, which is unused. One whose settings are the same keeps its connection."""
        old, self._cameras = self._cameras, other._cameras
        for code, camera in old.items():
            if code in self._cameras and self._cameras[code].settings == camera.settings:
                self._cameras[code] = camera
            else:
                self._retiring.spawn(camera.retire())
        self.connect()

    def connect(self) -> None:
        """Start the handshakes in the background, since one takes longer than a baseline may."""
        for camera in self._cameras.values():
            camera.connection()

    async def status(self, code: str) -> CameraStatus | None:
        """None if no address is configured for `code`. Raises `NoEvidence` if the camera does not answer."""
        camera = self._cameras.get(code)
        return await camera.status() if camera else None

    async def close(self) -> None:
        for camera in self._cameras.values():
            await camera.close()
        await self._retiring.close()


def _import_onvif() -> Any:
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    try:
        onvif = importlib.import_module("onvif")
    except ImportError:
        raise MissingExtra(
            "[cameras] is set, but the onvif extra is missing: pip install '.[onvif]' in a clone"
        ) from None
    # The import calls `logging.basicConfig`, and both libraries log whole messages, logins included.
    root.handlers[:] = handlers
    root.setLevel(level)
    for name in ("onvif", "zeep"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    return onvif


@dataclass(frozen=True, slots=True)
class _Connection:
    ptz: Any
    profile: str
    configuration: Any


class _Camera:
    def __init__(self, settings: CameraSettings, onvif: Any) -> None:
        self.settings = settings
        self._onvif = onvif
        self._url = URL(settings.onvif_url)
        self._session: aiohttp.ClientSession | None = None
        self._connecting: asyncio.Task[_Connection | str] | None = None
        self._reads: set[asyncio.Future[None]] = set()
        """The end of each read that is under way."""

    def connection(self) -> asyncio.Task[_Connection | str]:
        """The handshake, shared by all readers. It ends in a connection, or in the reason for none."""
        task = self._connecting
        if task is None or (task.done() and isinstance(task.result(), str)):
            task = self._connecting = asyncio.create_task(self._connect())
        return task

    async def status(self) -> CameraStatus:
        self._reads.add(ended := asyncio.get_running_loop().create_future())
        try:
            return await self._status()
        finally:
            self._reads.remove(ended)
            ended.set_result(None)

    async def _status(self) -> CameraStatus:
        connecting = self.connection()
        connection = await asyncio.shield(connecting)  # A reader that gives up leaves it to the next.
        if isinstance(connection, str):
            raise NoEvidence(connection)
        try:
            answer = await _ask(connection.ptz.GetStatus({"ProfileToken": connection.profile}))
            return read_status(answer, connection.configuration)
        except Exception as error:
            if self._connecting is connecting:
                self._connecting = None  # It may have restarted, with another clock or other profiles.
            raise NoEvidence(_reason(error)) from None

    async def retire(self) -> None:
        """Close it, once the reads that are under way have ended."""
        try:
            if self._reads:
                await asyncio.wait(self._reads)
        finally:
            await self.close()

    async def close(self) -> None:
        if self._connecting:
            self._connecting.cancel()
            await asyncio.wait([self._connecting])
            self._connecting = None
        if self._session:
            await self._session.close()
            self._session = None

    async def _connect(self) -> _Connection | str:
        try:
            skew = await self._clock_skew()
            addresses = await self._addresses(skew)
            if _PTZ not in addresses:
                raise NoEvidence("the camera offers no PTZ service")
            ptz = await self._service("ptz", addresses[_PTZ], skew)
            return _Connection(ptz, *await self._profile(ptz, await self._profiles(addresses, skew)))
        except Exception as error:
            return _reason(error)

    async def _clock_skew(self) -> timedelta:
        """A camera refuses a login that is not stamped by its own clock, so it tells anyone the time."""
        device = await self._service("devicemgmt", self._url, timedelta())
        utc = at(await _if_offered(device.authless_GetSystemDateAndTime()), "UTCDateTime")
        try:
            day, time = utc.Date, utc.Time
            then = datetime(day.Year, day.Month, day.Day, time.Hour, time.Minute, time.Second, tzinfo=UTC)
        except (AttributeError, TypeError, ValueError, OverflowError):
            return timedelta()  # Some want a login even for this, and a clock that was never set is no date.
        return then - datetime.now(UTC)

    async def _addresses(self, skew: timedelta) -> dict[str, URL]:
        """The camera's services by namespace. Old ones answer only the first call, new ones only the second."""
        device = await self._service("devicemgmt", self._url, skew)
        offers = await _if_offered(device.GetCapabilities({"Category": "All"}))
        found = {_PTZ: at(offers, "PTZ", "XAddr"), _MEDIA: at(offers, "Media", "XAddr")}
        if not all(found.values()):
            ask = _ask if offers is None else _if_offered  # If both calls fail, this one gives the reason.
            for service in await ask(device.GetServices({"IncludeCapability": False})) or ():
                found[service.Namespace] = found.get(service.Namespace) or service.XAddr
        return {name: URL(address.strip()) for name, address in found.items() if address}

    async def _profiles(self, addresses: Mapping[str, URL], skew: timedelta) -> list[Any]:
        for name in (_MEDIA, camera_media2.NAMESPACE):
            if name in addresses:
                media = await self._service("media", addresses[name], skew)
                if name != _MEDIA:
                    media.zeep_client.plugins.append(camera_media2.AsMedia2())
                try:
                    profiles = await _if_offered(media.GetProfiles())
                except _OUT_OF_REACH:
                    if not self.settings.profile:
                        raise
                    profiles = None  # A site may have named the profile because the list cannot be read.
                if profiles:
                    return list(profiles)
        return []

    async def _profile(self, ptz: Any, profiles: list[Any]) -> tuple[str, Any]:
        """The token to ask the status by, and its PTZ configuration if the camera gives one."""
        token = self.settings.profile
        if profiles and token:
            return token, at(next((p for p in profiles if p.token == token), None), "PTZConfiguration")
        if profiles:
            first = next((p for p in profiles if at(p, "PTZConfiguration")), profiles[0])
            return str(first.token), at(first, "PTZConfiguration")
        # A head without media has no profile, and takes any token or that of its configuration.
        configurations = await _if_offered(ptz.GetConfigurations()) or [None]
        if len({at(each, "NodeToken") for each in configurations}) == 1:
            return token or str(at(configurations[0], "token") or "0"), configurations[0]
        if not token:
            raise NoEvidence("the camera has several heads and lists no media profile: set `profile`")
        return token, None

    async def _service(self, name: str, advertised: URL, skew: timedelta) -> Any:
        """Only the path of an advertised address is used: the login goes to the configured host alone."""
        login = self.settings.username, self.settings.password.get_secret_value()
        declared = self._onvif.SERVICES[name]
        service = self._onvif.ONVIFService(
            str(self._url.with_path(advertised.path)),
            *login,
            str(Path(self._onvif.__file__).parent / "wsdl" / declared["wsdl"]),
            no_cache=True,
            dt_diff=skew,
            binding_name=f"{{{declared['ns']}}}{declared['binding']}",
        )
        # The library's own session follows redirects, trusts any certificate and ignores HTTP Digest.
        await service.close()
        if self._session is None:
            digest = [aiohttp.DigestAuthMiddleware(*login)] if login[0] else []
            self._session = aiohttp.ClientSession(
                cookie_jar=aiohttp.DummyCookieJar(), middlewares=[_refuse_redirects, *digest]
            )
        service.transport.session = self._session
        await service.setup()
        service.zeep_client.plugins.append(MendStatus())
        return service


async def _refuse_redirects(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    response = await send(request)
    if 300 <= response.status < 400:
        response.close()
        raise NoEvidence("the camera answered with a redirect, which is not followed")
    return response


async def _ask(call: Any) -> Any:
    async with asyncio.timeout(DEADLINE):
        return await call


async def _if_offered(call: Any) -> Any:
    """The answer, or None if the camera refuses the call or garbles it. One that is out of reach still fails."""
    try:
        return await _ask(call)
    except _OUT_OF_REACH:
        raise
    except Exception:
        return None


def _reason(error: Exception) -> str:
    """Fixed words, since an error's own text can quote a whole message."""
    fault = " ".join(str(at(error, part)) for part in ("message", "code", "subcodes")).lower()
    subcodes = " ".join(str(code) for code in at(error, "subcodes") or ()).lower()
    match error:
        case NoEvidence():
            return str(error)
        case TimeoutError():
            return f"the camera did not answer within {DEADLINE:g} s"
        case aiohttp.ClientSSLError():
            return "the camera's TLS certificate is not trusted"
        case aiohttp.ClientError():
            return f"the camera cannot be reached ({type(error).__name__})"
    if at(error, "status_code") in (401, 403) or "authoriz" in fault + subcodes:
        return "the camera refused the username or password"
    if "noprofile" in fault + subcodes:
        return "the camera does not know the media profile: set `profile` to the token of one"
    return f"the camera's answer is not an ONVIF status ({type(error).__name__})"
