"""Noticing that an older copy has taken the ledger's place, and holding commands as after a restore."""

import asyncio
import time
import uuid
from pathlib import Path

import orjson
import structlog
from sqlalchemy import insert, text, update
from sqlalchemy.ext.asyncio import AsyncConnection

from gateway.store.database import Database
from gateway.store.files import replace_file
from gateway.store.ledger_file import HIGH_WATER, note_if_overwritten, size_of
from gateway.store.tables import events, meta
from policies.custody import HighWater, has_gone_back
from policies.events import StatusChange

log = structlog.get_logger()

_SAVE_EVERY = 10.0


async def high_water_in(connection: AsyncConnection) -> HighWater:
    return HighWater(*(await connection.execute(text(HIGH_WATER))).one())


async def announce(connection: AsyncConnection, detail: str) -> None:
    """Add an event about the ledger itself, while no gateway is writing to it."""
    cursor = await connection.scalar(
        update(meta).values(last_cursor=meta.c.last_cursor + 1).returning(meta.c.last_cursor)
    )
    data = StatusChange(component="ledger", status="disconnected", detail=detail).model_dump_json()
    event = {"id": f"evt_{uuid.uuid4().hex}", "type": "status.changed", "data": data}
    await connection.execute(insert(events).values(cursor=cursor, at=time.time(), **event))


async def hold_commands(connection: AsyncConnection, known: HighWater, why: str) -> None:
    """Hold commands until an operator acknowledges it. Epoch and cursor move past any ever given out."""
    now, found = time.time(), await high_water_in(connection)
    cursor, epoch = max(int(now * 1e6), found.cursor, known.cursor), max(found.epoch, known.epoch) + 1
    await connection.execute(update(meta).values(restored_at=now, last_cursor=cursor, epoch=epoch))
    await announce(connection, why)  # The end of the log must be an event, or a reader could not start there.


class HighWaterMark:
    """How far the ledger had come when this machine last wrote to it. It is kept outside the database."""

    def __init__(self, database: Database, file: Path) -> None:
        self._database = database
        self._file = file
        self._known = self._saved = HighWater(None, 0, 0)
        if database.file:
            note_if_overwritten(database.file, self._read()[1])

    async def check(self) -> None:
        """Hold commands if the ledger has gone back. The caller has the lock."""
        marks = self._known, (await asyncio.to_thread(self._read))[0]
        async with self._database.transaction() as connection:
            for known in marks:
                if has_gone_back(await high_water_in(connection), known):
                    log.error("the ledger is an older copy, so commands are held as after a restore")
                    await hold_commands(connection, known, "replaced by an older copy")
            found = await high_water_in(connection)
        self._known = found

    def _read(self) -> tuple[HighWater, int]:
        """The mark, and the size that a SQLite ledger's file had."""
        try:
            *mark, size = orjson.loads(self._file.read_bytes())
            return HighWater(*mark), size
        except (OSError, ValueError, TypeError):
            return self._known, 0

    def reached(self, cursor: int) -> None:
        self._known = self._known._replace(cursor=cursor)

    async def save(self) -> None:
        if (known := self._known) != self._saved:
            try:
                size = size_of(self._database.file) if self._database.file else 0
                await asyncio.to_thread(replace_file, self._file, orjson.dumps([*known, size]))
            except OSError as error:
                log.debug("the ledger's high-water mark cannot be written", cause=error.strerror)
            else:
                self._saved = known

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_SAVE_EVERY)
            await self.save()
