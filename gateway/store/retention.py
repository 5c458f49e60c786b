"""Removing what is old and that nothing depends on, in steps so small that commands do not notice."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import TypeVar

import structlog
from sqlalchemy import (
    Boolean,
    ColumnElement,
    Table,
    delete,
    func,
    literal_column,
    select,
    text,
    tuple_,
    update,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from gateway.clock import Clock, first_id
from gateway.commands.ports import LedgerUnavailable
from gateway.store import tables
from gateway.store.bulk import execute_all
from gateway.store.database import Database
from gateway.store.queue_marks import note_forgotten
from gateway.store.spent_keys import digest_of
from gateway.store.tables import (
    HAS_WORK_LEFT,
    clock_readings,
    entries,
    events,
    in_states,
    meta,
    targets,
    waiters,
)
from gateway.store.writer import Transaction, Writer
from policies import elapsed
from policies.elapsed import DAY
from policies.states import NO_EFFECT, UNRESOLVED

T = TypeVar("T")
log = structlog.get_logger()

STEP = 200
"""Rows in one transaction."""
FIRST_PAUSE, PAUSE = 60.0, 3600.0
_BETWEEN_STEPS = 0.02
_MESSAGE_IDS = 7 * DAY  # A broker keeps messages for 72 hours or more.
_EVENTS_FIRST = 3600
"""By so much an entry outlives its event, which may be read from it."""
_NOTE_READING = text("INSERT INTO clock_readings (at) VALUES (:at) ON CONFLICT DO NOTHING")
_SPEND_KEY = text("INSERT INTO spent_keys (digest) VALUES (:digest) ON CONFLICT DO NOTHING")


class Retention:
    def __init__(self, database: Database, writer: Writer, clock: Clock, seconds: float) -> None:
        """`seconds` is at least a day, so a webhook's events and a blocked call's first try last that long."""
        self._database = database
        self._writer = writer
        self._clock = clock
        self._seconds = seconds
        self.warning: str | None = None
        """What is wrong with the clock, as far as retention has seen."""

    async def run(self) -> None:
        await asyncio.sleep(FIRST_PAUSE)
        while True:
            try:
                await self.sweep(self._clock.now())
            except LedgerUnavailable as error:
                log.warning("retention was interrupted", cause=str(error))
            await asyncio.sleep(PAUSE)

    async def sweep(self, now: float) -> None:
        readings = await self._readings(now)
        cutoff, day_ago, week_ago = (
            elapsed.cutoff(readings, age) for age in (self._seconds, DAY, _MESSAGE_IDS)
        )
        unused = min(cutoff, week_ago) - elapsed.longest_gap(max(self._seconds, _MESSAGE_IDS))
        steps = [
            partial(_remove_events, now, cutoff),
            partial(_remove_rows, tables.posted_tries, day_ago, at="last_at"),
            partial(_remove_rows, tables.drives, cutoff - _EVENTS_FIRST, at="ended_at"),
            partial(_remove_message_ids, min(cutoff, week_ago)),
            partial(_remove_rows, clock_readings, unused),
        ]
        steps += [
            partial(_remove_rows, table, cutoff)
            for table in (tables.results, tables.task_statuses, tables.set_aside)
        ]
        for step in steps:
            while await self._step(step):
                pass
        # Stops go last: the commands that have just gone no longer need them.
        cutoff -= _EVENTS_FIRST
        await self._sweep_entries(now, cutoff, None)
        await self._sweep_entries(now, cutoff, await self._first_tries(now, day_ago, cutoff))

    async def _readings(self, now: float) -> list[float]:
        """The times at which the gateway has been running, up to and with this one."""
        await self._writer.write([(_NOTE_READING, {"at": now})])
        at = clock_readings.c.at
        async with self._database.reading() as connection:
            readings: list[float] = [*await connection.scalars(select(at).where(at <= now).order_by(at))]
        if len(readings) > 1 and (gap := now - readings[-2]) > elapsed.longest_gap(self._seconds):
            self.warning = f"the clock has moved on by {gap / DAY:.1f} days that the gateway did not see pass"
            log.warning(
                "retention does not count a gap in the clock, and keeps the entries", detail=self.warning
            )
        return readings

    async def _sweep_entries(
        self, now: float, cutoff: float, first_tries: Mapping[str | None, float] | None
    ) -> None:
        after = ""
        while after := await self._step(partial(_remove_entries, now, cutoff, first_tries, after)):
            pass

    async def _step(self, work: Callable[[Transaction], Awaitable[T]]) -> T:
        await asyncio.sleep(_BETWEEN_STEPS)
        return await self._writer.transact(work)

    async def _first_tries(self, now: float, day_ago: float, cutoff: float) -> dict[str | None, float]:
        """By target, the earliest first try that a retry could still send. Any later stop forbids that retry.

        Under None is that of the calls that were lately blocked, whose targets are not recorded.
        """
        c = entries.c
        by_target = (
            select(targets.c.code, func.min(c.first_try_at))
            .join(entries, c.id == targets.c.entry_id)
            .where(in_states(UNRESOLVED | NO_EFFECT), c.first_try_at < cutoff, ~targets.c.is_stop)
            .group_by(targets.c.code)
        )
        blocked = select(func.min(waiters.c.first_at)).where(waiters.c.last_at >= day_ago)
        async with self._database.reading() as connection:
            found: dict[str | None, float] = dict((await connection.execute(by_target)).all())
            return found | {None: await connection.scalar(blocked) or now}


def _is_spent(cutoff: float) -> ColumnElement[bool]:
    c = entries.c
    settled = c.state.not_in(UNRESOLVED) & literal_column(f"NOT {HAS_WORK_LEFT}", Boolean)
    return settled & (c.changed_at < cutoff) & (c.tried_at < cutoff)


async def _remove_entries(
    now: float,
    cutoff: float,
    first_tries: Mapping[str | None, float] | None,
    after: str,
    transaction: Transaction,
) -> str:
    """Look at the entries that follow `after`, and return the last one's id. Without `first_tries`, stops stay."""
    connection, c, spent = transaction.connection, entries.c, _is_spent(cutoff)
    old = select(c.id, c.caller, c.key, c.repeat_of, c.created_at, spent.label("spent")).where(
        c.id > after, c.id < first_id(cutoff)
    )
    page = {row.id: row for row in await connection.execute(old.order_by(c.id).limit(STEP))}
    going = {id_ for id_, row in page.items() if row.spent}

    stops = select(targets.c.entry_id, targets.c.code).where(targets.c.entry_id.in_(going), targets.c.is_stop)
    for id_, code in await connection.execute(stops):
        if first_tries is None or min(first_tries[None], first_tries.get(code, now)) <= page[id_].created_at:
            going.discard(id_)

    # A retry walks its chain to the newest entry, so a chain goes from its oldest end, and only if all of it may.
    going -= await _before_kept(connection, going, spent)
    earlier = {page[id_].repeat_of for id_ in going} - going - {None}
    staying = set(await connection.scalars(select(c.id).where(c.id.in_(earlier))))
    for id_ in sorted(going):
        if page[id_].repeat_of in staying:
            staying.add(id_)
    keyed = (page[id_] for id_ in going - staying if page[id_].key)
    if digests := [{"digest": digest_of(row.caller, row.key)} for row in keyed]:
        await execute_all(connection, [(_SPEND_KEY, digests)])
    await connection.execute(delete(entries).where(c.id.in_(going - staying)))
    return max(page, default="")


