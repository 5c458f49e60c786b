"""The simulator as its users hold it: loopback ports, the station behind them, faults and the log."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Self

from aiohttp import web

from .control import Control
from .endpoint import CONTEXT_PATH, Endpoint
from .faults import Fault
from .listener import HOST, Listener
from .log import Arrival
from .onvif import OnvifCameras
from .options import Options
from .station import Station
from .station.executions import Execution
from .station.messages import Message

TICK_SECONDS = 0.05


class Simulator:
    """`async with Simulator() as sim:` serves a Station platform at `sim.url`.

    A second port, `sim.control_url`, serves the control routes through an outage.
    Call the methods from the event loop that entered the context.
    """

    def __init__(self, options: Options | None = None, *, port: int = 0, control_port: int = 0) -> None:
        self.options = options or Options()
        self._station = Station(self.options)
        self._endpoint = Endpoint(self._station, self._begin_outage)
        self._ports = port, control_port
        self._outages = 0
        self._onvif = OnvifCameras(self._station)
        self._camera_ports: dict[str, int] = {}
        self._running = AsyncExitStack()

    async def __aenter__(self) -> Self:
        control = Control(self).routes()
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

    @property
    def station(self) -> Station:
        """The true state, brought up to the clock."""
        self._station.timeline.advance()
        return self._station

    @property
    def log(self) -> list[Arrival]:
        return self._endpoint.log.records

    def arrivals(self, path: str) -> list[Arrival]:
        return list(self._endpoint.log.by_path.get(path, ()))

    async def arrived(self, path: str, count: int = 1, *, timeout: float = 30) -> Arrival:
        """Wait until `count` calls in all have reached `path`, and return the last of those."""
        return await self._endpoint.log.wait(path, count, timeout)

    def patrols(self, task_code: str) -> list[Execution]:
        """Every execution ever made of a template, oldest first, hidden and vanished ones included."""
        return list(self.station.history.by_template.get(task_code, ()))

    def subscribe(self, callback: Callable[[Message], object]) -> Callable[[], None]:
        """Pass each message that the platform publishes to `callback`. Returns a function that ends that."""
        subscribers = self.station.messages.subscribers
        subscribers.append(callback)
        return lambda: subscribers.remove(callback)

    def order(self, fault: Fault, *, spare: asyncio.BaseTransport | None = None) -> Fault:
        """Order a fault for coming calls. An outage leaves the connection `spare` open."""
        if fault.immediate:
            self._begin_outage(fault, spare)
        else:
            self._endpoint.orders.add(fault)
        return fault

    @property
    def pending_faults(self) -> list[Fault]:
        return self._endpoint.orders.pending()

    def clear_faults(self) -> None:
        """Withdraw the faults that have not struck yet."""
        self._endpoint.orders.clear()

    def release(self, fault: Fault | None = None) -> int:
        """End the holds, delays, lags and outages under way, or those of one fault, and say how many.

        A call that was waiting to act has acted when this returns.
        """
        return self._endpoint.waits.release(lambda waiting: fault is None or waiting == fault)

    def end_outage(self) -> None:
        self._endpoint.waits.release(lambda waiting: waiting.kind == "outage")

    def _begin_outage(self, fault: Fault, spare: asyncio.BaseTransport | None = None) -> None:
        self._outages += 1
        self._platform.refuse(spare)
        self._endpoint.waits.defer(fault, fault.seconds, self._outage_over)

    def _outage_over(self) -> None:
        self._outages -= 1
        if not self._outages:
            self._platform.listen()
