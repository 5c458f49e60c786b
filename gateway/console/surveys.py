"""What each lockout cannot hold, as last read. However many pages ask, the platform is asked seldom."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from gateway.commands.ports import LedgerUnavailable
from gateway.service import Gateway
from policies.access_views import LockoutDetail
from policies.lockouts import Lockout

PAUSE = 15.0
"""Seconds between two rounds of reads, unless a lockout is new or newly breached."""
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

    def placed(self, detail: LockoutDetail) -> None:
        """Keep a new lockout's answer. Its stops outdate what was read for the others."""
        self._keep(detail)
        if detail.stops:
            self._due_at = 0

    def _keep(self, detail: LockoutDetail) -> None:
        self.by_id[detail.id] = Survey(self._gateway.clock.now(), detail)

    async def renew(self, in_force: Sequence[Lockout]) -> None:
        """Read those that are new or newly breached and, once a round is due, the oldest. `Access` bounds the wait."""
        now = self._gateway.clock.now()
        self.by_id = known = {
            lockout.id: survey
            for lockout in in_force
            if (survey := self.by_id.get(lockout.id)) and len(survey.detail.breaches) >= len(lockout.breaches)
        }
        if self._is_reading:
            return
        wanted = [lockout.id for lockout in in_force if lockout.id not in known]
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
            self._keep(await self._gateway.access.lockout(lockout_id))
