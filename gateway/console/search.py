"""Searching the ledger at a cost that does not grow with it.

A search walks one index, newest first, and examines at most `WINDOW` entries at a time. Whatever the filter,
the first page and its chart therefore read no more in a ledger of millions than in a small one.
"""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, and_, exists, select, true, union

from gateway.clock import first_id
from gateway.store.database import Database
from gateway.store.entry_rows import entry_of
from gateway.store.tables import entries, targets
from policies.entry import Entry
from policies.states import State

WINDOW = 5000
_MAX_WALKED_CODES = 64
_CHUNK = 500


@dataclass(frozen=True, slots=True, kw_only=True)
class Search:
    request_id: str | None = None
    key: str | None = None
    codes: Sequence[str] = ()
    """Entries on any of these targets."""
    caller: str | None = None
    states: Sequence[State] = ()
    since: float | None = None
    until: float | None = None


class Hit(NamedTuple):
    id: str
    state: State
    at: float


@dataclass(frozen=True, slots=True)
class Window:
    hits: list[Hit]
    end: Hit | None
    """The oldest entry examined, if there may be older ones."""


def _walk(search: Search) -> tuple[ColumnElement[Any], list[ColumnElement[bool]]]:
    """The index that is likely to hold the fewest other entries: its id column, and the ranges to walk."""
    c, by_state = entries.c, [entries.c.state == state.value for state in search.states]
    if search.request_id:
        return c.id, [c.request_id == search.request_id]
    if search.key:
        return c.id, [c.key == search.key]
    if by_state and State.SUCCEEDED not in search.states:
        return c.id, by_state
    if 0 < len(search.codes) <= _MAX_WALKED_CODES:
        return targets.c.entry_id, [targets.c.code == code for code in search.codes]
    if search.caller:
        return c.id, [c.caller == search.caller]
    return c.id, by_state or [true()]


def _matches(search: Search) -> ColumnElement[bool]:
    c = entries.c
    equal = ((c.request_id, search.request_id), (c.key, search.key), (c.caller, search.caller))
    conditions = [column == value for column, value in equal if value]
    if search.states:
        conditions.append(c.state.in_([state.value for state in search.states]))
    if search.codes:
        conditions.append(exists().where(targets.c.entry_id == c.id, targets.c.code.in_(search.codes)))
    return and_(true(), *conditions)


async def window(database: Database, search: Search, before: str | None = None) -> Window:
    id_, ranges = _walk(search)
    span = [id_ >= first_id(search.since)] if search.since is not None else []
    if ends := [end for end in (before, search.until is not None and first_id(search.until)) if end]:
        span.append(id_ < min(ends))
    walks = [select(id_.label("id")).where(each, *span).order_by(id_.desc()).limit(WINDOW) for each in ranges]
    merged = union(*(select(walk.subquery()) for walk in walks)).subquery()
    newest = select(merged.c.id).order_by(merged.c.id.desc()).limit(WINDOW)
    c = entries.c
    statement = select(c.id, c.state, c.created_at, _matches(search)).where(c.id.in_(newest))
    async with database.reading() as connection:
        rows = (await connection.execute(statement.order_by(c.id.desc()))).all()
    examined = [(Hit(entry_id, State(state), at), matches) for entry_id, state, at, matches in rows]
    return Window(
        [hit for hit, matches in examined if matches], examined[-1][0] if len(rows) == WINDOW else None
    )


async def load(database: Database, hits: Sequence[Hit]) -> list[Entry]:
    statement = (
        select(entries).where(entries.c.id.in_([hit.id for hit in hits])).order_by(entries.c.id.desc())
    )
    async with database.reading() as connection:
        return [entry_of(row) for row in (await connection.execute(statement)).mappings()]


async def scan(database: Database, search: Search) -> AsyncIterator[list[Entry]]:
    """Every match, a page at a time. No page is empty."""
    before = None
    while True:
        found = await window(database, search, before)
        for start in range(0, len(found.hits), _CHUNK):
            if page := await load(database, found.hits[start : start + _CHUNK]):
                yield page
        if found.end is None:
            return
        before = found.end.id
