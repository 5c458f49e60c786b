"""The platform itself: credentials, clock, latency, scans and page order."""

import statistics
import time
from collections.abc import Awaitable
from datetime import UTC, date, datetime
from typing import Any

from confirmers import NoEvidence, Site, reads
from gateway.check.report import Result, Status
from gateway.platform.client import Platform
from gateway.platform.errors import HttpError, PlatformError, TransportError
from policies.records import Execution, Page
from policies.timing import BASELINE_SHARE, JOYSTICK_BASELINE, Timing

_ZONE_STEP = 15 * 60
_MAX_OFFSET = 5
_PINGS = 5
_ROWS_FOR_AN_ORDER = 5

_FIX_LOGIN = "Check platform.access_token, or app_key and secret_key. A signature also needs a right clock."
_FIX_URL = "Check platform.url, with its port and its context path (often /web)."


async def credentials(platform: Platform) -> Result:
    try:
        reply = await platform.read("time", {}, "check")
    except TransportError as error:
        fix = "Check platform.url, and that this machine can reach it."
        return Result(check="connection", status=Status.FAIL, found=str(error), fix=fix)
    except PlatformError as error:
        if isinstance(error, HttpError) and error.suggests_credentials:
            return Result(check="credentials", status=Status.FAIL, found=str(error), fix=_FIX_LOGIN)
        return Result(check="connection", status=Status.FAIL, found=str(error), fix=_FIX_URL)
    if not reply.success:
        found = "The platform refuses to tell the time."
        return Result(check="credentials", status=Status.FAIL, found=found, fix=_FIX_LOGIN)
    return Result(check="credentials", status=Status.OK, found="Accepted.")


async def clock(site: Site) -> Result:
    """How far the platform's clock is out. It names no zone, so the nearest quarter of an hour is taken."""
    sent = time.time()
    local = await reads.platform_time(site)
    ahead = local.replace(tzinfo=UTC).timestamp() - (sent + time.time()) / 2
    zone = round(ahead / _ZONE_STEP) * _ZONE_STEP
    hours, minutes = divmod(abs(zone) // 60, 60)
    offset = round(ahead - zone, 1) + 0
    right = abs(offset) <= _MAX_OFFSET and hours <= 14
    return Result(
        check="clock",
        status=Status.OK if right else Status.WARN,
        found=f"UTC{'-' if zone < 0 else '+'}{hours:02}:{minutes:02}, {offset:+} s from this machine.",
        fix=None if right else "Synchronise both clocks with NTP. The platform may refuse a stale signature.",
        data={"zoneMinutes": zone // 60, "offsetSeconds": offset},
    )


async def latency(site: Site) -> Result:
    times = [(await _timed(site.query("time")))[1] for _ in range(_PINGS)]
    median = statistics.median(times)
    quick = median < JOYSTICK_BASELINE
    return Result(
        check="latency",
        status=Status.OK if quick else Status.WARN,
        found=f"Median {median * 1000:.0f} ms, slowest {max(times) * 1000:.0f} ms of {_PINGS} calls.",
        fix=None
        if quick
        else "Run the gateway nearer the platform: manual moves get no baseline this slowly.",
        data={"medianSeconds": round(median, 4), "slowestSeconds": round(max(times), 4)},
    )


async def task_scan(site: Site, timing: Timing) -> Result:
    window = reads.planned((await reads.platform_time(site)).date())
    scan, seconds = await _timed(reads.executions(site, **window))
    result = _scan_result("task scan", "runs planned around today", scan, seconds, timing)
    first, last = map(date.fromisoformat, window.values())
    days = [reads.moment(row.plan_start_time) for row in scan.seen.values()]
    if any(day and not first <= day.date() <= last for day in days):
        result.status, result.found = Status.WARN, f"{result.found} The date filter is ignored."
        result.fix = "Ask the vendor about patrolStartTime: without it, scans grow with the history."
    return result


async def template_scan(site: Site, timing: Timing) -> Result:
    scan, seconds = await _timed(reads.templates(site))
    return _scan_result("template scan", "templates", scan, seconds, timing)


def _scan_result(check: str, rows: str, scan: reads.Scan[Any], seconds: float, timing: Timing) -> Result:
    result = Result(
        check=check,
        status=Status.OK,
        found=f"{len(scan.seen)} {rows} in {seconds:.2f} s.",
        data={"rows": len(scan.seen), "seconds": round(seconds, 3), "complete": not scan.flaw},
    )
    if scan.flaw:
        result.status, result.found = Status.WARN, f"Incomplete: {scan.flaw}."
        result.fix = "Run the check again. If it stays so, commands that need this list go to a person."
    elif seconds > timing.wait * BASELINE_SHARE:
        result.status = Status.WARN
        result.fix = f"Raise commands.wait above {seconds / BASELINE_SHARE:.1f}, so that a baseline has time."
    return result


async def page_order(site: Site) -> Result:
    async def first_page() -> Page[Execution]:
        data = await site.query("taskPage", showUnExecuted=True, pageSize=reads.PAGE_SIZE)
        return reads.parse(Page[Execution], data, "taskPage")

    first, second = await first_page(), await first_page()
    if first.total != second.total:  # A run was added in between.
        first, second = second, await first_page()
    if first.total != second.total:
        raise NoEvidence("the task list kept changing")
    rows = first.records or []
    times = [reads.moment(row.plan_start_time) or datetime.min for row in rows]
    if [row.task_execute_code for row in rows] != [row.task_execute_code for row in second.records or ()]:
        order = "unstable"
    elif len(rows) < _ROWS_FOR_AN_ORDER or len(set(times)) < 2:
        order = "too few runs to tell"
    else:
        order = {True: "oldest first", False: "stable"}[times == sorted(times)]
        order = "newest first" if times == sorted(times, reverse=True) else order
    unstable = order == "unstable"
    return Result(
        check="page order",
        status=Status.WARN if unstable else Status.OK,
        found=f"{order.capitalize()}; {first.total} runs in all.",
        fix="Ask the vendor for a fixed order: a list of over 100 rows cannot be read whole."
        if unstable
        else None,
        data={"order": order, "runs": first.total},
    )


async def _timed(call: Awaitable[Any]) -> tuple[Any, float]:
    started = time.monotonic()
    return await call, time.monotonic() - started
