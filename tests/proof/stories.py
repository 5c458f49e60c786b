"""What callers want, as short stories. Several play in one yard at once, so that they get in each other's way."""

import asyncio

from tests.proof.callers import KEYED, KEYLESS


class Story:
    """Each yard has one robot that patrols, and one that is steered and carries the camera."""

    def __init__(self, callers, tasks, dice, name):
        self._callers, self._tasks, self._dice, self._name = callers, tasks, dice, name
        yards = callers.habits.yards
        yard = dice.randint(1, yards)
        self._patroller, self._steered = f"{yard:03}", f"{yard + yards:03}"
        self._caller = dice.choice(KEYED * 3 + KEYLESS)

    def plots(self):
        return [self._patrol] * 3 + [self._template] + [self._steer] * 4 + [self._film] * 2

    async def play(self):
        await self._dice.choice(self.plots())()

    async def _do(self, action, operation, targets, *, hurried=False, **body):
        """Returns the `data` of a success. A hurried caller goes on with the story while this is under way."""
        pursuit = self._begin(action, operation, targets, body)
        await asyncio.wait([pursuit], timeout=self._moment(0.6) if hurried else None)
        answer = pursuit.done() and pursuit.result()
        return answer.data if answer and answer.success else None

    def _begin(self, action, operation, targets, body, **wishes):
        intent = self._callers.intend(self._caller, action, operation, body, targets, **wishes)
        return self._tasks.create_task(self._callers.pursue(intent))

    def _moment(self, longest):
        return self._dice.uniform(0, longest) * self._callers.habits.pace

    def _chance(self, share):
        return self._dice.random() < share

    async def _patrol(self):
        template = f"TM-{self._patroller}"
        issue = self._do("issue", "issue", [template], taskCode=template)
        if self._chance(0.1):
            issue = self._tasks.create_task(issue)
            await asyncio.sleep(self._moment(0.3))
            await self._switch(template)
        if not (run := await issue):
            return
        control = {"operation": "taskCtrl", "targets": [run], "taskExecuteCode": run}
        pauses = self._dice.choice([0, 1, 1, 2])
        for _ in range(pauses):
            if self._chance(0.9):
                await self._do("pause", **control, command="2", hurried=self._chance(0.2))
            await self._do("resume", **control, command="3", hurried=self._chance(0.5))
        if self._chance(0.3):
            second = self._chance(0.6) and await self._do("issue", "issue", [template], taskCode=template)
            runs = [run, second] if second and second != run else [run]
            await self._do("cancel", "batchCancelTask", runs, taskExecuteCodeList=runs)
        elif pauses or self._chance(0.5):
            await self._do("stop", **control, command="4")

    async def _switch(self, code):
        switch = {"operation": "switchTaskModelStatus", "targets": [code], "taskCode": code}
        if self._chance(0.4):
            await self._do("enable", **switch, isEnable=1, hurried=True)
        await self._do("disable", **switch, isEnable=0, hurried=self._chance(0.2))
        await self._do("enable", **switch, isEnable=1)

    async def _template(self):
        codes = []
        for letter in "ab"[: self._dice.randint(1, 2)]:
            name = f"Survey {self._patroller}." if self._chance(0.2) else f"Survey {self._name}{letter}"
            body = {"taskName": name, "pointCodes": f"P-{self._patroller}-1,P-{self._patroller}-2"}
            if (code := await self._do("create", "onlySaveTaskModel", [name], **body)) not in (None, *codes):
                codes.append(code)
        if codes:
            await self._switch(codes[0])
            if self._chance(0.2):
                await self._do("delete", "removeTaskModelByCodes", codes[-1:], taskCodes=codes[-1:])
            await self._do("delete", "removeTaskModelByCodes", codes, taskCodes=codes)

    async def _steer(self):
        dog, dice = f"DOG-{self._steered}", self._dice
        robot = {"targets": [dog], "dogCode": dog}
        control = {"operation": "controlDog", **robot}
        match dice.choice(["move", "go_to", "charge", "stance"]):
            case "move":
                for _ in range(dice.randint(1, 3)):
                    step = {"command": dice.choice([1, 2, 3, 4, 11, 12]), "value": "0.3"}
                    await self._do("move", **control, type=2, **step, hurried=self._chance(0.5))
                await self._do("cancel_motion", **control, type=2, command=0)
            case "go_to":
                point = {
                    "edgeCode": f"EDGE-{self._steered}-1",
                    "x": dice.randint(0, 300),
                    "y": dice.randint(0, 300),
                }
                await self._do("go_to", "setPosToDog", **robot, **point, hurried=self._chance(0.3))
                if self._chance(0.5):
                    await self._do("cancel_motion", **control, type=2, command=0)
            case "charge":
                await self._do("charge", "chargeCtrl", **robot, command="1", hurried=self._chance(0.3))
                if self._chance(0.5):
                    await self._do("cancel_charge", "chargeCtrl", **robot, command="2")
            case "stance":
                await self._do("mode", **control, type=1, command=6, value=dice.choice("01"))
                await self._do("lie_down", **control, type=2, command=15, hurried=self._chance(0.3))
                await self._do("stand_up", **control, type=2, command=16)
                if self._chance(0.05):
                    await self._do("unlisted", **control, type=2, command=99)

    async def _film(self):
        code = f"CAM-{self._steered}"
        camera = {"operation": "cameraCtrl", "targets": [code], "cameraCode": code}
        for _ in range(self._dice.randint(1, 2)):
            pan = {"ctrlType": 3, "command": self._dice.choice([3, 4])}
            await self._do("camera_start", **camera, **pan, value=1, hurried=self._chance(0.5))
            await self._do("camera_stop", **camera, **pan, value=0)
        if self._chance(0.1):
            await self._do("autofocus", **camera, ctrlType=4, command=5, value=1)
        if self._chance(0.4):
            await self._do("camera_reset", "ptzReset", [code], cameraCode=code)
