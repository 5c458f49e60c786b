"""The platform's robots by code and name, as last read. A lockout on a misspelt robot would hold nothing."""

import asyncio
import contextlib

from confirmers import NoEvidence, Site, standing


class Roster:
    def __init__(self, site: Site) -> None:
        self._site = site
        self.names: dict[str, str] = {}
        """By code."""

    async def read(self, seconds: float) -> bool:
        """Returns whether the platform has listed them in time."""
        with contextlib.suppress(NoEvidence, TimeoutError):
            async with asyncio.timeout(seconds):
                self.names = await standing.robots(self._site)
            return True
        return False