async def _before_kept(connection: AsyncConnection, ids: set[str], spent: ColumnElement[bool]) -> set[str]:
    """Of these entries and their repeats, those whose chain leads to one that is not spent."""
    link = select(entries.c.id, entries.c.repeated_by, spent.label("spent"))
    chains = link.where(entries.c.id.in_(ids), entries.c.repeated_by.is_not(None)).cte(recursive=True)
    chains = chains.union(link.join(chains, chains.c.repeated_by == entries.c.id))
    kept: set[str] = set()
    for id_, repeated_by, is_spent in sorted(await connection.execute(select(chains)), reverse=True):
        if not is_spent or repeated_by in kept:
            kept.add(id_)
    return kept


async def _remove_events(now: float, cutoff: float, transaction: Transaction) -> bool:
    """Only from the start of the log, which therefore has no gap. Returns whether any went."""
    connection, floor = transaction.connection, None
    for cursor, at in await connection.execute(
        select(events.c.cursor, events.c.at).order_by(events.c.cursor).limit(STEP)
    ):
        if cutoff <= at <= now + DAY:  # One that a wrong clock dated far ahead goes with those after it.
            break
        floor = cursor if at < cutoff else floor
    if floor is not None:
        await connection.execute(delete(events).where(events.c.cursor <= floor))
        await connection.execute(update(meta).values(floor_cursor=floor))
    return floor is not None


async def _remove_message_ids(cutoff: float, transaction: Transaction) -> bool:
    if removed := await _remove_rows(tables.message_ids, cutoff, transaction):
        await note_forgotten(transaction, cutoff)
    return removed


async def _remove_rows(table: Table, cutoff: float, transaction: Transaction, at: str = "at") -> bool:
    old = select(*table.primary_key).where(table.c[at] < cutoff).limit(STEP)
    removed = await transaction.connection.execute(delete(table).where(tuple_(*table.primary_key).in_(old)))
    return removed.rowcount > 0
