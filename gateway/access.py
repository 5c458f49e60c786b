"""Lockouts and drives for the API and the console: a robot as people name it, their rights, and the answer."""

from gateway.commands.lockouts import NotHeld
from gateway.commands.service import CommandService
from gateway.store import access as rows
from gateway.store import tables
from gateway.store.database import Database
from gateway.store.lockout_copy import LockoutCopy
from gateway.store.tokens import Token
from policies import access_views as views
from policies import rights
from policies.access_views import (
    BriefEntry,
    DriveView,
    LockoutDetail,
    LockoutView,
    NotHeldView,
    OpenRun,
    Plan,
)
from policies.entry import Entry
from policies.lockouts import Lockout
from policies.problems import Problem
from policies.rights import Limits
from policies.robots import called, split_codes
from policies.validation import Fault, Invalid

MAX_RELEASED = 1000
"""How many of the latest released lockouts a list has."""
_MAX_COMMANDS = 100
_PATIENCE = 1.0
"""Seconds that a lockout waits for the list of robots, the first time that it meets a code."""


class Access:
    def __init__(self, commands: CommandService, database: Database, copy: LockoutCopy) -> None:
        self._commands = commands
        self._database = database
        self._copy = copy

    async def recover(self) -> None:
        """Become the active instance, with every lockout that this machine knows of."""
        await self._copy.put_back()
        await self._commands.recover()
        await self._save_copy()

    async def _save_copy(self) -> None:
        await self._copy.save(self._commands.ledger.state.lockouts.in_force.values())

    async def _robot(self, typed: str, limits: Limits) -> tuple[str, bool | None]:
        """Its code, and True if the platform or the token's limits vouch for that."""
        roster = self._commands.roster
        if vouched := called(typed, {code: code for code in (*limits.robots, *roster.names)}):
            return vouched[0], True
        is_read = await roster.read(_PATIENCE)
        match called(typed, roster.names):
            case [code]:
                return code, True
            case [] if not is_read:
                return typed, None
            case []:
                known = ", ".join([*roster.names][:20])
                fault = f"must be a robot's code or name; the platform has {known or 'none'}"
            case codes:
                fault = f"is the name of several robots; give one of {', '.join(codes)}"
        raise Invalid(Fault("robot", fault))

    async def place(
        self,
        token: Token,
        typed: str | None,
        reason: str,
        *,
        stop: bool,
        request_id: str,
        key: str | None = None,
    ) -> LockoutDetail:
        robot, is_listed = await self._robot(typed, token.limits) if typed else (None, True)
        if refusal := rights.may_lock_out(token.role, token.limits, robot):
            raise refusal
        wanted = Lockout("", robot, reason, token.caller, 0, stop, key=key, is_listed=is_listed)
        may_release = not rights.may_release(token.role, token.limits, robot, is_owner=True)
        lockout, stops = await self._commands.lockouts.place(wanted, request_id, may_release=may_release)
        await self._save_copy()
        detail = await self._detail(lockout, stops)
        if stop and (lockout.runs is None or not (stops and all(each.acknowledged for each in stops))):
            detail.warnings.insert(0, views.NOT_STOPPED)
        return detail

    async def release(self, token: Token, lockout_id: str) -> None:
        lockout = await self._lockout(lockout_id)
        is_owner = lockout.placed_by == token.caller
        if refusal := rights.may_release(token.role, token.limits, lockout.robot, is_owner):
            raise refusal
        await self._commands.lockouts.release(lockout.id, by=token.caller)
        await self._save_copy()

    async def lockouts(self, *, released: bool = False) -> list[LockoutView]:
        """Those in force, newest first, and on request the latest released ones after them."""
        found = await rows.read_lockouts(self._database, rows.IN_FORCE)
        if released:
            found += await rows.read_lockouts(self._database, ~rows.IN_FORCE, limit=MAX_RELEASED)
        return [*map(LockoutView.of, found)]

    async def lockout(self, lockout_id: str) -> LockoutDetail:
        lockout = await self._lockout(lockout_id)
        if lockout.released_at is not None:
            return LockoutDetail.of(lockout, not_held=None, stops=[], warnings=[])
        self._commands.ledger.require_open()  # Only the active instance knows what is on the wire.
        return await self._detail(lockout, [])

    async def _lockout(self, lockout_id: str) -> Lockout:
        for lockout in await rows.read_lockouts(self._database, tables.lockouts.c.id == lockout_id):
            return lockout
        raise Problem("NOT_FOUND", "There is no lockout with that id.")

    async def _detail(self, lockout: Lockout, stops: list[Entry]) -> LockoutDetail:
        found = await self._commands.lockouts.not_held(lockout)
        doubts = views.BY_LISTING.get(lockout.is_listed), None if found.is_whole else views.NOT_ASKED
        warnings = [*filter(None, doubts), views.GOES_ON, views.MAY_MOVE]
        return LockoutDetail.of(
            lockout,
            not_held=_view_of(found),
            stops=[*map(BriefEntry.of, stops)],
            warnings=[*warnings, views.NOT_PHYSICAL],
        )

    async def begin_drive(self, token: Token, typed: str, request_id: str) -> DriveView:
        robot, _ = await self._robot(typed, token.limits)
        if refusal := rights.may_drive(token.role, token.limits, robot):
            raise refusal
        return DriveView.of(await self._commands.drives.begin(robot, token.caller, request_id))

    async def end_drive(self, token: Token, drive_id: str) -> None:
        """End a drive. One that has ended already stays as it is."""
        self._commands.ledger.require_open()
        drive = self._commands.ledger.state.drives.by_id.get(drive_id)
        known = drive or await self.drive(drive_id)
        if refusal := rights.may_end_drive(
            token.role, token.limits, known.robot, known.driver == token.caller
        ):
            raise refusal
        if drive and drive.ending != "restart":
            await self._commands.drives.end(drive, token.caller)

    async def drives(self) -> list[DriveView]:
        return [*map(DriveView.of, await rows.read_drives(self._database, rows.UNDER_WAY))]

    async def drive(self, drive_id: str) -> DriveView:
        for drive in await rows.read_drives(self._database, tables.drives.c.id == drive_id):
            return DriveView.of(drive)
        raise Problem("NOT_FOUND", "There is no drive with that id.")


def _view_of(found: NotHeld) -> NotHeldView:
    return NotHeldView(
        commands=[*map(BriefEntry.of, found.commands[-_MAX_COMMANDS:])],
        runs=[OpenRun.model_validate(run._asdict()) for run in found.runs],
        plans=[
            Plan(
                code=plan.task_code,
                name=plan.task_name,
                robots=[*split_codes(plan.dog_code)],
                schedule=plan.plan_time_content,
            )
            for plan in found.plans
        ],
        incomplete=not found.is_whole,
    )
