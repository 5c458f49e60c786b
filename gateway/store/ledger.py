"""The engine's `Store`, on SQLite or PostgreSQL. `gateway.commands.ports` says what each method promises."""

import asyncio
from collections.abc import Awaitable, Collection, Sequence

from sqlalchemy import (
    Executable,
    String,
    Table,
    bindparam,
    delete,
    exists,
    func,
    null,
    select,
    text,
    union_all,
)

from gateway.clock import first_id
from gateway.commands.ports import MAX_RECALLED, LockoutStep, Record, Removed, Standing, Step, UnrecordedStop
from gateway.store import access
from gateway.store.database import Database
from gateway.store.entry_rows import entry_of, events_of, read_entries, rows_of
from gateway.store.spent_keys import digest_of
from gateway.store.stop_journal import decoded, encoded
from gateway.store.tables import (
    HAS_WORK_LEFT,
    entries,
    in_states,
    posted_stops,
    posted_tries,
    spent_keys,
    steps,
    targets,
    waiters,
)
from gateway.store.writer import NewEvent, Row, Writer
from gateway.tasks import Tasks, let_batch_fill
from policies.actions import UNMAKES
from policies.drives import Drive
from policies.entry import Entry
from policies.states import IN_DOUBT, NO_EFFECT, UNRESOLVED
from policies.tries import Identity, Try

_UNMAKING_OPERATIONS = {"issue": ("taskCtrl", "batchCancelTask"), "create": ("removeTaskModelByCodes",)}
"""Where the actions of `UNMAKES` are found. The index is on the operation."""

_BY_ID = select(entries).where(entries.c.id == bindparam("id"))
_BY_KEYS: Executable = union_all(  # One statement, since retention may be turning the entry into a digest.
    select(entries, null().label("digest")).where(entries.c.key.in_(bindparam("keys", expanding=True))),
    select(*(null() for _ in entries.c), spent_keys).where(
        spent_keys.c.digest.in_(bindparam("digests", expanding=True))
    ),
)
_BY_CLAIMS = select(entries).where(entries.c.claim.in_(bindparam("claims", expanding=True)))
_NAMING = (
    select(targets.c.entry_id)
    .where(targets.c.code.in_(bindparam("codes", expanding=True)), targets.c.entry_id >= bindparam("first"))
    .distinct()
    .order_by(targets.c.entry_id.desc())
    .limit(MAX_RECALLED)
)
_ON_TARGETS = select(entries).where(entries.c.id.in_(_NAMING))
_STOPS_ON_TARGETS = select(entries).where(entries.c.id.in_(_NAMING.where(targets.c.is_stop.is_(True))))
_maker = entries.alias("maker")
_MADE_BY_ANOTHER = exists().where(
    _maker.c.claim == bindparam("kind", type_=String) + targets.c.code, _maker.c.id != bindparam("id")
)
_LATER_UNMAKERS = {
    action: select(entries)
    .where(entries.c.operation.in_(operations), entries.c.action.in_(UNMAKES[action]))
    .where(entries.c.id > bindparam("id"), entries.c.state.not_in(NO_EFFECT))
    .where(exists().where(targets.c.entry_id == entries.c.id, ~_MADE_BY_ANOTHER))
    .order_by(entries.c.id.concat("").desc())  # An expression, or SQLite would walk the primary key.
    .limit(MAX_RECALLED)
    for action, operations in _UNMAKING_OPERATIONS.items()
}
_TRIES = {
    table: select(table.c.caller, table.c.identity, table.c.first_at, table.c.last_at)
    .where(table.c.last_at >= bindparam("since"), *([~table.c.spent] if table is waiters else []))
    .order_by(table.c.last_at.desc())
    .limit(bindparam("most"))
    for table in (waiters, posted_tries)
}
_AT_ONCE = 40
"""Tries in one statement. Each execution waits for the interpreter's lock, and keeps commands waiting."""
_TRY_FIELDS = ("caller", "identity", "first_at", "last_at")
_TRY_NAMES = [[f"{name}{number}" for name in _TRY_FIELDS] for number in range(_AT_ONCE)]
_POST_TRIES = {
    count: text(
        f"INSERT INTO posted_tries ({', '.join(_TRY_FIELDS)})"
        f" VALUES {', '.join('(:' + ', :'.join(names) + ')' for names in _TRY_NAMES[:count])}"
        " ON CONFLICT (caller, identity) DO UPDATE SET last_at = excluded.last_at, first_at = CASE"
        " WHEN posted_tries.first_at < excluded.first_at THEN posted_tries.first_at ELSE excluded.first_at END"
    )
    for count in (_AT_ONCE, 1)
}
_POSTED_STOPS = select(posted_stops.c.stop).order_by(posted_stops.c.id)
_DROP_STOP = delete(posted_stops).where(posted_stops.c.id == bindparam("stop_id"))
_POST_STOP = text(
    "INSERT INTO posted_stops (id, stop) VALUES (:id, :stop)"
    " ON CONFLICT (id) DO UPDATE SET stop = :stop WHERE :is_delivered"
)

_Name = tuple[str, str]
"""A caller and its key."""


