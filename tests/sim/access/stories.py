"""What lockers and drivers do. Their rivals play the usual stories in the same yards."""

import asyncio

from tests.sim.loop import now
from tests.sim.stories import SimulatedStory

_TICK = 0.1
_GHOST = 30
"""Seconds after which no late request is on its way any more."""


class AccessStory(SimulatedStory):
    async def play(self):
        await asyncio.sleep(self._moment(1))
        own = [self._lock_out] * 3 + [self._drive] * 4 + [self._own_run]
        await self._dice.choice(own if self._chance(0.5) else self.plots())()

    def _rival(self):
        """Another caller's story in this yard, which begins at about the same time."""
        rival = SimulatedStory(
            self._callers, self._tasks, self._dice, f"{self._name}r{len(self._callers.intents)}"
        )
        rival._patroller, rival._steered = self._patroller, self._steered
        self._tasks.create_task(rival.play())

    def _robot(self, steered):
        return f"DOG-{self._steered if self._chance(steered) else self._patroller}"

    async def _own_run(self, robot=None, within=1):
        """The platform starts a run, and somebody at its own pages may pause and resume it, and ends it."""
        await asyncio.sleep(self._dice.uniform(0, within))
        run = await self._callers.start_plan(robot or self._robot(0.2))
        controls = [*[("pause", "2"), ("resume", "3")] * self._chance(0.3), ("stop", "4")]
        for action, command in controls if run else ():
            await asyncio.sleep(self._dice.uniform(0, self._dice.choice([3, 20])))
            await self._callers.bypass(
                action, "taskCtrl", {"taskExecuteCode": run, "command": command}, [run]
            )

    async def _lock_out(self):
        callers, dice, robot = self._callers, self._dice, self._robot(0.5)
        self._rival()
        if self._chance(0.4):
            self._tasks.create_task(self._own_run(robot))
        await asyncio.sleep(self._moment(1.5))
        owner = dice.choice(["fitter", "door", self._caller])
        hold = await callers.lock(owner, None if self._chance(0.15) else robot, dice, stop=self._chance(0.4))
        seconds = dice.uniform(0, dice.choice([1, 5, 30, 30, 150]))
        if self._chance(0.7):
            self._tasks.create_task(self._own_run(robot, seconds / 2))
        if self._chance(0.2):
            await callers.release(hold, "stranger", dice)
        await asyncio.sleep(seconds)
        self._rival()
        await asyncio.sleep(self._moment(1))
        await callers.release(hold, dice.choice([owner, owner, "operator"]), dice)
        if len(hold.begins) > 1:
            await asyncio.sleep(_GHOST)
            await callers.release_strays(hold, dice)

    async def _drive(self):
        callers, dice = self._callers, self._dice
        if self._chance(0.5):
            self._rival()
        await asyncio.sleep(self._moment(1))
        owner = dice.choice(["pilot", "pilot", "copilot", self._caller])
        if not (ride := await callers.begin(owner, self._robot(0.8), dice)).id:
            return
        sequence = 0
        for _ in range(dice.randint(1, 3)):
            command, calls = dice.choice([1, 2, 3, 4, 11]), []
            for each in [command] * dice.randint(1, 8) + [0] * self._chance(0.3):
                step = callers.step(ride, sequence := sequence + 1, each)
                calls.append(self._tasks.create_task(self._send(step)))
                await asyncio.sleep(dice.uniform(0.7, 1.3) * _TICK)
            await asyncio.sleep(dice.uniform(*dice.choice([(0, 0.3), (0.8, 1.3), (1, 4), (1, 4), (27, 33)])))
            if self._chance(0.1):
                await callers.end(ride, dice.choice(["stranger", "operator"]), dice)
            elif self._chance(0.1):
                await self._do(
                    "cancel_motion", "controlDog", [ride.robot], dogCode=ride.robot, type=2, command=0
                )
            if calls[0].done() and calls[0].result() in ("DRIVE_ENDED", "LOCKED_OUT"):
                break
        if self._chance(0.7):
            await callers.end(ride, owner, dice)

    async def _send(self, step):
        """A joystick does not retry, but the library beneath it sometimes does."""
        for _ in range(3 if self._chance(0.3) else 1):
            await self._callers.send(step, this := step.new_try(now()), step.headers, self._dice)
            if this.is_definite:
                break
            await asyncio.sleep(self._dice.uniform(0, 0.3))
        return this.code
