"""Searching the ledger at a cost that does not grow with it.

A search walks one index, newest first, and examines at most `WINDOW` entries at a time. Whatever the filter,
the first page and its chart therefore read no more in a ledger of millions than in a small one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import select, union

from gateway.store.database import Database
from gateway.store.entry_rows import read_entries
from gateway.store.search import Filter, Walk, matches, walks
from gateway.store.tables import entries
from policies.entry import Entry
from policies.states import State

WINDOW = 5000


class Hit(NamedTuple):
    id: str
    state: State
    at: float
    drive: str | None = None


@dataclass(frozen=True, slots=True)
class Window:
    hits: list[Hit]
    end: Hit | None
    """The oldest entry examined, if there may be older ones."""


async def window(database: Database, search: Filter, before: str | None = None) -> Window:
    return await examine(database, search, walks(search, before), WINDOW)


async def examine(database: Database, search: Filter, along: Sequence[Walk], most: int) -> Window:
    ranges = [
        select(id_.label("id")).where(condition).order_by(id_.desc()).limit(most) for id_, condition in along
    ]
    merged = union(*(select(walk.subquery()) for walk in ranges)).subquery()
    newest = select(merged.c.id).order_by(merged.c.id.desc()).limit(most)
    c = entries.c
    statement = select(c.id, c.state, c.created_at, c.drive, matches(search)).where(c.id.in_(newest))
    async with database.reading() as connection:
        rows = (await connection.execute(statement.order_by(c.id.desc()))).all()
    examined = [(Hit(id_, State(state), at, drive), is_hit) for id_, state, at, drive, is_hit in rows]
    return Window([hit for hit, is_hit in examined if is_hit], examined[-1][0] if len(rows) == most else None)


async def load(database: Database, hits: Sequence[Hit]) -> list[Entry]:
    statement = (
        select(entries).where(entries.c.id.in_([hit.id for hit in hits])).order_by(entries.c.id.desc())
    )
    return await read_entries(database, statement)
