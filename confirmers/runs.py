"""A template's runs: the baseline of an issue, and the search that it is compared with.

No filter takes a template's code, and what a search by name finds is not known. So runs are read by
robot and planned day, and matched here.
"""

import asyncio
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import NamedTuple, Self

from pydantic import BaseModel

from confirmers import reads
from confirmers.protocol import NoEvidence, Site
from policies.records import TERMINATED, WAITING, Execution, Template

IMMEDIATE, TIMED = 1, 2
_MAX_GUESSES = 10_000
_RECENT = 0.3
"""Seconds by which a guessed search may end before the other reads. A run that is made after it passes for new."""


class _Search(NamedTuple):
    """The filters that find a template's runs."""

    today: date
    is_immediate: bool = True
    robot: str | None = None

    def covers(self, other: Self) -> bool:
        return other._replace(robot=self.robot and other.robot) == self

    async def run(self, site: Site) -> dict[str, Execution]:
        window = reads.planned(self.today, ahead=2 if self.is_immediate else reads.FAR_AHEAD)
        return (
            await reads.executions(site, **window, **({"dogCode": self.robot} if self.robot else {}))
        ).whole()

    async def attempt(self, site: Site) -> tuple[dict[str, Execution] | None, float]:
        """Its rows, unless it fails, and the event loop's time at its end."""
        rows = None
        with suppress(NoEvidence):
            rows = await self.run(site)
        return rows, asyncio.get_running_loop().time()


class Before(BaseModel):
    """The template and its runs around today, by the platform's calendar."""

    code: str
    name: str
    plan: int | None
    enabled: str | None
    repeatable: str | None
    joint: bool
    """It has several robots, so one issue may make a run for each."""
    robot: str | None = None
    """Its only robot. How a joint run names its robots is not known, so that is no filter."""
    today: date
    runs: dict[str, str | None] = {}
    """Each run's status."""
    orphans: list[str] = []
    """Runs that named no template."""
    complete: bool = False
    """A run that is not in `runs` is new. Not so in the baselines of release 0.1.0, which searched by name."""

    @classmethod
    async def describe(cls, code: str, site: Site) -> Self:
        """The template alone, without its runs."""
        return cls.of(code, *await asyncio.gather(reads.template(site, code), reads.platform_time(site)))

    @classmethod
    def of(cls, code: str, template: Template | None, now: datetime) -> Self:
        if template is None:
            raise NoEvidence("the template cannot be read")
        robots = (template.dog_code or "").strip()
        return cls(
            code=code,
            name=template.task_name or "",
            plan=template.execute_type,
            enabled=template.is_enable,
            repeatable=template.repeatable,
            joint="," in robots,
            robot=robots if robots and "," not in robots else None,
            today=now.date(),
        )

    @property
    def search(self) -> _Search:
        return _Search(self.today, self.plan == IMMEDIATE, self.robot)

    @property
    def is_live(self) -> bool:
        """Its schedule may make runs by itself. A repeating one need not have its next run waiting."""
        if self.plan == TIMED:
            return WAITING in self.runs.values()
        return any(status != TERMINATED for status in self.runs.values())

    async def runs_now(self, site: Site, *, any_robot: bool = False) -> dict[str, Execution]:
        return self.own(await self.search._replace(robot=None if any_robot else self.robot).run(site))

    def own(self, rows: dict[str, Execution]) -> dict[str, Execution]:
        """Those of `rows` that are the template's."""
        if any(not row.task_code and run not in self.orphans for run, row in rows.items()):
            raise NoEvidence("taskPage has a run that does not name its template")
        return {run: row for run, row in rows.items() if row.task_code == self.code}


class Baselines:
    """Reads an issue's baseline in one round trip, by guessing the search while the template is being read.

    The guess comes from earlier baselines. Its rows count only if the template and the date bear it out.
    """

    def __init__(self) -> None:
        self._searches: dict[str, _Search] = {}
        self._clock: tuple[datetime, float] | None = None
        """The platform's time when it was last read, and the event loop's."""

    async def read(self, code: str, site: Site) -> Before:
        loop, guess = asyncio.get_running_loop(), self._guess(code)
        began, early = loop.time(), guess and asyncio.create_task(guess.attempt(site))
        try:
            template, now = await asyncio.gather(reads.template(site, code), reads.platform_time(site))
            self._clock, before = (now, loop.time()), Before.of(code, template, now)
            if len(self._searches) >= _MAX_GUESSES:
                self._searches.clear()
            self._searches[code], rows = before.search, None
            if early and guess and guess.covers(before.search):
                patience = None if guess == before.search else max(loop.time() - began, _RECENT)
                await asyncio.wait([early], timeout=patience)
                rows, read_at = early.result() if early.done() else (None, began)
                rows = rows if loop.time() - read_at < _RECENT else None
        finally:
            if early:
                early.cancel()
        if rows is None:
            rows = await before.search.run(site)
        before.runs = {run: row.status for run, row in rows.items() if row.task_code == code}
        before.orphans = [run for run, row in rows.items() if not row.task_code]
        before.complete = True
        return before

    def _guess(self, code: str) -> _Search | None:
        if self._clock is None:
            return None
        then, tick = self._clock
        today = (then + timedelta(seconds=asyncio.get_running_loop().time() - tick)).date()
        return self._searches.get(code, _Search(today))._replace(today=today)
