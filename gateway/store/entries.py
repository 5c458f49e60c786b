"""Reading the ledger."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, String, bindparam, exists, func, select

from gateway.clock import first_id
from gateway.store.database import Database
from gateway.store.entry_rows import entry_of, parsed
from gateway.store.tables import entries, steps, targets, waiters
from gateway.tasks import Tasks, let_batch_fill
from policies.actions import UNMAKES
from policies.entry import Entry
from policies.states import NO_EFFECT, UNRESOLVED, State
from policies.views import EntryDetail, Step, Waiter, moment

_MAX_NEIGHBOURS = 500
_MAKERS = ("issue", "onlySaveTaskModel")
_UNMAKERS = {"issue": ("taskCtrl", "batchCancelTask"), "create": ("removeTaskModelByCodes",)}
_BY_ID = select(entries).where(entries.c.id == bindparam("id"))
_BY_KEYS = select(entries).where(entries.c.key.in_(bindparam("keys", expanding=True))).order_by(entries.c.id)
_NAMING = (
    select(targets.c.entry_id)
    .where(targets.c.code.in_(bindparam("codes", expanding=True)), targets.c.entry_id >= bindparam("first"))
    .distinct()
    .order_by(targets.c.entry_id.desc())
    .limit(_MAX_NEIGHBOURS)
)
_ON_TARGETS = select(entries).where(entries.c.id.in_(_NAMING))
_STOPS_ON_TARGETS = select(entries).where(entries.c.id.in_(_NAMING.where(targets.c.is_stop.is_(True))))
_maker = entries.alias("maker")
_MADE_BY_ANOTHER = exists().where(
    _maker.c.claim == bindparam("kind", type_=String) + targets.c.code, _maker.c.id != bindparam("id")
)
_LATER_UNMAKERS = {
    action: select(entries)
    .where(entries.c.operation.in_(operations), entries.c.id > bindparam("id"))
    .where(entries.c.state.not_in(NO_EFFECT))
    .where(exists().where(targets.c.entry_id == entries.c.id, ~_MADE_BY_ANOTHER))
    .limit(_MAX_NEIGHBOURS)
    for action, operations in _UNMAKERS.items()
}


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
    """It walks the index of its most telling filter, so a page costs the same in a ledger of any size."""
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
        self._wanted: dict[tuple[str, str], asyncio.Future[Entry | None]] = {}
        self._lookup: asyncio.Task[None] | None = None
        self._tasks = Tasks()

    async def _select(self, statement: Select[Any], **values: object) -> list[Entry]:
        async with self._database.reading() as connection:
            return [entry_of(row) for row in (await connection.execute(statement, values)).mappings()]

    async def get(self, entry_id: str) -> Entry | None:
        return next(iter(await self._select(_BY_ID, id=entry_id)), None)

    def by_key(self, caller: str, key: str) -> asyncio.Future[Entry | None]:
        """The newest entry with that key. Every keyed command asks, so those that wait share one query."""
        if (caller, key) not in self._wanted:
            self._wanted[caller, key] = asyncio.get_running_loop().create_future()
            self._wanted[caller, key].add_done_callback(asyncio.Future.exception)  # Its asker may give up.
        if self._lookup is None or self._lookup.done():
            self._lookup = self._tasks.spawn(self._look_up_keys())
        return self._wanted[caller, key]

    async def _look_up_keys(self) -> None:
        while self._wanted:
            await let_batch_fill()
            wanted, self._wanted = self._wanted, {}
            try:
                found = await self._select(_BY_KEYS, keys=[key for _, key in wanted])
            except Exception as error:
                for future in wanted.values():
                    future.set_exception(error)
            else:
                newest = {(entry.caller, entry.key): entry for entry in found}
                for name, future in wanted.items():
                    future.set_result(newest.get(name))

    async def page(self, where: Filter, limit: int, before: str | None = None) -> list[Entry]:
        """Newest first."""
        found = []
        for state in set(where.states) or [None]:
            found += await self._select(_matching(where, state, before).limit(limit))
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

    async def on_targets(self, codes: Sequence[str], since: float) -> list[Entry]:
        """The newest entries since then that name one of these codes."""
        return await self._select(_ON_TARGETS, codes=codes, first=first_id(since))

    async def stops_since(self, codes: Sequence[str], since: float) -> list[Entry]:
        return await self._select(_STOPS_ON_TARGETS, codes=codes, first=first_id(since))

    async def around(self, entry: Entry, since: float) -> list[Entry]:
        """Entries that may bear on `entry`: those on its targets since then, and later ones that unmake.

        One that names only what other entries made cannot have ended what this one made.
        """
        found = await self.on_targets(entry.command.codes, since)
        if entry.command.action in UNMAKES:
            values = {"id": entry.id, "kind": entry.command.made("")}
            found += await self._select(_LATER_UNMAKERS[entry.command.action], **values)
        return found

    async def are_made_by_others(self, entry: Entry, targets: Collection[str]) -> bool:
        claims = select(func.count()).where(entries.c.claim.in_(targets), entries.c.id != entry.id)
        async with self._database.reading() as connection:
            return bool(await connection.scalar(claims) == len(set(targets)))

    async def live(self, now: float, since: float) -> list[Entry]:
        """What an instance that takes over must know: unresolved, owed a stop, or changed since then."""
        c = entries.c
        recent = (c.changed_at >= since) & (~c.answered | c.operation.in_(_MAKERS) | (c.watch_until > now))
        found = []
        for condition in (c.state.in_(UNRESOLVED), c.stop_due.is_not(None), recent):
            found += await self._select(select(entries).where(condition))
        return sorted({entry.id: entry for entry in found}.values(), key=lambda entry: entry.id)

    async def last_change(self) -> float:
        async with self._database.reading() as connection:
            return float(await connection.scalar(select(func.max(entries.c.changed_at))) or 0)

    async def blocked_tries(self, since: float, limit: int) -> list[tuple[str, str, float, float]]:
        """Caller, identity, first and last try of the calls most recently blocked, oldest first."""
        w = waiters.c
        statement = select(w.caller, w.identity, w.first_at, w.last_at).where(w.last_at >= since)
        async with self._database.reading() as connection:
            rows = await connection.execute(statement.order_by(w.last_at.desc()).limit(limit))
            return [(caller, identity, first, last) for caller, identity, first, last in rows][::-1]

    async def close(self) -> None:
        await self._tasks.close()
