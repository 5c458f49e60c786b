"""The campaign's stories, and those that only the simulation tells."""

import asyncio

from gateway.simulator.commands import COMMANDS
from tests.proof.callers import KEYLESS
from tests.proof.stories import Story
from tests.sim.loop import now


class SimulatedStory(Story):
    def plots(self):
        plots = [
            *super().plots(),
            self._burst,
            self._timed_pan,
            self._insist,
            self._slip,
            self._clear_out,
            self._late_issue,
            self._oddity,
        ]
        return self._callers.plan.among(plots, lambda plot: plot.__name__)

    async def play(self):
        await asyncio.sleep(self._moment(1))
        await super().play()

    async def _burst(self):
        """Several commands for one scope in quick succession, while a query passes."""
        dog, pursuits = f"DOG-{self._steered}", []
        for _ in range(self._dice.randint(2, 5)):
            point = {
                "dogCode": dog,
                "edgeCode": f"EDGE-{self._steered}-1",
                "x": self._dice.randint(0, 300),
                "y": 0,
            }
            pursuits.append(self._begin("go_to", "setPosToDog", [dog], point))
            await asyncio.sleep(self._dice.uniform(0, self._dice.choice([0.002, 0.05, 0.4])))
        if self._chance(0.3):
            stop = {"dogCode": dog, "type": 2, "command": 0}
            pursuits.append(self._begin("cancel_motion", "controlDog", [dog], stop))
        await self._callers.read(self._caller, "POST", "/remoteApi/time")
        await asyncio.wait(pursuits)

    async def _timed_pan(self):
        """Starts with `Stop-After`, of the head or a lens. Some are stopped or replaced before their time."""
        code, dice = f"CAM-{self._steered}", self._dice
        for _ in range(dice.randint(1, 2)):
            unit, command = dice.choice([(3, 3), (3, 4), (3, 3), (4, 1)])
            motion = {"cameraCode": code, "ctrlType": unit, "command": command}
            seconds = dice.choice([0.5, 3, 20, 100])
            await self._begin("camera_start", "cameraCtrl", [code], motion | {"value": 1}, stop_after=seconds)
            await asyncio.sleep(self._moment(2))
        if self._chance(0.3):
            await self._do("camera_stop", "cameraCtrl", [code], **motion, value=0)

    async def _insist(self):
        """An issue, and then the same again with `Repeat-Of`, whatever the answer was."""
        template = f"TM-{self._patroller}"
        issue = ("issue", "issue", [template], {"taskCode": template})
        if (answer := await self._begin(*issue)) and answer.entry_id:
            await asyncio.sleep(self._moment(2))
            await self._begin(*issue, repeat_of=answer.entry_id)

    async def _slip(self):
        """A caller that uses one key for two commands. The second may be a stop, which must go all the same."""
        dog, key = f"DOG-{self._steered}", f"slip-{self._name}"
        robot = {"dogCode": dog, "type": 2}
        if (
            answer := await self._begin("stand_up", "controlDog", [dog], robot | {"command": 16}, key=key)
        ) and (answer.success):
            action, command = self._dice.choice([("lie_down", 15), ("cancel_motion", 0)])
            await self._begin(action, "controlDog", [dog], robot | {"command": command}, key=key)

    async def _clear_out(self):
        """A batch that fails halfway, since the template in its middle has gone already."""
        codes = []
        for letter in "abc":
            name, points = f"Survey {self._name}{letter}", f"P-{self._patroller}-1"
            codes.append(
                await self._do("create", "onlySaveTaskModel", [name], taskName=name, pointCodes=points)
            )
        for batch in (codes[1:2], codes, codes[2:]) if all(codes) else ():
            await self._do("delete", "removeTaskModelByCodes", batch, taskCodes=batch)

    async def _oddity(self):
        await self._dice.choice(
            [self._filtered, self._comma, self._patrol_instead, self._again, *[self._overtaken] * 3]
        )()

    async def _filtered(self):
        """A filter answers the same 4xx several times, before or after the work. Any story may meet it."""
        dice = self._dice
        kind, status = dice.choice(["502_before", "502_after"]), dice.choice([403, 404])
        await self._callers.order(kind=kind, status=status, count=3, path=dice.choice(sorted(COMMANDS)))
        await dice.choice(super().plots())()

    async def _comma(self):
        """A template that some name searches cannot find, and a run of it."""
        name, points = f"Bay {self._name},2", f"P-{self._patroller}-1"
        if code := await self._do("create", "onlySaveTaskModel", [name], taskName=name, pointCodes=points):
            await self._do("issue", "issue", [code], taskCode=code)

    async def _patrol_instead(self):
        """A patrol for the robot that is being steered, which is stopped again soon."""
        steering, template = self._tasks.create_task(self._steer()), f"TM-{self._steered}"
        await asyncio.sleep(self._moment(2))
        if run := await self._do("issue", "issue", [template], taskCode=template):
            await asyncio.sleep(self._moment(2))
            await self._do("stop", "taskCtrl", [run], taskExecuteCode=run, command="4")
        await steering

    async def _overtaken(self):
        """A start that is slow inside the platform, passed by its stop, by a newer start, or by both."""
        dice, dog, code = self._dice, f"DOG-{self._steered}", f"CAM-{self._steered}"
        point = {"dogCode": dog, "edgeCode": f"EDGE-{self._steered}-1", "x": dice.randint(0, 2000), "y": 0}
        go_to = ("go_to", "setPosToDog", [dog], point)
        halt = ("cancel_motion", "controlDog", [dog], {"dogCode": dog, "type": 2, "command": 0})
        charge, cancel = (
            (action, "chargeCtrl", [dog], {"dogCode": dog, "command": command})
            for action, command in (("charge", "1"), ("cancel_charge", "2"))
        )
        camera = {"cameraCode": code, "ctrlType": dice.choice([3, 3, 4])}
        pan, rest, back = (
            (action, "cameraCtrl", [code], camera | {"command": command, "value": value})
            for action, command, value in (
                ("camera_start", 1, 1),
                ("camera_stop", 1, 0),
                ("camera_start", 2, 1),
            )
        )
        start, stop, newer = dice.choice([(go_to, halt, charge), (charge, cancel, go_to), (pan, rest, back)])
        kind, seconds = dice.choice(["hold", "hold", "act_late"]), dice.uniform(1, dice.choice([3, 55]))
        await self._callers.order(kind=kind, seconds=seconds, path=start[1], match=start[3])
        pursuits = []
        for command in (start, *dice.choice([[stop], [stop], [newer], [stop, newer]])):
            pursuits.append(self._begin(*command))
            await asyncio.sleep(dice.uniform(0, 2))
        await asyncio.wait(pursuits)
        await asyncio.sleep(self._moment(1) + seconds + 20)
        if command is back:  # Whoever starts a camera stops it.
            await self._begin(*rest[:3], back[3] | {"value": 0})

    async def _again(self):
        """A pan whose caller does not wait for the answer, a stop, and the same pan, all without keys."""
        code, self._caller = f"CAM-{self._steered}", KEYLESS[0]
        pan = {"cameraCode": code, "ctrlType": 3, "command": 3}
        first = self._callers.intend(self._caller, "camera_start", "cameraCtrl", pan | {"value": 1}, [code])
        await self._callers.send(
            first, first.new_try(now()), {}, self._dice, patience=self._dice.uniform(0, 0.3)
        )
        for action, value in (("camera_stop", 0), ("camera_start", 1), ("camera_stop", 0)):
            await self._do(action, "cameraCtrl", [code], **pan, value=value)

    async def _late_issue(self):
        """An issue that acts after it has been cleared, while its repeat is in trouble too."""
        if self._chance(0.6):  # It holds up its template for minutes, which would crowd out all else.
            await self._patrol()
            return
        template, dice = f"TM-{self._patroller}", self._dice
        trouble = [
            {"kind": "drop_before"},
            {"kind": "dispatch_fails", "reply": "drop"},
            {"kind": "lagging_reads", "seconds": dice.uniform(0, 27)},
            {"kind": "outage", "seconds": dice.uniform(0, 40), "acts": dice.random() < 0.7},
        ]
        for fault in ({"kind": "act_late", "seconds": dice.uniform(95, 130)}, dice.choice(trouble)):
            await self._callers.order(**fault, path="issue", match={"taskCode": template})
        await self._do("issue", "issue", [template], taskCode=template)
