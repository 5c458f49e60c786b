"""Callers that retry blindly until the answer is definite, and the faults that are ordered for their tries."""

import asyncio
import random
from typing import NamedTuple

from tests.proof.record import MAKERS, Intent

KEYED = ("planner", "console", "scada")
KEYLESS = ("sdk-1", "sdk-2")
MISHAPS = ("lose_request", "lose_reply", "hang_up", "deliver_late")
"""What a faulty network does to a try."""


class Habits(NamedTuple):
    """How often a try meets a fault, and how callers pace themselves, in seconds."""

    platform_faults: float = 0.08
    network_faults: float = 0.04
    patience: float = 4
    longest_pause: float = 1
    pace: float = 1
    """The unit of callers' own short delays."""
    yards: int = 40


class Callers:
    """They reach the site through `network`, which is the campaign's or the simulation's."""

    def __init__(self, network, timing, habits, seed):
        self._network, self._timing, self._seed = network, timing, seed
        self.habits = habits
        self.intents = []
        self.faults_on = True

    def intend(self, caller, action, operation, body, targets, **wishes):
        number = len(self.intents)
        wishes.setdefault("key", f"key-{number}" if caller in KEYED else None)
        self.intents.append(Intent(number, action, operation, body, targets, caller, **wishes))
        return self.intents[-1]

    async def pursue(self, intent):
        """The definite answer, or None if the caller gave up, as one in twenty does after its first try."""
        dice = random.Random(f"{self._seed} intent {intent.number}")
        if dice.random() < 0.03:
            intent.not_after = self._network.now() + dice.uniform(0, 2 * self.habits.pace)
        return await self.retry(intent, dice, gives_up=dice.random() < 0.05)

    async def retry(self, intent, dice, *, gives_up):
        pause = 0.05 * self.habits.longest_pause
        while True:
            at_once = 2 if intent.key and dice.random() < 0.03 else 1
            tries = await asyncio.gather(*(self._try(intent, dice) for _ in range(at_once)))
            if answer := next((each for each in tries if each.is_definite), None):
                return answer
            if gives_up:
                return None
            await asyncio.sleep(pause * dice.uniform(0.5, 1.5))
            pause = min(2 * pause, self.habits.longest_pause)

    async def _try(self, intent, dice):
        this, headers = intent.new_try(self._network.now()), intent.headers
        if dice.random() < 0.08:
            headers["Prefer"] = dice.choice(["respond-async", "wait=0", "wait=1"])
        await self.send(intent, this, headers, dice)
        return this

    async def send(self, intent, this, headers, dice, patience=None):
        """Make one try, with whatever faults befall it. Returns the HTTP answer."""
        mishap = None
        if self.faults_on and dice.random() < self.habits.platform_faults:
            fault = dice.choice(self.platform_faults(intent, dice))
            await self._network.order(**fault, request_id=this.request_id)
        if self.faults_on and dice.random() < self.habits.network_faults:
            mishap, this.direct = (dice.choice(MISHAPS), dice.random() * self.habits.pace), False
        path = f"/remoteApi/{intent.operation}"
        return await self.call(this, intent.caller, "POST", path, intent.body, headers, patience, mishap)

    async def call(self, this, caller, method, path, body=None, headers=(), patience=None, mishap=None):
        """Make an HTTP call, write its answer in `this`, and return that answer."""
        this.headers = {**dict(headers), "X-Request-Id": this.request_id}
        this.sent_at, patience = self._network.now(), patience or self.habits.patience
        answer = await self._network.exchange(this, caller, method, path, body, patience, mishap)
        this.ended_at = self._network.now()
        if answer.status:
            this.status, this.entry_id = answer.status, answer.headers.get("X-Ledger-Id")
            this.replayed = "Idempotent-Replayed" in answer.headers
        if answer.status == 200:
            this.success, this.data = answer.json.get("success"), answer.json.get("data")
        elif answer.status >= 400:
            this.code = answer.json["code"]
        return answer

    def platform_faults(self, intent, dice):
        settle, listen = self._timing.settle, self._timing.reply_timeout
        within, quiet = dice.uniform(0, 0.9 * settle), listen + settle
        late = dice.choice([within, dice.uniform(0, 0.95 * quiet)])
        faults = [
            *[{"kind": "drop_before"}, {"kind": "drop_after"}] * 3,
            *[{"kind": "act_late", "seconds": late}, {"kind": "lagging_reads", "seconds": within}] * 2,
            {"kind": "lagging_reads", "seconds": within, "reply": "answer"},
            {"kind": "502_before", "status": dice.choice([307, 403, 404, 408, 429, 502, 503])},
            {"kind": "502_after", "status": dice.choice([307, 400, 401, 403, 404, 408, 500, 502, 504])},
            {"kind": "proxy_timeout", "status": 504, "delay": dice.uniform(0, listen / 6), "seconds": late},
            {"kind": "garbled"},
            {"kind": "cut_reply"},
            {"kind": "refuse"},
            {"kind": "hold", "seconds": dice.uniform(0, 0.9 * listen)},
            {"kind": "slow_reply", "seconds": dice.uniform(0, 1.3 * listen)},
            {"kind": "hang_before", "seconds": dice.uniform(0, 1.3 * listen)},
        ]
        if intent.action in MAKERS:  # Outside the promise, but it must be reported.
            faults.append({"kind": "act_late", "seconds": dice.uniform(1.1, 1.6) * quiet})
        if intent.action == "issue":
            faults.append({"kind": "dispatch_fails", "reply": dice.choice(["drop", "answer"])})
        return faults
