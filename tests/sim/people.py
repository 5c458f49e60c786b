"""The campaign's callers and stories, with what only virtual time can afford. Most keys go with the real client."""

import asyncio
import contextlib
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest import mock

from gateway.client import Client, GatewayError, ResultUnknown, TransportError, client
from tests.proof.callers import Callers
from tests.proof.record import MAKERS, Try
from tests.proof.stories import Story

_USES_CLIENT = 0.7


@contextlib.contextmanager
def client_on_virtual_time(loop, dice):
    with (
        mock.patch.object(client, "time", SimpleNamespace(monotonic=loop.time)),
        mock.patch.object(client, "random", dice),
    ):
        yield


class SimulatedCallers(Callers):
    async def retry(self, intent, dice, *, gives_up):
        if intent.key and dice.random() < _USES_CLIENT:
            return await self._use_client(intent, dice, gives_up)
        return await super().retry(intent, dice, gives_up=gives_up)

    async def _use_client(self, intent, dice, gives_up):
        """`Client.command`, called again with the same key for as long as its error says so."""
        tries = []

        async def exchange(method, path, timeout, headers, *, json):
            tries.append(intent.new_try(self._network.now()))
            return await self.send(intent, tries[-1], headers, dice, timeout)

        gateway = Client("http://gateway.invalid", intent.caller)
        gateway._wire.send = exchange
        wishes = {"key": intent.key, "repeat_of": intent.repeat_of, "stop_after": intent.stop_after}
        wishes["not_after"] = intent.not_after and datetime.fromtimestamp(intent.not_after, UTC)
        while True:
            since = self._network.now()
            try:
                await gateway.command(intent.operation, intent.body, **wishes)
                return tries[-1]
            except GatewayError as error:
                intent.errors.append((type(error).__name__, since, self._network.now()))
                if not isinstance(error, ResultUnknown | TransportError) or tries[-1].is_definite:
                    return tries[-1]
            if gives_up:
                return None
            await asyncio.sleep(dice.uniform(0.5, 4) * self.habits.longest_pause)

    async def send(self, intent, this, headers, dice, patience=None):
        if intent.stop_after and self.faults_on and dice.random() < self.habits.platform_faults:
            fault = dice.choice(self.platform_faults(intent, dice))  # For its timed stop.
            await self._network.order(**fault, request_id=this.request_id, match={"value": 0})
        answer = await super().send(intent, this, headers, dice, patience)
        if answer.status == 202:
            await self.read(intent.caller, "GET", answer.headers["Location"], Prefer="wait=3")
        return answer

    async def read(self, caller, method, path, **headers):
        await self.call(Try("read", 0), caller, method, path, headers=headers)

    def platform_faults(self, intent, dice):
        settle, faults = self._timing.settle, super().platform_faults(intent, dice)
        faults += [{"kind": kind, "seconds": dice.uniform(0, 3)} for kind in ("hold", "slow_reply")]
        faults.append({"kind": "outage", "seconds": dice.uniform(0.1, 10), "acts": dice.random() < 0.5})
        if intent.action not in MAKERS:
            faults.append({"kind": "act_late", "seconds": dice.uniform(1.2, 3) * settle})
        return faults


class SimulatedStory(Story):
    def plots(self):
        return [*super().plots(), self._burst, self._timed_pan, self._insist, self._slip]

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
