"""The simulator's loopback ports: the platform's, the control routes' and one for each camera."""

import asyncio
from contextlib import AsyncExitStack
from itertools import islice
from typing import Any, Self

from aiohttp import web

from .control import Control
from .endpoint import CONTEXT_PATH
from .faults import Fault
from .listener import HOST, Listener
from .onvif import OnvifCameras
from .options import Options
from .platform import SimulatedPlatform

TICK_SECONDS = 0.05
_LISTED_CAMERAS = 100  # each takes a port


class Simulator(SimulatedPlatform):
    """`async with Simulator() as sim:` serves a Station platform at `sim.url`.

    A second port, `sim.control_url`, serves the control routes through an outage.
    Call the methods from the event loop that entered the context.
    """

    def __init__(self, options: Options | None = None, *, port: int = 0, control_port: int = 0) -> None:
        super().__init__(options or Options())
        self._ports = port, control_port
        self._outages = 0
        self._onvif = OnvifCameras(self._station)
        self._camera_ports: dict[str, int] = {}
        self._running = AsyncExitStack()

    async def __aenter__(self) -> Self:
        control = Control(self, self._addresses).routes()
        platform = web.route("*", "/{path:.*}", self._endpoint.handle)
        try:
            self._onvif_server = await self._serve([web.post("/onvif/{service}", self._onvif.handle)])
            self._platform = self._listen(await self._serve([*control, platform]), self._ports[0])
            self._control = self._listen(await self._serve(control), self._ports[1])
        except BaseException:
            await self._running.aclose()
            raise
        ticker = asyncio.create_task(self._tick())
        self._running.push_async_callback(asyncio.wait, [ticker])
        self._running.callback(ticker.cancel)
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._endpoint.orders.clear()
        self._endpoint.waits.abandon()
        await self._running.aclose()

    async def _serve(self, routes: list[web.RouteDef]) -> web.Server:
        app = web.Application(client_max_size=4 * 2**20)
        app.add_routes(routes)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        self._running.push_async_callback(runner.cleanup)
        assert runner.server is not None
        return runner.server

    def _listen(self, server: web.Server, port: int) -> Listener:
        listener = Listener(server, port)
        self._running.push_async_callback(listener.close)
        listener.listen()
        return listener

    async def _tick(self) -> None:
        """Keep patrols going, and so messages coming, while nobody calls."""
        while True:
            await asyncio.sleep(TICK_SECONDS)
            self._station.timeline.advance()

    @property
    def port(self) -> int:
        return self._platform.port

    @property
    def url(self) -> str:
        """The platform's base URL, to which a client adds `/remoteApi/...`."""
        return f"http://{HOST}:{self.port}{CONTEXT_PATH}"

    @property
    def control_url(self) -> str:
        """The base of the control routes, to which a client adds `/faults`, `/log` and so on."""
        return f"http://{HOST}:{self._control.port}/sim"

    def onvif_url(self, camera_code: str) -> str:
        """The camera's ONVIF device service. Its port opens when it is first asked for."""
        if camera_code not in self._camera_ports:
            self._station.carrier(camera_code)  # raises for an unknown code
            port = self._camera_ports[camera_code] = self._listen(self._onvif_server, 0).port
            self._onvif.code_by_port[port] = camera_code
        return f"http://{HOST}:{self._camera_ports[camera_code]}/onvif/device_service"

    @property
    def onvif_calls(self) -> list[tuple[str, str]]:
        """The camera code and operation name of each ONVIF call so far."""
        return self._onvif.calls

    def _addresses(self) -> dict[str, Any]:
        cameras = {code: self.onvif_url(code) for code in islice(self.station.cameras, _LISTED_CAMERAS)}
        return {"url": self.url, "control_url": self.control_url, "onvif_urls": cameras}

    def _begin_outage(self, fault: Fault, spare: asyncio.BaseTransport | None = None) -> None:
        self._outages += 1
        self._platform.refuse(spare)
        self._endpoint.waits.defer(fault, fault.seconds, self._outage_over)

    def _outage_over(self) -> None:
        self._outages -= 1
        if not self._outages:
            self._platform.listen()
