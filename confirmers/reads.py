"""Typed reads of the platform, and scans of its pages that know whether they are complete."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from confirmers.protocol import Disturbed, Incomplete, NoEvidence, Refused, Site
from policies.records import (
    FINISHED,
    PAUSED,
    RUNNING,
    TERMINATED,
    WAITING,
    Execution,
    Page,
    Record,
    Robot,
    Stream,
    Template,
)

R = TypeVar("R", bound=Record)
T = TypeVar("T")

PAGE_SIZE = 100
MAX_PAGES = 50
"""A longer list is not read past its first page, and counts as incomplete."""
_PAUSES = (0, 0.05, 0.2)
"""Seconds before each new read of a list that grew or shrank between its pages. Changes come in bursts."""

FAR_AHEAD = 3650
"""Days. How far ahead the platform creates a plan's runs is not known."""
_EXECUTIONS, _TEMPLATES = Page[Execution], Page[Template]


@dataclass(frozen=True, slots=True)
class Scan(Generic[R]):
    seen: dict[str, R]
    """By code. A row that was seen is evidence even when others were missed."""
    flaw: str | None
    is_steady: bool = True
    """Its pages gave the same total."""

    def whole(self) -> dict[str, R]:
        """Every row, for a conclusion that rests on what is absent."""
        if self.flaw:
            raise (Incomplete if self.is_steady else Disturbed)(self.flaw)
        return self.seen


def parse(model: type[R], data: Any, operation: str) -> R:
    try:
        return model.model_validate(data)
    except ValidationError:
        raise NoEvidence(f"{operation} gave an answer of an unexpected shape") from None


def moment(text: object) -> datetime | None:
    """One of the platform's times. They carry no zone, so compare them only with each other."""
    try:
        return datetime.fromisoformat(str(text).strip()).replace(tzinfo=None)
    except ValueError:
        return None


def number(text: str | None) -> float | None:
    try:
        value = float(text or "")
    except ValueError:
        return None
    return value if math.isfinite(value) else None


async def within(seconds: float, reading: Awaitable[T], otherwise: T) -> T:
    """What `reading` gives, or `otherwise` if it gives no evidence in that time."""
    try:
        async with asyncio.timeout(seconds):
            return await reading
    except (NoEvidence, TimeoutError):
        return otherwise


async def platform_time(site: Site) -> datetime:
    if now := moment(await site.query("time")):
        return now
    raise NoEvidence("the platform's time cannot be read")


async def scan(
    site: Site, operation: str, page: type[Page[R]], code: Callable[[R], str | None], **filters: Any
) -> Scan[R]:
    """Read every page. Their order is not known, so rows can move between pages while they are read."""

    async def read(page_no: int) -> "Page[R]":  # Unquoted, pydantic would look it up for each scan.
        data = await site.query(operation, pageNo=page_no, pageSize=PAGE_SIZE, **filters)
        return parse(page, data, operation)

    for pause in (*_PAUSES, None):
        pages = [await read(1)]
        total = pages[0].total
        count = math.ceil((total or 0) / (len(pages[0].records or ()) or PAGE_SIZE))
        if count <= MAX_PAGES:
            pages += await asyncio.gather(*map(read, range(2, count + 1)))
        if (steady := all(each.total == total for each in pages)) or pause is None:
            break
        await asyncio.sleep(pause)
    seen = {key: row for each in pages for row in each.records or () if (key := code(row))}
    if total is None:
        return Scan(seen, f"{operation} did not give its total")
    if count > MAX_PAGES:
        return Scan(seen, f"{operation} has {total} matching rows, too many to read")
    if len(seen) != total or not steady:
        flaw = f"{operation} changed while it was read: {len(seen)} of {total} rows were seen"
        return Scan(seen, flaw, steady)
    return Scan(seen, None)


async def executions(site: Site, **filters: Any) -> Scan[Execution]:
    """The runs that match, queued ones too: those are hidden by default, and a hidden run gets sent twice."""
    return await scan(
        site, "taskPage", _EXECUTIONS, lambda row: row.task_execute_code, showUnExecuted=True, **filters
    )


async def active(site: Site) -> Scan[Execution]:
    """The runs that are running or paused."""
    return await executions(site, statusArr=f"{RUNNING},{PAUSED}")


async def ended(site: Site, **filters: Any) -> Scan[Execution]:
    """The runs that have finished or been terminated."""
    return await executions(site, statusArr=f"{FINISHED},{TERMINATED}", **filters)


async def robots(site: Site) -> Scan[Robot]:
    return await scan(site, "dogPage", Page[Robot], lambda row: row.dog_code)


async def cameras(site: Site) -> Scan[Stream]:
    return await scan(site, "streamPage", Page[Stream], lambda row: row.code)


async def templates(site: Site, **filters: Any) -> Scan[Template]:
    return await scan(site, "modelPage", _TEMPLATES, lambda row: row.task_code, **filters)


def planned(today: date, *, back: int = 1, ahead: int = 2) -> dict[str, str]:
    """A filter on the planned day. Two days ahead leave a day's margin even if the last is not included."""
    return {
        "patrolStartTime": (today - timedelta(days=back)).isoformat(),
        "patrolEndTime": (today + timedelta(days=ahead)).isoformat(),
    }


async def template(site: Site, code: str) -> Template | None:
    """None if the platform would not give it, which does not prove that it is gone."""
    try:
        data = await site.query("taskModelByCode", taskCode=code)
    except Refused:
        return None
    found = None if data is None else parse(Template, data, "taskModelByCode")
    return found if found and found.task_code == code else None


async def find_executions(site: Site, codes: set[str], *, whole: bool = True) -> dict[str, Execution]:
    """Those of `codes` that are live or recent. No call fetches one run, and history is never scanned.

    With `whole`, one that is missing is not in the lists. Otherwise they may only have been too long to read.
    """
    found = await search_executions(site, codes)
    return found.whole() if whole else found.seen


async def search_executions(site: Site, codes: set[str]) -> Scan[Execution]:
    """The same as a scan. It has a flaw if a run is missing, and a list could not be read whole."""
    first, now = await asyncio.gather(active(site), platform_time(site))
    scans = [first]
    further: list[dict[str, str]] = [
        {"status": TERMINATED, **planned(now.date())},  # Few, and where a stop that worked will be.
        planned(now.date()),
        {"status": WAITING},
        {"status": TERMINATED, **planned(now.date(), back=30, ahead=FAR_AHEAD)},
    ]
    while True:
        found = {code: row for each in scans for code, row in each.seen.items() if code in codes}
        if len(found) == len(codes):
            return Scan(found, None)
        if not further:
            flawed = next((each for each in scans if each.flaw), first)
            return Scan(found, flawed.flaw, flawed.is_steady)
        scans.append(await executions(site, **further.pop(0)))
