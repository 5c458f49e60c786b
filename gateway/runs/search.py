"""Finding runs by their codes, for which the platform has no call."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date

from confirmers import NoEvidence, Refused, reads
from confirmers.protocol import Incomplete
from gateway.clock import Clock
from gateway.commands.ports import LedgerUnavailable
from gateway.platform.errors import PlatformError
from gateway.runs.site import CallersSite
from gateway.store.database import Database
from gateway.store.results import read_statuses
from policies.entry import Entry
from policies.records import Execution, Page, PointResult
from policies.run_views import RunView
from policies.runs import FINAL, Traces, unlisted, view_of
from policies.timing import Timing
from policies.views import moment

Found = RunView | Exception
FAILURES = (PlatformError, NoEvidence, LedgerUnavailable)
Makers = Callable[[Collection[str]], Awaitable[list[Entry]]]

_REMEMBERED = 10_000
_FURTHER_SEARCHES = 5
"""In one round, by day or by results. So codes that lead nowhere cannot hold up those that are listed."""
_AT_ONCE = 500
"""Codes in one of the ledger's statements."""
_NOTHING: reads.Scan[Execution] = reads.Scan({}, None)


@dataclass(slots=True)
class _Sighting:
    run: RunView
    at: float
    status_since: float
    absent_since: float | None = None


class _Later(Exception):
    """This round has made all the searches that it may."""


class _Further:
    """One round's searches for runs that are neither live nor recent."""

    def __init__(self, site: CallersSite) -> None:
        self._site = site
        self._left = _FURTHER_SEARCHES
        self._days: dict[date, reads.Scan[Execution]] = {}

    def _spend(self) -> None:
        if not self._left:
            raise _Later
        self._left -= 1

    async def scan_for(self, code: str, traces: Traces) -> reads.Scan[Execution]:
        """The runs around the day for which it was planned. The day of its issue is only a guess at that."""
        known = traces.seen or traces.message
        if known and (day := _day(known.plan_start_time, known.start_time)):
            return await self._around(day)
        guess = await self._around(moment(traces.heard_at).date()) if traces.heard_at else _NOTHING
        if code not in guess.seen and (day := await self._day_of_results(code)):
            return await self._around(day)
        return guess

    async def _day_of_results(self, code: str) -> date | None:
        self._spend()
        operation = "taskPointResultPage"
        try:
            data = await self._site.query(operation, taskExecuteCode=code, pageNo=1, pageSize=1)
        except Refused:  # The lists have just been answered, so it is the code that it refuses.
            return None
        rows = reads.parse(Page[PointResult], data or {}, operation).records or ()
        return _day(*(row.patrol_time for row in rows))

    async def _around(self, day: date) -> reads.Scan[Execution]:
        if day not in self._days:
            self._spend()
            self._days[day] = await reads.executions(self._site, **reads.planned(day))
        return self._days[day]


def _day(*times: str | None) -> date | None:
    """Of the first that is a time. A placeholder such as year 1 is none."""
    return next((at.date() for at in map(reads.moment, times) if at and 2000 < at.year < 9999), None)


class Search:
    """Looks for any number of runs in one round of reads, and remembers those that it has seen."""

    def __init__(
        self, site: CallersSite, database: Database, makers: Makers, clock: Clock, timing: Timing
    ) -> None:
        self.site = site
        self._database = database
        self._makers = makers
        self._clock = clock
        self._lag = timing.reply_timeout + timing.settle
        self._seen: dict[str, _Sighting] = {}

    def last_seen(self, code: str) -> RunView | None:
        return self._seen[code].run if code in self._seen else None

    def final(self, code: str) -> RunView | None:
        """The run, if it has been seen to finish or be terminated."""
        run = self.last_seen(code)
        return run if run and run.status in FINAL else None

    def is_over_for(self, code: str, seconds: float, now: float) -> bool:
        """Whether the run was first seen to be over more than `seconds` before `now`."""
        return self.final(code) is not None and now > self._seen[code].status_since + seconds

    async def round(self, codes: Sequence[str], tell: Callable[[str, Found], None]) -> None:
        """`tell` of each run as soon as it is known. The last `codes` may have to wait for another round."""
        live, flaw = {code for code in codes if not self.final(code)}, None
        if live:
            listed = await reads.search_executions(self.site, live)
            flaw = listed.flaw
            for code, row in listed.seen.items():
                tell(code, self._note(view_of(code, row)))
            codes = [code for code in codes if code not in listed.seen]
        further = _Further(self.site)
        for start in range(0, len(codes), _AT_ONCE):
            for code, traces in (await self._traces(codes[start : start + _AT_ONCE])).items():
                try:
                    tell(code, await self._look_further(code, traces, further, flaw))
                except _Later:
                    if run := self.final(code):
                        tell(code, run)
                except FAILURES as error:
                    tell(code, error)

    async def _traces(self, codes: Sequence[str]) -> dict[str, Traces]:
        """The ledger is asked only about those that need it, so a run that has ended is found without it."""
        unsure = [code for code in codes if not self.final(code)]
        messages = await read_statuses(self._database, unsure) if unsure else {}
        issues = await self._makers([f"execution:{code}" for code in unsure]) if unsure else []
        makers, traces = {entry.result: entry for entry in issues}, {}
        for code in codes:
            maker, (message, stored_at) = makers.get(code), messages.get(code, (None, None))
            heard_at = max(filter(None, (maker and maker.created_at, stored_at)), default=None)
            template = maker.command.codes[0] if maker else None
            seen_at = self._seen[code].at if code in self._seen else 0
            traces[code] = Traces(self.last_seen(code), seen_at, message, template, heard_at)
        return traces

    async def _look_further(self, code: str, traces: Traces, further: _Further, flaw: str | None) -> Found:
        now = self._clock.now()
        if traces.is_new(now, self._lag):
            return unlisted(code, traces, now, is_new=True, absent_for=0)
        listed = await further.scan_for(code, traces)
        if code in listed.seen:
            return self._note(view_of(code, listed.seen[code]))
        if flaw := flaw or listed.flaw:  # Its absence proves nothing.
            return self.final(code) or Incomplete(flaw)
        since = now
        if sighting := self._seen.get(code):
            since = sighting.absent_since = sighting.absent_since or now
        return unlisted(code, traces, now, is_new=False, absent_for=now - since)

    def _note(self, run: RunView) -> RunView:
        now, last = self._clock.now(), self._seen.pop(run.code, None)
        since = last.status_since if last and last.run.status is run.status else now
        self._seen[run.code] = _Sighting(run, now, since)
        if len(self._seen) > _REMEMBERED:
            del self._seen[next(iter(self._seen))]
        return run
