"""Between callers and gateway: a load balancer, delays, and the mishaps of a faulty network."""

import asyncio

from gateway.client.wire import Answer
from gateway.simulator import Fault
from tests.sim.api import Request
from tests.sim.loop import now, outside

_REFUSED = Answer(failure="The gateway cannot be reached", was_sent=False)
_BROKEN = Answer(failure="No whole answer came")
_NOTICES = 0.7
"""The chance that the balancer has noticed, by the next call, that another instance is the ready one."""


class Network:
    """What `tests.proof.network.Network` is to real processes."""

    now = staticmethod(now)

    def __init__(self, world):
        self._world, self._dice = world, world.dice("network")
        self._chosen = world.machines[0]
        self.delays_after_thaw = {}
        """By request id. The platform's log does not tell when a freeze ended."""

    async def order(self, **fault):
        self._world.platform.order(fault := Fault(**fault))
        if fault.kind == "freeze":
            self.delays_after_thaw[fault.request_id] = fault.delay

    async def exchange(self, this, caller, method, path, body, patience, mishap):
        kind, seconds = mishap or (None, 0)
        request = Request(this, caller, method, path, body)
        if kind == "deliver_late":  # The caller has long given up, and may have tried again.
            outside(seconds, self._deliver, request)
            return _BROKEN
        await asyncio.sleep(self._delay())
        if kind == "lose_request":
            return _BROKEN
        if not self._deliver(request):
            return _REFUSED
        hanging_up = outside(min(patience, seconds / 20) if kind == "hang_up" else patience, request.close)
        answer = await request.answer
        hanging_up.cancel()
        await asyncio.sleep(self._delay())
        return _BROKEN if kind == "lose_reply" else answer

    def _deliver(self, request):
        instance = self._choose().instance
        if instance.is_listening:
            request.this.instance = instance.name
            instance.api.accept(request)
        return instance.is_listening

    def _choose(self):
        machines = self._world.machines
        if self._dice.random() < self._world.plan.strays:
            return self._dice.choice(machines)
        if not self._chosen.instance.is_ready and self._dice.random() < _NOTICES:
            self._chosen = next((each for each in machines if each.instance.is_ready), self._chosen)
        return self._chosen

    def _delay(self):
        return self._dice.uniform(0.0002, 0.005)
