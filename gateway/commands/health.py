"""Asking the platform for its time: to learn whether it refuses every call, and to count time towards quiet."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from confirmers import CameraStatus, NoEvidence, Refused, Site
from confirmers.settings import ConfirmSettings
from gateway.commands.ledger import Ledger, NoSuchEntry
from gateway.commands.ports import Clock, Lane, LedgerUnavailable
from gateway.tasks import Tasks, done_within, set_within
from policies import follow_ups, quiet
from policies.entry import Change, Entry
from policies.ledger import PlatformState


@dataclass(frozen=True, slots=True)
class _ObservedSite:
    """A site that notes when the platform refuses a confirmer's read."""

    _site: Site
    _platform: PlatformState

    @property
    def settings(self) -> ConfirmSettings:
        return self._site.settings

    async def query(self, operation: str, **fields: Any) -> Any:
        try:
            return await self._site.query(operation, **fields)
        except NoEvidence as error:
            self._platform.is_suspect |= error.status is not None
            raise

    async def camera(self, code: str) -> CameraStatus | None:
        return await self._site.camera(code)


class PlatformHealth:
    def __init__(self, ledger: Ledger, sites: Mapping[Lane, Site], clock: Clock) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._clock = clock
        self._site = sites[Lane.BASELINE]
        self.sites = {lane: _ObservedSite(site, ledger.state.platform) for lane, site in sites.items()}
        self._lost = asyncio.Event()
        self._tasks = Tasks(LedgerUnavailable, NoSuchEntry)
        ledger.listeners.append(self._notice)

    def _notice(self, _: Entry | None, new: Entry, __: Change) -> None:
        if new.is_pending and new.ended_at is not None:
            self._lost.set()

    async def refusal(self, seconds: float) -> Refused | None:
        """Ask for the time. Returns a failure envelope that comes within `seconds`."""
        asking = self._tasks.spawn(self._ask())
        error = asking.result() if await done_within(asking, seconds) else None
        return error if isinstance(error, Refused) else None

    async def _ask(self) -> NoEvidence | None:
        """Why the platform did not tell the time. None if it did."""
        try:
            await self._site.query("time")
        except NoEvidence as error:
            quiet.note_probe(self._state.platform, False, error.status)
            return error
        quiet.note_probe(self._state.platform, True, None)
        return None

    async def run(self) -> None:
        """Probe for as long as some entry is waiting to be quiet. It runs until it is cancelled."""
        while True:
            self._lost.clear()
            at, now = quiet.next_probe_at(self._state), self._clock.now()
            if at is None or at > now:
                quiet.count_probe(self._state, False, now)
                await set_within(self._lost, at and at - now)
                continue
            answered = await self._ask() is None
            for entry in quiet.count_probe(self._state, answered, now := self._clock.now()):
                self._tasks.spawn(self._ledger.change(entry.id, partial(self._on_quiet, now)))
            await asyncio.sleep(quiet.probe_pause(self._state.timing))

    def _on_quiet(self, now: float, entry: Entry) -> Change | None:
        return follow_ups.at_quiet(self._state, entry, quiet.on_quiet(entry, now), now)

    async def close(self) -> None:
        await self._tasks.close()
