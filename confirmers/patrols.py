"""Whether a robot has been given a run since some moment, which a stop of the gateway's must not halt."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta
from enum import Enum, auto

from confirmers import reads, telemetry
from confirmers.protocol import Site
from policies.entry import Entry


class Run(Enum):
    UNDER_WAY = auto()
    ABOUT_TO_BEGIN = auto()
    """An issue or resume that may be for this robot need not show yet."""


async def run_since(
    site: Site, robot: str, seconds: float, starts: Sequence[Entry], now: float
) -> Run | None:
    """`starts` are the gateway's own issues and resumes of the last `seconds`, for any robot."""
    running, platform_now = await asyncio.gather(telemetry.runs_of(site, robot), reads.platform_time(site))
    since = (platform_now - timedelta(seconds=seconds)).replace(microsecond=0)
    started = {code for entry in starts for code in (*entry.command.codes, entry.result)}
    if any(
        code in started or (reads.moment(row.start_time) or since) >= since for code, row in running.items()
    ):
        return Run.UNDER_WAY
    unseen = [entry.command for entry in starts if not entry.is_quiet(now)]
    issued = dict.fromkeys(command.codes[0] for command in unseen if command.makes)
    resumed = {command.codes[0] for command in unseen if not command.makes}
    templates = await asyncio.gather(*(reads.template(site, code) for code in issued))
    runs = (await reads.find_executions(site, resumed)).values() if resumed else ()
    robots = [*(row.dog_code for row in templates if row), *(row.dog_code for row in runs)]
    return Run.ABOUT_TO_BEGIN if any(telemetry.may_name(codes, robot) for codes in robots) else None
