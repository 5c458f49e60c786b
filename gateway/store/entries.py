"""Reading the ledger for people: pages, exports and histories."""

from collections.abc import AsyncIterator, Collection
from dataclasses import asdict

from sqlalchemy import func, select, text

from gateway.store.database import Database
from gateway.store.entry_rows import parsed, read_entries
from gateway.store.search import Filter, matches, walks
from gateway.store.tables import UNKNOWN_ROBOT, entries, robots, steps, waiters
from gateway.store.writer import Writer
from gateway.tasks import done_within
from policies.delivery import usual_opening
from policies.entry import Entry
from policies.robots import named_by
from policies.views import EntryDetail, Step, Waiter, moment

_NOTE_REQUEST = text(
    "INSERT INTO requests (entry_id, request_id) SELECT id, :request_id FROM entries WHERE id = :entry_id"
    " ON CONFLICT DO NOTHING"
)
_NOTE_RETRY = text(
    "INSERT INTO waiters (entry_id, caller, identity, tries, first_at, last_at, spent)"
    " VALUES (:entry_id, :caller, 'own', 1, :at, :at, TRUE)"
    " ON CONFLICT (entry_id, caller, identity) DO UPDATE SET tries = waiters.tries + 1, last_at = :at"
)
"""The row is `spent`, so that no takeover recalls it as a try: the entry remembers its caller's first."""


class Entries:
    def __init__(self, database: Database, writer: Writer) -> None:
        self._database = database
        self._writer = writer

    def note_request(self, entry_id: str, request_id: str) -> None:
        """Let a search for a call's id find the entry that answered it. Nothing waits for that."""
        self._writer.write([(_NOTE_REQUEST, {"entry_id": entry_id, "request_id": request_id})])

    def note_retry(self, entry: Entry, at: float) -> None:
        """Count an unresolved entry's own caller among those that it keeps waiting. Nothing waits for that."""
        self._writer.write([(_NOTE_RETRY, {"entry_id": entry.id, "caller": entry.caller, "at": at})])

    async def await_notes(self, where: Filter) -> None:
        """Let the requests that have been noted get into the database, if this search is for one."""
        if where.request_id:
            await done_within(self._writer.write(), 1)

    async def page(self, where: Filter, limit: int, before: str | None = None) -> list[Entry]:
        """Newest first."""
        await self.await_notes(where)
        found: dict[str, Entry] = {}
        for id_, condition in walks(where, before):
            statement = select(entries).where(condition, matches(where))
            statement = statement if id_ is entries.c.id else statement.where(id_ == entries.c.id)
            page = await read_entries(self._database, statement.order_by(id_.desc()).limit(limit))
            found |= {entry.id: entry for entry in page}
        return [found[entry_id] for entry_id in sorted(found, reverse=True)[:limit]]

    async def scan(self, where: Filter) -> AsyncIterator[list[Entry]]:
        """Every match, a page at a time, holding no connection in between."""
        before = None
        while page := await self.page(where, 500, before):
            yield page
            before = page[-1].id

    async def detail(self, entry: Entry) -> EntryDetail:
        own = (steps.c.entry_id == entry.id) & (steps.c.version <= entry.version)
        async with self._database.reading() as connection:
            rows = (
                (await connection.execute(select(steps).where(own).order_by(steps.c.version)))
                .mappings()
                .all()
            )
            its_robots = (robots.c.entry_id == entry.id) & (robots.c.code != UNKNOWN_ROBOT)
            codes: list[str] = [
                *await connection.scalars(select(robots.c.code).where(its_robots).order_by(robots.c.code))
            ]
        history = [
            Step.model_validate({**row, "at": moment(row["at"]), "evidence": parsed(row["evidence"])})
            for row in rows
        ]
        if not rows or rows[0]["version"] > 1:
            history.insert(
                0, Step.model_validate(asdict(usual_opening(entry.caller)) | {"at": moment(entry.created_at)})
            )
        codes = [*(named_by(entry.command) or codes)]
        waiting = await self.waiting([entry.id])
        return EntryDetail.of(entry, history=history, waiting=waiting.get(entry.id, []), robots=codes)

    async def waiting(self, entry_ids: Collection[str]) -> dict[str, list[Waiter]]:
        """Who each of these entries has kept waiting: callers that it blocked, and its own if that retried."""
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
