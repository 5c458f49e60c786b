"""The truth log: every call that reached the platform's socket, and what came of it."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass
from typing import Any


@dataclass(slots=True)
class Arrival:
    """One call. The record is filled in as the call goes on; times are read from `Options.clock`."""

    seq: int
    time: float
    path: str  # without /web/remoteApi/
    request_id: str | None
    fields: dict[str, Any]  # the body as it was sent, without credentials
    fault: str | None = None
    acted_at: float | None = None  # when the platform got to work on it, whatever it then answered
    accepted: bool = False
    refusal: str | None = None
    changed: tuple[str, ...] = ()  # the executions, templates, robots and cameras that it changed
    made: str | None = None  # the first execution or template code that it made

    @property
    def acted(self) -> bool:
        return self.acted_at is not None


class Log:
    """Arrivals in order, numbered from 1."""

    def __init__(self) -> None:
        self.records: list[Arrival] = []
        self.by_path: defaultdict[str, list[Arrival]] = defaultdict(list)
        self._grown = asyncio.Event()

    def add(self, path: str, now: float, request_id: str | None, fields: dict[str, Any]) -> Arrival:
        arrival = Arrival(len(self.records) + 1, now, path, request_id, fields)
        self.records.append(arrival)
        self.by_path[path].append(arrival)
        self._grown.set()
        return arrival

    async def wait(self, path: str, count: int, timeout: float) -> Arrival:
        """The `count`th arrival at `path`, as soon as there is one."""
        arrivals = self.by_path[path]
        try:
            async with asyncio.timeout(timeout):
                while len(arrivals) < count:
                    self._grown.clear()
                    await self._grown.wait()
        except TimeoutError:
            raise TimeoutError(f"{len(arrivals)} of {count} calls reached {path} in {timeout} s") from None
        return arrivals[count - 1]
