"""Placing and releasing lockouts, and watching the robots that they hold."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from confirmers import NoEvidence, Site, owners, reads, standing
from gateway.commands.ledger import Ledger
from gateway.commands.ports import Clock, LedgerUnavailable, LockoutStep
from gateway.commands.roster import Roster
from gateway.commands.stops import StopService
from gateway.commands.unrecorded import Unrecorded
from gateway.tasks import Tasks, done_within
from policies import lockouts, owed_stops
from policies.call import Call, Intent
from policies.command import Command
from policies.entry import Entry
from policies.lockouts import Lockout, SeenRun
from policies.records import Template
from policies.robots import named_by, split_codes
from policies.states import IN_DOUBT

_PATIENCE = 2.0
"""Seconds that an answer waits for the platform. A lockout holds whatever the platform does."""
_TIME_TO_POST = 0.3
"""Seconds in which a standby has told of a try that it has just turned away."""


@dataclass(slots=True)
class NotHeld:
    """What can still move a locked robot."""

    commands: list[Entry]
    runs: list[SeenRun] = field(default_factory=list)
    plans: list[Template] = field(default_factory=list)
    is_whole: bool = False
    """False if the platform could not be asked for its runs and plans."""


class LockoutService:
    def __init__(
        self,
        ledger: Ledger,
        stops: StopService,
        unrecorded: Unrecorded,
        roster: Roster,
        site: Site,
        clock: Clock,
    ) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._stops = stops
        self._unrecorded = unrecorded
        self._roster = roster
        self._site = site
        self._clock = clock
        self._searched_at: float | None = None
        """When the runs that have ended were last read."""
        self._watching: asyncio.Task[None] | None = None
        self._tasks = Tasks(LedgerUnavailable, NoEvidence)
        self.listeners: list[Callable[[LockoutStep], None]] = []
        """Hear of each step that has been committed."""

    async def place(
        self, wanted: Lockout, request_id: str, *, may_release: bool
    ) -> tuple[Lockout, list[Entry]]:
        """The lockout, and its stops so far. It holds at once, and its stops go even if it cannot be recorded."""
        state, now, stop = self._state, self._clock.now(), wanted.stop
        lockout = wanted._replace(id=self._clock.new_id(now), placed_at=now)
        if same := self._ledger.is_open.is_set() and state.lockouts.same_as(lockout, may_release=may_release):
            lockout = same._replace(stop=True, runs=None) if stop else same
        self._hold(lockout)
        recorded = self._record(LockoutStep(lockout, None if same else "placed"))
        stops: list[Entry] = []
        looking = self._tasks.spawn(self._first_look(lockout, stops, request_id, stop=stop))
        self.watch()
        await done_within(looking, _PATIENCE)
        try:
            await self._ledger.await_commit(recorded)
        except LedgerUnavailable as error:
            tried = ", though its stops were tried" if stop else ""
            raise LedgerUnavailable(f"the lockout may not hold{tried}: {error}") from None
        return state.lockouts.in_force.get(lockout.id, lockout), [*stops]

    async def release(self, lockout_id: str, *, by: str) -> None:
        """Release a lockout. It holds until the commit, which is dated after the tries that standbys have seen."""
        self._ledger.require_open()
        looking = self._tasks.spawn(self._last_look(lockout_id))
        await asyncio.gather(asyncio.sleep(_TIME_TO_POST), done_within(looking, _PATIENCE))
        self._clock.catch_up(await self._unrecorded.notice_tries())
        self._ledger.require_open()
        held = self._state.lockouts
        if current := held.in_force.get(lockout_id):
            held.releasing.add(lockout_id)
            released = current._replace(released_by=by, released_at=self._clock.now())
            await self._ledger.await_commit(self._record(LockoutStep(released, "released")))

    async def _last_look(self, lockout_id: str) -> None:
        """Look once more before a release: a run that has begun since the last look is a breach all the same."""
        if (lockout := self._state.lockouts.in_force.get(lockout_id)) and lockout.runs is not None:
            since = max(lockout.placed_at, self._searched_at or 0)
            self._note(lockout, await standing.runs(self._site, self._clock.now(), ended_since=since))

    async def find_robots(self, call: Call) -> None:
        """Find out which robots a call is for, and which the lockouts hold."""
        await self._check_robots((call.send_by - self._clock.now()) / 3)
        seconds = (call.send_by - self._clock.now()) * 2 / 3
        asking = owners.ask(self._site, call.intent.command)
        call.robots, call.platform_answered = await reads.within(seconds, asking, owners.Told())

    async def _check_robots(self, seconds: float) -> None:
        """Find the robots of the lockouts that were placed while the platform could not be asked."""

        def unchecked() -> list[Lockout]:
            return [each for each in self._state.lockouts.in_force.values() if each.is_listed is None]

        if unchecked() and await self._roster.read(seconds) and self._ledger.is_open.is_set():
            for lockout in unchecked():
                self._hold(checked := lockout.checked_against(self._roster.names))
                self._record(LockoutStep(checked, None))

    def _hold(self, lockout: Lockout) -> None:
        if self._ledger.is_open.is_set():
            self._state.lockouts.put(lockout)
        self._state.drives.note_lockout(lockout, self._clock.now())
        self._ledger.wake_all()

    def _record(self, step: LockoutStep) -> asyncio.Future[None]:
        def committed() -> None:
            if step.event == "released":
                self._state.lockouts.put(step.lockout)
                self._state.lockouts.releasing.discard(step.lockout.id)
            for listener in self.listeners:
                listener(step)

        return self._ledger.record(step, committed)

    async def _first_look(self, lockout: Lockout, stops: list[Entry], request_id: str, *, stop: bool) -> None:
        """Note the runs under way, and send the stops that were asked for. None waits for another's read."""

        def is_held() -> bool:
            return lockout.id in self._state.lockouts.in_force

        async def send(commands: Sequence[Command]) -> None:
            if self._ledger.is_open.is_set() and not is_held():
                return  # It has been released during a read.
            await asyncio.gather(
                *(self._stop(each, lockout.placed_by, request_id, stops) for each in commands)
            )

        async def halt() -> None:
            """The robots that are known to the gateway first, since the platform may not list its own."""
            known = (
                [lockout.robot] if lockout.robot and lockout.is_listed is not False else self._known_robots()
            )
            sending = self._tasks.spawn(send([*map(Command.cancel_motion, known)]))
            while lockout.covers(()) and is_held() and not await self._roster.read(self._state.timing.wait):  # noqa: ASYNC110
                await asyncio.sleep(lockouts.WATCH_PAUSE)
            if lockout.covers(()):
                await send([Command.cancel_motion(code) for code in self._roster.names if code not in known])
            await sending

        halting = self._tasks.spawn(halt()) if stop else None
        runs = await standing.runs(self._site, self._clock.now())
        if halting:
            await send(lockouts.pauses(lockout, runs))
        paused = [
            each.command.codes[0] for each in stops if each.command.action == "pause" and each.acknowledged
        ]
        self._note(lockout, runs, paused)
        if halting:
            await done_within(halting, _PATIENCE)

    def _known_robots(self) -> list[str]:
        commanded = (
            code for entry in self._state if entry.may_have_acted for code in named_by(entry.command) or ()
        )
        return [*dict.fromkeys([*self._roster.names, *commanded])]

    async def _stop(self, command: Command, caller: str, request_id: str, sent: list[Entry]) -> None:
        """Send one of a lockout's stops. Nobody will retry it, so it is owed, like one that was answered with a 202."""
        call = Call(
            intent=Intent(command, caller),
            request_id=owed_stops.request_id_for(request_id, self._clock.new_id(now := self._clock.now())),
            arrived_at=now,
            wait=_PATIENCE / 2,
            accepts_early=True,
            is_present=lambda: False,
        )
        if entry := (await self._stops.submit(call)).entry:
            sent.append(entry)

    def _note(self, before: Lockout, runs: Sequence[SeenRun], paused: Sequence[str] = ()) -> None:
        """`before` is the lockout as the look began. If another look has been noted since, this one may be stale."""
        old = self._state.lockouts.in_force.get(before.id)
        if not (old and old.runs == before.runs and self._ledger.is_open.is_set()):
            return
        if (new := lockouts.after_look(old, runs, paused)) != old:
            self._state.lockouts.put(new)
            self._record(LockoutStep(new, "breached", tuple(run.code for run in lockouts.begun(old, runs))))

    def watch(self) -> None:
        """Look at the runs of locked robots, for as long as there are any and the ledger is open."""
        if self._state.lockouts.in_force and (self._watching is None or self._watching.done()):
            self._watching = self._tasks.spawn(self._watch())

    async def _watch(self) -> None:
        self._searched_at = None
        while True:
            await asyncio.sleep(lockouts.WATCH_PAUSE)
            await self._check_robots(self._state.timing.wait)
            if not (self._ledger.is_open.is_set() and (held := [*self._state.lockouts.in_force.values()])):
                return
            now = self._clock.now()
            since = lockouts.search_since(held, self._searched_at, now)
            with contextlib.suppress(NoEvidence):
                runs = await standing.runs(self._site, now, ended_since=since)
                self._searched_at = self._searched_at if since is None else now
                for lockout in held:
                    if lockout.runs is not None:
                        self._note(lockout, runs)
                for lockout in held:
                    if lockout.runs is None:
                        self._searched_at = None
                        await self._first_look(lockout, [], lockout.id, stop=lockout.stop)

    async def not_held(self, lockout: Lockout) -> NotHeld:
        """What can still move its robot. A command is listed unless the platform says in time that it is another's."""
        open_ = (entry for entry in self._state if entry.is_pending or entry.state in IN_DOUBT)
        found = NotHeld([entry for entry in open_ if not entry.command.is_stop and entry.may_have_acted])

        async def check(entry: Entry) -> None:
            if not lockout.covers((await owners.ask(self._site, entry.command)).robots):
                found.commands.remove(entry)

        async def ask() -> None:
            runs, plans = await asyncio.gather(
                standing.runs(self._site, self._clock.now(), queued=True), standing.plans(self._site)
            )
            found.runs = [run for run in runs if lockout.covers(run.robots)]
            found.plans = [plan for plan in plans if lockout.covers(split_codes(plan.dog_code) or None)]
            found.is_whole = True

        reading = [self._tasks.spawn(check(entry)) for entry in found.commands if lockout.robot]
        for task in (await asyncio.wait([self._tasks.spawn(ask()), *reading], timeout=_PATIENCE))[1]:
            task.cancel()
        return found

    async def close(self) -> None:
        await self._tasks.close()
