"""Sending the stops that the gateway owes, when they are due and until they have worked."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from confirmers import NoEvidence, Site, patrols
from gateway.commands.confirmation import Confirmation
from gateway.commands.ledger import Ledger, NoSuchEntry
from gateway.commands.ports import Clock, Lease, LedgerUnavailable
from gateway.tasks import Tasks
from policies import owed_stops
from policies.call import Call, Outcome
from policies.entry import Change, Entry
from policies.owed_stops import Discharge, OwedStop


class StopTimers:
    """A task for each entry that owes a stop. They outlast the loss of the ledger, since a stop needs none."""

    def __init__(
        self,
        ledger: Ledger,
        send_stop: Callable[[Call], Awaitable[Outcome]],
        confirmation: Confirmation,
        site: Site,
        lease: Lease,
        clock: Clock,
    ) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._send_stop = send_stop
        self._confirmation = confirmation
        self._site = site
        self._lease = lease
        self._clock = clock
        self._pursuits: dict[tuple[str, str | None], asyncio.Task[Discharge | None]] = {}
        self._is_draining = False
        self._tasks = Tasks(NoSuchEntry)
        ledger.on_change.append(self._arm)

    def resume(self) -> None:
        for entry in self._state:
            self._arm(entry)

    def _arm(self, entry: Entry) -> None:
        if entry.stop_due is not None and (debt := (entry.id, entry.owed_key)) not in self._pursuits:
            self._pursuits[debt] = self._tasks.spawn(self._pursue(*debt))
            self._tasks.spawn(self._record(*debt))

    def _owing(self, entry_id: str, owed_key: str | None) -> Entry | None:
        if self._lease.is_standby and not self._ledger.is_open.is_set():
            return None  # The active instance owes it now, and knows what has been sent since.
        entry = self._state.get(entry_id)
        return entry if entry and entry.stop_due is not None and entry.owed_key == owed_key else None

    async def _pursue(self, entry_id: str, owed_key: str | None) -> Discharge | None:
        """Send the stop with growing pauses. None if the entry has stopped owing it, or at a shutdown."""
        state, tries, next_at, give_up_at = self._state, 0, 0.0, None
        while (entry := self._owing(entry_id, owed_key)) and entry.stop_due is not None:
            if why := owed_stops.discharge(state, entry):
                return why
            now, owed = self._clock.now(), owed_stops.owed_by(state, entry)
            if now < (due := max(entry.stop_due, next_at)) and not self._is_draining:
                await self._ledger.changed(entry.command.targets, due)
                continue
            give_up_at = give_up_at or now + state.timing.review_after
            if tries and now >= give_up_at:
                return owed_stops.failure(entry)
            is_last = self._is_draining
            if owed and (why := await self._try(entry, owed)):
                return why
            if is_last:
                return owed_stops.discharge(state, state.get(entry_id) or entry)
            tries, next_at = tries + 1, self._clock.now() + owed_stops.pause_after(tries)
        return None

    async def _try(self, entry: Entry, owed: OwedStop) -> Discharge | None:
        state, tried = self._state, owed_stops.tries_of(self._state, entry, owed)
        refused = next((stop for stop in tried if stop.is_refused), None)
        if refused and not self._is_draining and await self._confirmation.goal_holds(refused):
            return owed_stops.ALREADY_SO
        robots_run = await self._robots_run(owed)
        if robots_run is patrols.Run.UNDER_WAY:
            return owed_stops.ON_A_RUN
        # From here to the entry there is no pause, in which newer work could slip in.
        still = self._owing(entry.id, entry.owed_key)
        if (
            robots_run
            or not still
            or owed_stops.discharge(state, still)
            or owed_stops.must_wait(state, still, owed)
        ):
            return None
        now = self._clock.now()
        await self._send_stop(owed_stops.call_for(state, still, owed, self._clock.new_id(now), now))
        return None

    async def _robots_run(self, owed: OwedStop) -> patrols.Run | None:
        """The run that a robot has been given since its stop was meant, if any."""
        if not owed.is_for_robot:
            return None
        [robot], now = owed.intent.command.codes, self._clock.now()
        newer = owed_stops.newer_runs(self._state, owed)
        try:
            async with asyncio.timeout(self._state.timing.wait / 3):
                run = await patrols.run_since(self._site, robot, now - owed.meant_at, newer, now)
        except (NoEvidence, TimeoutError):
            run = patrols.Run.ABOUT_TO_BEGIN if newer else None
        came_meanwhile = len(owed_stops.newer_runs(self._state, owed)) > len(newer)
        return run or (patrols.Run.ABOUT_TO_BEGIN if came_meanwhile and not self._is_draining else None)

    async def _record(self, entry_id: str, owed_key: str | None) -> None:
        """Try until it is written, so that the stop is not owed again when the ledger returns."""
        try:
            while why := await self._pursuits[entry_id, owed_key]:
                rule: Callable[[Entry], Change | None] = partial(
                    owed_stops.on_discharge, owed_key=owed_key, why=why
                )
                try:
                    await self._ledger.change(entry_id, rule)
                    return
                except LedgerUnavailable:
                    self._ledger.assume(entry_id, rule)
                    await self._ledger.reopened()
        finally:
            del self._pursuits[entry_id, owed_key]

    async def drain(self) -> None:
        """Try each owed stop once now: at a shutdown, nobody may be here when it is due."""
        self._is_draining = True
        owing = [entry for entry_id, _ in self._pursuits if (entry := self._state.get(entry_id))]
        self._ledger.wake(target for entry in owing for target in entry.command.targets)
        if self._pursuits:
            await asyncio.wait(self._pursuits.values())

    async def close(self) -> None:
        await self._tasks.close()
