"""`Stop-After`: the stop that a caller ordered together with a camera start."""

import asyncio

from gateway.clock import Clock
from gateway.commands.book import Book, NoSuchEntry
from gateway.commands.call import Answer, Call
from gateway.commands.ports import LedgerUnavailable
from gateway.commands.stops import Stops
from gateway.store.entries import Entries
from gateway.tasks import Tasks
from policies.command import Command
from policies.entry import GATEWAY, Alert, Change, Entry, say
from policies.repeats import Intent
from policies.states import TOOK_EFFECT
from policies.stops import ends_timed_stop
from policies.timing import Timing

_DROPPED = say("Its timed stop was dropped: a stop or a newer start came first.")
_SENT = say("Its timed stop was sent.")
_FAILED = say("Its timed stop was not acknowledged. The camera may still be moving.")


class StopTimers:
    """The timers outlast the loss of the ledger, since a stop needs none."""

    def __init__(self, book: Book, entries: Entries, stops: Stops, clock: Clock, timing: Timing) -> None:
        self._book = book
        self._entries = entries
        self._stops = stops
        self._clock = clock
        self._timing = timing
        self._armed: dict[str, tuple[Entry, asyncio.TimerHandle]] = {}
        self._firing: dict[str, asyncio.Task[None]] = {}
        self._tasks = Tasks(LedgerUnavailable, NoSuchEntry)
        book.listeners.append(self._notice)

    async def resume(self) -> None:
        for start in self._book.live:
            if start.stop_due is None or start.id in self._armed or start.id in self._firing:
                continue
            if sent := await self._entries.by_key(start.caller, _key(start)):  # Just before a crash.
                await self._close(start, _SENT if sent.state in TOOK_EFFECT else _FAILED, sent.id)
            else:
                self._arm(start, start.stop_due)

    def _notice(self, old: Entry | None, new: Entry, _: Change) -> None:
        if old is None and new.stop_due is not None:
            self._arm(new, new.stop_due)
        elif new.stop_due is None and new.id in self._armed:
            self._disarm(new)
        for start, _timer in list(self._armed.values()) if new.state in TOOK_EFFECT else ():
            if ends_timed_stop(new, start, self._timing.settle):
                self._disarm(start)
                self._tasks.spawn(self._close(start, _DROPPED, new.id))
        if new.id in self._armed:
            self._armed[new.id] = (new, self._armed[new.id][1])

    def _arm(self, start: Entry, due: float) -> None:
        timer = asyncio.get_running_loop().call_later(due - self._clock.now(), self._fire, start)
        self._armed[start.id] = (start, timer)

    def _disarm(self, start: Entry) -> None:
        self._armed.pop(start.id)[1].cancel()

    def _fire(self, start: Entry) -> None:
        self._disarm(start)
        task = self._firing[start.id] = self._tasks.spawn(self._stop(start))
        task.add_done_callback(lambda _: self._firing.pop(start.id))

    async def _stop(self, start: Entry) -> None:
        command = Command.of(start.command.operation, {**start.command.fields, "value": 0})
        call = Call(
            intent=Intent(command=command, caller=start.caller, key=_key(start)),
            request_id=start.request_id,
            arrived_at=self._clock.now(),
            wait=self._timing.wait,
            traceparent=start.traceparent,
        )
        outcome = await self._stops.submit(call)
        worked = isinstance(outcome, Answer) and outcome.entry.state in TOOK_EFFECT
        await self._close(start, _SENT if worked else _FAILED, call.own_entry)

    async def _close(self, start: Entry, reason: str, other_id: str | None) -> None:
        alert = Alert.STOP_AFTER_FAILED if reason == _FAILED else None
        await self._book.change(
            start.id,
            lambda now: Change(now.state, GATEWAY, reason, other_id, None, alert, {"stop_due": None}),
        )

    async def drain(self) -> None:
        """At shutdown every stop that is owed goes early: nobody may be here when it is due."""
        for start, _ in list(self._armed.values()):
            self._fire(start)
        if self._firing:
            await asyncio.wait(self._firing.values())
        await self._tasks.close()


def _key(start: Entry) -> str:
    return f"stop-after:{start.id}"
