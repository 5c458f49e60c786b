"""Reading a long stretch of the ledger for a report: in small pages, holding no connection in between."""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection
from typing import NamedTuple

import orjson
from sqlalchemy import ColumnElement, Executable, bindparam, exists, func, select, union, union_all

from gateway.clock import first_id
from gateway.store.database import Database
from gateway.store.tables import UNKNOWN_ROBOT, entries, events, in_states, meta, robots, steps, targets
from gateway.tasks import map_in_slices
from policies.actions import ACTIONS
from policies.entry import PLATFORM, Alert
from policies.history import Line, Sent
from policies.measuring import Contact, Outages
from policies.states import State

PAGE = 500
_EVENTS_AT_ONCE = 20_000
_LATE_REPLY = 3600
"""No reply overrides a verdict later than this."""

_c, _s = entries.c, steps.c
_SENT = select(
    *(_c.id, _c.operation, _c.action, _c.caller, _c.state, _c.code, _c.created_at),
    *(func.coalesce(_c.sent_at, _c.created_at), _c.ended_at, _c.quiet_at, _c.reply.is_not(None)),
).order_by(_c.id)
_LINES = select(
    _s.entry_id, _s.at, _s.state, _s.by, _s.reason, _s.detail, _s.alert, _s.evidence.is_not(None)
).order_by(_s.entry_id, _s.version)
_IS_ROUTINE = (
    (_s.version <= 2) & (_s.state == State.SUCCEEDED.value) & (_s.by == PLATFORM) & _s.alert.is_(None)
)
"""The acknowledgement that is most entries' whole history."""
_FOR_ROBOTS = [name for name, action in ACTIONS.items() if action.target == "robot"]


def _between(column: ColumnElement[str]) -> ColumnElement[bool]:
    """Not `BETWEEN`, in which PostgreSQL takes no collation."""
    return (column >= bindparam("first")) & (column <= bindparam("last"))


_NEXT_PAGE = _SENT.where(_c.id > bindparam("after"), _c.id < bindparam("end")).limit(PAGE)
_PAGE_LINES = _LINES.where(_between(_s.entry_id), ~_IS_ROUTINE)
_PAGE_ROBOTS = union_all(
    select(robots.c.entry_id, robots.c.code).where(
        _between(robots.c.entry_id), robots.c.code != UNKNOWN_ROBOT
    ),
    select(targets.c.entry_id, targets.c.code)
    .join(entries, _c.id == targets.c.entry_id)
    .where(_between(targets.c.entry_id), _between(_c.id), _c.action.in_(_FOR_ROBOTS)),
)


class Recorded(NamedTuple):
    sent: Sent
    history: list[Line]
    robots: list[str]


class Beginning(NamedTuple):
    """From when the ledger has everything."""

    at: float | None
    """None if it has nothing."""
    is_cut: bool
    """Retention has removed what was older, or some of it."""


async def made_between(database: Database, since: float, until: float) -> AsyncIterator[list[Recorded]]:
    """The entries of a period, oldest first."""
    bounds = {"after": first_id(since), "end": first_id(until)}
    while True:
        async with database.reading() as connection:
            if not (rows := (await connection.execute(_NEXT_PAGE, bounds)).all()):
                return
            span, codes = {"first": rows[0].id, "last": rows[-1].id}, defaultdict(list)
            for entry_id, code in (await connection.execute(_PAGE_ROBOTS, span)).all():
                codes[entry_id].append(code)
        lines = await _histories(database, _PAGE_LINES, **span)
        yield [Recorded(Sent._make(row), lines[row[0]], codes[row[0]]) for row in rows]
        bounds["after"] = span["last"]


async def carried_into(database: Database, since: float) -> AsyncIterator[list[Recorded]]:
    """The older entries that may have had a verdict or an alert from that time on, without their robots."""
    start = first_id(since)
    # Adding 0 keeps SQLite from an index that would lead it through every newer entry.
    judged = in_states(set(State) - {State.SUCCEEDED}) & (_c.changed_at + 0 >= since) & (_c.id < start)
    overridden = _c.changed_at.between(since, since + _LATE_REPLY) & (_c.id.concat("") < start)
    alerted = select(_s.entry_id).where(_s.alert.is_not(None), _s.at > 0, _s.entry_id.concat("") < start)
    async with database.reading() as connection:
        found = union(select(_c.id).where(judged), select(_c.id).where(overridden), alerted)
        ids = sorted(await connection.scalars(found))
    for first in range(0, len(ids), PAGE):
        page = ids[first : first + PAGE]
        async with database.reading() as connection:
            rows = (await connection.execute(_SENT.where(_c.id.in_(page)))).all()
        lines = await histories_of(database, page)
        yield [Recorded(Sent._make(row), lines[row[0]], []) for row in rows]


async def histories_of(database: Database, ids: Collection[str]) -> defaultdict[str, list[Line]]:
    """By entry, its steps but for a prompt acknowledgement."""
    return await _histories(database, _LINES.where(_s.entry_id.in_(ids), ~_IS_ROUTINE))


async def _histories(
    database: Database, statement: Executable, **values: str
) -> defaultdict[str, list[Line]]:
    found: defaultdict[str, list[Line]] = defaultdict(list)
    async with database.reading() as connection:
        rows = await connection.execute(statement, values)
    await map_in_slices(lambda row: found[row[0]].append(Line._make(row[1:])), rows)
    return found


async def outages_since(database: Database, since: float) -> Outages:
    """When the platform or the ledger was away, from the events of their status, which no index finds."""
    e, earlier = events.c, events.alias().c
    last_at = select(earlier.at).where(earlier.cursor < e.cursor).order_by(earlier.cursor.desc()).limit(1)
    statuses = select(e.at, e.data, func.coalesce(last_at.scalar_subquery(), e.at))
    statuses = statuses.where(e.type == "status.changed").order_by(e.cursor.desc())
    newest = select(e.cursor, e.at).order_by(e.cursor.desc()).limit(1)
    changes: list[Contact] = []
    left = newest
    while True:
        async with database.reading() as connection:
            top = (await connection.execute(left)).first()
            if top is None or top.at < since:
                return Outages(reversed(changes))
            bottom = top.cursor - _EVENTS_AT_ONCE
            rows = await connection.execute(statuses.where(e.cursor > bottom, e.cursor <= top.cursor))
        for at, data, last_event_at in rows:
            if (status := orjson.loads(data))["component"] != "broker":
                changes.append(Contact(at, status["status"] == "connected", last_event_at))
        left = newest.where(e.cursor <= bottom)


async def beginning(database: Database) -> Beginning:
    first_event = select(events.c.at).order_by(events.c.cursor).limit(1).scalar_subquery()
    first_entry = select(_c.created_at).order_by(_c.id).limit(1).scalar_subquery()
    async with database.reading() as connection:
        row = (await connection.execute(select(meta.c.floor_cursor, first_event, first_entry))).one()
    if row[0]:  # An entry outlives its events, so none that is newer than the oldest of them is gone.
        return Beginning(row[1], is_cut=True)
    return Beginning(min(filter(None, row[1:]), default=None), is_cut=False)


async def has_late_effect(database: Database) -> bool:
    is_late = _s.alert.in_([Alert.LATE_EFFECT.value, Alert.CLEARING_SUSPENDED.value])
    async with database.reading() as connection:
        return bool(
            await connection.scalar(select(exists().where(_s.alert.is_not(None), _s.at > 0, is_late)))
        )
