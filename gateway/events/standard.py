"""Delivers one webhook's events, one at a time and in order, as https://www.standardwebhooks.com describes."""

import secrets
import time
from dataclasses import replace
from functools import cached_property

import aiohttp
import standardwebhooks

from gateway.events.courier import SAVE_PLACE, Courier, new_session
from gateway.events.keys import Key
from gateway.store.events import CursorGone
from policies.events import Audience, Sample, SampleEvent, types_of
from policies.views import moment
from policies.webhooks import OVERRUN, Attempt, WebhookStatus

_PAGE = 100


class StandardCourier(Courier):
    @cached_property
    def _audience(self) -> Audience:
        return Audience(types_of(self.hook.types), sees_all=True)

    async def _deliver(self, http: aiohttp.ClientSession, key: Key) -> None:
        began = self.hook.cursor
        try:
            page = await self._depot.reader.page(began, self._audience, _PAGE, SAVE_PLACE)
        except CursorGone:
            if self.hook.cursor == began:  # Or else an operator has just moved it on.
                await self.halt(WebhookStatus.OVERRUN, OVERRUN)
            return
        for event in page.events:
            attempt = await self._send(http, key, event.id, event.json)
            if attempt.error:
                await self._note_failure(attempt)
                return
            await self._save(self.hook.delivered(event.cursor, self._depot.clock.now()))
        if page.cursor > self.hook.cursor:
            await self._save(replace(self.hook, cursor=page.cursor))

    async def send_sample(self, key: Key) -> Attempt:
        event = SampleEvent(
            id=f"evt_{secrets.token_hex(11)}",
            cursor=str(self.hook.cursor),
            type="webhook.test",
            timestamp=moment(self._depot.clock.now()),
            site=self._depot.settings.site,
            data=Sample(webhook_id=self.hook.id),
        )
        async with new_session() as http:
            return await self._send(http, key, event.id, event.model_dump_json().encode())

    async def _send(self, http: aiohttp.ClientSession, key: Key, event_id: str, body: bytes) -> Attempt:
        sent_at = int(time.time())  # The receiver compares it with a real clock.
        signatures = (
            standardwebhooks.Webhook(key.secret(secret_id)).sign(event_id, moment(sent_at), body.decode())
            for secret_id in self.hook.signing(self._depot.clock.now())
        )
        headers = {
            "webhook-id": event_id,
            "webhook-timestamp": str(sent_at),
            "webhook-signature": " ".join(signatures),
        }
        return await self._post(http, self._url(key), body, headers, _by_status)


async def _by_status(response: aiohttp.ClientResponse) -> Attempt:
    status = response.status
    error = None if 200 <= status < 300 else f"HTTP {status}"
    return Attempt(error, status, response.headers.get("Retry-After", ""))
