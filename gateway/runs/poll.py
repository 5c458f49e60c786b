"""The one poll of the platform that serves everyone who asks about a run, or waits for its end."""

import asyncio
import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from confirmers.protocol import Incomplete
from gateway.runs.search import Found, Search
from gateway.tasks import Tasks, set_within
from policies.messages import TaskStatus
from policies.problems import Problem
from policies.run_views import RunView
from policies.runs import UNDER_WAY, word_for

INTERVAL = 1.0
"""The least seconds from one round to the next, while all who wait have had a first answer."""
_USUAL_RATE, _HURRIED_RATE = 5, 20
"""The poll's reads a second at most: while callers only wait, and while new ones keep asking."""
_MOST_QUEUED = 50
"""Runs that may wait for a later round to search for them, which takes about 5 s for so many."""
_TOO_MANY = "Too many runs that are neither live nor recent are being searched for. Ask again later."


@dataclass(eq=False, slots=True)
class _Waiter:
    is_patient: bool
    """It waits for the run's end, and so sits out a failed round."""
    done: asyncio.Future[None] = field(default_factory=lambda: asyncio.get_running_loop().create_future())
    found: Found | None = None
    second_chances: int = 3
    """Rounds that it sits out if a list did not add up, as when rows move between its pages."""


class RunPoll:
    """Every answer is from a round that began after its caller asked. No round runs while nobody asks."""

    def __init__(self, search: Search) -> None:
        self.search = search
        self._waiters: dict[str, list[_Waiter]] = {}
        """By run. The first has gone longest without an answer."""
        self._hurry = asyncio.Event()
        self._earliest = self._due = 0.0
        self._tasks = Tasks()
        self._polling: asyncio.Task[None] | None = None

    async def look(self, code: str) -> RunView:
        """The run as it stands."""
        with self._waiting(code, is_patient=False) as waiter:
            await waiter.done
        return _answer(waiter)

    async def wait(self, code: str, seconds: float, interrupted: asyncio.Future[None]) -> RunView:
        """The run once it has ended, or as the last round found it. If that round failed, so does this."""
        with self._waiting(code, is_patient=True) as waiter:
            await asyncio.wait(
                [waiter.done, interrupted], timeout=seconds, return_when=asyncio.FIRST_COMPLETED
            )
            if waiter.found is None:
                waiter.is_patient = False
                self._hurry.set()
                await waiter.done
        return _answer(waiter)

    def notice(self, statuses: Sequence[TaskStatus]) -> None:
        """A broker's message only brings a round forward. The answer comes from what that round reads."""
        for message in statuses:
            if message.task_execute_code in self._waiters and word_for(message.status) not in UNDER_WAY:
                self._hurry.set()

    @contextlib.contextmanager
    def _waiting(self, code: str, *, is_patient: bool) -> Iterator[_Waiter]:
        waiters = self._waiters.setdefault(code, [])
        waiters.append(waiter := _Waiter(is_patient))
        if not (is_patient and (run := self.search.last_seen(code)) and not run.ended):
            self._hurry.set()
        if self._polling is None or self._polling.done():
            self._polling = self._tasks.spawn(self._poll())
        try:
            yield waiter
        finally:
            waiters.remove(waiter)
            if not waiters:
                del self._waiters[code]

    async def _poll(self) -> None:
        clock, site = asyncio.get_running_loop().time, self.search.site
        while self._waiters:
            await set_within(self._hurry, self._due - clock())
            await asyncio.sleep(self._earliest - clock())
            self._hurry.clear()
            began, site.reads = clock(), 0
            await self._round()
            self._earliest = began + site.reads / _HURRIED_RATE
            self._due = began + max(INTERVAL, site.reads / _USUAL_RATE)

    async def _round(self) -> None:
        asking = {
            code: waiting
            for code, waiters in self._waiters.items()
            if (waiting := [waiter for waiter in waiters if not waiter.done.done()])
        }
        untold = set(asking)

        def tell(code: str, found: Found) -> None:
            is_last = found.ended if isinstance(found, RunView) else isinstance(found, Problem)
            untold.discard(code)
            for waiter in asking[code]:
                if isinstance(found, Incomplete) and waiter.second_chances:
                    waiter.second_chances -= 1
                    continue
                waiter.found = found
                if (is_last or not waiter.is_patient) and not waiter.done.done():
                    waiter.done.set_result(None)
            if code in self._waiters:
                self._waiters[code] = self._waiters.pop(code)

        try:
            await self.search.round([*asking], tell)
        except Exception as error:  # Its waiters raise it.
            for code in [code for code in asking if code in untold]:
                tell(code, error)
        unanswered = [code for code in asking if any(waiter.found is None for waiter in asking[code])]
        for code in [code for code in unanswered if code in untold][_MOST_QUEUED:]:
            tell(code, Problem("OVERLOADED", _TOO_MANY, retry_after=5))
        if unanswered:
            self._hurry.set()

    async def close(self) -> None:
        await self._tasks.close()


def _answer(waiter: _Waiter) -> RunView:
    if isinstance(waiter.found, Exception):
        raise waiter.found.with_traceback(None)  # It is shared, and would gather every waiter's frames.
    assert waiter.found
    return waiter.found
