"""The simulated platform apart from its ports: the station, the faults ordered for it, and the log."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable

from .endpoint import Endpoint
from .faults import Fault
from .log import Arrival
from .options import Options
from .station import Station
from .station.executions import Execution
from .station.messages import Message


class SimulatedPlatform(ABC):
    """What a test can order and observe, from Python or through the control routes."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self._station = Station(options)
        self._endpoint = Endpoint(self._station, self._begin_outage)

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

    @abstractmethod
    def _begin_outage(self, fault: Fault, spare: asyncio.BaseTransport | None = None) -> None:
        """Refuse connections until `fault` ends, and break every open one but `spare`."""
