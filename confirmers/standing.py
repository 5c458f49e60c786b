"""What the platform will do by itself, whatever the gateway refuses: its runs and its plans."""

import asyncio
from datetime import datetime

from confirmers import reads
from confirmers.protocol import Site
from confirmers.runs import IMMEDIATE, TIMED
from policies.elapsed import DAY
from policies.lockouts import SeenRun
from policies.records import PAUSED, RUNNING, WAITING, Execution, Template
from policies.robots import split_codes

_STATUSES = {WAITING: "queued", RUNNING: "running", PAUSED: "paused"}
_PROMPT = 1.0


async def runs(
    site: Site, now: float, *, queued: bool = False, ended_since: float | None = None
) -> list[SeenRun]:
    """The runs under way, and on request those that wait or have ended. `now` is the ledger's time."""
    began = (clock := asyncio.get_running_loop().time)()
    active, platform_now = await asyncio.gather(reads.active(site), reads.platform_time(site))
    if (took := clock() - began) > _PROMPT:  # A time that was told so late would date every run too early.
        now, platform_now = now + took, await reads.platform_time(site)
    rows: dict[str, Execution] = {}
    if queued:
        rows |= (await reads.executions(site, status=WAITING, **reads.planned(platform_now.date()))).seen
    if ended_since is not None:
        days = reads.planned(platform_now.date(), back=1 + int((now - ended_since) / DAY))
        rows |= (await reads.ended(site, **days)).seen
    return [_seen(code, row, platform_now, now) for code, row in (rows | active.whole()).items()]


def _seen(code: str, row: Execution, platform_now: datetime, now: float) -> SeenRun:
    began = reads.moment(row.start_time)
    rounding = 0 if platform_now.microsecond else 1
    began_at = now - (platform_now - began).total_seconds() - rounding if began else None
    status = _STATUSES.get(row.status or "", "ended")
    return SeenRun(code, row.task_name, split_codes(row.dog_code) or None, status, began_at)


async def plans(site: Site) -> list[Template]:
    """The templates that the platform may start at a time of its own."""
    templates, platform_now = await asyncio.gather(reads.templates(site), reads.platform_time(site))

    def is_spent(row: Template) -> bool:
        return (
            row.execute_type == TIMED and (reads.moment(row.fixed_start_time) or datetime.max) < platform_now
        )

    enabled = (row for row in templates.whole().values() if row.is_enable not in ("0", "false"))
    return [row for row in enabled if row.execute_type != IMMEDIATE and not is_spent(row)]


async def robots(site: Site) -> dict[str, str]:
    """Their names by code."""
    listed = await reads.robots(site)
    return {code: row.dog_name or code for code, row in listed.whole().items()}
