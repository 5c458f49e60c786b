"""The history with each drive's entries folded into one row.

A drive stands where it began, so it is on exactly one page, however far its steps reach.
"""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import func, select

from gateway.clock import first_id
from gateway.console import search
from gateway.console.search import Hit, Window
from gateway.store.database import Database
from gateway.store.search import Filter, Walk
from gateway.store.tables import drives, entries
from policies.drives import Drive
from policies.entry import Entry
from policies.states import State

COUNTED = 20_000
"""How many of its drives' entries a page counts. After that, it counts only `_LEAST_COUNTED` of each."""
_LEAST_COUNTED = 200


@dataclass(frozen=True, slots=True)
class Fold:
    drive: Drive
    counts: Counter[State]
    is_cut: bool
    """It has more entries than these, which are its newest."""


class Place(NamedTuple):
    id: str
    at: float


@dataclass(frozen=True, slots=True)
class Rows:
    """One page of the history, newest first."""

    rows: list[Entry | Fold]
    older: Place | None
    """Where the next page goes on, if there may be one."""


def is_folded(wanted: Filter) -> bool:
    """A search for a state, a key, a request or a drive is for single entries."""
    return not (wanted.states or wanted.key or wanted.request_id or wanted.drive)


async def window(database: Database, wanted: Filter, before: str | None = None) -> Window:
    """The matches that have a row of their own.

    What steps have taken of the window is made up for along the index that has none, so they hide nothing.
    """
    found = await search.window(database, wanted, before)
    if not is_folded(wanted):
        return found
    hits = [hit for hit in found.hits if hit.drive is None]
    if not (found.end and (taken := len(found.hits) - len(hits))):
        return Window(hits, found.end)
    condition = entries.c.drive.is_(None) & (entries.c.id < found.end.id)
    if wanted.since is not None:
        condition &= entries.c.id >= first_id(wanted.since)
    beyond = await search.examine(database, wanted, [Walk(entries.c.id, condition)], taken)
    return Window(hits + beyond.hits, beyond.end)


async def page(database: Database, wanted: Filter, found: Window, before: str | None, size: int) -> Rows:
    """The first rows of a window, with the drives that began among them."""
    driven, last = await _drives(database, wanted, before) if is_folded(wanted) else ([], None)
    ends = [*([Place(found.end.id, found.end.at)] if found.end else []), *([last] if last else [])]
    end = max(ends, default=None)
    both: list[Hit | Drive] = [*found.hits[: size + 1], *driven]
    listed = sorted((each for each in both if not end or each.id >= end.id), key=lambda each: each.id)[::-1]
    if len(listed) > size:
        del listed[size:]
        end = Place(listed[-1].id, listed[-1].at if isinstance(listed[-1], Hit) else listed[-1].began_at)
    loaded = await search.load(database, [each for each in listed if isinstance(each, Hit)])
    rows: dict[str, Entry | Fold] = {entry.id: entry for entry in loaded}
    left = COUNTED
    for drive in (each for each in listed if isinstance(each, Drive)):
        rows[drive.id] = counted = await fold(database, drive, max(left, _LEAST_COUNTED))
        left -= counted.counts.total()
    return Rows([rows[each.id] for each in listed if each.id in rows], end)


async def _drives(database: Database, wanted: Filter, before: str | None) -> tuple[list[Drive], Place | None]:
    """Those that match among a window of drives, and the oldest examined if there may be older ones."""
    c = drives.c
    ends = [end for end in (before, wanted.until is not None and first_id(wanted.until)) if end]
    statement = select(drives).where(*(c.id < end for end in ends)).order_by(c.id.desc()).limit(search.WINDOW)
    async with database.reading() as connection:
        rows = (await connection.execute(statement)).all()
    matching = [
        Drive(*row)
        for row in rows
        if (not wanted.robots or row.robot in wanted.robots)
        and (not wanted.caller or row.driver == wanted.caller)
        and (wanted.since is None or row.ended_at is None or row.ended_at >= wanted.since)
    ]
    return matching, Place(rows[-1].id, rows[-1].began_at) if len(rows) == search.WINDOW else None


async def fold(database: Database, drive: Drive, most: int) -> Fold:
    c = entries.c
    own = select(c.state).where(c.drive == drive.id).order_by(c.id.desc())
    newest = own.limit(most).subquery()
    async with database.reading() as connection:
        rows = await connection.execute(select(newest.c.state, func.count()).group_by(newest.c.state))
        counts = Counter({State(state): count for state, count in rows})
        further = own.with_only_columns(c.id).offset(most).limit(1)
        is_cut = counts.total() == most and await connection.scalar(further) is not None
    return Fold(drive, counts, is_cut)
