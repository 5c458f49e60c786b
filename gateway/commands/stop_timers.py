"""Sending the stops that the gateway owes, when they are due and until they have worked."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from confirmers import Site, patrols, reads
from gateway.commands.confirmation import Confirmation
from gateway.commands.ledger import Ledger, NoSuchEntry
from gateway.commands.ports import Clock, Lease, LedgerUnavailable
from gateway.tasks import Tasks
from policies import owed_stops
from policies.call import Call, Outcome
from policies.entry import Change, Entry
from policies.owed_stops import Discharge, OwedStop, Run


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
        state, clock, ended = self._state, self._clock, set[str]()
        tries, next_at, began_at, is_over = 0, 0.0, None, False
        while (entry := self._owing(entry_id, owed_key)) and entry.stop_due is not None:
            left = owed_stops.outstanding(state, entry, ended, now := clock.now())
            if isinstance(left, Discharge):
                return left
            if is_over:
                return None if self._is_draining else owed_stops.failure(entry)
            if now < (due := max(entry.stop_due, next_at)) and not self._is_draining:
                await self._ledger.changed(entry.command.targets, due)
                continue
            is_overdue = owed_stops.is_overdue(state, began_at, now)
            began_at, is_over = began_at or now, is_overdue or self._is_draining
            if Run.UNDER_WAY in await asyncio.gather(
                *(self._try(entry, owed, ended, is_overdue, now) for owed in left)
            ):
                return owed_stops.ON_A_RUN
            tries, next_at = tries + 1, clock.now() + owed_stops.pause_after(entry, tries, now)
        return None

    async def _try(self, entry: Entry, owed: OwedStop, ended: set[str], is_overdue: bool, at: float) -> Run:
        """One try, unless it is withheld or needless. Returns what was seen of the robot's runs."""
        state, codes = self._state, owed.intent.command.codes
        refused = owed_stops.refusal_to_check(state, entry, owed, is_overdue=is_overdue)
        if refused and not self._is_draining and await self._confirmation.goal_holds(refused):
            ended.update(codes)
            return Run.NONE
        run, told = Run.UNKNOWN, owed_stops.newer_runs(state, owed)
        if owed_stops.asks_about_runs(entry, owed, told, at):
            reading = patrols.run_since(self._site, codes[0], owed.meant_at, told, self._clock.now())
            run = await reads.within(owed_stops.patience(state, entry) / 2, reading, Run.UNKNOWN)
        while owed_stops.awaits_lease(self._lease.is_held(), self._ledger.closed_at, self._clock.now()):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        # From here to the stop's entry there is no pause, in which newer work could slip in.
        now, still = self._clock.now(), self._owing(entry.id, entry.owed_key)
        if still and owed_stops.may_go(state, still, owed, run, told, now):
            await self._send_stop(owed_stops.call_for(state, still, owed, self._clock.new_id(now), now))
        return run

    async def _record(self, entry_id: str, owed_key: str | None) -> None:
        """Record a pursuit's end, trying until it is written, so that the stop is not owed again after an outage."""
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
