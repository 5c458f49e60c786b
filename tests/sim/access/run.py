"""One seed with lockouts and drives: the usual world, watched for runs and alerts."""

import random
from dataclasses import replace

from gateway.commands.ports import LockoutStep
from tests.proof.site import confirm_settings
from tests.sim import run
from tests.sim.access.people import AccessCallers
from tests.sim.access.record import Alert, RunChange
from tests.sim.access.stories import AccessStory
from tests.sim.loop import now
from tests.sim.plan import Plan


def plan_of(seed):
    """A small site, so that people meet. On most, a step goes on for long unless it is stopped."""
    plan, pick = Plan.of(f"access {seed}"), random.Random(f"{seed} access").choice
    yards = pick([1, 2, 2, 3])
    return replace(
        plan,
        habits=plan.habits._replace(yards=yards, pace=min(plan.habits.pace, 10)),
        stories_at_once=pick([2, 3, 3 + yards]),
        options=plan.options | {"robots": 2 * yards, "move_seconds": pick([1, 20, 20, 60])},
        confirm=plan.confirm and confirm_settings(yards),
        platform_delay=pick([0.002, 0.02, 0.02, 0.1]),
    )


class AccessRun(run.Run):
    people = AccessCallers

    def __init__(self, plan):
        super().__init__(plan)
        self.record = record = self.callers.record
        self.callers.platform = self.world.platform
        self._station = station = self.world.platform.station
        set_status, on_commit = station.patrols._set, self.world.database.on_commit

        def note_status(execution, status):
            change = station.timeline.now, execution.code, tuple(execution.robots), status.name.lower()
            record.runs.append(RunChange(*change))
            set_status(execution, status)

        def note_alerts(records):
            on_commit(records)
            for step in (each for each in records if isinstance(each, LockoutStep)):
                record.alerts += [
                    Alert(now(), step.lockout.id, step.lockout.reason, code) for code in step.runs
                ]

        station.patrols._set, self.world.database.on_commit = note_status, note_alerts

    async def load(self):
        await self.callers.make_plans()
        await super().load(AccessStory)

    def round(self, crashes):
        station, robots = self._station, self.record.robots
        station.timeline.advance()
        for code, robot in station.robots.items():
            robots |= dict.fromkeys([code, robot.camera.code, f"P-{code[4:]}-1"], (code,))
        for things in (station.templates._by_code, station.executions):
            robots |= {code: tuple(things[code].robots) for code in things}
        self.record.gone += [code for code in station.templates._by_code if code not in station.templates]
        self.record.gone += [code for code, each in station.executions.items() if each.vanished]
        for ride in self.record.rides:
            ride.ending = ride.id and self.world.database.tables.drives[ride.id].ending
        return replace(super().round(crashes), access=self.record)


def simulate(plan, script=AccessRun.load):
    return run.simulate(plan, script, AccessRun)
