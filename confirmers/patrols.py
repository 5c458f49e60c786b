"""Whether a robot has been given a run since some moment, which a stop of the gateway's must not halt."""

import asyncio
from collections.abc import Sequence
from datetime import datetime, timedelta

from confirmers import reads, telemetry
from confirmers.protocol import Site
from policies.entry import Entry
from policies.owed_stops import Run
from policies.records import RUNNING


async def run_since(site: Site, robot: str, since: float, starts: Sequence[Entry], now: float) -> Run:
    """`starts` are the gateway's own issues and resumes since then, which may be another robot's.

    It mostly takes one round of reads, because a robot may be walking meanwhile.
    """
    unseen = [entry.command for entry in starts if not entry.is_quiet(now)]
    issued = dict.fromkeys(command.codes[0] for command in unseen if command.makes)
    active, platform_now, templates = await asyncio.gather(
        reads.active(site),
        reads.platform_time(site),
        asyncio.gather(*(reads.template(site, code) for code in issued)),
    )
    own = {code: row for code, row in active.whole().items() if telemetry.may_name(row.dog_code, robot)}
    then = (platform_now - timedelta(seconds=now - since)).replace(microsecond=0)
    started = {code for entry in starts for code in (*entry.command.codes, entry.result)}
    for code, row in own.items():
        if row.status == RUNNING and (code in started or (reads.moment(row.start_time) or then) >= then):
            return Run.UNDER_WAY
    is_resumed = any(command.codes[0] in own for command in unseen)
    coming = [row.task_code for row in templates if row and telemetry.may_name(row.dog_code, robot)]
    awaited = sum(command.codes[0] in coming for command in unseen if command.makes)
    is_issued = awaited > 0 and awaited > await _ended_since(site, robot, coming, then, started)
    return Run.ABOUT_TO_BEGIN if is_resumed or is_issued else Run.NONE


async def _ended_since(
    site: Site, robot: str, templates: list[str | None], then: datetime, own: set[str | None]
) -> int:
    """How many of the robot's runs of these templates have ended: those begun since then, and any of `own`."""
    ended = await reads.ended(site, dogCode=robot, **reads.planned(then.date()))
    runs = ((code, row) for code, row in ended.seen.items() if row.task_code in templates)
    return sum(code in own or (reads.moment(row.start_time) or datetime.min) >= then for code, row in runs)
