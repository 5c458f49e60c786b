"""Reading the event log. The writer alone adds to it."""

from collections.abc import Collection
from itertools import accumulate
from typing import NamedTuple

import orjson
from sqlalchemy import BigInteger, bindparam, exists, func, or_, select

from gateway.store.database import Database
from gateway.store.tables import events, meta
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

    async def batch(self, after: int) -> list[StoredEvent]:
        """The next events: at least one if there is any, and otherwise a bounded number and size."""
        async with self._database.reading() as connection:
            sizes = (await connection.execute(_SIZES, {"after": after})).all()
            fitting = sum(total <= BATCH_BYTES for total in accumulate(size for _, size in sizes))
            last = sizes[max(fitting, 1) - 1].cursor if sizes else None
            rows = (await connection.execute(_RANGE, {"after": after, "last": last})).all() if last else []
            # Checked last: if the cursor is good now, nothing after it was removed while we read.
            if not await connection.scalar(_IS_IN_LOG, {"after": after}):
                raise CursorGone
        return [
            StoredEvent(cursor, event_id, kind, caller, self._json(cursor, event_id, kind, at, data))
            for cursor, event_id, kind, at, caller, data in rows
        ]

    def _json(self, cursor: int, event_id: str, kind: str, at: float, data: str) -> bytes:
        event = {"id": event_id, "cursor": str(cursor), "type": kind, "timestamp": moment(at)}
        return orjson.dumps(
            event | {"site": self._site, "data": orjson.Fragment(data)}, option=orjson.OPT_UTC_Z
        )
