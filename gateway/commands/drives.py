"""Beginning and ending drives. Their steps are commands like any other."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from confirmers import Site, owners
from gateway.commands.health import PlatformHealth
from gateway.commands.ledger import Ledger
from gateway.commands.ports import Clock, LedgerUnavailable
from gateway.commands.stops import StopService
from gateway.tasks import Tasks
from policies import access
from policies.call import Call, Intent
from policies.command import Command
from policies.drives import Drive
from policies.entry import GATEWAY, Change, Entry
from policies.owed_stops import request_id_for
from policies.timing import DRIVE_SILENCE, STEP_LIFE


class DriveService:
    def __init__(
        self, ledger: Ledger, stops: StopService, health: PlatformHealth, site: Site, clock: Clock
    ) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._stops = stops
        self._health = health
        self._site = site
        self._clock = clock
        self._ends: dict[str, asyncio.Future[None]] = {}
        """The commit of each remembered drive's end."""
        self._tasks = Tasks(LedgerUnavailable)
        self.listeners: list[Callable[[Drive], None]] = []
        """Hear of each beginning and end that has been committed."""
        ledger.listeners.append(self._notice)

    async def begin(self, robot: str, driver: str, request_id: str) -> Drive:
        """Begin a drive. The platform is asked for its time first, which shows how long a round trip may take."""
        clock, state = self._clock, self._state
        self._ledger.require_open()
        asked_at = clock.now()
        await self._health.refusal(STEP_LIFE)
        self._ledger.require_open()
        if refusal := access.against_drive(state, robot, driver, now := clock.now()):
            raise refusal
        for earlier in state.drives.live(now):
            if earlier.covers((robot,)):
                earlier.end("replaced", driver, now)
                self._record_end(earlier)
        drive = Drive(clock.new_id(now), robot, driver, now, round_trip=now - asked_at)
        state.drives.by_id[drive.id] = drive
        self._ledger.wake_all()
        self._tasks.spawn(self._await_end(drive))
        try:
            await self._ledger.await_commit(self._record(drive))
        except LedgerUnavailable:
            drive.end("ended", GATEWAY, clock.now())
            self._record_end(drive)
            raise
        if access.has_lost_move(state, robot):
            request_id = request_id_for(request_id, drive.id)
            halt = Intent(Command.cancel_motion(robot), driver, drive=drive.id)
            await self._stops.submit(
                Call(intent=halt, request_id=request_id, arrived_at=clock.now(), wait=STEP_LIFE)
            )
        return drive

    async def end(self, drive: Drive, by: str) -> None:
        """End a drive, which counts at once. The stop that its last step owes is sent all the same."""
        drive.end("ended", by, self._clock.now())
        await self._ledger.await_commit(self._record_end(drive))

    def take_over(self, unended: Sequence[Drive]) -> None:
        """End every drive after a restart or the ledger's loss, since the order of its steps is in memory alone."""
        known = self._state.drives.by_id
        for drive in known.values():
            drive.end("restart", GATEWAY, self._clock.now())
        self._ends.clear()
        for stored in unended:
            if (drive := known.setdefault(stored.id, stored)) is stored:
                drive.end("restart", GATEWAY, self._clock.now())
                self._tasks.spawn(self._await_end(drive))
            self._record_end(drive)

    def _record(self, drive: Drive) -> asyncio.Future[None]:
        version = replace(drive)
        return self._ledger.record(version, lambda: [listener(version) for listener in self.listeners])

    def _record_end(self, drive: Drive) -> asyncio.Future[None]:
        if drive.id not in self._ends:
            self._ends[drive.id] = self._record(drive)
            self._ledger.wake_all()
        return self._ends[drive.id]

    async def _await_end(self, drive: Drive) -> None:
        """Record its end, and remember it for as long as its driver may ask why."""
        ledger, epoch = self._ledger, self._ledger.epoch
        targets = Command.cancel_motion(drive.robot).targets
        while drive.is_live(self._clock.now()):
            await ledger.changed(targets, drive.silent_at)
        drive.end("silence", GATEWAY, self._clock.now())
        if epoch == ledger.epoch and drive.ending != "restart":
            self._record_end(drive)
        await asyncio.sleep(DRIVE_SILENCE)
        self._state.drives.by_id.pop(drive.id, None)
        self._ends.pop(drive.id, None)

    def _notice(self, old: Entry | None, new: Entry, _: Change) -> None:
        drives, command = self._state.drives, new.command
        if not drives.by_id:
            return
        if old and new.is_step and old.is_unresolved:
            drives.note_reply(new)
        if not old and command.is_stop and command.target_kind == "execution":
            self._tasks.spawn(self._notice_run_stop(new))

    async def _notice_run_stop(self, stop: Entry) -> None:
        told = await owners.ask(self._site, stop.command)
        self._state.drives.note_stop(stop, told.robots, self._clock.now())
        self._ledger.wake_all()

    async def close(self) -> None:
        await self._tasks.close()
