"""What the project's own tests add to `gateway.testing.virtual_time`: a stopwatch, and PostgreSQL.

A test that needs another process or a library's own thread is marked `real_time`.
"""

import asyncio
import functools
import inspect
import time

import asyncpg
import pytest
from asyncpg.cursor import BaseCursor
from asyncpg.prepared_stmt import PreparedStatement

from gateway.plugins import Plugin
from gateway.testing import virtual_time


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


class VirtualTimeLoop(virtual_time.VirtualTimeLoop):
    """Its clock also waits for PostgreSQL."""

    def run_forever(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(asyncpg, "connect", _connect_to_postgres)
            for owner, name, method in _POSTGRES_METHODS:
                patch.setattr(owner, name, method)
            super().run_forever()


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
    for owner in (asyncpg.Connection, PreparedStatement, BaseCursor)
    for name, method in vars(owner).items()
    if inspect.iscoroutinefunction(inspect.unwrap(method))
]
