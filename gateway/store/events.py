"""Reading the event log. The writer alone adds to it."""

from collections.abc import Collection
from itertools import accumulate
from typing import Any, NamedTuple

import orjson
from sqlalchemy import BigInteger, Row, bindparam, exists, func, or_, select

from gateway.store.database import Database
from gateway.store.entry_rows import EVENT_OF_ENTRY, entry_of, success_data
from gateway.store.tables import entries, events, meta
from policies.views import moment

BATCH_EVENTS = 256
BATCH_BYTES = 256 * 1024

_event, _floor, _after = events.c, meta.c.floor_cursor, bindparam("after", type_=BigInteger)
_SIZES = (
    select(_event.cursor, func.length(_event.data))
    .where(_event.cursor > _after)
    .order_by(_event.cursor)
    .limit(BATCH_EVENTS)
)
_RANGE = (
    select(events).where(_event.cursor > _after, _event.cursor <= bindparam("last")).order_by(_event.cursor)
)
# A restore leaves a gap in the numbers, and a cursor inside it names events that the log no longer has.
_IS_IN_LOG = select(or_(_floor == _after, (_floor < _after) & exists().where(_event.cursor == _after)))
_ENTRIES = select(entries).where(entries.c.id.in_(bindparam("ids", expanding=True)))
_NEWEST = select(func.coalesce(select(func.max(_event.cursor)).scalar_subquery(), _floor))


class CursorGone(Exception):
    """The log cannot say what followed that cursor."""


class StoredEvent(NamedTuple):
    cursor: int
    id: str
    type: str
    caller: str | None
    json: bytes
    """The whole event, as every way out sends it."""


class EventLog:
    def __init__(self, database: Database, site: str | None) -> None:
        self._database = database
        self._site = site

    async def floor(self) -> int:
        """The cursor before the oldest event."""
        async with self._database.reading() as connection:
            return int((await connection.execute(select(_floor))).scalar_one())

    async def newest(self) -> int:
        async with self._database.reading() as connection:
            return int((await connection.execute(_NEWEST)).scalar_one())

    async def has(self, cursor: int) -> bool:
        async with self._database.reading() as connection:
            return bool(await connection.scalar(_IS_IN_LOG, {"after": cursor}))

    async def count(self, after: int, types: Collection[str]) -> int:
        waiting = select(func.count()).where(_event.cursor > after, _event.type.in_(types))
        async with self._database.reading() as connection:
            return (await connection.execute(waiting)).scalar_one()

    async def batch(self, after: int) -> tuple[list[StoredEvent], bool]:
        """The next events, and whether more may follow: at least one if there is any, in a bounded number and size."""
        async with self._database.reading() as connection:
            sizes = (await connection.execute(_SIZES, {"after": after})).all()
            fitting = sum(total <= BATCH_BYTES for total in accumulate(size for _, size in sizes))
            last = sizes[max(fitting, 1) - 1].cursor if sizes else None
            rows = (await connection.execute(_RANGE, {"after": after, "last": last})).all() if last else []
            ids = [row.id.removeprefix(EVENT_OF_ENTRY) for row in rows if not row.data]
            named = (await connection.execute(_ENTRIES, {"ids": ids})).mappings().all() if ids else ()
            # Checked last: if the cursor is good now, nothing after it was removed while we read.
            if not await connection.scalar(_IS_IN_LOG, {"after": after}):
                raise CursorGone
        successes = {f"{EVENT_OF_ENTRY}{row['id']}": success_data(entry_of(row)) for row in named}
        found = [self._event(row, row.data or successes.get(row.id)) for row in rows]
        return found, len(found) < len(sizes) or len(found) == BATCH_EVENTS

    def _event(self, row: Row[Any], data: str | None) -> StoredEvent:
        """Without `data`, retention has taken its entry first. It then has no type, so nobody gets it."""
        event = {"id": row.id, "cursor": str(row.cursor), "type": row.type, "timestamp": moment(row.at)}
        json = orjson.dumps(
            event | {"site": self._site, "data": data and orjson.Fragment(data)}, option=orjson.OPT_UTC_Z
        )
        kept = bytes(memoryview(json))  # A copy: orjson's own bytes take 4 KiB each.
        return StoredEvent(row.cursor, row.id, row.type if data else "", row.caller, kept)
