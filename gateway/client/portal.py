"""An event loop on a thread of its own, through which blocking code calls the async client."""

import asyncio
import atexit
import concurrent.futures
import functools
import threading
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import AbstractAsyncContextManager, closing, contextmanager, suppress
from typing import Any, Concatenate, ParamSpec, TypeVar

from gateway.client.errors import Closed, keyed

T = TypeVar("T")
P = ParamSpec("P")
B = TypeVar("B", bound="Blocking")


class _DaemonThreads(concurrent.futures.ThreadPoolExecutor):
    """A thread for each job. A pool takes no more once the main thread has ended, though others still call."""

    def submit(self, job: Callable[..., T], /, *args: Any, **kwargs: Any) -> concurrent.futures.Future[T]:
        future: concurrent.futures.Future[T] = concurrent.futures.Future()

        def work() -> None:
            try:
                future.set_result(job(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

        future.set_running_or_notify_cancel()
        threading.Thread(target=work, daemon=True).start()
        return future


class _LoopThread(threading.Thread):
    """Runs a loop until it is told to stop. Then it awaits `finish`, and cancels what is left."""

    def __init__(self, finish: Callable[[], Awaitable[None]]) -> None:
        import uvloop  # Only a blocking client needs it.

        super().__init__(name="station-gateway-client", daemon=True)
        self.loop = uvloop.new_event_loop()
        self.loop.set_default_executor(_DaemonThreads())
        self._finish = finish
        self._stopping = asyncio.Event()

    def run(self) -> None:
        """`asyncio.run` would end by starting a thread, which Python 3.12 refuses at exit."""
        with closing(self.loop):
            self.loop.run_until_complete(self._serve())
        atexit.unregister(self.close)

    async def _serve(self) -> None:
        await self._stopping.wait()
        await self._finish()
        left = asyncio.all_tasks() - {asyncio.current_task()}
        for task in left:
            task.cancel()
        await asyncio.gather(*left, return_exceptions=True)
        await self.loop.shutdown_asyncgens()

    def stop(self) -> None:
        if self.is_alive():  # After a fork it is not, and its loop is the parent's.
            with suppress(RuntimeError):  # The loop has just closed.
                self.loop.call_soon_threadsafe(self._stopping.set)

    def close(self) -> None:
        self.stop()
        if threading.current_thread() is not self:
            self.join()


class Portal:
    """Any thread may call through it. Its own thread lasts from the first call until it is closed or dropped."""

    def __init__(self, finish: Callable[[], Awaitable[None]]) -> None:
        self._finish = finish
        self._thread: _LoopThread | None = None
        self._is_closed = False
        self._lock = threading.RLock()

    def call(self, work: Callable[..., Awaitable[T]], /, *args: Any, **kwargs: Any) -> T:
        """Wait for `work` on the loop. Whatever interrupts the wait, such as Ctrl-C, cancels it."""

        async def run() -> T:
            return await work(*args, **kwargs)

        with self._lock:
            loop = self._loop()
            future = asyncio.run_coroutine_threadsafe(run(), loop)
        try:
            return future.result()
        except concurrent.futures.CancelledError:
            raise Closed from None
        finally:
            future.cancel()

    def iterate(self, items: AsyncIterator[T]) -> Iterator[T]:
        while True:
            try:
                yield self.call(anext, items)
            except StopAsyncIteration:
                return

    @contextmanager
    def enter(self, block: AbstractAsyncContextManager[T]) -> Iterator[T]:
        entered = self.call(block.__aenter__)
        try:
            yield entered
        except BaseException as error:
            if not self._is_closed:
                self.call(block.__aexit__, type(error), error, error.__traceback__)
            raise
        self.call(block.__aexit__, None, None, None)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        if self._thread:
            self._thread.close()

    def _loop(self) -> asyncio.AbstractEventLoop:
        if self._is_closed:
            raise Closed
        if self._thread is None:
            (thread := _LoopThread(self._finish)).start()
            self._thread = thread
            atexit.register(thread.close)
            weakref.finalize(self, thread.stop).atexit = False
        if not self._thread.is_alive():
            raise RuntimeError("this client was used before a fork, or Python is ending: make another")
        if threading.current_thread() is self._thread:
            raise RuntimeError("a handler cannot call the client that it was given to, which waits for it")
        return self._thread.loop


class Blocking:
    """The blocking face of an async object."""

    def __init__(self, portal: Portal, inner: Any) -> None:
        self._portal = portal
        self._inner = inner

    def __repr__(self) -> str:
        return f"<blocking {self._inner!r}>"


def blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Blocking, P], T]:
    """The same method for a `Blocking`. A key is made on this side, where an interruption can be told of it."""
    takes_key = "key" in (method.__kwdefaults__ or ())

    @functools.wraps(method)
    def call(self: Blocking, /, *args: Any, **kwargs: Any) -> T:
        if not takes_key:
            return self._portal.call(method, self._inner, *args, **kwargs)
        with keyed(kwargs.pop("key", None)) as key:
            return self._portal.call(method, self._inner, *args, key=key, **kwargs)

    return call


def iterating(
    method: Callable[Concatenate[Any, P], AsyncIterator[T]],
) -> Callable[Concatenate[Blocking, P], Iterator[T]]:
    """The same for a method that gives an iterator."""

    @functools.wraps(method)
    def call(self: Blocking, /, *args: Any, **kwargs: Any) -> Iterator[T]:
        return self._portal.iterate(method(self._inner, *args, **kwargs))

    return call


def wrapping(
    face: type[B], method: Callable[Concatenate[Any, P], object]
) -> Callable[Concatenate[Blocking, P], B]:
    """The same for a plain method that gives an async object, which gets the blocking `face`."""

    @functools.wraps(method)
    def call(self: Blocking, /, *args: Any, **kwargs: Any) -> B:
        return face(self._portal, method(self._inner, *args, **kwargs))

    return call


def blocking_as(
    face: type[B], method: Callable[Concatenate[Any, P], Coroutine[Any, Any, object]]
) -> Callable[Concatenate[Blocking, P], B]:
    """As `blocking`, for a method whose result gets the blocking `face`."""
    blocked = blocking(method)

    @functools.wraps(method)
    def call(self: Blocking, /, *args: Any, **kwargs: Any) -> B:
        return face(self._portal, blocked(self, *args, **kwargs))

    return call
