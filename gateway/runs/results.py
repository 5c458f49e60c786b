"""A run's results: those that the platform lists, merged with those that the broker gave."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import orjson

from confirmers import reads
from gateway.clock import Clock
from gateway.platform.errors import TransportError
from gateway.platform.sharing import SharedReads
from gateway.runs.listing import list_results
from gateway.runs.poll import INTERVAL, RunPoll
from gateway.runs.search import FAILURES
from gateway.runs.site import CallersSite
from gateway.store.database import Database
from gateway.store.results import read_results, read_statuses
from gateway.tasks import done_within, map_in_slices
from gateway.telemetry import Metrics
from policies.merging import adds_nothing, combined
from policies.messages import TaskResult, TaskStatus
from policies.problems import Problem
from policies.run_views import RunView
from policies.runs import FINAL, awaits_results, latest_status, word_for
from policies.timing import Timing
from policies.views import moment

_KEPT, _KEPT_FOR = 8, 30
"""Listings that have a next page, and the seconds for which each serves those pages."""
_LONGEST_HOLD = 1.0
_RESULTS_A_BEAT = 500
"""A longer listing is read again less often."""


@dataclass(frozen=True, slots=True)
class _Listing:
    """What the platform has of a run, as far as it could be read."""

    began_at: float
    run: RunView | None = None
    results: dict[str, TaskResult] = field(default_factory=dict)
    is_settled: bool = False
    failure: Exception | None = None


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
        self._shared = SharedReads[_Listing](_LONGEST_HOLD, metrics.reads_saved.labels("callers"))
        self._kept: dict[str, _Listing] = {}

    async def page(
        self, code: str, after: str | None, limit: int, seconds: float, interrupted: asyncio.Future[None]
    ) -> bytes:
        """A `ResultPage`, after waiting up to `seconds` for the results to be settled."""
        if not (listing := self._kept.get(code) if after else None):
            listing = await self._once_settled(code, seconds, interrupted)
        status, rows = await read_results(self._database, code, after, limit + 1)
        if listing.failure and not rows:  # An empty page would read as "nothing was found".
            raise listing.failure.with_traceback(None)
        stored = {row.point: row.data for row in rows}
        points = sorted(stored.keys() | {point for point in listing.results if point > (after or "")})
        if len(points) > limit and not listing.failure:
            self._keep(code, listing)
        message = TaskStatus.model_validate_json(status) if status else None
        task = latest_status(listing.run, message, moment(listing.began_at))
        page = {
            "task": task and orjson.Fragment(task.model_dump_json()),
            "items": await map_in_slices(partial(_item, stored, listing.results), points[:limit]),
            "nextCursor": points[limit - 1] if len(points) > limit else None,
            "incomplete": listing.failure is not None,
            "settled": listing.is_settled,
        }
        return orjson.dumps(page)

    async def _once_settled(self, code: str, seconds: float, interrupted: asyncio.Future[None]) -> _Listing:
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        if seconds > 0:
            with suppress(Problem, *FAILURES):  # The listing tells what matters of that.
                await self._runs.wait(code, seconds, interrupted)
        while True:
            listing = await self._shared.get(("results", code), partial(self._list, code))
            if listing.is_settled or listing.run is None or clock() >= deadline:
                return listing
            beat = INTERVAL * (1 + len(listing.results) // _RESULTS_A_BEAT)
            due = (clock() // beat + 1) * beat  # All who wait ask together, and so share a read.
            if await done_within(interrupted, min(due, deadline) - clock()):
                return listing

    async def _list(self, code: str, _held: float) -> _Listing:
        """The run is read first, so the results are no older than its status. Once it is over it needs no read."""
        began_at = self._clock.now()
        try:
            message, stored_at = (await read_statuses(self._database, [code])).get(code, (None, began_at))
            is_over = message is not None and word_for(message.status) in FINAL
            is_long_over = is_over and began_at > stored_at + self._settle
            run = self._runs.search.final(code) or (None if is_long_over else await self._run(code))
            results = await list_results(self._site, code, moment(began_at))
            is_settled = is_long_over or (run is not None and await self._is_settled(run, results, began_at))
            return _Listing(began_at, run, results, is_settled)
        except FAILURES as error:
            return _Listing(began_at, failure=error)

    async def _run(self, code: str) -> RunView | None:
        """The platform may give the results of a run that it does not list."""
        try:
            return await self._runs.look(code)
        except TransportError:
            raise
        except (Problem, *FAILURES):
            return None

    async def _is_settled(self, run: RunView, results: dict[str, TaskResult], began_at: float) -> bool:
        """Some points are never analysed, so what is lacking is awaited only for `settle` after the run's end."""
        if not awaits_results(run, results.values()):
            return run.ended
        if self._runs.search.is_over_for(run.code, self._settle, began_at):
            return True
        end = reads.moment(run.end_time)
        return (
            end is not None and (await reads.platform_time(self._site) - end).total_seconds() > self._settle
        )

    def _keep(self, code: str, listing: _Listing) -> None:
        """The next pages are cut from it, or each would have all of the platform's pages read again."""
        if code in self._kept and self._kept[code].began_at >= listing.began_at:
            return
        self._kept[code] = listing
        asyncio.get_running_loop().call_later(_KEPT_FOR, self._forget, code, listing.began_at)
        if len(self._kept) > _KEPT:
            del self._kept[next(iter(self._kept))]

    def _forget(self, code: str, began_at: float) -> None:
        if code in self._kept and self._kept[code].began_at == began_at:
            del self._kept[code]

    async def close(self) -> None:
        await self._shared.close()


def _item(stored: dict[str, str], listed: dict[str, TaskResult], point: str) -> orjson.Fragment:
    if point not in listed:
        return orjson.Fragment(stored[point])
    result = listed[point]
    if known := stored.get(point):
        if adds_nothing(orjson.loads(known), result.model_dump()):
            return orjson.Fragment(known)
        result = combined(TaskResult.model_validate_json(known), result)
    return orjson.Fragment(result.model_dump_json())
