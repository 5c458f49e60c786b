"""Callers that retry blindly until the answer is definite, and the faults that are ordered for their tries."""

import asyncio
import random
import time
from datetime import UTC, datetime

import aiohttp

from tests.proof import network
from tests.proof.record import MAKERS, Intent, Try

KEYED = ("planner", "console", "scada")
KEYLESS = ("sdk-1", "sdk-2")
MOST_STORIES = 64
_QUICK = 0.4
_PLATFORM_FAULT_RATE = 0.08
_NETWORK_FAULT_RATE = 0.04
_PATIENCE = aiohttp.ClientTimeout(total=4)


class Callers:
    def __init__(self, site, http, balancer, proxy, timing, seed):
        self._site, self._http, self._balancer, self._proxy = site, http, balancer, proxy
        self._timing, self._seed = timing, seed
        self.intents = []
        self.faults_on = True
        self.room = 8.0
        """How many stories the machine can carry at once. Past that, time-outs would crowd out all else."""

    def intend(self, caller, action, operation, body, targets):
        number = len(self.intents)
        key = f"key-{number}" if caller in KEYED else None
        self.intents.append(Intent(number, action, operation, body, targets, caller, key))
        return self.intents[-1]

    async def pursue(self, intent):
        """The definite answer, or None if the caller gave up, as one in twenty does after its first try."""
        dice = random.Random(f"{self._seed} intent {intent.number}")
        headers = {"Idempotency-Key": intent.key} if intent.key else {}
        if dice.random() < 0.03:
            headers["Not-After"] = datetime.fromtimestamp(time.time() + dice.uniform(0, 2), UTC).isoformat()
        gives_up, pause = dice.random() < 0.05, 0.05
        while True:
            at_once = 2 if intent.key and dice.random() < 0.03 else 1
            tries = await asyncio.gather(*(self._try(intent, headers, dice) for _ in range(at_once)))
            if answer := next((each for each in tries if each.is_definite), None):
                return answer
            if gives_up:
                return None
            await asyncio.sleep(pause * dice.uniform(0.5, 1.5))
            pause = min(2 * pause, 1)

    async def _try(self, intent, headers, dice):
        intent.tries.append(this := Try(f"{intent.number}.{len(intent.tries)}", time.time()))
        headers, url = dict(headers), None
        if dice.random() < 0.08:
            headers["Prefer"] = dice.choice(["respond-async", "wait=0", "wait=1"])
        if struck := self.faults_on and dice.random() < _PLATFORM_FAULT_RATE:
            await self._site.sim.fault(**self._platform_fault(intent, dice), request_id=this.request_id)
        if self.faults_on and dice.random() < _NETWORK_FAULT_RATE:
            headers["X-Fault"] = f"{dice.choice(network.FAULTS)} {dice.random():.3f}"
            url, this.direct = self._proxy.url, False
        await self.post(this, intent.caller, f"/remoteApi/{intent.operation}", intent.body, headers, url)
        if intent.is_stop and this.success and not struck:  # It waits for nothing but the processor.
            quick = this.ended_at - this.sent_at < _QUICK
            self.room = min(self.room + 0.3, MOST_STORIES) if quick else max(0.95 * self.room, 6)
        return this

    async def post(self, this, caller, path, body=None, headers=(), url=None):
        """Make the call, and write its answer in `this`."""
        headers = {
            "X-Access-Token": self._site.tokens[caller],
            "X-Request-Id": this.request_id,
            **dict(headers),
        }
        this.instance, this.sent_at = self._balancer.chosen.url, time.time()
        url = (url or this.instance) + path
        try:
            async with self._http.post(url, json=body, headers=headers, timeout=_PATIENCE) as response:
                answer = await response.json(content_type=None)
        except (aiohttp.ClientError, TimeoutError):
            return
        finally:
            this.ended_at = time.time()
        this.status, this.entry_id = response.status, response.headers.get("X-Ledger-Id")
        this.replayed = "Idempotent-Replayed" in response.headers
        if response.status == 200:
            this.success, this.data = answer["success"], answer["data"]
        elif response.status != 202:
            this.code = answer["code"]

    def _platform_fault(self, intent, dice):
        settle, listen = self._timing["settle"], self._timing["reply_timeout"]
        within = dice.uniform(0, 0.9 * settle)
        faults = [
            *[{"kind": "drop_before"}, {"kind": "drop_after"}] * 3,
            *[{"kind": "act_late", "seconds": within}, {"kind": "lagging_reads", "seconds": within}] * 2,
            {"kind": "lagging_reads", "seconds": within, "reply": "answer"},
            {"kind": "502_before", "status": dice.choice([307, 408, 429, 502, 503])},
            {"kind": "502_after", "status": dice.choice([307, 408, 500, 502, 504])},
            {"kind": "garbled"},
            {"kind": "cut_reply"},
            {"kind": "refuse"},
            {"kind": "hold", "seconds": dice.uniform(0, 0.9 * listen)},
            {"kind": "slow_reply", "seconds": dice.uniform(0, 1.3 * listen)},
            {"kind": "hang_before", "seconds": dice.uniform(0, 1.3 * listen)},
        ]
        if intent.action in MAKERS:  # Outside the promise, but it must be reported.
            faults.append({"kind": "act_late", "seconds": dice.uniform(1.2, 3) * settle})
        if intent.action == "issue":
            faults.append({"kind": "dispatch_fails", "reply": dice.choice(["drop", "answer"])})
        return dice.choice(faults)
