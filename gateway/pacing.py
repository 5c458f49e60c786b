"""Sharing the event loop between commands and all other work.

A command takes about a hundred turns of the loop, where a query takes five, and its database calls run on a thread
that needs the interpreter's lock. So it is quick only while turns are short and the loop is sometimes idle.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")

_PER_TURN = 32
"""How much other work may start in one turn of the loop. It is cheaper in long runs."""
_PER_ROUND, _REST = 8, 0.002
"""While a command is at work: the most that may start together, and the seconds between two such rounds."""
_SPACING = 10
"""Then each start is followed by that many times the length of its first step, which is about half of a query."""
_LEAST_GAP, _LONGEST_GAP = 1 / 1500, 1 / 250
_HEAD_START = 0.05
"""Seconds for which a new command counts as at work. After that it waits for the platform, or for the ledger."""
_CLEAR_RUN = 0.015
"""Seconds from a command's arrival in which other work gets no more room. They are a head start apart at least."""


class Pacer:
    """Lets other work start a little at a time, in order of arrival. Below that pace, nothing waits."""

    def __init__(self, now: Callable[[], float], is_ledger_busy: Callable[[], bool]) -> None:
        """While `is_ledger_busy`, the pace is that for a command at work, whoever uses the ledger."""
        self._now = now
        self._is_ledger_busy = is_ledger_busy
        self._loop = asyncio.get_running_loop()
        self._commands: dict[object, float] = {}
        """Those under way, oldest first, and when the head start of each ends."""
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._room: float = _PER_TURN
        self._round_at = self._started_at = self._clear_until = 0.0
        self._gap = _LEAST_GAP
        """Seconds for each start while a command is at work."""
        self._is_refilling = False

    async def ahead(self, command: Awaitable[T]) -> T:
        """Run a command or a stop, which never waits here."""
        now = self._loop.time()
        self._commands[command] = now + _HEAD_START
        if now > self._clear_until + _HEAD_START:
            self._clear_until = now + _CLEAR_RUN
        try:
            return await command
        finally:
            del self._commands[command]

    async def turn(self) -> None:
        """Wait until other work may start."""
        if not self._take_room():
            self._waiting.append(turn := self._loop.create_future())
            await turn

    def wake(self, sleeper: asyncio.Future[None]) -> None:
        """Finish a future when its turn comes, unless it is done by then."""
        if not self._take_room():
            self._waiting.append(sleeper)
        elif not sleeper.done():
            sleeper.set_result(None)

    def _take_room(self) -> bool:
        if not self._is_refilling:
            self._begin_round()
        if self._room < 1:
            return False
        self._room -= 1
        return True

    def _begin_round(self) -> None:
        now = self._loop.time()
        if self._is_ledger_busy() or self._has_new_command(now):
            earned = max(0, now - max(self._round_at, self._clear_until)) / self._gap
            self._room = min(self._room + earned, _PER_ROUND)
            self._loop.call_later(_REST, self._refill)
        else:
            self._room = _PER_TURN
            self._loop.call_soon(self._refill)
        self._is_refilling, self._round_at = True, now

    def _has_new_command(self, now: float) -> bool:
        return bool(self._commands) and next(reversed(self._commands.values())) > now

    def _refill(self) -> None:
        self._is_refilling = False
        due = []
        while self._waiting and self._take_room():
            if (sleeper := self._waiting.popleft()).done():
                self._room += 1
            else:
                due.append(sleeper)
        if due:
            self._loop.call_soon(self._note_start)
            for sleeper in due:
                sleeper.set_result(None)
            self._loop.call_soon(self._note_end, len(due))

    def _note_start(self) -> None:
        self._started_at = self._now()

    def _note_end(self, count: int) -> None:
        """Follow what the work costs, so that a slow machine is idle as often as a fast one."""
        gap = _SPACING * (self._now() - self._started_at) / count
        self._gap += (min(max(gap, _LEAST_GAP), _LONGEST_GAP) - self._gap) / 4
