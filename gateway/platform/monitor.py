"""The platform's status: taken from the calls that pass anyway, and from a probe where they leave doubt."""

import asyncio
import contextlib
import math
import uuid

from gateway.platform.client import Platform
from gateway.platform.errors import (
    ConnectTimedOut,
    Overloaded,
    PlatformError,
    TimedOut,
    TransportError,
    Unreachable,
)
from gateway.status import Link
from gateway.tasks import set_within

_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0
_LATELY = 2.0
"""A platform that answered within so many seconds is busy, not away, when another call times out."""


class Monitor:
    def __init__(self, platform: Platform, link: Link) -> None:
        self._platform = platform
        self._link = link
        self._doubt = asyncio.Event()
        self._due = asyncio.Event()
        self._time = asyncio.get_running_loop().time
        self._answered_at = -math.inf
        platform.on_attempt = self._observe
        platform.on_reconfigured = self._probe_now

    def _probe_now(self) -> None:
        self._due.set()
        self._doubt.set()

    def _observe(self, error: PlatformError | None) -> None:
        if error is None:
            self._answered_at = self._time()
            if self._link.status == "reconnecting":
                self._link.report("connected")
        elif isinstance(error, Overloaded):
            if self._link.status == "connected":
                self._link.report("connected", f"Overloaded: {error}")
        else:
            if isinstance(error, Unreachable) and not self._is_overload(error):
                self._link.report("reconnecting", str(error))
            self._doubt.set()

    def _is_overload(self, error: PlatformError) -> bool:
        is_busy = isinstance(error, TimedOut | ConnectTimedOut) and self._time() - self._answered_at < _LATELY
        return is_busy or isinstance(error, Overloaded)

    async def run(self) -> None:
        pause = _FIRST_PAUSE
        try:
            while True:
                self._due.clear()
                await self._probe()
                if self._link.status == "connected" and not self._due.is_set():
                    pause = _FIRST_PAUSE
                    self._doubt.clear()
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._doubt.wait(), _LONGEST_PAUSE)
                await set_within(self._due, pause)
                pause = _FIRST_PAUSE if self._due.is_set() else min(2 * pause, _LONGEST_PAUSE)
        finally:
            self._link.report("disconnected")

    async def _probe(self) -> None:
        try:
            reply = await self._platform.read("time", {}, f"probe-{uuid.uuid4()}", retry=False)
        except PlatformError as error:
            if not self._is_overload(error):
                self._link.report(
                    "reconnecting" if isinstance(error, TransportError) else "error", str(error)
                )
        else:
            if reply.success:
                self._link.report("connected")
            else:
                self._link.report("error", "The platform refuses to tell the time. Check the credentials.")
