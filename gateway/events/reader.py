"""The one reader behind long polls, WebSockets and webhooks.

A listener is only a cursor, and pulls when it is ready for more, so a slow one holds up nobody.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from typing import NamedTuple

from gateway.store.database import PATIENCE, translated
from gateway.store.events import BATCH_BYTES, CursorGone, EventLog, StoredEvent
from policies.events import Audience

NOW = "now"

_SHARED_BATCHES = 16
_FRESH = 1.0
"""Seconds for which a read serves other listeners too. A standby hears of no commit, and looks this often."""
_LONGEST_SCAN = 2.0
"""Seconds that one page may spend passing over events that its listener does not want."""


class Page(NamedTuple):
    events: list[StoredEvent]
    cursor: int
    """Where to go on from."""


class _Read(NamedTuple):
    events: list[StoredEvent]
    at: float
    news: asyncio.Event
    """Set if anything has been committed since it began."""


class EventReader:
    def __init__(self, log: EventLog) -> None:
        self.log = log
        self._news = asyncio.Event()
        self._reads: dict[int, _Read] = {}
        self._reading = asyncio.Lock()

    def notice(self, _cursor: int) -> None:
        """Events have been committed. Nothing is read unless someone is waiting."""
        self._news.set()
        self._news = asyncio.Event()

    async def start(self, after: str | None) -> int:
        """The place that a caller's `after` names: the oldest event's if there is none."""
        async with self._turn():
            if after is None:
                return await self.log.floor()
            if after.lower() == NOW:
                return await self.log.newest()
            if after.isascii() and after.isdecimal() and len(after) < 19 and await self.log.has(int(after)):
                return int(after)
        raise CursorGone

    async def page(self, cursor: int, audience: Audience, limit: int, wait: float = 0) -> Page:
        """The audience's next events, waiting up to `wait` seconds for the first. May raise `CursorGone`."""
        began = time.monotonic()
        found: list[StoredEvent] = []
        size = 0
        while True:
            read = await self._read(cursor)
            for event in read.events:
                cursor = event.cursor
                if audience.gets(event.type, event.caller):
                    found.append(event)
                    size += len(event.json)
                    if len(found) == limit or size > 4 * BATCH_BYTES:
                        return Page(found, cursor)
            spent = time.monotonic() - began
            if read.events and spent < _LONGEST_SCAN and not (found and wait):
                continue
            if found or spent >= wait:
                return Page(found, cursor)
            if not read.events:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(wait - spent, _FRESH)):
                        await read.news.wait()

    async def _read(self, cursor: int) -> _Read:
        """Listeners that keep up are at the same cursor, so one read serves them all."""
        if read := self._shared(cursor):
            return read
        async with self._turn():
            if read := self._shared(cursor):
                return read
            news, now = self._news, time.monotonic()
            read = _Read(await self.log.batch(cursor), now, news)
            self._reads.pop(cursor, None)
            self._reads[cursor] = read
            if len(self._reads) > _SHARED_BATCHES:
                del self._reads[next(iter(self._reads))]
            return read

    @contextlib.asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """However many listen, they take only one of the connections that commands need too."""
        with translated():
            async with asyncio.timeout(PATIENCE):
                await self._reading.acquire()
        try:
            yield
        finally:
            self._reading.release()

    def _shared(self, cursor: int) -> _Read | None:
        read = self._reads.get(cursor)
        if read and time.monotonic() - read.at < _FRESH and (read.events or not read.news.is_set()):
            return read
        return None
