"""An event loop on which waiting costs nothing, so that a test can run with a real site's timings.

Its clock jumps to the next timer whenever nothing is left to do. Work takes next to no time on that clock,
so a test sees the same times on a busy machine as on an idle one. While the loop runs, `time.time`,
`time.time_ns` and `time.monotonic` follow it. `datetime.now` does not, and the clock waits for no other
process and no library's own thread.

Sockets are real ones, on loopback, where what is written can be read at once. Whatever answers later is
either brought onto the loop (SQLite, a site's own confirmers) or holds the clock until it has answered
(`asyncio.to_thread`).

async-solipsism has no sockets for the listeners, which accept by hand, and looptime jumps while a database
is at work.
"""

import asyncio
import collections
import contextlib
import selectors
import sqlite3
import time
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, TypeVar, TypeVarTuple

import aiosqlite
import pytest

from gateway.plugins import Plugin

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

TURN = 20e-6
"""Seconds that one turn of the loop takes, so that an effect is later than its cause."""


def poll_seldom(patch: pytest.MonkeyPatch) -> None:
    """Poll seldom for what only another process would change: that is most of what waiting costs.

    No setting of the rules changes.
    """
    patch.setattr("gateway.store.token_cache._REFRESH", 3600)
    patch.setattr("gateway.store.stop_journal._POLL", 3600)
    patch.setattr("gateway.store.locks._HEARTBEAT", 10)
    patch.setattr("gateway.store.locks._LEASE", 25)
    patch.setattr("gateway.simulator.server.TICK_SECONDS", 2)


class VirtualTimeLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self._selector_with_clock = clock = _JumpingSelector()
        self._epoch = time.time() - clock.now
        super().__init__(clock)

    def time(self) -> float:
        return self._selector_with_clock.now

    def wall_time(self) -> float:
        return self._epoch + self.time()

    @contextlib.contextmanager
    def clock_held(self) -> Iterator[None]:
        """The clock does not jump inside this block. For work outside the loop that the loop waits for."""
        self._selector_with_clock.holds += 1
        try:
            yield
        finally:
            self._selector_with_clock.holds -= 1

    def run_in_executor(self, executor: Any, func: Callable[[*Ts], T], *args: *Ts) -> asyncio.Future[T]:
        future, hold = super().run_in_executor(executor, func, *args), contextlib.ExitStack()
        hold.enter_context(self.clock_held())
        future.add_done_callback(lambda _: hold.close())
        return future

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:
        """Without the timeout that Python 3.12 and later give, which the clock would jump to."""
        with self.clock_held():
            await super().shutdown_default_executor()

    def run_forever(self) -> None:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(time, "monotonic", self.time)
            patch.setattr(time, "time", self.wall_time)
            patch.setattr(time, "time_ns", lambda: round(self.wall_time() * 1e9))
            patch.setattr(aiosqlite.core, "Connection", _InlineSqlite)
            patch.setattr(Plugin, "_own_loop", lambda _: self)
            super().run_forever()


class _JumpingSelector(selectors.DefaultSelector):
    """Where the loop would sleep until its next timer, this moves `now` there instead."""

    def __init__(self) -> None:
        super().__init__()
        self.now = 1000.0
        self.holds = 0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        self.now += TURN
        if timeout is None or (timeout > 0 and self.holds):
            return super().select(None)
        ready = super().select(0)
        if not ready:
            self.now += timeout
        return ready


class _InlineSqlite(aiosqlite.Connection):
    """A connection that makes its calls on the loop and not on a thread, and never syncs to the disk."""

    _tx: Any
    _thread: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._tx = SimpleNamespace(put_nowait=self._enqueue)
        self._thread = SimpleNamespace(start=lambda: None)
        self._loop = asyncio.get_running_loop()
        self._calls: collections.deque[tuple[asyncio.Future[Any] | None, Callable[[], Any]]] = (
            collections.deque()
        )
        self._busy_timeout = 0.0

    async def _execute(self, fn: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """A statement takes turns of the loop, so that others can come between. Handling its cursor takes none."""
        if self._running and not self._calls and self._is_immediate(fn):
            return fn(*args, **kwargs)
        return await super()._execute(fn, *args, **kwargs)  # type: ignore[no-untyped-call]

    def _is_immediate(self, function: Callable[..., Any]) -> bool:
        if function.__name__ == "rollback":
            return not self._conn.in_transaction
        return function.__name__ in ("cursor", "fetchall") or function.__qualname__ == "Cursor.close"

    def _enqueue(self, call: tuple[asyncio.Future[Any] | None, Callable[[], Any]]) -> None:
        self._calls.append(call)
        if len(self._calls) == 1:
            self._loop.call_soon(self._run_next, self._loop.time())

    def _run_next(self, since: float) -> None:
        """SQLite's own wait for a lock would block the loop, and with it the lock's holder. This one polls."""
        future, function = self._calls[0]
        result = error = None
        try:
            result = function()
            if "PRAGMA" in str(getattr(function, "args", ())[:1]):
                self._take_over_waiting()
        except Exception as raised:
            is_busy = getattr(raised, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
            if is_busy and self._loop.time() - since < self._busy_timeout:
                self._loop.call_later(0.01, self._run_next, since)
                return
            error = raised
        self._calls.popleft()
        if future and not future.done():
            future.set_exception(error) if error else future.set_result(result)
        if self._calls:
            self._loop.call_soon(self._run_next, self._loop.time())

    def _take_over_waiting(self) -> None:
        if milliseconds := self._conn.execute("PRAGMA busy_timeout").fetchone()[0]:
            self._busy_timeout = milliseconds / 1000
            self._conn.execute("PRAGMA busy_timeout=0")
        if not self._conn.in_transaction:
            self._conn.execute("PRAGMA synchronous=OFF")
