"""An event loop on which waiting costs nothing, so that tests of rules can run with the default settings.

Its clock jumps to the next timer whenever nothing is left to do. Work takes next to no time on that clock,
so a test sees the same times on a busy machine as on an idle one. While the loop runs, `time.time`,
`time.time_ns` and `time.monotonic` follow it. `datetime.now` does not, and the clock waits for no other
process and no library's own thread: a test that needs one is marked `real_time`.

Sockets are real ones, on loopback, where what is written can be read at once. Whatever answers later is
either brought onto the loop (SQLite, a site's own confirmers) or holds the clock until it has answered
(PostgreSQL, `asyncio.to_thread`).

async-solipsism has no sockets for the listeners, which accept by hand, and looptime jumps while a database
is at work.
"""

import asyncio
import collections
import contextlib
import functools
import inspect
import selectors
import sqlite3
import time
from types import SimpleNamespace

import aiosqlite
import asyncpg
import pytest
from asyncpg.prepared_stmt import PreparedStatement

from gateway.plugins import Plugin

TURN = 20e-6
"""Seconds that one turn of the loop takes, so that an effect is later than its cause."""


def is_virtual():
    """Whether the running loop keeps virtual time."""
    return isinstance(asyncio.get_running_loop(), VirtualTimeLoop)


class Stopwatch:
    """`with Stopwatch() as took:` gives `took.seconds`. Only for virtual time, where no machine is slow."""

    def __enter__(self):
        assert is_virtual()
        self._began = time.monotonic()
        return self

    def __exit__(self, *_):
        self.seconds = time.monotonic() - self._began


class ThreadedPlugin(Plugin):
    """A plugin that keeps its own thread in virtual time. The clock does not wait for it: for one that blocks."""

    _own_loop = Plugin._own_loop


class VirtualTimeLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._selector_with_clock = clock = _JumpingSelector()
        self._epoch = time.time() - clock.now
        super().__init__(clock)

    def time(self):
        return self._selector_with_clock.now

    def wall_time(self):
        return self._epoch + self.time()

    @contextlib.contextmanager
    def clock_held(self):
        """The clock does not jump inside this block. For work outside the loop that the loop waits for."""
        self._selector_with_clock.holds += 1
        try:
            yield
        finally:
            self._selector_with_clock.holds -= 1

    def run_in_executor(self, executor, func, *args):
        future, hold = super().run_in_executor(executor, func, *args), contextlib.ExitStack()
        hold.enter_context(self.clock_held())
        future.add_done_callback(lambda _: hold.close())
        return future

    def run_forever(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(time, "monotonic", self.time)
            patch.setattr(time, "time", self.wall_time)
            patch.setattr(time, "time_ns", lambda: round(self.wall_time() * 1e9))
            patch.setattr(aiosqlite.core, "Connection", _InlineSqlite)
            patch.setattr(Plugin, "_own_loop", lambda _: self)
            patch.setattr(asyncpg, "connect", _connect_to_postgres)
            for owner, name, method in _POSTGRES_METHODS:
                patch.setattr(owner, name, method)
            super().run_forever()


class _JumpingSelector(selectors.DefaultSelector):
    """Where the loop would sleep until its next timer, this moves `now` there instead."""

    def __init__(self):
        super().__init__()
        self.now = 1000.0
        self.holds = 0

    def select(self, timeout=None):
        self.now += TURN
        if timeout is None or (timeout > 0 and self.holds):
            return super().select(None)
        ready = super().select(0)
        if not ready:
            self.now += timeout
        return ready


class _InlineSqlite(aiosqlite.Connection):
    """A connection that makes its calls on the loop and not on a thread, and never syncs to the disk."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self._tx = SimpleNamespace(put_nowait=self._enqueue)
        self._thread = SimpleNamespace(start=lambda: None)
        self._loop = asyncio.get_running_loop()
        self._calls = collections.deque()
        self._busy_timeout = 0

    async def _execute(self, function, *args, **kwargs):
        """A statement takes turns of the loop, so that others can come between. Handling its cursor takes none."""
        if self._running and not self._calls and self._is_immediate(function):
            return function(*args, **kwargs)
        return await super()._execute(function, *args, **kwargs)

    def _is_immediate(self, function):
        if function.__name__ == "rollback":
            return not self._conn.in_transaction
        return function.__name__ in ("cursor", "fetchall") or function.__qualname__ == "Cursor.close"

    def _enqueue(self, call):
        self._calls.append(call)
        if len(self._calls) == 1:
            self._loop.call_soon(self._run_next, self._loop.time())

    def _run_next(self, since):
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

    def _take_over_waiting(self):
        if milliseconds := self._conn.execute("PRAGMA busy_timeout").fetchone()[0]:
            self._busy_timeout = milliseconds / 1000
            self._conn.execute("PRAGMA busy_timeout=0")
        if not self._conn.in_transaction:
            self._conn.execute("PRAGMA synchronous=OFF")


def _holding_the_clock(function):
    @functools.wraps(function)
    async def held(*args, **kwargs):
        with asyncio.get_running_loop().clock_held():
            return await function(*args, **kwargs)

    return held


@_holding_the_clock
async def _connect_to_postgres(*args, server_settings=None, **kwargs):
    """Connect without the server's time limits, which it would measure on the real clock."""
    settings = {name: value for name, value in (server_settings or {}).items() if "timeout" not in name}
    return await asyncpg.connection.connect(*args, server_settings=settings, **kwargs)


_POSTGRES_METHODS = [
    (owner, name, _holding_the_clock(method))
    for owner in (asyncpg.Connection, PreparedStatement)
    for name, method in vars(owner).items()
    if inspect.iscoroutinefunction(inspect.unwrap(method))
]
