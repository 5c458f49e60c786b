"""The campaign's callers and operator, with more habits. Most callers with a key use the real client."""

import asyncio
import contextlib
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest import mock

from gateway import tasks
from gateway.client import Client, GatewayError, ResultUnknown, TransportError, calls
from tests.proof.callers import Callers
from tests.proof.person import Operator
from tests.proof.record import MAKERS, Try, intent_number

_USES_CLIENT = 0.7
_HASTY = 0.05
_FLAWS = (
    ({"reason": "A person is in the way"}, {}),
    ({"speed": 0}, {}),
    ({}, {"Idempotency-Key": " "}),
    ({}, {"Not-After": "soon", "Stop-After": "-1"}),
    ({}, {"Repeat-Of": "nothing", "First-Try-Age": "0"}),
)
"""Fields and headers, none of which may keep a stop from going."""


@contextlib.contextmanager
def on_virtual_time(loop, dice):
    """For the code that reads the machine's clock, and not the loop's or the ledger's."""
    with (
        mock.patch.object(calls, "time", SimpleNamespace(monotonic=loop.time)),
        mock.patch.object(tasks, "time", SimpleNamespace(monotonic=loop.time)),
        mock.patch.object(calls, "random", dice),
    ):
        yield


class SimulatedCallers(Callers):
    def __init__(self, network, timing, plan):
        super().__init__(network, timing, plan.habits, plan.seed)
        self.plan = plan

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
        may_be_owed = intent.stop_after or intent.is_stop
        if may_be_owed and self.faults_on and dice.random() < self.habits.platform_faults / 2:
            await self._trouble_the_next_stop(intent, dice)
        answer = await super().send(intent, this, headers, dice, patience)
        if answer.status == 202:
            await self.read(intent.caller, "GET", answer.headers["Location"], Prefer="wait=3")
        return answer

    async def _trouble_the_next_stop(self, intent, dice):
        """The gateway's own stops have request ids that nobody knows beforehand."""
        fault = dice.choice(self.platform_faults(intent, dice))
        match = intent.body | ({"value": 0} if intent.stop_after else {})
        if fault["kind"] != "freeze":
            await self._network.order(**fault, path=intent.operation, match=match, skip=int(intent.is_stop))

    async def call(self, this, caller, method, path, body=None, headers=(), patience=None, mishap=None):
        """Some callers' stops are always flawed in the same way."""
        intent = self.intents[intent_number(this.request_id)] if body and "." in this.request_id else None
        if intent and intent.is_stop and self.plan.flaws and intent.number % 5 == 0:
            fields, more = _FLAWS[intent.number // 5 % len(_FLAWS)]
            body, headers = body | fields, more | dict(headers)
        return await super().call(this, caller, method, path, body, headers, patience, mishap)

    async def order(self, **fault):
        if self.faults_on:
            await self._network.order(**fault)

    async def read(self, caller, method, path, **headers):
        await self.call(Try("read", 0), caller, method, path, headers=headers)

    def platform_faults(self, intent, dice):
        settle, faults = self._timing.settle, super().platform_faults(intent, dice)
        faults += [{"kind": kind, "seconds": dice.uniform(0, 3)} for kind in ("hold", "slow_reply")]
        faults.append({"kind": "outage", "seconds": dice.uniform(0.1, 10), "acts": dice.random() < 0.5})
        faults.append({"kind": "fail_after"})
        if dice.random() < 0.3:  # It holds up the whole site.
            seconds, delay = dice.uniform(0, dice.choice([5, 120])), dice.uniform(0, 0.6 * settle)
            faults.append({"kind": "freeze", "seconds": seconds, "delay": delay})
        if intent.action not in MAKERS and dice.random() < 0.3:
            quiet = self._timing.reply_timeout + settle
            faults.append({"kind": "act_late", "seconds": dice.uniform(1.1, 1.6) * quiet})
        return self.plan.among(faults, lambda fault: fault["kind"])


class SimulatedOperator(Operator):
    async def rush(self):
        """Act on recent entries in any state, and say `moot`, or `not_applied` of what shows no effect so far.

        The gateway must refuse what comes too early. A frozen or slow one would take the verdict up when it is
        no longer early, and no longer true either, so the plans with those get only the looks and repeats.
        """
        may_judge = not {"freeze", "slow_commits"} & set(self._callers.plan.disruptions)
        while True:
            await asyncio.sleep(self._dice.uniform(0, self._timing.settle))
            states = self._dice.choice(
                [("sending", "unknown"), ("unknown",), ("succeeded", "moot", "rejected")]
            )
            for entry in await self.entries(*states, limit=1) or ():
                arrivals = self._log.by_request.get(entry["requestId"], ())
                if self._dice.random() < _HASTY:
                    verdict = {"verdict": "moot", "note": "Never mind"}
                    await self.call("POST", f"/v1/ledger/{entry['id']}/verdict", verdict)
                elif may_judge and not any(arrival.accepted or arrival.changed for arrival in arrivals):
                    verdict = {"verdict": "not_applied", "note": "Nothing so far"}
                    await self.call("POST", f"/v1/ledger/{entry['id']}/verdict", verdict)
                elif self._dice.random() < 0.9:
                    await self._press(entry)
                else:
                    await self.call("POST", "/v1/ledger/confirm")
