"""Sending the stops that the gateway owes, when they are due: `Stop-After`."""

import asyncio
from collections.abc import Awaitable, Callable

from gateway.commands.ledger import Ledger, NoSuchEntry
from gateway.commands.ports import Clock, LedgerUnavailable
from gateway.tasks import Tasks
from policies import stops
from policies.call import Call, Outcome
from policies.entry import Change, Entry


class StopTimers:
    """A timer for each start that owes a stop. They outlast the loss of the ledger, since a stop needs none."""

    def __init__(self, ledger: Ledger, send_stop: Callable[[Call], Awaitable[Outcome]], clock: Clock) -> None:
        self._ledger = ledger
        self._send_stop = send_stop
        self._clock = clock
        self._timers: dict[str, asyncio.Task[Entry | None]] = {}
        self._is_draining = False
        self._tasks = Tasks(NoSuchEntry)
        ledger.listeners.append(self._notice)

    def resume(self) -> None:
        for entry in self._ledger.state:
            self._arm(entry)

    def _notice(self, old: Entry | None, new: Entry, _: Change) -> None:
        if old is None:
            self._arm(new)

    def _arm(self, start: Entry) -> None:
        if start.stop_due is not None and start.id not in self._timers:
            self._timers[start.id] = self._tasks.spawn(self._discharge(start.id))
            self._tasks.spawn(self._record(start.id))

    async def _discharge(self, start_id: str) -> Entry | None:
        """Wait until the stop is due, and send it. Returns its entry, or the one that came in its place."""
        state = self._ledger.state
        while (start := state.get(start_id)) and start.stop_due is not None:
            if other := stops.discharged_by(state, start):
                return other
            if (now := self._clock.now()) >= start.stop_due or self._is_draining:
                intent, wait = stops.timed_stop(start), state.timing.wait
                call = Call(intent=intent, request_id=start.request_id, arrived_at=now, wait=wait)
                call.traceparent = start.traceparent
                return (await self._send_stop(call)).entry
            await self._ledger.changed(start.command.targets, start.stop_due)
        return None

    async def _record(self, start_id: str) -> None:
        """Try until it is written, so that the stop is not owed again when the ledger returns."""
        try:
            while by := await self._timers[start_id]:
                try:
                    await self._ledger.change(start_id, lambda start: stops.on_discharge(start, by))
                    return
                except LedgerUnavailable:
                    await self._ledger.reopened()
        finally:
            del self._timers[start_id]

    async def drain(self) -> None:
        """Send every stop that is owed now: at a shutdown, nobody may be here when it is due."""
        self._is_draining = True
        owing = [start for start_id in self._timers if (start := self._ledger.state.get(start_id))]
        self._ledger.wake(target for start in owing for target in start.command.targets)
        if self._timers:
            await asyncio.wait(self._timers.values())

    async def close(self) -> None:
        await self._tasks.close()
