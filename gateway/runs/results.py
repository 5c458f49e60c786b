"""A run's results: those that the platform lists, merged with those that the broker gave."""

import asyncio
import math
from dataclasses import dataclass
from functools import partial

import orjson

from confirmers import NoEvidence, reads
from confirmers.protocol import Incomplete
from gateway.clock import Clock
from gateway.platform.errors import PlatformError
from gateway.platform.sharing import SharedReads
from gateway.runs.listing import list_results
from gateway.runs.poll import INTERVAL, RunPoll
from gateway.runs.site import CallersSite
from gateway.store.database import Database
from gateway.store.results import read_results
from gateway.tasks import done_within, map_in_slices
from gateway.telemetry import Metrics
from policies.merging import combined
from policies.messages import TaskResult, TaskStatus
from policies.problems import Problem
from policies.run_views import RunView
from policies.runs import awaits_results, latest_status
from policies.timing import Timing
from policies.views import moment

_KEPT, _KEPT_FOR = 8, 60
"""Listings that have a next page, and the seconds for which each serves those pages."""
_LONGEST_HOLD = 1.0


@dataclass(frozen=True, slots=True)
class _Listing:
    began_at: float
    run: RunView | None
    results: dict[str, TaskResult]
    is_settled: bool


class Results:
    def __init__(
        self,
        site: CallersSite,
        runs: RunPoll,
        database: Database,
        clock: Clock,
        timing: Timing,
        metrics: Metrics,
    ) -> None:
        self._site = site
        self._runs = runs
        self._database = database
        self._clock = clock
        self._settle = timing.settle
        self._shared = SharedReads[_Listing | Exception](_LONGEST_HOLD, metrics.reads_saved.labels("callers"))
        self._kept: dict[str, _Listing] = {}

    async def page(
        self, code: str, after: str | None, limit: int, seconds: float, interrupted: asyncio.Future[None]
    ) -> bytes:
        """A `ResultPage`, after waiting up to `seconds` for the results to be settled."""
        listing: _Listing | Exception | None = self._kept.get(code) if after else None
        if not isinstance(listing, _Listing) or self._clock.now() > listing.began_at + _KEPT_FOR:
            listing = await self._once_settled(code, seconds, interrupted)
        status, rows = await read_results(self._database, code, after, limit + 1)
        if isinstance(listing, Exception):
            if not rows:  # It would read as "nothing was found".
                raise listing.with_traceback(None)
            listing, incomplete = _Listing(0, None, {}, False), True
        else:
            incomplete = False
        stored = {row.point: row.data for row in rows}
        points = sorted(stored.keys() | {point for point in listing.results if point > (after or "")})
        if len(points) > limit and not incomplete:
            self._keep(code, listing)
        items = await map_in_slices(partial(_item, stored, listing.results), points[:limit])
        message = TaskStatus.model_validate_json(status) if status else None
        task = latest_status(listing.run, message, moment(listing.began_at))
        page = {
            "task": task and orjson.Fragment(task.model_dump_json()),
            "items": items,
            "nextCursor": points[limit - 1] if len(points) > limit else None,
            "incomplete": incomplete,
            "settled": listing.is_settled,
        }
        return orjson.dumps(page)

    async def _once_settled(
        self, code: str, seconds: float, interrupted: asyncio.Future[None]
    ) -> _Listing | Exception:
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        if seconds > 0:
            try:
                await self._runs.wait(code, seconds, interrupted)
            except (Problem, Incomplete):
                deadline = 0
            except (PlatformError, NoEvidence) as error:
                return error
        while True:
            listing = await self._shared.get(("results", code), partial(self._list, code))
            if (isinstance(listing, _Listing) and listing.is_settled) or clock() >= deadline:
                return listing
            beat = (math.floor(clock() / INTERVAL) + 1) * INTERVAL  # All who wait ask together, and so share.
            if await done_within(interrupted, min(beat, deadline) - clock()):
                return listing

    async def _list(self, code: str, _held: float) -> _Listing | Exception:
        """The run is read first, so the results are no older than its status."""
        began_at = self._clock.now()
        try:
            try:
                run = await self._runs.look(code)
            except (Problem, NoEvidence):  # The platform may have the results of a run that it does not list.
                run = None
            results = await list_results(self._site, code, moment(began_at))
            return _Listing(began_at, run, results, run is not None and await self._is_settled(run, results))
        except (PlatformError, NoEvidence) as error:
            return error

    async def _is_settled(self, run: RunView, results: dict[str, TaskResult]) -> bool:
        """Some points are never analysed, so what is lacking is awaited only for `settle` after the run's end."""
        if not awaits_results(run, results.values()) or not (end := reads.moment(run.end_time)):
            return run.ended
        return (await reads.platform_time(self._site) - end).total_seconds() > self._settle

    def _keep(self, code: str, listing: _Listing) -> None:
        """The next pages are cut from it, or each would have all of the platform's pages read again."""
        self._kept[code] = max(self._kept.pop(code, listing), listing, key=lambda each: each.began_at)
        if len(self._kept) > _KEPT:
            del self._kept[next(iter(self._kept))]

    async def close(self) -> None:
        await self._shared.close()


def _item(stored: dict[str, str], listed: dict[str, TaskResult], point: str) -> orjson.Fragment:
    if point not in listed:
        return orjson.Fragment(stored[point])
    result = listed[point]
    if point in stored:
        result = combined(TaskResult.model_validate_json(stored[point]), result)
    return orjson.Fragment(result.model_dump_json())
