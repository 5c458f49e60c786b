"""Letting equal queries share one read of the platform, which begins after each of them arrived."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import Generic, TypeVar

from prometheus_client import Counter

from gateway.platform.errors import PlatformError
from gateway.tasks import Tasks, done_within
from policies import freshness

T = TypeVar("T")
Key = tuple[str, *tuple[object, ...]]
"""The operation's path, then all else that makes two queries equal."""
Read = Callable[[float], Awaitable[T]]
"""Reads the platform. It is given the seconds for which the first of its queries has waited."""
Turn = Callable[[], AbstractAsyncContextManager[object]]


class SharedReads(Generic[T]):
    """A query that finds an equal read under way waits for the next, with all that come before that begins.

    The read under way may be older than the question, so nobody joins it. All get the same object: keep it immutable.
    """

    def __init__(self, longest_hold: float, saved: Counter, turn: Turn | None = None) -> None:
        """With a `turn`, every read is made inside one, and queries can join while it waits for that."""
        self._longest_hold = longest_hold
        self._saved = saved
        self._turn = turn
        self._under_way: dict[Key, asyncio.Future[None]] = {}
        """The end of each query's newest read."""
        self._waiting: dict[Key, list[asyncio.Future[T]]] = {}
        self._usual: dict[str, float] = {}
        """The seconds that each operation last took to answer."""
        self._tasks = Tasks(PlatformError)

    async def get(self, key: Key, read: Read[T]) -> T:
        """The result of `read`, or of an equal query's. Cancelling it harms no other."""
        if (waiting := self._waiting.get(key)) is not None:
            self._saved.inc()
        elif self._turn or key in self._under_way:
            waiting = self._waiting[key] = []
            self._tasks.spawn(self._read_next(key, read)).add_done_callback(partial(_hand_out, waiting))
        else:
            return await self._read(key, read, 0)
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        waiting.append(answer)
        return await answer

    async def _read_next(self, key: Key, read: Read[T]) -> T:
        loop = asyncio.get_running_loop()
        since = loop.time()
        if ahead := self._under_way.get(key):
            await done_within(ahead, freshness.hold(self._usual.get(key[0]), self._longest_hold))
        async with self._turn() if self._turn else nullcontext():
            if all(answer.cancelled() for answer in self._waiting.pop(key)):
                raise asyncio.CancelledError
            return await self._read(key, read, min(loop.time() - since, self._longest_hold))

    async def _read(self, key: Key, read: Read[T], held: float) -> T:
        loop = asyncio.get_running_loop()
        began = loop.time()
        ended = self._under_way[key] = loop.create_future()
        try:
            result = await read(held)
        finally:
            ended.set_result(None)
            if self._under_way.get(key) is ended:
                del self._under_way[key]
        self._usual[key[0]] = loop.time() - began
        return result

    async def close(self) -> None:
        await self._tasks.close()


def _hand_out(waiting: list[asyncio.Future[T]], read: asyncio.Task[T]) -> None:
    for answer in waiting:
        if answer.done():
            continue
        if read.cancelled():
            answer.cancel()
        elif error := read.exception():
            answer.set_exception(error)
        else:
            answer.set_result(read.result())
