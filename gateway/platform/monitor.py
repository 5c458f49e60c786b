"""The platform's status: taken from the calls that pass anyway, and from a probe where they leave doubt."""

import asyncio
import contextlib
import uuid

from gateway.platform.client import Platform
from gateway.platform.errors import PlatformError, TransportError, Unreachable
from gateway.status import Link

_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0


class Monitor:
    def __init__(self, platform: Platform, link: Link) -> None:
        self._platform = platform
        self._link = link
        self._doubt = asyncio.Event()
        platform.on_attempt = self._observe

    def _observe(self, error: PlatformError | None) -> None:
        if isinstance(error, Unreachable):
            self._link.report("reconnecting", str(error))
        if error:
            self._doubt.set()
        elif self._link.status == "reconnecting":
            self._link.report("connected")

    async def run(self) -> None:
        pause = _FIRST_PAUSE
        try:
            while True:
                await self._probe()
                if self._link.status == "connected":
                    pause = _FIRST_PAUSE
                    self._doubt.clear()
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._doubt.wait(), _LONGEST_PAUSE)
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
        finally:
            self._link.report("disconnected")

    async def _probe(self) -> None:
        try:
            reply = await self._platform.read("time", {}, f"probe-{uuid.uuid4()}", retry=False)
        except PlatformError as error:
            self._link.report("reconnecting" if isinstance(error, TransportError) else "error", str(error))
        else:
            if reply.success:
                self._link.report("connected")
            else:
                self._link.report("error", "The platform refuses to tell the time. Check the credentials.")
