"""Noticing what ends a listener's wait, other than an event: a revoked token, a caller that left, a shutdown."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from gateway.tasks import Tasks, set_within

_PAUSE = 0.5


class Watch:
    """One round of checks for all listeners, in place of a timer for each."""

    def __init__(self, closing: asyncio.Event) -> None:
        self._closing = closing
        self._conditions: dict[asyncio.Future[None], Callable[[], bool]] = {}
        self._tasks = Tasks()
        self._checking: asyncio.Task[None] | None = None

    @contextlib.contextmanager
    def until(self, condition: Callable[[], bool]) -> Iterator[asyncio.Future[None]]:
        """A future that is done soon after `condition` holds, and at once when the gateway is closing."""
        self._conditions[ended := asyncio.get_running_loop().create_future()] = condition
        if self._checking is None or self._checking.done():
            self._checking = self._tasks.spawn(self._check())
        try:
            yield ended
        finally:
            self._conditions.pop(ended, None)

    async def _check(self) -> None:
        while self._conditions:
            await set_within(self._closing, _PAUSE)
            for ended, condition in list(self._conditions.items()):
                if self._closing.is_set() or condition():
                    del self._conditions[ended]
                    if not ended.done():
                        ended.set_result(None)

    async def close(self) -> None:
        await self._tasks.close()
