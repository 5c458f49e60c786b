"""The one reader behind long polls, WebSockets and webhooks.

A listener is only a cursor, and pulls when it is ready for more, so a slow one holds up nobody. Those that keep up
are served from memory, and sleep through the events that are not for them.
"""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from gateway.commands.ports import LedgerUnavailable
from gateway.events.tail import Tail
from gateway.pacing import Pacer
from gateway.store.events import BATCH_BYTES, CursorGone, EventLog, StoredEvent
from gateway.tasks import Tasks
from policies.events import Audience

T = TypeVar("T")

NOW = "now"

_FRESH = 1.0
"""Seconds for which the tail is trusted. A standby hears of no commit, and looks this often."""
_LONGEST_SCAN = 2.0
"""Seconds that one page may spend passing over events that its listener does not want."""
_CALM, _LONGEST_CALM = 0.0005, 0.5
"""Seconds between two wakings, for each listener that the first woke. Many then get several events at a time."""


class Page(NamedTuple):
    events: list[StoredEvent]
    cursor: int
    """Where to go on from."""


@dataclass(slots=True, eq=False)
class _Sleeper:
    cursor: int
    audience: Audience
    woken: asyncio.Future[None]


class _SharedReads:
    """Runs one read at a time, so that listeners take only one of the connections that commands need too.

    Those that ask for the same before it begins share it. A long queue is no failure: only the database's is.
    """

    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._asked: dict[tuple[Any, ...], list[asyncio.Future[Any]]] = {}
        self._reading: asyncio.Task[None] | None = None

    def __call__(self, read: Callable[..., Awaitable[T]], *arguments: int) -> asyncio.Future[T]:
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._asked.setdefault((read, *arguments), []).append(answer)
        if self._reading is None or self._reading.done():
            self._reading = self._tasks.spawn(self._read_all())
        return answer

    async def _read_all(self) -> None:
        while self._asked:
            read, *arguments = question = next(iter(self._asked))
            answers = self._asked.pop(question)
            try:
                result = await read(*arguments)
            except Exception as error:
                if isinstance(error, LedgerUnavailable):  # Or each of the rest would wait it out in turn.
                    answers += [answer for others in self._asked.values() for answer in others]
                    self._asked.clear()
                for answer in answers:
                    if not answer.done():
                        answer.set_exception(error)
            else:
                for answer in answers:
                    if not answer.done():
                        answer.set_result(result)


