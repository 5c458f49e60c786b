"""The history: a search whose filter is in the URL, its chart, and its export."""

import re
from contextlib import suppress
from datetime import date, time, tzinfo

from aiohttp import web

from gateway.api.export import export_csv
from gateway.api.ledger import states_in
from gateway.console import folding
from gateway.console.chart import OUTCOMES, chart
from gateway.console.language import zone_named
from gateway.console.visit import Visit, go_to
from gateway.robot_index import Found
from gateway.store import tables
from gateway.store.access import read_drives
from gateway.store.search import Filter
from policies.entry import Entry, say
from policies.fields import BLANK, MAX_CODE, keyword
from policies.moments import Moment, read_moment
from policies.pasted import ENTRY_ID
from policies.states import State

_PAGE = 50
_FIELDS = ("requestId", "key", "robot", "caller", "state", "drive", "from", "to", "zone")


class _BadFilter(Exception):
    """Its text is a sentence of the catalogue."""


def _typed(visit: Visit) -> dict[str, str]:
    """The filter's terms, with its state and days as the form shows them, and the zone that the days are in."""
    typed = {name: visit.request.query.get(name, "").strip(BLANK) for name in _FIELDS}
    for name, read in (("state", _state), ("drive", str.lower), ("from", _day), ("to", _day)):
        with suppress(ValueError):
            typed[name] = read(typed[name])
    own = getattr(visit.language.zone, "key", None) or ""
    return typed | {"zone": (typed["zone"] or own) if typed["from"] or typed["to"] else ""}


def _state(typed: str) -> str:
    """To an operator, an entry that needs review is unknown too."""
    return "in_doubt" if (name := keyword(typed)) == State.UNKNOWN else name


def _day(typed: str) -> str:
    day, clock, zone = read_moment(typed)
    return typed if zone or clock not in (None, time.min) else day.isoformat()


def _midnight(zone: tzinfo, day: str, *, is_end: bool = False) -> float | None:
    if not day:
        return None
    try:
        whole_day = Moment(date.fromisoformat(day), None, zone)
        return (whole_day.end if is_end else whole_day.start).timestamp()
    except (ValueError, OverflowError):
        raise _BadFilter(say("Write a date as 2026-03-02.")) from None


async def _search(visit: Visit) -> tuple[Filter, bool]:
    """The filter, and whether it finds all that it should."""
    typed = _typed(visit)
    if any(len(value) > MAX_CODE or "\0" in value for value in typed.values()):
        raise _BadFilter(say("A search term is too long, or is not text."))
    query = visit.request.query
    if any(name not in (*_FIELDS, "before") or len(set(query.getall(name))) > 1 for name in query):
        raise _BadFilter(
            say("The address has a search term that is not known, or has one twice. Use the form.")
        )
    try:
        states = states_in(typed["state"]) if typed["state"] else []
    except ValueError:
        raise _BadFilter(say("Choose a state from the list.")) from None
    if not (zone := zone_named(typed["zone"]) if typed["zone"] else visit.language.zone):
        raise _BadFilter(say("The address names a time zone that is not known. Use the form."))
    since, until = _midnight(zone, typed["from"]), _midnight(zone, typed["to"], is_end=True)
    if since is not None and until is not None and since >= until:
        raise _BadFilter(say("The first day is after the last."))
    await visit.inventory.learn([])
    robots = await visit.gateway.robots.find(typed["robot"]) if typed["robot"] else Found([], True)
    wanted = Filter(
        request_id=typed["requestId"],
        key=typed["key"],
        robots=robots.codes,
        caller=typed["caller"],
        drive=typed["drive"],
        states=states,
        since=since,
        until=until,
    )
    await visit.gateway.entries.await_notes(wanted)
    return wanted, robots.is_whole


def _page(visit: Visit, status: int, **values: object) -> web.Response:
    typed = _typed(visit)
    given = {name: value for name, value in typed.items() if value}
    states = [state for state in State if state is not State.UNKNOWN]
    values |= {"zone": zone_named(typed["zone"]) or visit.language.zone, "states": states}
    return visit.page("history.html", status, typed=typed, given=given, outcomes=OUTCOMES, **values)


async def show(visit: Visit) -> web.Response:
    try:
        wanted, is_whole = await _search(visit)
    except _BadFilter as bad:
        return _page(visit, 400, refusal=str(bad))
    query, database = visit.request.query, visit.gateway.database
    if (zone := _typed(visit)["zone"]) and not query.get("zone"):  # Or it would mean other hours elsewhere.
        return go_to(visit.asked.update_query(zone=zone))
    before = query["before"] if re.fullmatch(ENTRY_ID, query.get("before", "")) else None
    newest = await folding.window(database, wanted)
    found = await folding.window(database, wanted, before) if before else newest
    page = await folding.page(database, wanted, found, before, _PAGE)
    await visit.inventory.learn(row.command for row in page.rows if isinstance(row, Entry))
    opened = await read_drives(database, tables.drives.c.id == wanted.drive) if wanted.drive else []
    return _page(
        visit,
        200,
        refusal=None,
        is_whole=is_whole,
        rows=page.rows,
        opened=await folding.fold(database, opened[0], folding.COUNTED) if opened else None,
        is_folded=folding.is_folded(wanted),
        chart=chart(newest, visit.language) if newest.hits else None,
        older=page.older,
    )


async def export(visit: Visit) -> web.StreamResponse:
    try:
        wanted, is_whole = await _search(visit)
    except _BadFilter as bad:
        return _page(visit, 400, refusal=str(bad))
    if not is_whole:  # A file cannot say that it lacks rows.
        refusal = say(
            "The platform could not be asked about its robots just now, so this search may miss entries."
        )
        return _page(visit, 502, refusal=refusal)
    return await export_csv(visit.exchange, visit.gateway.entries.scan(wanted), visit.language.zone)