class SqlStore:
    def __init__(self, database: Database, writer: Writer) -> None:
        self._database = database
        self._writer = writer
        self._wanted: list[tuple[_Name, asyncio.Future[Entry | Removed | None]]] = []
        self._lookup: asyncio.Task[None] | None = None
        self._tasks = Tasks()

    def write(self, records: Sequence[Record]) -> asyncio.Future[None]:
        rows: list[Row] = []
        events: list[NewEvent] = []
        for record in records:
            if isinstance(record, LockoutStep | Drive):
                rows.append(access.row_of(record))
                events += access.events_of(record)
                continue
            rows += rows_of(record)
            if isinstance(record, Step):
                events += events_of(record)
        return self._writer.write(rows, events)

    def end_epoch(self, why: str) -> None:
        self._writer.end_epoch(why)

    async def get(self, entry_id: str) -> Entry | None:
        return next(iter(await read_entries(self._database, _BY_ID, id=entry_id)), None)

    def by_key(self, caller: str, key: str) -> Awaitable[Entry | Removed | None]:
        """Every keyed command asks, so those that wait share one query."""
        answer = asyncio.get_running_loop().create_future()
        self._wanted.append(((caller, key), answer))
        if self._lookup is None or self._lookup.done():
            self._lookup = self._tasks.spawn(self._look_up_keys())
        return answer

    async def _look_up_keys(self) -> None:
        while self._wanted:
            await let_batch_fill()
            wanted, self._wanted = self._wanted, []
            try:
                found = await self._by_keys([name for name, _ in wanted])
            except Exception as error:
                for _, answer in wanted:
                    if not answer.done():  # Its asker may have given up.
                        answer.set_exception(error)
            else:
                for name, answer in wanted:
                    if not answer.done():
                        answer.set_result(found.get(name))

    async def _by_keys(self, names: list[_Name]) -> dict[_Name, Entry | Removed]:
        digests = {digest_of(*name): name for name in names}
        async with self._database.reading() as connection:
            values = {"keys": [key for _, key in digests.values()], "digests": [*digests]}
            rows = (await connection.execute(_BY_KEYS, values)).mappings().all()
        found: dict[_Name, Entry | Removed] = {
            digests[row["digest"]]: Removed() for row in rows if row["id"] is None
        }
        for entry in sorted((entry_of(row) for row in rows if row["id"]), key=lambda entry: entry.id):
            found[entry.caller, entry.key or ""] = entry
        return found

    async def on_targets(self, codes: Sequence[str], since: float) -> list[Entry]:
        return await read_entries(self._database, _ON_TARGETS, codes=codes, first=first_id(since))

    async def stops_since(self, codes: Sequence[str], since: float) -> list[Entry]:
        return await read_entries(self._database, _STOPS_ON_TARGETS, codes=codes, first=first_id(since))

    async def unmakers_after(self, maker: Entry) -> list[Entry]:
        statement = _LATER_UNMAKERS[maker.command.action]
        return await read_entries(self._database, statement, id=maker.id, kind=maker.command.made(""))

    async def makers_of(self, targets: Collection[str]) -> list[Entry]:
        return await read_entries(self._database, _BY_CLAIMS, claims=list(targets))

    async def reasons_in_doubt(self, entry_id: str) -> list[str]:
        statement = select(steps.c.reason).where(steps.c.entry_id == entry_id, steps.c.state.in_(IN_DOUBT))
        async with self._database.reading() as connection:
            return list(await connection.scalars(statement.order_by(steps.c.version)))

    async def live(self, since: float) -> list[Entry]:
        c, found = entries.c, []
        recent = (c.changed_at >= since) & (~c.answered | c.action.in_([*UNMAKES, "resume"]))
        for condition in (in_states(UNRESOLVED), text(HAS_WORK_LEFT), recent):
            found += await read_entries(self._database, select(entries).where(condition))
        return sorted({entry.id: entry for entry in found}.values(), key=lambda entry: entry.id)

    async def standing(self) -> Standing:
        async with self._database.reading() as connection:
            last_change = await connection.scalar(select(func.max(entries.c.changed_at)))
            return Standing(float(last_change or 0), *await access.read_standing(connection))

    async def tries(self, since: float, limit: int) -> list[Try]:
        found = await self._tries(waiters, since, limit) + await self.posted_tries(since, limit)
        return sorted(found, key=lambda tried: tried.last_at)[-limit:]

    async def posted_tries(self, since: float, limit: int) -> list[Try]:
        return await self._tries(posted_tries, since, limit)

    async def _tries(self, table: Table, since: float, limit: int) -> list[Try]:
        async with self._database.reading() as connection:
            rows = await connection.execute(_TRIES[table], {"since": since, "most": limit})
            return [Try(Identity(caller, name), first, last) for caller, name, first, last in rows][::-1]

    async def post_tries(self, tries: Sequence[Try]) -> None:
        values = [value for (who, name), first, last in tries for value in (who, name, first, last)]
        async with self._database.transaction() as connection:
            for count, statement in _POST_TRIES.items():
                names = [name for row in _TRY_NAMES[:count] for name in row]
                if runs := list(zip(*[iter(values)] * len(names), strict=False)):
                    await connection.execute(statement, [dict(zip(names, run, strict=True)) for run in runs])
                values = values[len(runs) * len(names) :]

    async def post_stop(self, stop: UnrecordedStop) -> None:
        values = {"id": stop.entry.id, "stop": encoded(stop), "is_delivered": stop.delivery is not None}
        async with self._database.transaction() as connection:
            await connection.execute(_POST_STOP, values)

    async def posted_stops(self) -> list[UnrecordedStop]:
        async with self._database.reading() as connection:
            return list(map(decoded, await connection.scalars(_POSTED_STOPS)))

    async def drop_stop(self, entry_id: str) -> None:
        await self._writer.write([(_DROP_STOP, {"stop_id": entry_id})])

    async def close(self) -> None:
        await self._tasks.close()
