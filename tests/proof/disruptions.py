"""What befalls whole processes: kills, freezes, restarts, outages and failing reads."""

import asyncio
import time

from tests.proof.record import Span
from tests.site import eventually

READS = ("taskPage", "modelPage", "taskModelByCode", "time", "dogPos", "getDogStateData")
_LONGER_THAN_A_LEASE = 3.5
PULSE = 0.1
_NOTICEABLE = 0.03


class Disruptions:
    def __init__(self, site, balancer, dice):
        self._site, self._balancer, self._dice = site, balancer, dice
        self.spans = []

    def kinds(self):
        while True:
            yield from self._dice.sample(["kill", "freeze", "outage"], 3)
            yield self._dice.choice(["kill", "terminate", "failing_reads", "failing_reads"])

    async def strike(self, kind):
        since = time.time()
        await getattr(self, f"_{kind}")(self._balancer.chosen)
        self.spans.append(Span(kind, since, time.time()))

    async def _kill(self, gateway):
        await gateway.kill()
        await self._restart(gateway)

    async def _terminate(self, gateway):
        status = await gateway.terminate()
        assert status == 0, f"SIGTERM ended the gateway with status {status}"
        await self._restart(gateway)

    async def _restart(self, gateway):
        await gateway.start()
        await self._recovered()

    async def _freeze(self, gateway):
        takeover = len(self._site.gateways) > 1 and self._dice.random() < 0.7
        gateway.freeze()
        await asyncio.sleep(self._dice.uniform(0.2, 2.5) + takeover * _LONGER_THAN_A_LEASE)
        gateway.thaw()
        await self._recovered()

    async def _recovered(self):
        await eventually(lambda: self._balancer.chosen.is_ready(), 60)

    async def _outage(self, _):
        seconds = self._dice.uniform(0.2, 2)
        await self._site.sim.fault("outage", seconds=seconds)
        await asyncio.sleep(seconds + PULSE)

    async def _failing_reads(self, _):
        for path in READS:
            kind = self._dice.choice(["drop_before", "502_before", "garbled", "refuse", "slow_reply"])
            await self._site.sim.fault(kind, path, count=self._dice.randint(5, 40), seconds=1)

    async def feel_pulse(self, probe):
        """Time a call that does nothing. While the machine makes that slow, no gateway can be quick."""
        while True:
            since = time.time()
            await probe()
            await asyncio.sleep(PULSE)
            if time.time() - since > PULSE + _NOTICEABLE:
                self.spans.append(Span("slow", since, time.time()))
