"""A template's runs: the baseline of an issue, and the search that it is compared with.

No filter takes a template's code, and what a search by name finds is not known. So runs are read by
robot and planned day, and matched here.
"""

import asyncio
from datetime import date
from typing import Self

from pydantic import BaseModel

from confirmers import reads
from confirmers.protocol import NoEvidence, Site
from confirmers.reads import TERMINATED, WAITING
from policies.records import Execution

IMMEDIATE, TIMED = 1, 2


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
        template, now = await asyncio.gather(reads.template(site, code), reads.platform_time(site))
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

    @classmethod
    async def read(cls, code: str, site: Site) -> Self:
        before = await cls.describe(code, site)
        rows = await before._search(site, before.robot)
        before.runs = {run: row.status for run, row in rows.items() if row.task_code == code}
        before.orphans = [run for run, row in rows.items() if not row.task_code]
        before.complete = True
        return before

    @property
    def is_live(self) -> bool:
        """Its schedule may make runs by itself. A repeating one need not have its next run waiting."""
        if self.plan == TIMED:
            return WAITING in self.runs.values()
        return any(status != TERMINATED for status in self.runs.values())

    async def runs_now(self, site: Site, *, any_robot: bool = False) -> dict[str, Execution]:
        return self.own(await self._search(site, None if any_robot else self.robot))

    def own(self, rows: dict[str, Execution]) -> dict[str, Execution]:
        """Those of `rows` that are the template's."""
        if any(not row.task_code and run not in self.orphans for run, row in rows.items()):
            raise NoEvidence("taskPage has a run that does not name its template")
        return {run: row for run, row in rows.items() if row.task_code == self.code}

    async def _search(self, site: Site, robot: str | None) -> dict[str, Execution]:
        window = reads.planned(self.today, ahead=2 if self.plan == IMMEDIATE else reads.FAR_AHEAD)
        return (await reads.executions(site, **window, **({"dogCode": robot} if robot else {}))).whole()