class EventReader:
    def __init__(self, log: EventLog, pacer: Pacer) -> None:
        self.log = log
        self._pacer = pacer
        self._tasks = Tasks()
        self._shared = _SharedReads(self._tasks)
        self._tail: Tail | None = None
        self._read_at = 0.0
        """When the last read of the tail's end began."""
        self._news = asyncio.Event()
        """Set while the log may go on past the tail's end."""
        self._is_extending = False
        self._calm_until = 0.0
        self._sleepers: dict[_Sleeper, None] = {}
        self._following: asyncio.Task[None] | None = None

    def notice(self, _cursor: int) -> None:
        """Events have been committed. Nothing is read unless someone is waiting."""
        self._news.set()

    async def start(self, after: str | None) -> int:
        """The place that a caller's `after` names: the oldest event's if there is none."""
        if after is None:
            return await self._shared(self.log.floor)
        if after.lower() == NOW:
            return await self._shared(self.log.newest)
        if after.isascii() and after.isdecimal() and len(after) < 19:
            cursor = int(after)
            if self._remembered(cursor) is not None or await self._shared(self.log.has, cursor):
                return cursor
        raise CursorGone

    async def page(
        self,
        cursor: int,
        audience: Audience,
        limit: int,
        wait: float = 0,
        ended: asyncio.Future[None] | None = None,
    ) -> Page:
        """The audience's next events. May raise `CursorGone`.

        It waits up to `wait` seconds for the first, unless `ended` is done sooner.
        """
        began = time.monotonic()
        found: list[StoredEvent] = []
        size = 0
        while True:
            is_last = time.monotonic() - began >= wait or (ended is not None and ended.done())
            events = self._remembered(cursor)
            # One that will wait is woken by whatever is still to be read. One that will not must be told of all.
            if events is None or (is_last and not events and not self._is_whole()):
                events = await self._shared(self._read, cursor)
                await self._pacer.turn()
            for event in events:
                cursor = event.cursor
                if audience.gets(event.type, event.caller):
                    found.append(event)
                    size += len(event.json)
                    if len(found) == limit or size > 4 * BATCH_BYTES:
                        return Page(found, cursor)
            spent = time.monotonic() - began
            if events and spent < _LONGEST_SCAN:
                continue
            if found or is_last:
                return Page(found, cursor)
            if not events:
                cursor = await self._sleep(cursor, audience, wait - spent, ended)

    def _remembered(self, cursor: int) -> list[StoredEvent] | None:
        is_followed = self._following and not self._following.done()
        if self._tail and (is_followed or time.monotonic() - self._read_at < _FRESH):
            return self._tail.after(cursor)
        return None

    def _is_whole(self) -> bool:
        """Whether the tail has every event that this instance has committed."""
        return not (self._news.is_set() or self._is_extending)

    async def _read(self, cursor: int) -> list[StoredEvent]:
        """Read a batch, and keep the tail by it. A tail begins where a read finds nothing."""
        tail, now = self._tail, time.monotonic()
        if tail and cursor == tail.end:
            return await self._extend(tail)
        events, _ = await self.log.batch(cursor)
        # A tail that sleepers follow is only a moment behind.
        if not events and not (tail and self._sleepers and tail.end < cursor):
            self._replace(Tail(cursor))
            self._read_at = now
            self._news.set()  # For a commit during the read.
        return events

    async def _extend(self, tail: Tail) -> list[StoredEvent]:
        self._news.clear()
        self._is_extending, now = True, time.monotonic()
        try:
            events, has_more = await self.log.batch(tail.end)
        except BaseException:
            self._replace(None)
            raise
        finally:
            self._is_extending = False
        self._read_at = now
        if has_more:
            self._news.set()
        asleep = len(self._sleepers)
        for kind, owner in dict.fromkeys((event.type, event.caller) for event in events):
            for sleeper in [each for each in self._sleepers if each.audience.gets(kind, owner)]:
                self._wake(sleeper)
        if not has_more:
            self._calm_until = now + min((asleep - len(self._sleepers)) * _CALM, _LONGEST_CALM)
        tail.extend(events)
        return events

    def _replace(self, tail: Tail | None) -> None:
        """Each sleeper then reads for itself, and so meets whatever error ended the old tail."""
        for sleeper in list(self._sleepers):
            self._wake(sleeper)
        self._tail = tail

    async def _sleep(
        self, cursor: int, audience: Audience, seconds: float, ended: asyncio.Future[None] | None
    ) -> int:
        """Wait for an event for this audience. Returns the cursor past those that were not for it."""
        if self._tail is None or self._tail.end > cursor:  # It has changed since this listener's read.
            return cursor
        loop = asyncio.get_running_loop()
        self._sleepers[sleeper := _Sleeper(cursor, audience, loop.create_future())] = None
        if self._following is None or self._following.done():
            self._following = self._tasks.spawn(self._follow())

        def wake(_: object = None) -> None:
            self._wake(sleeper)

        timer = loop.call_later(max(seconds, 0.001), wake)
        if ended:
            ended.add_done_callback(wake)
        try:
            await sleeper.woken
        finally:
            timer.cancel()
            self._sleepers.pop(sleeper, None)
            if ended:
                ended.remove_done_callback(wake)
        return sleeper.cursor

    def _wake(self, sleeper: _Sleeper) -> None:
        """In its turn. While commands keep the gateway busy, it then finds the events of several at once."""
        if self._tail and sleeper in self._sleepers:
            del self._sleepers[sleeper]
            sleeper.cursor = max(sleeper.cursor, self._tail.end)
            self._pacer.wake(sleeper.woken)

    async def _follow(self) -> None:
        while self._sleepers:
            await asyncio.sleep(self._calm_until - time.monotonic())
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._read_at + _FRESH - time.monotonic()):
                    await self._news.wait()
            if self._sleepers and self._tail:
                with contextlib.suppress(CursorGone, LedgerUnavailable):
                    await self._shared(self._read, self._tail.end)

    async def close(self) -> None:
        await self._tasks.close()
