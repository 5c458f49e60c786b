"""What each lockout cannot hold, as last read. However many pages ask, the platform is asked seldom."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from gateway.commands.ports import LedgerUnavailable
from gateway.service import Gateway
from policies.access_views import LockoutDetail

PAUSE = 15.0
"""Seconds between two rounds of reads, unless a lockout is new."""
_AT_ONCE = 10


class Survey(NamedTuple):
    at: float
    detail: LockoutDetail


class Surveys:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self.by_id: dict[str, Survey] = {}
        self._due_at = 0.0
        self._is_reading = False

    def keep(self, detail: LockoutDetail) -> None:
        self.by_id[detail.id] = Survey(self._gateway.clock.now(), detail)

    async def renew(self, in_force: Sequence[str]) -> None:
        """Read those that are new or, once a round is due, the oldest. `Access` bounds the wait."""
        now = self._gateway.clock.now()
        self.by_id = known = {id_: self.by_id[id_] for id_ in in_force if id_ in self.by_id}
        if self._is_reading:
            return
        wanted = [id_ for id_ in in_force if id_ not in known]
        if now >= self._due_at:
            self._due_at = now + PAUSE
            wanted += sorted(known, key=lambda id_: known[id_].at)
        self._is_reading = True
        try:
            await asyncio.gather(*map(self._read, wanted[:_AT_ONCE]))
        finally:
            self._is_reading = False

    async def _read(self, lockout_id: str) -> None:
        with suppress(LedgerUnavailable):  # The header says so.
            self.keep(await self._gateway.access.lockout(lockout_id))
