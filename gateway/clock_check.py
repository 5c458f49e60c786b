"""Starting the ledger's clock from a machine's that may be years out, and saying what is seen of that."""

import asyncio
import itertools
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC
from pathlib import Path

import structlog

from confirmers import NoEvidence, Site, reads
from gateway.clock import Clock
from gateway.store.files import replace_file
from policies import elapsed
from policies.views import moment

log = structlog.get_logger()

_WORTH_SAYING = 3600
_PATIENCE = 3.0
_PAUSE, _TURNS_TO_SAVE = 10.0, 60


class ClockCheck:
    """Compares the machine's clock with the ledger's, kept in a file since it is needed before the database."""

    def __init__(self, clock: Clock, file: Path) -> None:
        self._clock = clock
        self._file = file

    async def start(self, platform: Site, ledger: Path | None) -> None:
        """Go on from when the gateway last ran, if the machine's clock is far ahead and the platform's is not."""
        last_ran_at = await asyncio.to_thread(self._last_ran_at, ledger)
        if elapsed.needs_witness(self._clock.wall(), last_ran_at) and not await self._is_borne_out(platform):
            self._clock.start_at(last_ran_at)

    def _last_ran_at(self, ledger: Path | None) -> float:
        with suppress(OSError, ValueError):
            return float(self._file.read_text())
        return ledger.stat().st_mtime if ledger else self._clock.wall()

    async def _is_borne_out(self, platform: Site) -> bool:
        with suppress(NoEvidence, TimeoutError):
            told = await asyncio.wait_for(reads.platform_time(platform), _PATIENCE)
            return elapsed.bears_out(self._clock.wall(), told.replace(tzinfo=UTC).timestamp())
        return False

    @property
    def offset(self) -> float:
        """How far the machine's clock is ahead of the ledger's."""
        return self._clock.wall() - self._clock.now()

    @property
    def warning(self) -> str | None:
        if abs(self.offset) < _WORTH_SAYING:
            return None
        machine, ledger = (f"{moment(at):%Y-%m-%dT%H:%MZ}" for at in (self._clock.wall(), self._clock.now()))
        return f"this machine's clock says {machine}, and the ledger's says {ledger}"

    async def run(self, platform: Site, is_unused: Callable[[], bool]) -> None:
        """A clock that was held back may still catch up while it `is_unused`: while nothing is timed by it."""
        for turn in itertools.count():
            if (
                self.offset > elapsed.LONGEST_BELIEVED
                and is_unused()
                and await self._is_borne_out(platform)
                and is_unused()
            ):
                self._clock.catch_up(self._clock.wall())
            if turn % _TURNS_TO_SAVE == 0:
                if warning := self.warning:
                    log.warning("the clock is in doubt, and entries are kept", detail=warning)
                # The copy of the tokens reports a state folder that cannot be written.
                with suppress(OSError):
                    await asyncio.to_thread(replace_file, self._file, str(self._clock.now()).encode())
            await asyncio.sleep(_PAUSE)
