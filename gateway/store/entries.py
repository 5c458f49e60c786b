"""Reading the ledger for people: pages, exports and histories."""

from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, func, select

from gateway.clock import first_id
from gateway.store.database import Database
from gateway.store.entry_rows import parsed, read_entries
from gateway.store.tables import entries, steps, targets, waiters
from policies.entry import Entry
from policies.states import UNRESOLVED, State
from policies.views import EntryDetail, Step, Waiter, moment


@dataclass(frozen=True, slots=True, kw_only=True)
class Filter:
    states: Collection[State] = ()
    operation: str | None = None
    target: str | None = None
    caller: str | None = None
    request_id: str | None = None
    key: str | None = None
    since: float | None = None
    until: float | None = None


def _matching(where: Filter, state: State | None, before: str | None) -> Select[Any]:
    """The query for a page. It walks the index of its most telling filter, so a ledger's size costs nothing."""
    usual = state is State.SUCCEEDED
    filters = [
        (entries.c.key, where.key),
        (entries.c.request_id, where.request_id),
        (entries.c.state, state.value if state in UNRESOLVED else None),
        (targets.c.code, where.target),
        (entries.c.state, state.value if state and state not in UNRESOLVED and not usual else None),
        (entries.c.operation, where.operation),
        (entries.c.caller, where.caller),
        (entries.c.state, State.SUCCEEDED.value if usual else None),
    ]
    given = [(column, value) for column, value in filters if value]
    statement = select(entries).join(targets) if where.target else select(entries)
    order = targets.c.entry_id if given and given[0][0] is targets.c.code else entries.c.id
    for rank, (column, value) in enumerate(given):
        # SQLite has no statistics here and may choose a poor index. It can use none for an expression.
        statement = statement.where((column.concat("") if rank else column) == value)
    if where.since is not None:
        statement = statement.where(order >= first_id(where.since))
    if where.until is not None:
        statement = statement.where(order < first_id(where.until))
    if before:
        statement = statement.where(order < before)
    return statement.order_by(order.desc())


class Entries:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def page(self, where: Filter, limit: int, before: str | None = None) -> list[Entry]:
        """Newest first."""
        found = []
        for state in set(where.states) or [None]:
            found += await read_entries(self._database, _matching(where, state, before).limit(limit))
        return sorted({entry.id: entry for entry in found}.values(), key=lambda entry: entry.id)[::-1][:limit]

    async def scan(self, where: Filter) -> AsyncIterator[list[Entry]]:
        """Every match, a page at a time, holding no connection in between."""
        before = None
        while page := await self.page(where, 500, before):
            yield page
            before = page[-1].id

    async def detail(self, entry: Entry) -> EntryDetail:
        own = (steps.c.entry_id == entry.id) & (steps.c.version <= entry.version)
        async with self._database.reading() as connection:
            rows = (await connection.execute(select(steps).where(own).order_by(steps.c.version))).mappings()
            history = [
                Step.model_validate({**row, "at": moment(row["at"]), "evidence": parsed(row["evidence"])})
                for row in rows
            ]
        waiting = await self.waiting([entry.id])
        return EntryDetail.of(entry, history=history, waiting=waiting.get(entry.id, []))

    async def waiting(self, entry_ids: Collection[str]) -> dict[str, list[Waiter]]:
        """Who each of these entries has blocked."""
        w = waiters.c
        statement = select(w.entry_id, w.caller, func.sum(w.tries), func.min(w.first_at), func.max(w.last_at))
        statement = (
            statement.where(w.entry_id.in_(entry_ids), w.tries > 0)
            .group_by(w.entry_id, w.caller)
            .order_by(w.caller)
        )
        found: dict[str, list[Waiter]] = {}
        async with self._database.reading() as connection:
            for entry_id, caller, tries, first, last in await connection.execute(statement):
                waiter = Waiter(caller=caller, tries=tries, first_at=moment(first), last_at=moment(last))
                found.setdefault(entry_id, []).append(waiter)
        return found
