"""The usual callers, who can also lock robots out and drive them, and the platform's own starts."""

import asyncio

from tests.proof.callers import MISHAPS
from tests.proof.record import Try
from tests.sim.access.record import PLATFORM, AccessRecord, Asked, Hold, Ride
from tests.sim.loop import now
from tests.sim.people import SimulatedCallers

_FINAL = (200, 201, 204, 403, 409)


class AccessCallers(SimulatedCallers):
    def __init__(self, network, timing, plan):
        super().__init__(network, timing, plan)
        self.record = AccessRecord(platform_delay=plan.platform_delay, database_delay=plan.database_delay)
        self.platform = None
        self.plans = {}
        """For each robot, a template that only the platform issues."""

    async def ask(self, claimed, calls, caller, method, path, body, dice, headers=()):
        """Make a call again and again until it is answered, and note each in `calls`. Returns the last."""
        pause = 0.2
        while True:
            this, mishap = Try(f"{claimed.name}-{len(claimed.begins) + len(claimed.ends)}", now()), None
            if self.faults_on and dice.random() < self.habits.network_faults:
                mishap, this.direct = (dice.choice(MISHAPS), dice.random() * self.habits.pace), False
            calls.append(asked := Asked(caller, this, {}))
            answer = await self.call(this, caller, method, path, body, headers, mishap=mishap)
            asked.body.update(answer.json if answer.status else {})
            if answer.status in _FINAL:
                return asked
            assert answer.status not in (400, 500), answer.json  # No retry would end that.
            await asyncio.sleep(pause := min(2 * pause, self.habits.longest_pause))

    async def lock(self, owner, robot, dice, *, stop=False):
        holds = self.record.holds
        holds.append(hold := Hold(f"lock{len(holds)}", owner, robot, stop=stop))
        body = {"reason": hold.name, "stop": stop} | ({"robot": robot} if robot else {})
        key = {"Idempotency-Key": hold.name} if dice.random() < 0.7 else {}
        asked = await self.ask(hold, hold.begins, owner, "POST", "/v1/lockouts", body, dice, key)
        hold.id = asked.body["id"]
        return hold

    async def release(self, hold, caller, dice, lockout_id=None):
        await self.ask(hold, hold.ends, caller, "DELETE", f"/v1/lockouts/{lockout_id or hold.id}", None, dice)

    async def release_strays(self, hold, dice):
        """A retry without a key, or a request that was delivered late, may have placed it again."""
        listed = await self.ask(hold, [], hold.owner, "GET", "/v1/lockouts", None, dice)
        for stray in (each for each in listed.body["items"] if each["reason"] == hold.name):
            await self.release(hold, hold.owner, dice, stray["id"])

    async def begin(self, owner, robot, dice):
        """The drive, which has no id if it was refused."""
        rides = self.record.rides
        rides.append(ride := Ride(f"drive{len(rides)}", owner, robot))
        asked = await self.ask(ride, ride.begins, owner, "POST", "/v1/drives", {"robot": robot}, dice)
        ride.id = asked.body["id"] if asked.this.status == 201 else None
        return ride

    async def end(self, ride, caller, dice):
        await self.ask(ride, ride.ends, caller, "DELETE", f"/v1/drives/{ride.id}", None, dice)

    def step(self, ride, sequence, command=1):
        """The intent of a step, or with command 0 of the driver's stop."""
        body = {"dogCode": ride.robot, "type": 2, "command": command} | ({"value": "0.6"} if command else {})
        what = ride.owner, "move" if command else "cancel_motion", "controlDog", body, [ride.robot]
        key = f"{ride.name} {sequence}" if command else None
        return self.intend(*what, key=key, drive=ride.id, sequence=sequence)

    async def send(self, intent, this, headers, dice, patience=None):
        if intent.is_step and self.faults_on and dice.random() < self.habits.platform_faults / 4:
            fault = dice.choice(self.platform_faults(intent, dice))
            if fault["kind"] != "freeze":  # For the stop that follows.
                await self.order(
                    **fault, path="controlDog", match={"dogCode": intent.targets[0], "command": 0}
                )
        return await super().send(intent, this, headers, dice, patience)

    async def bypass(self, action, operation, body, targets):
        """What the platform does by itself. Returns the code of what that made."""
        this = self.intend(PLATFORM, action, operation, body, targets).new_try(now())
        await self.platform.send(operation, this.request_id, body, self._timing.reply_timeout)
        return next((arrival.made for arrival in self.platform.commands(this.request_id)), None)

    async def make_plans(self):
        for robot in self.platform.station.robots:
            body = {"taskName": f"Plan {robot}", "pointCodes": f"P-{robot[4:]}-1", "endAction": "2"}
            self.plans[robot] = await self.bypass("create", "onlySaveTaskModel", body, [body["taskName"]])

    async def start_plan(self, robot):
        return await self.bypass("issue", "issue", {"taskCode": self.plans[robot]}, [self.plans[robot]])
