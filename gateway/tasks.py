"""Background work that is never lost track of, and waiting for it with a limit."""

import asyncio
import contextlib
import sys
import time
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, TypeVar

import structlog

T = TypeVar("T")
R = TypeVar("R")
log = structlog.get_logger()

_SLICE, _PAUSE = 0.005, 0.001
_USUAL_SWITCH, _QUICK_SWITCH = sys.getswitchinterval(), 0.0002


class Tasks:
    """A set of running tasks. One that fails is logged, unless its failure is an `expected` one."""

    def __init__(self, *expected: type[BaseException]) -> None:
        self._running: set[asyncio.Task[Any]] = set()
        self._expected = expected

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._done)
        return task

    def _done(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, self._expected):
            log.error("task failed", exc_info=error)

    async def close(self) -> None:
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running)


async def done_within(future: asyncio.Future[Any], seconds: float) -> bool:
    """Wait at most `seconds`. The future is never cancelled: a cancelled write may still commit."""
    if not future.done() and seconds > 0:
        loop = future.get_loop()  # Not `asyncio.wait`, which costs twice as much, three times a command.
        woken = loop.create_future()

        def wake(_: object = None) -> None:
            if not woken.done():
                woken.set_result(None)

        timer = loop.call_later(seconds, wake)
        future.add_done_callback(wake)
        try:
            await woken
        finally:
            timer.cancel()
            future.remove_done_callback(wake)
    return future.done()


async def set_within(event: asyncio.Event, seconds: float | None) -> None:
    """Wait until `event` is set, or for `seconds` if that is sooner."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def map_in_slices(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`function` of each item, with a pause after every few milliseconds, so that a long list holds up no stop.

    A pause is more than one turn of the loop, since a stop takes a dozen.
    """
    results, began = [], time.monotonic()
    for item in items:
        if time.monotonic() - began > _SLICE:
            await asyncio.sleep(_PAUSE)
            began = time.monotonic()
        results.append(function(item))
    return results


def giving_way(function: Callable[..., T], *arguments: object) -> T:
    """Run long work on a thread in such a way that the event loop keeps its pace.

    The loop would otherwise wait 5 ms for the interpreter's lock after each of its system calls.
    """
    sys.setswitchinterval(_QUICK_SWITCH)
    try:
        return function(*arguments)
    finally:
        sys.setswitchinterval(_USUAL_SWITCH)


async def let_batch_fill() -> None:
    """Stand back for a few turns of the event loop. An idle one takes microseconds; a busy one fills the batch."""
    for _ in range(6):
        await asyncio.sleep(0)
