"""An operator who can see the equipment, answers what reaches a person truthfully, and sends things again."""

import asyncio
from urllib.parse import urlencode

from tests.proof.own_stops import is_own
from tests.proof.record import MAKERS, Try, intent_number

_CODE_REFUSED = ("belongs to another", "leave it out")


class Operator:
    def __init__(self, network, callers, log, timing, dice):
        self._network, self._callers, self._log = network, callers, log
        self._timing, self._dice = timing, dice

    async def run(self, pause):
        """Answer the entries that need a person, and come back after `pause` seconds."""
        while True:
            entries = await self.entries("needs_review") or []
            await self._log.catch_up()
            await asyncio.gather(*map(self._answer, entries))
            await asyncio.sleep(pause)

    async def meddle(self):
        """Ask for looks and repeats at the worst times: while callers are retrying the same entries."""
        while True:
            await asyncio.sleep(self._timing.settle / 2)
            state = self._dice.choice(["unknown", "not_applied", "not_sent"])
            if entries := await self.entries(state, limit=3):
                await self._press(self._dice.choice(entries))

    async def entries(self, *states, limit=200):
        """The newest entries in these states; None if the gateway does not tell."""
        query = urlencode([("limit", limit), *(("state", state) for state in states)])
        return (await self.call("GET", f"/v1/ledger?{query}")).json.get("items")

    async def call(self, method, path, body=None):
        return await self._callers.call(Try("operator", 0), "operator", method, path, body)

    async def _press(self, entry):
        if entry["state"] == "unknown":
            await self.call("POST", f"/v1/ledger/{entry['id']}/confirm")
        elif not is_own(entry["requestId"]):
            this = self._callers.intents[intent_number(entry["requestId"])].new_try(self._network.now())
            this.by_operator = True
            await self._callers.call(this, "operator", "POST", f"/v1/ledger/{entry['id']}/repeat")

    async def _answer(self, entry):
        arrival = next(iter(self._log.by_request.get(entry["requestId"], ())), None)
        if arrival.is_pending if arrival else self._may_be_on_its_way(entry):
            return
        if arrival and arrival.accepted:
            verdict = {"verdict": "applied", "result": arrival.made if entry["action"] in MAKERS else None}
        else:
            verdict = {"verdict": "moot" if arrival and arrival.changed else "not_applied"}
        path = f"/v1/ledger/{entry['id']}/verdict"
        answer = await self.call("POST", path, verdict | {"note": "Seen"})
        if answer.status == 409 and any(words in answer.json["detail"] for words in _CODE_REFUSED):
            await self.call("POST", path, {"verdict": "applied", "note": "Seen; another entry has its code"})

    def _may_be_on_its_way(self, entry):
        if is_own(entry["requestId"]):
            return False  # It needs a person only when it is quiet.
        tries = self._callers.intents[intent_number(entry["requestId"])].tries
        this = next(each for each in tries if each.request_id == entry["requestId"])
        return self._network.now() - this.sent_at < self._timing.wait + self._timing.reply_timeout
