"""Room for a limited number of background looks."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager

_Group = deque[asyncio.Future[None]]


class GroupedSemaphore:
    """A semaphore that lets waiters of one kind in one after another, since their looks can share reads."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._entering: _Group = deque()
        """Closed to newcomers, so that no kind can keep the others waiting for ever."""
        self._waiting: dict[Hashable, _Group] = {}

    @asynccontextmanager
    async def take(self, kind: Hashable) -> AsyncIterator[None]:
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(kind, deque()).append(turn)
        self._admit()
        try:
            await turn
            yield
        finally:
            self._room += not turn.cancelled()
            self._admit()

    def _admit(self) -> None:
        while self._room and (self._entering or self._waiting):
            self._entering = self._entering or self._waiting.pop(next(iter(self._waiting)))
            if not (turn := self._entering.popleft()).cancelled():
                turn.set_result(None)
                self._room -= 1
