"""A stage on a thread of its own, so that any test can call it: a blocking one, or one on any event loop."""

import asyncio
import inspect
from collections.abc import Callable, Coroutine, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from gateway.simulator import Fault, Simulator
from gateway.simulator.faults import Kind
from gateway.simulator.station import Station
from gateway.testing.stage import Tables, staging

_QUICK = {
    "sim": {"patrol_seconds": 2, "charge_seconds": 1},
    "commands": {"reply_timeout": 2, "settle": 1, "review_after": 10},
}


@dataclass(frozen=True, slots=True)
class StationSite:
    """A gateway at `url`, and the simulated platform behind it."""

    url: str
    tokens: Mapping[str, str]
    """By role, such as `service` or `operator`."""
    sim: Simulator
    """Its methods, and those of its `station`, may be called from any thread."""

    def fault(self, kind: Kind, path: str | None = None, **fields: Any) -> Fault:
        """Order a fault for the next command, or for the next call of the operation `path`."""
        return self.sim.order(Fault(kind, path, **fields))


class _OnLoop:
    """Stands in for an object that belongs to another thread's event loop, and does everything there."""

    def __init__(self, target: object, loop: asyncio.AbstractEventLoop) -> None:
        self._target, self._loop = target, loop

    def __getattr__(self, name: str) -> Any:
        value = self._call(getattr, self._target, name)
        if isinstance(value, Station):
            return _OnLoop(value, self._loop)
        if inspect.iscoroutinefunction(value):
            return partial(self._await, value)
        return partial(self._call, value) if inspect.ismethod(value) else value

    def _call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        async def call() -> Any:
            return function(*args, **kwargs)

        return asyncio.run_coroutine_threadsafe(call(), self._loop).result()

    async def _await(
        self, function: Callable[..., Coroutine[Any, Any, Any]], /, *args: Any, **kwargs: Any
    ) -> Any:
        return await asyncio.wrap_future(
            asyncio.run_coroutine_threadsafe(function(*args, **kwargs), self._loop)
        )


@contextmanager
def simulated_site(*layers: Tables) -> Iterator[StationSite]:
    """A running site with quick timings. Each layer changes some settings, or under `sim` some options."""
    started: Future[StationSite] = Future()
    over: Future[None] = Future()

    async def serve() -> None:
        async with staging(_QUICK, *layers) as stage:
            sim = cast(Simulator, _OnLoop(stage.sim, asyncio.get_running_loop()))
            started.set_result(StationSite(stage.server.url, stage.tokens, sim))
            await asyncio.wrap_future(over)

    with ThreadPoolExecutor(1, "station-site") as thread:
        serving: Future[Any] = thread.submit(asyncio.run, serve())
        try:
            wait([started, serving], return_when=FIRST_COMPLETED)
            if started.done():
                yield started.result()
        finally:
            over.set_result(None)
        serving.result()
