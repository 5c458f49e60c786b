"""An operator who can see the equipment, answers what reaches a person truthfully, and sends things again."""

import asyncio
import contextlib
import time
from datetime import datetime

import aiohttp

from tests.proof.record import MAKERS, Try, intent_number


class Operator:
    def __init__(self, balancer, callers, log, timing, dice):
        self._balancer, self._callers, self._log = balancer, callers, log
        self._timing, self._dice = timing, dice

    async def run(self):
        while True:
            with contextlib.suppress(aiohttp.ClientError, TimeoutError):
                async with asyncio.timeout(5):
                    entries = await self.entries("needs_review")
                    await self._log.catch_up()
                    await asyncio.gather(*map(self._answer, entries))
            await asyncio.sleep(0.5)

    async def meddle(self):
        """Ask for looks and repeats at the worst times: while callers are retrying the same entries."""
        while True:
            await asyncio.sleep(0.5)
            with contextlib.suppress(aiohttp.ClientError, TimeoutError):
                async with asyncio.timeout(5):
                    state = self._dice.choice(["unknown", "not_applied", "not_sent"])
                    if entries := await self.entries(state, limit=3):
                        await self._press(self._dice.choice(entries))

    async def entries(self, *states, limit=200):
        query = [("limit", limit), *(("state", state) for state in states)]
        reply = await self._balancer.chosen.get("/v1/ledger", params=query)
        if reply.status != 200:
            raise aiohttp.ClientError(reply.code)
        return reply.json["items"]

    async def _press(self, entry):
        if entry["state"] == "unknown":
            await self._balancer.chosen.post(f"/v1/ledger/{entry['id']}/confirm")
            return
        intent = self._callers.intents[intent_number(entry["requestId"])]
        intent.tries.append(this := Try(f"{intent.number}.{len(intent.tries)}", time.time()))
        await self._callers.post(this, "operator", f"/v1/ledger/{entry['id']}/repeat")

    async def _answer(self, entry):
        arrival = next(iter(self._log.by_request.get(entry["requestId"], ())), None)
        age = time.time() - datetime.fromisoformat(entry["createdAt"]).timestamp()
        if arrival.is_pending if arrival else age < self._timing["reply_timeout"]:
            return
        if arrival and arrival.accepted:
            verdict = {"verdict": "applied", "result": arrival.made if entry["action"] in MAKERS else None}
        else:
            verdict = {"verdict": "moot" if arrival and arrival.changed else "not_applied"}
        reply = await self._balancer.chosen.post(
            f"/v1/ledger/{entry['id']}/verdict", verdict | {"note": "Seen"}
        )
        if reply.status == 409 and "belongs to another" in reply.json["detail"]:
            body = {"verdict": "applied", "note": "Seen; another entry has its code"}
            await self._balancer.chosen.post(f"/v1/ledger/{entry['id']}/verdict", body)
